"""What a table of JSON objects takes. Each key is a column, with a cell even where an object lacks it."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from crossdock_files import _limits
from crossdock_files._files import File

_CELLS_OF_AN_ARRAY = 16  # stand for its fixed cost


def count_keys(type: Any) -> int:
    if pa.types.is_struct(type):
        return sum(1 + count_keys(field.type) for field in type)
    return count_keys(type.value_type) if pa.types.is_list(type) else 0


def count_cells(array: Any, type: Any) -> int:
    """Of `array`, once it has the wider `type`."""
    if pa.types.is_list(type) and pa.types.is_list(array.type):
        return len(array) + count_cells(array.values, type.value_type)
    if not pa.types.is_struct(type) or not pa.types.is_struct(array.type):
        return _cells_of_nulls(len(array), type)
    have = {field.name: at for at, field in enumerate(array.type)}
    return sum(
        count_cells(array.field(have[field.name]), field.type)
        if field.name in have
        else _cells_of_nulls(len(array), field.type)
        for field in type
    )


def _cells_of_nulls(count: int, type: Any) -> int:
    if pa.types.is_struct(type):
        return sum(_cells_of_nulls(count, field.type) for field in type)
    return count + _CELLS_OF_AN_ARRAY


def fits(keys: int, cells: int, nbytes: int) -> bool:
    return keys <= _limits.COLUMNS and cells <= _limits.CELLS + _limits.CELLS_PER_BYTE * nbytes


def check(file: File, keys: int, cells: int, nbytes: int) -> None:
    if fits(keys, cells, nbytes):
        return
    problem = f"the limit is {_limits.COLUMNS:,}"
    if keys <= _limits.COLUMNS:
        problem = (
            f"each has so few of them that {nbytes:,} bytes would make {cells:,} cells. The limit is "
            f"{_limits.CELLS:,}, and {_limits.CELLS_PER_BYTE} more for each byte"
        )
    raise file.error(
        f"its objects have {keys:,} different keys or more, and {problem}. If the keys are data, such as "
        "ids, write them as values. Or choose among them with columns=."
    )
