"""Operations that move pixels."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Array
from crossdock_loader._errors import SampleError, flag, whole
from crossdock_loader._random import rng
from crossdock_loader.transforms._operation import Operation

Size = int | Sequence[int]


def _size(size: Any) -> tuple[int, int]:
    sides = size if isinstance(size, Sequence | np.ndarray) else (size, size)
    if len(sides) != 2:
        raise cd.ArgumentValueError(f"size takes one number or (height, width), not {size!r:.80}.")
    return whole("size", sides[0], 1), whole("size", sides[1], 1)


def _interval(name: str, value: Any) -> tuple[float, float]:
    is_pair = isinstance(value, Sequence) and len(value) == 2
    if not (
        is_pair
        and all(isinstance(end, numbers.Real) for end in value)
        and 0 < value[0] <= value[1] < math.inf
    ):
        raise cd.ArgumentValueError(f"{name} takes (least, most), both above 0, not {value!r:.80}.")
    return float(value[0]), float(value[1])


@functools.lru_cache(4096)
def _blur(length: int, new_length: int) -> Array:
    """The kernel that, followed by linear interpolation, is nearest to Pillow's bilinear filter.

    That is a triangle as wide as the scale. Between whole scales, two are mixed to give its variance.
    """
    scale = max(length / new_length, 1)
    narrow, wide = math.floor(scale), math.ceil(scale)
    share = (scale**2 - narrow**2) / (2 * narrow + 1)
    distance = np.abs(np.arange(1 - wide, wide))
    kernel: Array = (1 - share) * (narrow - distance) / narrow**2 + share * (wide - distance) / wide**2
    return kernel.astype(np.float32)


def _resized(image: Array, height: int, width: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32, np.float64):
        raise SampleError(f"an image of {image.dtype} cannot be resized. Cast it to uint8 or float32 first.")
    channels = image.shape[2]
    if height < image.shape[0] or width < image.shape[1]:
        across, down = _blur(image.shape[1], width), _blur(image.shape[0], height)
        image = cv2.sepFilter2D(image, -1, across, down, borderType=cv2.BORDER_REFLECT)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR).reshape(height, width, channels)


class Resize(Operation):
    """Bilinear and antialiased: to `(height, width)`, or so that the shorter side is one given number.

    It enlarges to within 1 level of 255 of Pillow's `BILINEAR`. It reduces a photograph, to 32 pixels a side
    or more, to within 1.5 levels on average, and 48 at a hard edge.
    """

    def __init__(self, size: Size) -> None:
        self._size = _size(size) if isinstance(size, Sequence | np.ndarray) else whole("size", size, 1)

    def _apply(self, image: Array) -> Array:
        if isinstance(self._size, tuple):
            return _resized(image, *self._size)
        height, width = image.shape[:2]
        shorter = min(height, width)
        return _resized(image, height * self._size // shorter, width * self._size // shorter)


class CenterCrop(Operation):
    """The middle `(height, width)` of the image, or a square."""

    def __init__(self, size: Size) -> None:
        self._size = _size(size)

    def _apply(self, image: Array) -> Array:
        height, width = self._size
        if height > image.shape[0] or width > image.shape[1]:
            raise SampleError(
                f"an image of {image.shape[:2]} is too small for a crop of {self._size}. Put Resize or PadTo "
                "before CenterCrop."
            )
        top, left = round((image.shape[0] - height) / 2), round((image.shape[1] - width) / 2)
        return image[top : top + height, left : left + width]


class RandomResizedCrop(Operation):
    """A random part, resized. `scale` bounds its share of the area, and `ratio` its width over height."""

    def __init__(
        self, size: Size, scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (3 / 4, 4 / 3)
    ) -> None:
        self._size = _size(size)
        self._scale, self._ratio = _interval("scale", scale), _interval("ratio", ratio)
        if self._scale[1] > 1:
            raise cd.ArgumentValueError(f"scale is a share of the image's area, so at most 1, not {scale!r}.")

    def _apply(self, image: Array) -> Array:
        random, (rows, columns) = rng(), image.shape[:2]
        for _ in range(10):
            area = rows * columns * random.uniform(*self._scale)
            ratio = math.exp(random.uniform(math.log(self._ratio[0]), math.log(self._ratio[1])))
            height, width = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < height <= rows and 0 < width <= columns:
                top, left = int(random.integers(rows - height + 1)), int(random.integers(columns - width + 1))
                break
        else:  # the image is long and thin: take the most that its middle has of an allowed shape
            height = max(1, min(rows, round(columns / self._ratio[0])))
            width = max(1, min(columns, round(rows * self._ratio[1])))
            top, left = (rows - height) // 2, (columns - width) // 2
        return _resized(image[top : top + height, left : left + width], *self._size)


class HorizontalFlip(Operation):
    """Mirrors the image with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        if not isinstance(p, int | float | np.floating) or not 0 <= p <= 1:
            raise cd.ArgumentValueError(f"p takes a probability from 0 to 1, not {p!r:.80}.")
        self._p = float(p)

    def _apply(self, image: Array) -> Array:
        if rng().random() >= self._p:
            return image
        if image.dtype in (np.uint8, np.uint16, np.float32):  # OpenCV would narrow some others
            return cv2.flip(image, 1).reshape(image.shape)
        return image[:, ::-1].copy()


class PadTo(Operation):
    """At least `(height, width)`: filled below and on the right, or with `center` on all sides."""

    def __init__(self, size: Size, fill: float | Sequence[float] = 0, *, center: bool = False) -> None:
        self._size, self._center = _size(size), flag("center=", center)
        self._fill = np.atleast_1d(fill)
        if self._fill.ndim != 1 or self._fill.dtype.kind not in "biuf":
            raise cd.ArgumentValueError(f"fill takes a number, or one for each channel, not {fill!r:.80}.")

    def _apply(self, image: Array) -> Array:
        rows, columns, channels = image.shape
        height, width = max(rows, self._size[0]), max(columns, self._size[1])
        with np.errstate(invalid="ignore"):
            fill = self._fill.astype(image.dtype)
        if len(fill) not in (1, channels) or (image.dtype.kind != "f" and (fill != self._fill).any()):
            raise SampleError(
                f"fill={self._fill.tolist()} does not fit {channels} channels of {image.dtype}."
            )
        padded = np.empty((height, width, channels), image.dtype)
        padded[0] = fill
        padded[1:] = padded[0]
        top, left = ((height - rows) // 2, (width - columns) // 2) if self._center else (0, 0)
        padded[top : top + rows, left : left + columns] = image
        return padded
