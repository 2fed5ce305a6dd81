"""Operations that turn pixels into a model's input. At the end of a Compose, they run as one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Array
from crossdock_loader._collate import Unwritten
from crossdock_loader._errors import SampleError
from crossdock_loader.transforms._operation import Operation


class ToFloat(Operation):
    """float32: uint8 and uint16 are scaled to between 0 and 1, and floats keep their values."""

    def _apply(self, image: Array) -> Array:
        if image.dtype in (np.uint8, np.uint16):
            scaled: Array = np.divide(image, np.iinfo(image.dtype).max, dtype=np.float32)
            return scaled
        if image.dtype.kind in "iu":
            raise SampleError(f"ToFloat does not know the range of an image of {image.dtype}. Cast it first.")
        return image.astype(np.float32, copy=False)


class Normalize(Operation):
    """`(image - mean) / std`, with one number, or one for each channel."""

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float]) -> None:
        self._mean, self._std = _per_channel("mean", mean), _per_channel("std", std)
        if not self._std.all():
            raise cd.ArgumentValueError(f"std cannot be 0, as in {std!r}.")

    def _apply(self, image: Array) -> Array:
        if image.dtype.kind != "f":
            raise SampleError(f"Normalize takes floats, not {image.dtype}. Put ToFloat() before it.")
        for values in (self._mean, self._std):
            if len(values) not in (1, image.shape[2]):
                raise SampleError(
                    f"Normalize has numbers for {len(values)} channels, but the image has {image.shape[2]}. "
                    "ToRgb() gives every image 3."
                )
        result: Array = (image - self._mean.astype(image.dtype)) / self._std.astype(image.dtype)
        return result


def _per_channel(name: str, value: Any) -> Array:
    values = np.atleast_1d(value)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise cd.ArgumentValueError(f"{name} takes a number, or one for each channel, not {value!r:.80}.")
    return values


class ToChw(Operation):
    """From (height, width, channels) to (channels, height, width)."""

    def _apply(self, image: Array) -> Array:
        return np.ascontiguousarray(image.transpose(2, 0, 1))


class Finish:
    """Any ToFloat and Normalize, and then perhaps ToChw, in one pass that ends in the batch."""

    def __init__(self, steps: Sequence[Any], channels_first: bool) -> None:
        self._steps, self._channels_first = steps, channels_first
        self._tables: dict[int, Array] = {}

    def __call__(self, image: Array) -> Unwritten:
        height, width, channels = image.shape
        shape = (channels, height, width) if self._channels_first else image.shape
        if image.dtype == np.uint8 and self._steps:
            table = self._table(channels)
            return Unwritten(shape, table.dtype, functools.partial(self._look_up, image, table))
        image = self._computed(image)
        image = image.transpose(2, 0, 1) if self._channels_first else image
        return Unwritten(shape, image.dtype, lambda out: np.copyto(out, image))

    def _computed(self, image: Array) -> Array:
        for step in self._steps:
            image = step._apply(image)
        return image

    def _table(self, channels: int) -> Array:
        """What the steps make of each of the 256 values, so that looking up equals computing, bit for bit."""
        if channels not in self._tables:
            ramp = np.arange(256, dtype=np.uint8).repeat(channels).reshape(256, 1, channels)
            table = self._computed(ramp)
            self._tables[channels] = table.transpose(2, 0, 1).copy() if self._channels_first else table
        return self._tables[channels]

    def _look_up(self, image: Array, table: Array, out: Array) -> None:
        if not self._channels_first:
            cv2.LUT(image, table, out)
            return
        for channel, plane in enumerate(cv2.split(image)):
            cv2.LUT(plane, table[channel], out[channel])
