"""One dtype for each categorical column, so that a category has one code in every partition."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from dask.tokenize import tokenize

import crossdock as cd

INDEX = -1  # among the positions of columns

Dtypes = dict[int, Any]  # by position


def dtypes_of(frame: Any) -> Dtypes:
    dtypes = dict(enumerate(frame.dtypes.tolist() if frame.ndim == 2 else [frame.dtype]))
    dtypes[INDEX] = frame.index.dtype
    return {at: dtype for at, dtype in dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}


def digests(frame: Any) -> dict[int, str]:
    return {at: _digest(dtype) for at, dtype in dtypes_of(frame).items()}


def _digest(dtype: Any) -> str:
    return tokenize(str(dtype.categories.dtype), repr(dtype.categories.tolist()))


def varying(each_digests: Iterable[dict[int, str]]) -> list[int]:
    """The positions at which the partitions differ in their categories."""
    found: dict[int, set[str]] = {}
    for each in each_digests:
        for at, digest in each.items():
            found.setdefault(at, set()).add(digest)
    return sorted(at for at, kinds in found.items() if len(kinds) > 1)


def joined(dtypes: Sequence[Any], label: Any) -> Any:
    """What a plain get would give, which the core says if it is handed partitions without rows."""
    count, frames = len(dtypes), (pd.Series([], dtype=dtype).to_frame(label) for dtype in dtypes)
    meta = {"of": "crossdock::DataFrame", "lengths": [[0] * count, [1]], "hosts": [""] * count}
    members = {str(at): cd.default_builder_context(frame) for at, frame in enumerate(frames)}
    ids = [f"o{at:032x}" for at in range(count)]
    whole = cd.Node("crossdock::GlobalDataFrame", meta | {"ids": ids}, members=members)
    return cd.default_resolver_context(whole).dtypes.iloc[0]


def label_of(frame: Any, at: int) -> Any:
    return frame.index.name if at == INDEX else frame.columns[at] if frame.ndim == 2 else frame.name


class Recoding:
    """Gives a partition the dtypes of the whole."""

    def __init__(self, meta: Any, dtypes: Dtypes) -> None:
        self._entries = [(at, label_of(meta, at), dtype.categories) for at, dtype in dtypes.items()]
        self.token = tokenize([(at, _digest(dtype)) for at, dtype in dtypes.items()])

    def __call__(self, frame: Any, *, is_projected: bool = False) -> Any:
        frame = frame.copy(deep=False)
        for at, label, categories in self._entries:
            if at == INDEX:
                frame.index = frame.index.set_categories(categories)
            elif frame.ndim == 1:
                frame = frame.cat.set_categories(categories)
            elif not is_projected or label in frame.columns:
                place = frame.columns.get_loc(label) if is_projected else at
                frame.isetitem(place, frame.iloc[:, place].array.set_categories(categories))
        return frame
