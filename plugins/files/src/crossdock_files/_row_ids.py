"""Columns that only name the rows, as pandas notes them in a table's metadata."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class RowIds(NamedTuple):
    """A named index of evenly spaced integers, which pandas notes and gives no column."""

    values: range
    schema: Any  # of the table with that column, which comes last

    @property
    def name(self) -> str:
        return str(self.schema[-1].name)

    def added(self, table: Any, first_row: int = 0) -> Any:
        ids = self.values[first_row : first_row + table.num_rows]
        column = np.arange(len(ids), dtype=np.int64) * ids.step + ids.start
        wider = table.append_column(self.schema[-1], pa.array(column))
        return wider.replace_schema_metadata(self.schema.metadata)


def with_index(table: Any, index: Mapping[str, str | None]) -> Any:
    """The table with a note of its index: a dict from columns to their names, or None for a made-up name."""
    if not (names := [name for name in index if name in table.schema.names]):
        return table
    described = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [{"name": index[name], "field_name": name, **described} for name in names]
    notes = {"index_columns": names, "column_indexes": [], "columns": columns}
    return table.replace_schema_metadata({b"pandas": json.dumps(notes).encode()})


def unnamed_index(schema: Any) -> list[str]:
    try:
        notes = schema.pandas_metadata
        unnamed = [column["field_name"] for column in notes["columns"] if column["name"] is None]
        return [name for name in notes["index_columns"] if name in unnamed]
    except (LookupError, TypeError, ValueError):
        return []


def row_ids(schema: Any, count_rows: Callable[[], int]) -> RowIds | None:
    try:
        notes = schema.pandas_metadata
        (index,) = notes["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        columns, length = list(notes["columns"]), len(values)
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    if name is None or length != count_rows():  # the note outlives a filter
        return None
    field = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    described = {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": "int64"}
    notes |= {"index_columns": [field], "columns": [*columns, described | {"metadata": None}]}
    metadata = schema.metadata | {b"pandas": json.dumps(notes).encode()}
    return RowIds(values, schema.append(pa.field(field, pa.int64())).with_metadata(metadata))
