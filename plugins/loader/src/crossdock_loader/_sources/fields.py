"""Arrays in this process whose rows belong together, such as (X, y)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import crossdock as cd
from crossdock_loader._numbers import as_array
from crossdock_loader._structure import is_sparse, map_leaves

_AS_SAMPLES = "If its members are the samples, pass them as a list."


def is_table(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in ("pandas", "pyarrow", "polars")


def are_fields(source: Any) -> bool:
    """Whether `source` is a sparse matrix, or a tuple or dict that is meant as arrays side by side."""
    parts = _parts(source)
    if not parts:
        return is_sparse(source)
    # A dict with text keys has no sample 0, so it can mean nothing else.
    return type(source) is dict or any(map(_has_rows, parts)) or all(map(_has_rows, _fields(source)))


def aligned(source: Any) -> Any:
    """The same structure, of numpy arrays and CSR matrices that are equal in length."""
    for field in _fields(source):
        if is_table(field) or not _has_rows(field):
            raise cd.ArgumentTypeError(
                f"a tuple or dict of arrays is read row by row, but this one holds a {type(field).__name__}. "
                f"Make that a numpy array, or pass one table with label=. {_AS_SAMPLES}"
            )
    arrays = map_leaves(lambda field: field.tocsr() if is_sparse(field) else as_array(field), source)
    lengths = [array.shape[0] for _, array in cd.tabular.named_fields(arrays)]
    if len(set(lengths)) > 1:
        raise cd.ArgumentValueError(
            f"a tuple or dict of arrays is read row by row, but these have {lengths!r:.80} rows. "
            f"{_AS_SAMPLES}"
        )
    return arrays


def _parts(value: Any) -> list[Any] | None:
    """A class with a __getitem__ of its own, or a dict from indices, is a source of samples."""
    getitem: object = getattr(type(value), "__getitem__", None)
    if getitem is tuple.__getitem__:
        return list(value)
    if getitem is dict.__getitem__ and all(isinstance(key, str) for key in value):
        return list(value.values())
    return None


def _fields(value: Any) -> Iterator[Any]:
    if parts := _parts(value):
        for part in parts:
            yield from _fields(part)
    else:
        yield value


def _has_rows(value: Any) -> bool:
    if isinstance(value, cd.Handle):  # it has a shape, but no rows to index
        return False
    return (is_table(value) and hasattr(value, "__len__")) or len(getattr(value, "shape", ())) > 0
