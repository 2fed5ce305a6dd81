"""The hooks that a plugin may implement. The first two are called once, when it is first needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import ObjectID

if TYPE_CHECKING:
    from crossdock import Store

hookspec = pluggy.HookspecMarker("crossdock")
hookimpl = pluggy.HookimplMarker("crossdock")


@hookspec
def crossdock_register_builders(builders: BuilderContext) -> None:
    """Call `builders.register(cls, builder)` for each class that the plugin can store.

    These builders apply in every context.
    """


@hookspec
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    """Call `resolvers.register(typename, resolver)` for each typename that the plugin can return.

    Typenames that start with the plugin's name and `::` apply in every context, all others only under
    `crossdock.for_NAME()`.
    """


@hookspec
def crossdock_deleted(store: Store, id: ObjectID) -> None:
    """An object whose `keeper` is this plugin has been deleted or replaced in `store`."""
