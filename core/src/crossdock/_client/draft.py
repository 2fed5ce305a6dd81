"""An array that is filled where it will be stored."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from crossdock._errors import ArgumentValueError, ConversionError, Unsupported
from crossdock._kernel.buffers import Array
from crossdock._node import ObjectID
from crossdock._store.changes import Removed
from crossdock._store.directory import Directory
from crossdock._store.reservation import Reservation
from crossdock._types.numpy.dtypes import encode_dtype
from crossdock._types.numpy.tensors import tensor_node


class Draft:
    """Fill `array` inside the `with` block. Leaving it stores the array, and an exception discards it."""

    def __init__(
        self,
        directory: Directory,
        shape: int | Sequence[int],
        dtype: Any,
        name: str | None,
        on_replace: Callable[[Removed | None], None],
    ) -> None:
        self._shape, self._dtype = shape, dtype = _layout(shape, dtype)
        nbytes, node = math.prod(shape) * dtype.itemsize, functools.partial(tensor_node, dtype, shape)
        self._reserve = functools.partial(Reservation, directory, name, nbytes, node)
        self._on_replace = on_replace
        self._reservation: Reservation | None = None
        self._array: Array | None = None
        self._id: ObjectID | None = None

    @property
    def array(self) -> Array:
        """Zeros at first. After the block it keeps its values, and writes to it are private."""
        if self._array is None:
            raise ArgumentValueError("this draft has no array: use it as `with store.create(...) as draft:`.")
        return self._array

    @property
    def id(self) -> ObjectID:
        """The stored object, once the block has ended."""
        if self._id is None:
            raise ArgumentValueError(
                "a draft has an id only after its `with` block has ended without an error."
            )
        return self._id

    def __enter__(self) -> Draft:
        if self._array is not None:
            raise ArgumentValueError("a draft can be used once. Call store.create() again.")
        self._reservation = self._reserve()
        self._array = np.ndarray(self._shape, self._dtype, self._reservation.view)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        reservation, self._reservation = self._reservation, None
        if reservation is None or reservation.in_forked_child:
            return
        if error is None:
            replaced = reservation.seal()
            self._id = reservation.id
            self._on_replace(replaced)
        else:
            self._array = None
            reservation.discard()


def _layout(shape: Any, dtype: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        kind = np.dtype(dtype)
        like = np.broadcast_to(np.zeros((), kind.base), lengths + kind.shape)  # as numpy would make it
        encode_dtype(like.dtype)
    except (TypeError, ValueError) as error:
        reason = f"{error.args[0]} cannot be stored" if isinstance(error, Unsupported) else error
        raise ArgumentValueError(
            f"cannot create an array of shape {shape!r} and dtype {dtype!r}: {reason}"
        ) from None
    if like.dtype.hasobject:
        raise ConversionError(
            f"an array of dtype {kind} cannot be filled in place. Fill it first, and put it."
        )
    return like.shape, like.dtype
