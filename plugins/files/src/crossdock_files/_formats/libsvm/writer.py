"""(X, y) as LIBSVM text."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

import crossdock as cd
from crossdock_files import _values


def write_libsvm(value: Any, path: str, *, zero_based: bool = False) -> None:
    """scikit-learn's writer keeps 16 digits, which is one too few for a float64."""
    with open(path, "w", encoding="ascii", newline="\n") as file:
        for chunk in value if _values.is_stream(value) else [_values.plain(value)]:
            if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
                raise cd.ConversionError(f"it holds (X, y) or (X, y, qid), not a {type(chunk).__name__}.")
            file.writelines(_lines(*chunk, base=int(not zero_based)))


def _lines(x: Any, y: Any, queries: Any = None, *, base: int) -> Iterator[str]:
    x = _values.plain(x)
    x = x if _values.is_sparse(x) else _values.array(x, "X")
    if x.ndim != 2 or x.dtype.kind not in "biuf":
        raise cd.ConversionError(f"X must be a matrix of real numbers, not {x.dtype} of shape {x.shape}.")
    x = sparse.csr_matrix(x.astype(np.float32) if x.dtype == np.float16 else x)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    labels = _labels(y)
    if queries is not None:
        queries = _values.array(queries, "qid")
        if queries.dtype.kind not in "iu" or queries.shape != (len(labels),):
            raise cd.ConversionError("the third element must be an integer query id for each row.")
        labels = [f"{label} qid:{query}" for label, query in zip(labels, queries.tolist(), strict=True)]
    if len(labels) != x.shape[0]:
        raise cd.ConversionError(f"X has {x.shape[0]} rows, but y has {len(labels)}.")
    for label, (start, stop) in zip(labels, itertools.pairwise(x.indptr), strict=True):
        pairs = zip(x.indices[start:stop].tolist(), x.data[start:stop].tolist(), strict=True)
        features = [f"{index + base}:{_number(number)}" for index, number in pairs]
        if not features and not label:
            features = [f"{base}:0"]  # an empty line would be no row
        yield " ".join([label, *features]) + "\n"


def _labels(y: Any) -> list[str]:
    if isinstance(y, list) and y and all(isinstance(labels, tuple | list | set) for labels in y):
        return [",".join(_number(float(label)) for label in sorted(labels)) for labels in y]
    y = _values.array(y, "y")
    if y.shape[1:] not in ((), (1,)) or not y.ndim or y.dtype.kind not in "biuf":
        raise cd.ConversionError(
            f"y must be a number for each row, or a list of tuples of them, not {y.dtype} of shape {y.shape}."
        )
    return list(map(_number, y.ravel().tolist()))


def _number(number: float) -> str:
    return repr(number).removesuffix(".0") if isinstance(number, float) else str(int(number))
