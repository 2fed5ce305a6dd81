"""The Node of a pandas or Arrow table, or of one column, as a Table."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from crossdock import ConversionError, Node, ResolverContext
from crossdock.extend import checked, count, once, require, tensor_part
from crossdock_tables._frames.blocks import column_member, read_blocks, read_labels
from crossdock_tables._frames.columns.column import Neighbours
from crossdock_tables._frames.columns.table import ColumnMetadata, Table, canonical
from crossdock_tables._frames.typenames import COLUMNS, TABLES, TENSOR

_FRAME, _SERIES = "crossdock::DataFrame", "crossdock::Series"


def not_a_table(node: Node) -> ConversionError:
    return ConversionError(f"a {node.typename} is not a table. Use a DataFrame, a Table or a RecordBatch.")


class StoredTable(Table):
    def __init__(self, node: Node, resolvers: ResolverContext, names: list[Any] | None = None) -> None:
        """A later partition or chunk is given the `names` of the first, which it was checked to have."""
        if node.typename not in TABLES + COLUMNS:
            raise not_a_table(node)
        self._node, self._resolvers = node, resolvers
        self.typename = node.typename  # by which `checked` calls a malformed one
        self._is_arrow, self.is_column = node.typename not in (_FRAME, _SERIES), node.typename in COLUMNS
        if names is not None:
            vars(self)["names"] = names

    @once
    @checked
    def names(self) -> list[Any]:
        if self.typename == _FRAME:
            return [canonical(name) for name in read_labels(self._node, self._resolvers)]
        return ["values"] if self.is_column else self._schema.names

    @once
    @checked
    def rows(self) -> int:
        if self.typename == _SERIES:
            return len(self._resolvers.default(self._node.members["index"]))
        return count(self._node.meta["shape"][0] if self.typename == _FRAME else self._node.meta["rows"])

    @once
    def nbytes(self) -> int:
        return self._node.nbytes

    @once
    def index_names(self) -> frozenset[Any]:
        try:
            return frozenset(
                name for name in self._noted(b"pandas")["index_columns"] if isinstance(name, str)
            )
        except (LookupError, TypeError):
            return frozenset()

    def metadata(self, position: int) -> ColumnMetadata:
        if not self._is_arrow:
            return ColumnMetadata()
        field = self._schema.field(position)
        # The dictionary of a Polars Categorical follows the rows. A Series has only its type to tell by.
        unordered = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()) or (
            str(field.type) == "dictionary<values=string_view, indices=uint32, ordered=0>"
        )
        try:
            feature = self._features["info"]["features"][field.name]
            names = feature["names"] if feature["_type"] == "ClassLabel" else None
        except (LookupError, TypeError):
            names = None
        return ColumnMetadata(
            unordered, names if isinstance(names, list) and "int" in str(field.type) else None
        )

    @once
    def _features(self) -> Any:
        return self._noted(b"huggingface")

    def _noted(self, library: bytes) -> Any:
        try:
            return json.loads(self._schema.metadata[library]) if self._is_arrow else None
        except (LookupError, TypeError, ValueError):  # it did not come from that library
            return None

    @checked
    def _array(self, position: int) -> Any:
        if self._is_arrow:
            from crossdock_tables._frames.arrow.tables import read_column

            return read_column(self._node, self._schema.field(position), position)
        if found := self.neighbours(position):
            return found[0].rows[found[1]]
        member = "values" if self.typename == _SERIES else column_member(position)
        array = _from_pandas(self._node.members[member].open(), self._resolvers)
        require(len(array) == self.rows, "its columns differ in length")
        return array

    def neighbours(self, position: int) -> tuple[Neighbours, int] | None:
        return self._in_blocks.get(position)

    @once
    def _schema(self) -> Any:
        from crossdock_tables._frames.arrow.tables import resolve_schema

        return resolve_schema(self._node)

    @once
    def _in_blocks(self) -> dict[int, tuple[Neighbours, int]]:
        if self.typename != _FRAME:
            return {}
        blocks = [(Neighbours(rows), positions.tolist()) for rows, positions in read_blocks(self._node)]
        return {at: (block, row) for block, positions in blocks for row, at in enumerate(positions)}


def _from_pandas(node: Node, resolvers: ResolverContext) -> Any:
    """Goes to the buffers where pandas' own form would copy them, or make an object of every row."""
    kind = node.meta.get("kind") if node.typename == "crossdock::Column" else None
    items = node.members["items"].open() if node.typename == TENSOR and "items" in node.members else None
    if items and items.meta["layout"] == "stack":
        return tensor_part(items, "values")
    if items and items.meta["layout"] == "bytes":
        import pyarrow as pa

        offsets, data = np.append(0, tensor_part(items, "lengths").cumsum()), items.buffers["data"]
        require(offsets[-1] == len(data) and (np.diff(offsets) >= 0).all(), "its lengths do not fit its data")
        buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)]
        return pa.chunked_array([pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)])
    if kind == "arrow" or (kind == "string" and node.meta["storage"] == "pyarrow"):
        return resolvers.default(node.members["values"])
    array = resolvers.default(node)
    return np.asarray(array) if kind in ("string", "numpy") else array
