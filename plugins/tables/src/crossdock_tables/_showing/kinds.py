"""The part of each Kind that shows an object. `ls` and a repr import no library for it."""

from __future__ import annotations

from typing import Any

from crossdock import Node, default_resolver_context
from crossdock.extend import Description, Kind
from crossdock_tables._frames.history import MADE
from crossdock_tables._frames.typenames import VIEWS, WINDOWS

_PARTS = {"training": "training part", "held out": "held-out part"}


class Shown(Kind):
    """Of whatever can be viewed. The Node may also be a whole of such partitions."""

    def noun(self, node: Node) -> str | None:
        if node.typename not in VIEWS:
            return None
        if self.source(node) is None:  # `concat` or `append` has linked its pieces
            whole = "tensor" if "Tensor" in node.meta.get("of", "") else "table"
            return _PARTS.get(node.meta.get("part", ""), whole)
        part = _PARTS.get(node.meta.get("part", ""))
        if node.typename == WINDOWS:
            noun = f"windows of a {part}" if part else "windows"
        else:  # the typename of a join is also that of a view with linked columns
            noun = part or (
                "join" if any(call.startswith("join(") for call in node.meta.get(MADE, ())) else "view"
            )
        of = repr(node.meta["name"]) if "name" in node.meta else f"a {node.meta['of'].rpartition('::')[2]}"
        return f"{noun} of {of}"

    def columns(self, node: Node) -> list[Any] | None:
        from crossdock_tables._showing import rows

        return rows.names(node)

    def head(self, node: Node, rows: int) -> Any:
        from crossdock_tables._showing.rows import head

        return head(node, rows)

    def describe(self, node: Node, rows: int | None) -> Description:
        from crossdock_tables._showing.rows import described

        return described(node, rows)

    def summarize(self, node: Node) -> Description:
        from crossdock_tables._showing.statistics import summarized

        return summarized(node)


class ShownCoding(Kind):
    def describe(self, node: Node, rows: int | None) -> Description:
        from crossdock_tables._codings.display import as_table

        shown = as_table(default_resolver_context(node), "")
        return Description(
            [dict(zip(shown.header, map(str, row), strict=True)) for row in shown.rows], remark=shown.note
        )
