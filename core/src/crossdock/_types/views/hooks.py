from __future__ import annotations

from typing import Any

from crossdock._kernel.converter import Converter
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.typenames import VIEW
from crossdock._types.views.copies import as_copy, copy_value
from crossdock._types.views.view import View


def resolve_view(node: Node, resolvers: ResolverContext, *, local: bool | None = None, **options: Any) -> Any:
    """A resolver that `tabular.register` made gets the view itself, and any other gets its copy."""
    view = View(node, resolvers)
    with_local = options if local is None else {**options, "local": local}
    is_in_batches = local is not None and options.get("batch_size") is not None  # a Tensor takes no local=
    converter = resolvers._converter(view.source.typename if is_in_batches else view.copy_typename)
    knows_views = converter.yields or converter.alone
    if knows_views and (local is None or converter.takes("local")):
        return resolvers._run(converter, node, with_local)
    converter, local = resolvers._converter(view.copy_typename), False if local is None else local
    if converter.plugin != "crossdock" or converter is not resolvers._tables[-1].get(converter.subject):
        copy = as_copy(node, resolvers, local)
        return resolvers._run(converter, copy, with_local if converter.takes("local") else options)
    view.check_here(local)  # a built-in resolver would only make the same value of its Node again
    return resolvers._run(Converter(lambda *_: copy_value(view), converter.subject), node, options)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(VIEW, resolve_view)
