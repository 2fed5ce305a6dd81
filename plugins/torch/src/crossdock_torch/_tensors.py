"""Tensors to and from numpy arrays, without a copy wherever both can describe the memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch

import crossdock as cd
from crossdock_torch._devices import all_devices, is_addressed, is_several, memory_of
from crossdock_torch._pinning import Pin, for_transfer
from crossdock_torch._transfers import fill

Array = np.ndarray[Any, Any]
T = TypeVar("T")

TEXT = "OSUT"  # the kinds of dtype that come as lists

# numpy has these dtypes through ml_dtypes, and torch has them under the same names, but neither converts
# them to the other. They cross as integers of the same width.
_TO_TORCH = {name: getattr(torch, name) for name in dir(torch) if name.startswith(("bfloat16", "float8_"))}
_NAMES = {dtype: name for name, dtype in _TO_TORCH.items()}
_INTEGERS = {1: (np.int8, torch.int8), 2: (np.int16, torch.int16)}

# Tied tensors that have to be copied are copied once, and so stay tied. Each put or get has a context of its
# own. An entry holds its source too, whose address could otherwise be used again.
_COPIES: WeakKeyDictionary[Any, dict[Any, tuple[Any, Any]]] = WeakKeyDictionary()


def to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.is_meta:
        raise cd.ConversionError("a tensor on the meta device has no values to store.")
    if tensor.is_quantized:
        raise cd.ConversionError("a quantized tensor has no neutral form. Put tensor.dequantize() instead.")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise cd.ConversionError(
            f"a {'nested' if tensor.is_nested else tensor.layout} tensor cannot be stored here. "
            "Make it dense first."
        )
    if name := _NAMES.get(tensor.dtype):
        import ml_dtypes  # which can take a second

        if dtype := getattr(ml_dtypes, name, None):
            bits: Array = tensor.detach().cpu().resolve_neg().view(_INTEGERS[tensor.itemsize][1]).numpy()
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
        dtype = _TO_TORCH.get(array.dtype.name)
    if dtype is None:
        raise cd.ConversionError(
            f"torch has no dtype for {array.dtype}. Convert it before the put, or pass framework='default'."
        )
    return torch.from_numpy(array.view(_INTEGERS[array.itemsize][0])).view(dtype)


def torch_dtype(array: Array) -> torch.dtype:
    return to_torch(np.empty(0, array.dtype)).dtype


def to_device(array: Array, device: torch.device, pin: Pin | None = None) -> torch.Tensor:
    """A contiguous copy that is ready for the device's current stream."""
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    array = np.asarray(array, native, order="C")
    if not is_addressed(device):
        try:
            return to_torch(array).to(device)
        except TypeError as error:  # Apple's GPUs have no float64
            raise cd.ConversionError(
                f"'{device}' cannot hold {array.dtype}. Cast it before the put, or pass dtype= for a table."
            ) from error
    tensor = torch.empty(array.shape, dtype=torch_dtype(array), device=device)
    fill(tensor, array, pin)
    return tensor


def _once(context: object, tensor: torch.Tensor, make: Callable[[], T], purpose: object = None) -> T:
    view = (tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg())
    copies, key = _COPIES.setdefault(context, {}), (purpose, memory_of(tensor), *view)
    if key not in copies:
        copies[key] = make(), tensor
    made: T = copies[key][0]
    return made


def _dim_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes from outermost to innermost, if the tensor is dense but neither in C nor in Fortran order."""
    axes = list(range(tensor.ndim))
    if tensor.is_contiguous() or tensor.permute(axes[::-1]).is_contiguous():
        return None
    axes.sort(key=tensor.stride().__getitem__, reverse=True)
    return axes if tensor.permute(axes).is_contiguous() else None


def build_tensor(tensor: torch.Tensor, builders: cd.BuilderContext) -> cd.Node:
    if tensor.layout != torch.strided or tensor.is_nested or (tensor.is_cpu and tensor.is_contiguous()):
        return builders(to_numpy(tensor))

    def build(array: Array) -> cd.Node:
        node = builders(array)
        if order := _dim_order(tensor):
            node.meta["dim_order"] = order
        return node

    if is_addressed(tensor.device):
        return _once(builders, tensor, lambda: build(to_numpy(tensor)))
    # Two views of one storage may look alike here, so only their values tell whether they are the same.
    array = to_numpy(tensor)
    seen: list[tuple[Array, cd.Node]] = _once(builders, tensor, list)
    for other, node in seen:
        if np.array_equal(_bytes_of(array), _bytes_of(other)):
            return node
    seen.append((array, build(array)))
    return seen[-1][1]


def _bytes_of(array: Array) -> Array:
    return array.ravel().view(np.uint8)


def resolve_tensor(node: cd.Node | cd.Handle, resolvers: cd.ResolverContext, *, device: Any = None) -> Any:
    node = node.open()
    array = np.asarray(resolvers.default(node))
    tensor, order = to_torch(array), node.meta.get("dim_order")
    if order is not None and sorted(order) != list(range(tensor.ndim)):
        raise cd.CorruptObject(f"its dim_order {order} does not fit its {tensor.ndim} dimensions.")
    if device is None:
        return tensor if order is None else _once(resolvers, tensor, lambda: _laid_out(tensor, order))
    devices = all_devices(device)
    with for_transfer(node, resolvers.store, devices) as pin:
        source = array if pin is None else np.asarray(resolvers.default(pin.twin(node)))

        def sent(each: torch.device) -> torch.Tensor:
            flat = to_device(source.ravel("K"), each, pin)
            return flat if order is None else _laid_out(flat.as_strided(tensor.shape, tensor.stride()), order)

        # Without an order they are shared by buffer, so that a weight stays tied to its transpose.
        key = tensor.as_strided((tensor.numel(),), (1,)) if order is None else tensor
        copies = _once(resolvers, key, lambda: list(map(sent, devices)), (*devices, *(order or ())))
        if order is None:
            copies = [flat.as_strided(tensor.shape, tensor.stride()) for flat in copies]
    copies = [each.detach() for each in copies]  # ties share memory, but not requires_grad
    return copies if is_several(device) else copies[0]


def _laid_out(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    # Worth a copy: fused optimizers compute nonsense from a state that is not laid out like its parameter.
    return tensor.permute(order).contiguous().permute(np.argsort(order).tolist())
