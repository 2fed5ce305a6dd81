"""What the core may ask of each typename of this plugin. `crossdock ls` imports no library for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from crossdock import BuilderContext, Node
from crossdock import default_resolver_context as resolve
from crossdock.extend import Kind, Layout, Outline, count
from crossdock_tables._frames.outline import outline
from crossdock_tables._frames.typenames import GLOBAL_FRAME, TABLES
from crossdock_tables._showing.kinds import Shown, ShownCoding


class _Rows(Shown):
    """A table or a column."""

    is_self_contained = is_chunk = True

    def outline(self, node: Node) -> Outline:
        return outline(node)

    def survey(self, node: Node) -> Any:
        from crossdock_tables._frames.partitions.vocabulary import vocabulary

        return vocabulary(node)

    def surveyed(self, surveys: Sequence[Any]) -> Mapping[str, Node]:
        from crossdock_tables._frames.partitions.vocabulary import VOCABULARY, build_vocabulary

        return {VOCABULARY: build_vocabulary(surveys)} if any(surveys) else {}

    def choose(self, node: Node, resolvers: Any, columns: Any) -> Node | None:
        return _chosen(node, resolvers, columns)

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        return _arrow_stream(node) if self.is_table else None


def _chosen(node: Node, resolvers: Any, columns: Any) -> Node | None:
    from crossdock_tables._libraries.columns import chosen

    return chosen(node, resolvers, columns)


def _arrow_stream(node: Node) -> Callable[..., object]:
    from crossdock_tables._views.streaming import reader

    return lambda requested_schema=None: reader(node).__arrow_c_stream__(requested_schema)


class Series(_Rows):
    whole = GLOBAL_FRAME

    def join(self, partitions: Iterator[Node], resolvers: Any) -> Any:
        """pandas has no chunks, so it copies."""
        from crossdock_tables._frames.partitions.frames import joined

        return joined(next(partitions), list(partitions), resolvers)


class Frame(Series):
    is_table = True

    def shape(self, node: Node) -> tuple[int, ...]:
        return tuple(map(count, node.meta["shape"]))

    def shortcut(self, layout: Layout) -> Callable[[memoryview], Any] | None:
        from crossdock_tables._frames.pandas import shortcuts

        return shortcuts.of_frame(layout)


class PartOfFrame(Kind):
    is_self_contained = True

    def shortcut(self, layout: Layout) -> Callable[[memoryview], Any] | None:
        from crossdock_tables._frames.pandas import shortcuts

        return (shortcuts.of_index if layout.typename == "crossdock::Index" else shortcuts.of_column)(layout)


class ArrowColumn(_Rows):
    def shape(self, node: Node) -> tuple[int, ...]:
        return (count(node.meta["rows"]), *[len(node.meta["columns"])] * self.is_table)

    def verify(self, node: Node) -> None:
        resolve(node)


class ArrowTable(ArrowColumn):
    is_table, whole = True, GLOBAL_FRAME

    def join(self, partitions: Iterator[Node], resolvers: Any) -> Any:
        """They become the chunks of one Table."""
        import pyarrow as pa

        parts = map(resolvers.default, partitions)
        return pa.concat_tables([part if isinstance(part, pa.Table) else pa.table(part) for part in parts])


class Dataset(Shown):
    def shape(self, node: Node) -> tuple[int, ...]:
        return (count(node.meta["rows"]),)


class Concat(Shown):
    def shape(self, node: Node) -> tuple[int, ...]:
        return tuple(map(count, node.meta["shape"]))


class Flattened(Concat):
    pass


class Coding(ShownCoding):
    pass


class View(Shown):
    is_table = True

    def shape(self, node: Node) -> tuple[int, ...]:
        return tuple(map(count, node.meta["shape"]))

    def source(self, node: Node) -> str | None:
        return node.meta.get("source")

    def title(self, node: Node) -> str | None:
        from crossdock_tables._views.view import title

        return title(node) if "name" in node.meta else None

    def verify(self, node: Node) -> None:
        from crossdock_tables._views import view

        view.View(node).verify()

    def choose(self, node: Node, resolvers: Any, columns: Any) -> Node | None:
        return _chosen(node, resolvers, columns)

    def copy(self, node: Node, builders: BuilderContext) -> Node:
        from crossdock_tables._views.copies import build_copy

        return build_copy(node, builders)

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        from crossdock_tables._views import view

        return _arrow_stream(node) if view.View(node).copy_typename in TABLES else None
