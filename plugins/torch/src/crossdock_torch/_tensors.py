"""Tensors to and from numpy arrays, without a copy wherever both can describe the memory."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import torch

import crossdock as cd

Array = np.ndarray[Any, Any]

# numpy has these dtypes through ml_dtypes, and torch has them under the same names, but neither converts
# them to the other. They cross as integers of the same width.
_NAMES = ("bfloat16", *(name for name in dir(ml_dtypes) if name.startswith("float8_")))
_TO_TORCH = {
    np.dtype(getattr(ml_dtypes, name)): getattr(torch, name) for name in _NAMES if hasattr(torch, name)
}
_TO_NUMPY = {ours: theirs for theirs, ours in _TO_TORCH.items()}
_INTEGERS = {1: (np.int8, torch.int8), 2: (np.int16, torch.int16)}


def to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.is_meta:
        raise cd.ConversionError("a tensor on the meta device has no values to store.")
    if tensor.is_quantized:
        raise cd.ConversionError("a quantized tensor has no neutral form. Put tensor.dequantize() instead.")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise cd.ConversionError(
            f"a nested or {tensor.layout} tensor cannot be stored here. Make it dense first."
        )
    dtype = _TO_NUMPY.get(tensor.dtype)
    if dtype is not None:
        bits: Array = tensor.detach().resolve_neg().view(_INTEGERS[dtype.itemsize][1]).numpy(force=True)
        return np.asarray(bits.view(dtype))
    try:
        return tensor.numpy(force=True)
    except TypeError:
        raise cd.ConversionError(f"{tensor.dtype} has no numpy counterpart. Cast the tensor first.") from None


def to_torch(array: Array) -> torch.Tensor:
    """Read-only and big-endian arrays are copied: torch would write to the one, and cannot read the other."""
    if not (array.flags.writeable and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("=") if not array.dtype.isnative else array.dtype)
    try:
        return torch.from_numpy(array)
    except TypeError:
        dtype = _TO_TORCH.get(array.dtype)
    if dtype is None:
        raise cd.ConversionError(
            f"torch has no dtype for {array.dtype}. Convert it before the put, or pass framework='default'."
        )
    return torch.from_numpy(array.view(_INTEGERS[array.itemsize][0])).view(dtype)


def build_tensor(tensor: torch.Tensor, builders: cd.BuilderContext) -> cd.Node:
    return builders(to_numpy(tensor))


def resolve_tensor(node: cd.Node, resolvers: cd.ResolverContext) -> torch.Tensor:
    return to_torch(np.asarray(resolvers.default(node)))
