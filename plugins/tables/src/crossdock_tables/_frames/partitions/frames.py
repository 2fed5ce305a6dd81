"""The partitions of a GlobalDataFrame as one table."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from crossdock_tables._frames.columns.arrays import Pieces, select
from crossdock_tables._frames.partitions.categories import check_order, joined_categories


def concatenated(parts: list[Any]) -> Any:
    """It changes `parts`. Categoricals are joined by their codes: pandas would compare all categories for
    each part, and turn them into something else where they differ.
    """
    import pandas as pd

    first = parts[0]
    if len(parts) == 1:
        return first
    index, joined = None, {}
    if isinstance(first.index, pd.CategoricalIndex):
        labels = _one_categorical([part.index.array for part in parts], "the index")
        index = pd.CategoricalIndex(labels, name=first.index.name)
        ends = itertools.pairwise([0, *itertools.accumulate(map(len, parts))])
        for part, (start, stop) in zip(parts, ends, strict=True):
            part.index = pd.RangeIndex(start, stop)
    if first.ndim == 1 and isinstance(first.dtype, pd.CategoricalDtype):
        values = _one_categorical([part.array for part in parts], "the series")
        whole = _concat([pd.Series(part.array.codes, part.index).__finalize__(part) for part in parts])
        whole = pd.Series(values, whole.index).__finalize__(whole)  # its name, attrs and flags
    else:
        for at, dtype in enumerate(first.dtypes.tolist() if first.ndim == 2 else ()):
            if isinstance(dtype, pd.CategoricalDtype):
                columns = [part.iloc[:, at].array for part in parts]
                joined[at] = _one_categorical(columns, f"column {first.columns[at]!r}")
                for part, column in zip(parts, columns, strict=True):
                    part.isetitem(at, column.codes)
        whole = _concat(parts)
        for at, values in joined.items():
            whole.isetitem(at, values)
    return whole if index is None else whole.set_axis(index)


def _concat(parts: list[Any]) -> Any:
    import pandas as pd

    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _one_categorical(columns: list[Any], what: str) -> Any:
    return select(Pieces(with_all_categories(columns, what)))


def with_all_categories(columns: list[Any], what: str) -> list[Any]:
    """The categoricals, all with one index of the categories of all."""
    import pandas as pd

    found = [column.categories for column in columns if len(column.categories)]
    if not found:
        return columns
    if len({str(each.dtype) for each in found}) > 1:  # joining integers with floats would round them
        found = [each.astype(object) for each in found]
    union = found[0].append(found[1:]).unique()
    positions = {value: at for at, value in enumerate(union.tolist())}
    declared = [column.categories.tolist() for column in columns]
    code_of = {value: code for code, value in enumerate(joined_categories(filter(None, declared)))}
    dtype = pd.CategoricalDtype(union.take([positions[value] for value in code_of]), columns[0].ordered)
    lookups = [[code_of[value] for value in each] for each in declared]
    if dtype.ordered:
        check_order(list(code_of), lookups, what)
    return [
        pd.Categorical.from_codes(
            np.array([*lookup, -1], np.min_scalar_type(-len(code_of)))[column.codes], dtype=dtype
        )
        for column, lookup in zip(columns, lookups, strict=True)
    ]
