"""Numbers into arrays, with no value changed unnoticed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Array
from crossdock_loader._errors import SampleError

NUMBERS = (int, float, complex, np.number, np.bool_)


def as_array(value: Any) -> Array:
    """The values of an array, a buffer, or a tensor of any framework."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise SampleError("a batch has no mask. Give the masked array's filled() values instead.")
    try:
        return np.asarray(value)
    except (TypeError, RuntimeError, ValueError):  # such as bfloat16, or a tensor with a gradient
        return np.asarray(cd.convert(value, framework="default"))


def first_changed(values: Sequence[Any], array: Array) -> int | None:
    """The position of the first integer or time among `values` that `array`, made of them, has changed."""
    if array.dtype.kind in "biu":
        return None
    if array.dtype.kind in "mM":  # numpy takes the finest unit, in which a distant time wraps around
        return next((at for at, value in enumerate(values) if not _is_same_time(value, array[at])), None)
    for at, (value, held) in enumerate(zip(values, array.tolist(), strict=True)):
        if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
            fits = -(2**63) <= value < 2**63 if array.dtype.hasobject else int(value) == held
            if not fits:
                return at
    return None


def _is_same_time(value: Any, held: Any) -> bool:
    if not isinstance(value, np.datetime64 | np.timedelta64):
        return False
    return bool(value.dtype == held.dtype or np.isnat(value) or held.astype(value.dtype) == value)


def cast(array: Array, dtype: np.dtype[Any]) -> Array:
    """`array` as `dtype`. Floats may be rounded to fewer digits; any other change is an error."""
    if array.dtype == dtype:
        return array
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise SampleError(f"it holds complex numbers, which {dtype} cannot hold. Choose another dtype=.")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if array.dtype.kind in "fc" and dtype.kind in "fc":
            changed = np.isinf(result) & ~np.isinf(array)
        else:
            changed = (result.real.astype(array.dtype) != array) | (result != array)
    if changed.any():
        raise SampleError(f"it holds {array[changed][0]}, which {dtype} cannot hold. Choose another dtype=.")
    return result
