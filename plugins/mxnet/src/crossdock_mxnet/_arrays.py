"""NDArrays to and from numpy arrays. Neither direction changes a dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._runtime import mx

Array = np.ndarray[Any, Any]

_DTYPES = ("bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64")
_MOST_ELEMENTS = 2**63 - 2 if mx.runtime.Features().is_enabled("INT64_TENSOR_SIZE") else 2**31 - 2


def check_dtype(
    array: Array, remedy: str = "Convert it before the put, or pass framework='default'."
) -> None:
    if array.dtype.name not in _DTYPES:
        what = "text or objects" if array.dtype.kind in "OSU" else array.dtype
        raise cd.ConversionError(f"MXNet has no dtype for {what}, only {', '.join(_DTYPES)}. {remedy}")


def to_numpy(array: Any) -> Array:
    """A copy: MKL-DNN may hold the values in a layout of its own."""
    if array.stype != "default":
        raise cd.ConversionError(f"a {array.stype} array cannot be stored here. Use tostype('default').")
    values: Array = array.asnumpy()
    if values.dtype.names:
        raise cd.ConversionError("MXNet's bfloat16 has no neutral form. Cast the array to float32 first.")
    return values


def is_viewable(array: Array) -> bool:
    """Whether `to_mxnet` takes it without a copy."""
    return (
        array.flags.carray
        and array.dtype.isnative
        and array.dtype != np.int8
        and array.size <= _MOST_ELEMENTS
    )


def to_mxnet(array: Array) -> Any:
    """An NDArray, or an `mx.np` array where `npx.set_np()` is on."""
    check_dtype(array)
    if array.size > _MOST_ELEMENTS:
        raise cd.ConversionError(
            f"an NDArray holds at most {_MOST_ELEMENTS:,} elements, not {array.size:,}. Pass "
            "framework='default' and convert slices, or put a dataset and take its rows."
        )
    # MXNet would write to read-only memory, and misread any other order of elements or bytes.
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])
    if array.dtype == np.int8:  # which from_numpy does not take
        result = mx.nd.ndarray.array(array, mx.cpu(), array.dtype)  # nd.array trips a scipy warning
    else:
        result = mx.nd.from_numpy(array.view())  # it makes its argument read-only
    return result.as_np_ndarray() if mx.npx.is_np_array() else result


def build_array(array: Any, builders: cd.BuilderContext) -> cd.Node:
    return builders(to_numpy(array))


def resolve_tensor(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    return to_mxnet(resolvers.default(node))
