"""Any stored table as named Columns, each read only when it is needed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crossdock._errors import ConversionError, did_you_mean, shortlist
from crossdock._kernel.once import once
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked, count, require
from crossdock._types.columns.column import Block, Column, from_numpy, other, spread
from crossdock._types.numpy.tensors import TENSOR, tensor_part
from crossdock._types.typenames import COLUMNS, TABLES

_ARROW = ("crossdock::Table", "crossdock::RecordBatch", "crossdock::Array", "crossdock::ChunkedArray")
_FRAME, _SERIES = "crossdock::DataFrame", "crossdock::Series"


def canonical(name: Any) -> Any:
    """A NaN is equal to nothing, but lists and dicts do find the very same object."""
    return math.nan if isinstance(name, float) and name != name else name


def not_a_table(node: Node) -> ConversionError:
    return ConversionError(f"a {node.typename} is not a table. Use a DataFrame, a Table or a RecordBatch.")


class Table:
    """A Series or an Arrow array is a table of one column."""

    def __init__(self, node: Node, resolvers: ResolverContext) -> None:
        if node.typename not in TABLES + COLUMNS:
            raise not_a_table(node)
        self.node = node
        self._resolvers = resolvers
        self._columns: dict[int, Column] = {}

    @once
    def names(self) -> list[Any]:
        return [canonical(name) for name in _read_names(self.node, self)]

    @once
    def index_names(self) -> set[str]:
        """The columns in which Arrow keeps the index of a pandas frame. They are no input unless named."""
        if self.node.typename not in _ARROW:
            return set()
        try:
            return {name for name in self._schema.pandas_metadata["index_columns"] if isinstance(name, str)}
        except (LookupError, TypeError, ValueError):  # it did not come from pandas
            return set()

    @once
    def rows(self) -> int:
        return int(_read_rows(self.node, self))

    @once
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        try:
            for position, name in enumerate(self.names):
                positions.setdefault(name, []).append(position)
        except TypeError:
            raise ConversionError(f"the column label {name!r} is not hashable. Rename that column.") from None
        return positions

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def no_such_column(self, name: object, option: str) -> ConversionError:
        return ConversionError(
            f"{option}= names the column {name!r}, which the table does not have."
            f"{did_you_mean(name, self.names)} Its columns are {shortlist(self.names)}."
        )

    def position(self, name: object) -> int:
        positions = self._positions[name]
        if len(positions) > 1:
            raise ConversionError(
                f"{len(positions)} columns are named {name!r}. Rename them, or use exclude=."
            )
        return positions[0]

    def __getitem__(self, name: object) -> Column:
        return self.column(self.position(name))

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = _read_column(self.node, self, position)
        return self._columns[position]

    @once
    def _schema(self) -> Any:
        from crossdock._types.arrow.tables import resolve_schema

        return resolve_schema(self.node)

    @once
    def _in_blocks(self) -> dict[int, tuple[Block, int]]:
        from crossdock._types.pandas.frames import stored_blocks

        blocks = [(Block(rows), positions.tolist()) for rows, positions in stored_blocks(self.node)]
        return {
            position: (block, row) for block, positions in blocks for row, position in enumerate(positions)
        }


@checked
def _read_names(node: Node, table: Table) -> Any:
    if node.typename == _FRAME:
        return table._resolvers.default(node.members["columns"]).tolist()
    return table._schema.names if node.typename in TABLES else ["values"]


@checked
def _read_rows(node: Node, table: Table) -> int:
    if node.typename == _SERIES:
        return len(table._resolvers.default(node.members["index"]))
    return count(node.meta["shape"][0] if node.typename == _FRAME else node.meta["rows"])


@checked
def _read_column(node: Node, table: Table, position: int) -> Column:
    if node.typename in _ARROW:
        from crossdock._types.arrow.tables import read_column
        from crossdock._types.columns.arrow import from_arrow

        return from_arrow(read_column(node, table._schema.field(position), position))
    if node.typename == _FRAME and position in table._in_blocks:
        block, row = table._in_blocks[position]
        column = from_numpy(block.rows[row], stored=True)
        column.block = block, row
        return column
    member = "values" if node.typename == _SERIES else f"column{position}"
    column = _from_pandas(node.members[member].open(), table._resolvers)
    require(column.kind == "other" or len(column.values) == table.rows, "its columns differ in length")
    return column


def _from_pandas(node: Node, resolvers: ResolverContext) -> Column:
    """Goes to the buffers where pandas' own form would copy them, or make an object of every row."""
    kind = node.meta.get("kind") if node.typename == "crossdock::Column" else None
    if node.typename == TENSOR and "items" in node.members:
        items = node.members["items"].open()
        if items.meta["layout"] == "stack":
            return from_numpy(tensor_part(items, "values"), stored=True)
    if kind == "masked":
        values, mask = tensor_part(node, "values"), tensor_part(node, "mask")
        require(values.shape == mask.shape and mask.dtype == bool, "its mask does not fit")
        return Column("number", values, mask, stored=True)
    if kind == "arrow" or (kind == "string" and node.meta["storage"] == "pyarrow"):
        from crossdock._types.columns.arrow import from_arrow

        return from_arrow(resolvers.default(node.members["values"]))
    array = resolvers.default(node)
    if kind == "categorical":
        return Column("category", array.codes, categories=array.categories.tolist())
    if kind == "sparse":
        return _from_sparse(array)
    if kind in ("string", "numpy") or isinstance(array, np.ndarray):
        return from_numpy(np.asarray(array), stored=kind is None)
    return other(array.dtype)


def _from_sparse(sparse: Any) -> Column:
    """pandas' own dense form takes a dtype that also suits the fill value, and may round to it."""
    import pandas as pd

    values, fill = sparse.sp_values, sparse.fill_value
    present = np.zeros(len(sparse), bool)
    present[sparse.sp_index.indices] = True
    if values.dtype.kind in "biufc" and pd.isna(fill):
        return spread(from_numpy(values, stored=False), present)
    dense = np.full(len(sparse), fill, values.dtype)
    dense[present] = values
    return from_numpy(dense, stored=False)
