"""The cells of a sheet as columns. Each cell has a type of its own, so text is never taken for a number."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CellError

from crossdock_files._errors import place
from crossdock_files._files import File
from crossdock_files._formats.csv import readings
from crossdock_files._formats.csv.columns import NULL_WORDS, Column, resolve_doubts


def as_text(cell: Any, decimal: str | None = None) -> str | None:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return None if cell is None else str(cell)


def typed_columns(
    file: File,
    lines: Sequence[int],
    columns: Mapping[str, list[Any]],
    wanted: Collection[str] | None,
    types: Mapping[str, Any],
    conventions: readings.Conventions,
    null_values: Sequence[str] | None,
) -> dict[str, Any]:
    """As in CSV, a word such as NA is null among values, and in text only if it is so among values too."""
    stated, found = set(null_values or ()), {}
    nulls = set[str]()
    for name, cells in columns.items():
        cells = [
            None if isinstance(cell, CellError) or (stated and as_text(cell) in stated) else cell
            for cell in cells
        ]
        words = {cell for cell in cells if isinstance(cell, str)}
        if len(set(map(type, cells)) - {str, type(None)}) and {word.strip() for word in words} <= {
            "",
            *NULL_WORDS,
        }:
            cells = [None if isinstance(cell, str) else cell for cell in cells]
            nulls |= words if null_values is None else set()
        found[name] = cells
    arrays = {}
    for name in found if wanted is None else [name for name in found if name in wanted]:
        cells = found[name]
        if name in types or (values := _values(cells)) is None:
            if "NA" in nulls and "NA" in cells and _are_codes(set(cells) - nulls - {None}):
                raise file.error(
                    f"'NA' is null in the sheet's numbers, but in column {name!r} it may be a code like the "
                    "others. Pass null_values=['NA'] for a null, or null_values=[] for a code.",
                    lines[cells.index("NA")],
                )
            values = pa.array(
                [None if cell in nulls else as_text(cell, conventions.decimal) for cell in cells], pa.string()
            )
        if name in types:
            column = Column(name, readings.of_type(types[name], conventions), ())
            values, _ = column.convert(values, lambda row: place(file.name, lines[row]))
            resolve_doubts([column], semicolons=False)
        arrays[name] = values
    return arrays


def _are_codes(cells: Collection[Any]) -> bool:
    lengths = {len(cell) if re.fullmatch("[A-Z]{2,5}", str(cell)) else 0 for cell in cells}
    return bool(lengths) and 0 not in lengths and lengths != {3}


def _values(cells: list[Any]) -> Any:
    """None for text, and for cells of several kinds, which become text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:  # a sheet has only floats
        is_whole = all(cell is None or (float(cell).is_integer() and abs(cell) <= 2**53) for cell in cells)
        return pa.array(cells, pa.float64()).cast(pa.int64() if is_whole else pa.float64())
    if kinds == {dt.date, dt.datetime}:  # midnight comes as a date
        return pa.array(
            [dt.datetime.combine(cell, dt.time()) if type(cell) is dt.date else cell for cell in cells]
        )
    return pa.array(cells) if len(kinds) <= 1 and str not in kinds else None
