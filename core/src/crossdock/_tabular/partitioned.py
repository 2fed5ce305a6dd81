"""The local partitions of a GlobalDataFrame as one table, with one coding."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock._errors import ConversionError, CrossdockError, locate
from crossdock._kernel.active import default_builder_context, default_resolver_context
from crossdock._kernel.buffers import Joined
from crossdock._kernel.once import once
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node, lazy_buffers
from crossdock._tabular.coding import Coding
from crossdock._tabular.options import Request
from crossdock._tabular.prepare import field_name, prepare
from crossdock._types.columns.column import Column, Text
from crossdock._types.columns.table import Table
from crossdock._types.numpy.arrays import object_array
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import TENSOR, build_tensor, tensor_node
from crossdock._types.partitions.categories import joined_categories
from crossdock._types.partitions.layout import Partitions, chosen
from crossdock._types.partitions.vocabulary import MOST_VALUES, VOCABULARY
from crossdock._types.typenames import COLUMNS


class PartitionedTable(Table):
    """Its Columns have only what a Coding is made of: a kind, a shape, and the values of all partitions."""

    def __init__(self, node: Node, resolvers: ResolverContext, local: bool) -> None:
        layout = Partitions(node)
        self.node, self._resolvers, self._columns = node, resolvers, {}
        self._members, self._is_whole = chosen(layout, local), not layout.missing

    @once
    def _tables(self) -> dict[int, Table]:
        return {index: Table(member.open(), self._resolvers) for index, member in self._members.items()}

    @once
    def parts(self) -> dict[int, Table]:
        """Those with rows, or else the first."""
        tables = self._tables.items()
        return {index: table for index, table in tables if table.rows} or dict([next(iter(tables))])

    @once
    def names(self) -> list[Any]:
        return next(iter(self.parts.values())).names

    @once
    def index_names(self) -> set[str]:
        return next(iter(self.parts.values())).index_names

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._summary(position)
        return self._columns[position]

    def _summary(self, position: int) -> Column:
        columns = [table.column(position) for table in self._tables.values()]
        if unusable := [column for column in columns if column.kind == "other"]:
            return unusable[0]
        coded = [column for column in columns if column.kind != "number"]
        everywhere = self._everywhere(position, bool(coded))
        if not coded and not everywhere:  # a partition that is all null may have lost its shape
            return max(columns, key=lambda column: len(column.shape))
        values = everywhere or joined_categories(column.factorized[1] for column in coded)
        if coded and coded[0].kind == "category":
            return Column("category", np.empty(0, int), categories=values)
        if len({isinstance(value, bytes) for value in values}) > 1:
            return Column("other", "objects of type bytes, str")
        return Column("text", Text(object_array(values)))

    @once
    def _vocabulary(self) -> dict[int, Any]:
        member = self.node.members.get(VOCABULARY)
        return {} if member is None or self._is_whole else self._resolvers.default(member)[0]

    def _everywhere(self, position: int, is_coded: bool) -> list[Any] | None:
        """The values on all hosts, or None if those here are all."""
        if self._is_whole or not (is_coded or position in self._vocabulary):
            return None
        values = self._vocabulary.get(position)
        if values is None:
            self.unknown.add(self.names[position])
        return values if isinstance(values, list) else None

    @once
    def unknown(self) -> set[Any]:
        """The columns that may have other values on other hosts."""
        return set()

    def check_coded_alike(self, coding: Coding, labels: list[Any]) -> None:
        for name in (*coding.categories, *labels):
            if name in self.unknown:
                raise ConversionError(
                    f"column {name!r} has over {MOST_VALUES:,} values, and those on other hosts are "
                    "unknown here, so each host would code it differently. Pass one Coding as like= on all."
                )


def prepare_partitions(table: PartitionedTable, request: Request, coding: Coding) -> Node:
    """Each partition is prepared alone, and its arrays are computed only as the whole is written."""

    def each(nullable: set[Any]) -> list[dict[str, Any]]:
        return [_fields(index, part, request, coding, nullable) for index, part in table.parts.items()]

    parts = each(set())
    # An integer column becomes floats only where it has nulls, so then it must in every partition.
    if not request.stack and (
        uneven := {coding.features[int(key)] for key in _uneven(parts) if key.isdigit()}
    ):
        parts = each(uneven)
    for key in _uneven(parts):
        raise ConversionError(
            f"{field_name(key, coding)} has different dtypes in different partitions. Choose one with "
            f"{'label_dtype' if key == 'y' else 'dtype'}=."
        )
    members = {key: _joined([part[key] for part in parts]) for key in parts[0] if key != "coding"}
    meta: dict[str, Any] = {"rows": sum(part.rows for part in table.parts.values()), "stored": {}}
    meta["single"] = table.node.meta["of"] in COLUMNS
    return Node("crossdock::Prepared", meta, members={"coding": parts[0]["coding"], **members})


def _fields(index: int, table: Table, request: Request, coding: Coding, nullable: set[Any]) -> dict[str, Any]:
    try:
        prepared = prepare(table, request, coding, nullable)
    except CrossdockError as error:
        locate(error, f", partition {index}")
        raise
    fields: dict[str, Any] = dict(prepared.members)
    for key, position in prepared.meta["stored"].items():
        values = table.column(position).values
        fields[key] = values if isinstance(values, Text) else build_tensor(np.ascontiguousarray(values))
    return fields


def _is_numbers(field: Any) -> bool:
    return isinstance(field, Node) and field.typename == TENSOR and "data" in lazy_buffers(field)


def _uneven(parts: list[dict[str, Any]]) -> list[str]:
    numbers = [key for key, field in parts[0].items() if _is_numbers(field)]
    return [key for key in numbers if len({str(part[key].meta["dtype"]) for part in parts}) > 1]


def _joined(fields: list[Any]) -> Node:
    if _is_numbers(fields[0]):
        fields = [
            field if field.meta["order"] == "C" else build_tensor(default_resolver_context(field).copy())
            for field in fields
        ]
        shape = (sum(field.meta["shape"][0] for field in fields), *fields[0].meta["shape"][1:])
        data = Joined([lazy_buffers(field)["data"] for field in fields])
        return tensor_node(decode_dtype(fields[0].meta["dtype"]), shape, data)
    texts = [field.values if isinstance(field, Text) else default_resolver_context(field) for field in fields]
    if any(isinstance(text, np.ndarray) for text in texts):
        return default_builder_context(np.concatenate([Text(text)[:] for text in texts]))
    import pyarrow as pa

    large = pa.large_string() if "string" in str(texts[0].type) else pa.large_binary()
    return default_builder_context(pa.concat_arrays([text.cast(large) for text in texts]))
