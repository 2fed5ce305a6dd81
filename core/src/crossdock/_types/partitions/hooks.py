"""Objects in partitions: what joins them, and what they tell of themselves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock._errors import ConversionError
from crossdock._kernel.active import kind_of, registry
from crossdock._kernel.collector import paused_for
from crossdock._kernel.kinds import WHOLE, Description, Kind
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.checks import checked
from crossdock._types.describing import of_piece
from crossdock._types.partitions.layout import Partitions
from crossdock._types.partitions.tensors import resolve_global_tensor
from crossdock._types.typenames import GLOBAL_FRAME, GLOBAL_TENSOR, PARALLEL_STREAM


@checked
def resolve_whole(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Any:
    layout, of = Partitions(node), node.meta["of"]
    resolvers.converter(of)  # which says what to install
    if not (kind := registry.kind(of)).defines("join"):
        raise ConversionError(f"the plugin for {of!r} cannot join partitions. Upgrade it.")
    with paused_for(len(layout.local)):
        return kind.join(layout.nodes(local), resolvers)


def resolve_parallel(
    node: Node, resolvers: ResolverContext, *, local: bool = False, **options: Any
) -> list[Any]:
    with resolvers._within(node) as inner:
        return [inner(member.open(), **options) for member in Partitions(node).here(local).values()]


class _Partitioned(Kind):
    def shape(self, node: Node) -> tuple[int, ...] | None:
        return None if node.typename == PARALLEL_STREAM else Partitions(node).shape

    def describe(self, node: Node, rows: int | None) -> Description:
        layout = Partitions(node)
        first = next((each.open() for each in layout.local.values()), None)
        piece = None if node.typename == PARALLEL_STREAM else first
        return of_piece(piece, rows, partitions=len(layout.ids), local=len(layout.local))

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        return registry.kind(node.meta["of"]).arrow_stream(node)


class _OfTables(_Partitioned):
    is_table = True

    def choose(self, node: Node, resolvers: Any, columns: Any) -> Node | None:
        return registry.kind(node.meta["of"]).choose(node, resolvers, columns)


class _OfOthers(_Partitioned):
    def offer(self, node: Node) -> Node | None:
        """The partitions that those offer, if all are here."""
        from crossdock._types.partitions.assembly import of_offered  # the store's modules need POSIX

        layout = Partitions(node)
        offers = [] if layout.missing else [kind_of(each).offer(each) for each in layout.nodes(False)]
        offered = [each for each in offers if each is not None]
        return of_offered(layout, offered) if len(offered) == len(layout.ids) else None


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(GLOBAL_TENSOR, resolve_global_tensor, kind=_Partitioned())
    resolvers.register(GLOBAL_FRAME, resolve_whole, kind=_OfTables())
    resolvers.register(WHOLE, resolve_whole, kind=_OfOthers())
    resolvers.register(PARALLEL_STREAM, resolve_parallel, kind=_Partitioned())
