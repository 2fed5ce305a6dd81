"""What the core may ask of each typename of this plugin. `crossdock ls` imports no library for it."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from crossdock import BuilderContext, ConversionError, Node, Partitions, default_builder_context
from crossdock import default_resolver_context as resolve
from crossdock.extend import Description, Kind, Layout, Outline, count, describe
from crossdock_tables._frames.outline import outline
from crossdock_tables._frames.typenames import GLOBAL_FRAME, GLOBALS, TABLES


class _Rows(Kind):
    """A table or a column."""

    is_self_contained = is_chunk = True

    def outline(self, node: Node) -> Outline:
        return outline(node)

    def describe(self, node: Node, rows: int | None) -> Description:
        found = super().describe(node, rows)
        for column in found.columns:  # an outline has the repr of each name
            name = column["name"]
            column["name"] = str(ast.literal_eval(name)) if name.startswith(("'", '"')) else name
        if rows is not None:
            found.rows = [list(row) for row in _first_rows(resolve(node), rows)]
        return found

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


def _first_rows(value: Any, rows: int) -> Any:
    if hasattr(value, "iloc"):
        head = value.iloc[:rows]
        return head.itertuples(index=False, name=None) if head.ndim == 2 else zip(head)
    head = value[:rows]
    return zip(*(column.to_pylist() for column in getattr(head, "columns", [head])), strict=True)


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


class Dataset(Kind):
    def shape(self, node: Node) -> tuple[int, ...]:
        return (count(node.meta["rows"]),)


class Concat(Kind):
    def shape(self, node: Node) -> tuple[int, ...]:
        return tuple(map(count, node.meta["shape"]))


class Flattened(Concat):
    pass


class Coding(Kind):
    def describe(self, node: Node, rows: int | None) -> Description:
        from crossdock_tables._codings.display import as_table

        shown = as_table(resolve(node), "")
        return Description([dict(zip(shown.header, map(str, row), strict=True)) for row in shown.rows])


class View(Kind):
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

        _ = view.View(node).rows

    def choose(self, node: Node, resolvers: Any, columns: Any) -> Node | None:
        return _chosen(node, resolvers, columns)

    def copy(self, node: Node, builders: BuilderContext) -> Node:
        from crossdock_tables._views.copies import build_copy

        return build_copy(node, builders)

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        from crossdock_tables._views import view

        return _arrow_stream(node) if view.View(node).copy_typename in TABLES else None

    def describe(self, node: Node, rows: int | None) -> Description:
        """Its copy, of those of its first rows that are here, unless that needs a framework or a pickle."""
        from crossdock_tables._views import copies, drafts, view

        whole, found = view.View(node), Description()
        facts: dict[str, Any] = {key: node.meta[key] for key in ("of", "part", "window") if key in node.meta}
        if whole.source.typename in GLOBALS:
            layout = Partitions(whole.source)
            facts |= {"partitions": len(layout.ids), "local": len(layout.local)}
        added = [whole.values_of(each) for each in (whole.added or {}).values()]
        sources = [whole.source, *(each.source if isinstance(each, view.View) else each for each in added)]
        if all(map(_can_be_read, sources)):
            for length in (min(rows or 0, len(whole.here.rows)), 0):
                kept = range(length) if whole.here.kept is None else whole.here.kept[:length]
                with contextlib.suppress(ConversionError):
                    first = view.View(drafts.ViewDraft.same_as(node, {}).taking(kept).node())
                    found = describe(copies.copy_node(first, default_builder_context), rows)
                    break
        found.facts |= facts
        return found


def _can_be_read(node: Node) -> bool:
    """A pickled cell may lie outside the first rows."""
    found = describe(node, 0)
    return bool(found.columns) and (found.rows is not None or bool(found.remark))
