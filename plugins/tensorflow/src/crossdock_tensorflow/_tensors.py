"""Tensors to and from numpy arrays, without a copy wherever TensorFlow can use the memory as it is."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

import crossdock as cd

Array = np.ndarray[Any, Any]

# TensorFlow imports a buffer at any address, and then aborts the process in the first op that reads it.
_ALIGNMENT = 64
_BFLOAT16: np.dtype[Any] = np.dtype(tf.bfloat16.as_numpy_dtype)


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    nbytes = int(np.prod(shape)) * dtype.itemsize
    padded = np.empty(nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, padded.data, -padded.ctypes.data % _ALIGNMENT)


def check_storable(dtype: Any, what: str) -> None:
    if dtype.is_quantized or not dtype.is_numpy_compatible:
        raise cd.ConversionError(f"{what} has the dtype {dtype.name}, which has no neutral form. Convert it.")


def to_numpy(value: Any) -> Array:
    """A view of a tensor or variable. A variable that is changed later moves to new memory first."""
    if isinstance(value, keras.Variable):
        value = value.value
        if not tf.is_tensor(value):  # Keras runs on another backend
            return np.asarray(keras.ops.convert_to_numpy(value))
    tensor = tf.convert_to_tensor(value)
    if tf.is_symbolic_tensor(tensor):
        raise cd.ConversionError("a symbolic tensor has no values to store. Put it outside tf.function.")
    check_storable(tensor.dtype, "the tensor")
    if tensor.shape.rank == 0:  # np.asarray fails on a scalar of a narrow dtype
        return np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
    if tensor.dtype == tf.bfloat16:  # which the buffer protocol lacks
        return np.asarray(tf.bitcast(tensor, tf.uint16)).view(_BFLOAT16)
    return np.asarray(tensor)


def dtype_for(array: Array, what: str) -> Any:
    """The TensorFlow dtype that holds every value of `array`, which is called `what` in errors."""
    remedy = "Convert it before the put, leave a column out with exclude=, or pass framework='default'."
    if array.dtype.kind in "OT":
        for cls in set(map(type, array.flat)):
            if not issubclass(cls, str | bytes):
                raise cd.ConversionError(
                    f"{what} holds a {cls.__name__}, but of all objects TensorFlow takes only text. {remedy}"
                )
    if array.dtype.kind in "OSUT":
        return tf.string
    try:
        dtype = tf.as_dtype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="))
    except TypeError:
        dtype = None
    if dtype is None or dtype.is_quantized:
        raise cd.ConversionError(f"{what} holds {array.dtype}, for which TensorFlow has no dtype. {remedy}")
    return dtype


def to_tensor(array: Array, what: str = "the array", *, copy: bool = False) -> Any:
    dtype = dtype_for(array, what)
    with tf.device("CPU"):
        if dtype == tf.string:
            return _strings(array, what)
        native = np.dtype(dtype.as_numpy_dtype)
        if dtype != tf.bfloat16 and (native.type.__module__ != "numpy" or not array.size):
            return tf.convert_to_tensor(array.astype(native, order="C"))  # DLPack lacks the narrow dtypes
        usable = array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative
        if copy or not usable or array.ctypes.data % _ALIGNMENT:
            source, array = array, _aligned_empty(array.shape, native)
            array[...] = source
        if dtype == tf.bfloat16:
            return tf.bitcast(to_tensor(array.view(np.uint16)), dtype)
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())


def _strings(array: Array, what: str) -> Any:
    try:
        return tf.constant(array.astype(object, order="C"), tf.string)
    except ValueError as error:
        raise cd.ConversionError(
            f"{what} holds text that is not valid Unicode. Encode it to bytes before the put."
        ) from error


def build_tensor(tensor: Any, builders: cd.BuilderContext) -> cd.Node:
    return builders(to_numpy(tensor))


def resolve_tensor(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    return to_tensor(np.asarray(resolvers.default(node)))
