"""Whether a column of floats holds integers, as it does once pandas has put a null among them."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.table import Table

_LEAST_LONG = 10  # fewer long numbers may all be whole by chance
_SHORT = 6  # digits that float32 always keeps. Measurements such as 2.1e13 have no more
_GLANCE = 256  # rows, among which most columns of measurements show a fraction


def are_integers(table: Table, name: Any) -> bool:
    """If all are whole, and some have many digits. A null, or enough such numbers, rules chance out."""

    def survey() -> bool:
        long, has_nulls = 0, False
        for found in table.each(lambda block: _survey(block[name])):
            if found is None:
                return False
            long, has_nulls = long + found[0], has_nulls or found[1]
        return long >= (1 if has_nulls else _LEAST_LONG)

    return table.computed(("integers", name), survey)


def has_fractions(column: Column) -> bool:
    def among(rows: slice) -> bool:
        values = column.values[rows]
        fractions = (values != np.trunc(values)) & (values == values)
        return bool((fractions if column.nulls is None else fractions & ~column.nulls[rows]).any())

    is_floats = column.kind == "number" and column.values.dtype.kind == "f"
    return is_floats and (among(slice(_GLANCE)) or among(slice(_GLANCE, None)))


def _survey(column: Column) -> tuple[int, bool] | None:
    """How many of its numbers are long, and whether it has nulls. None if it has a fraction."""
    if column.kind != "number" or has_fractions(column):
        return None
    nulls = column.null_or_nan()
    sizes = np.abs(column.values[~nulls], dtype=np.float64)
    sizes = sizes[(sizes > 2**24) & (sizes < 2**53)]  # beyond that, every float is whole
    last_kept = 10 ** (np.log10(sizes).astype(np.int64) + 1 - _SHORT)
    return int(np.count_nonzero(sizes.astype(np.int64) % last_kept)), bool(nulls.any())
