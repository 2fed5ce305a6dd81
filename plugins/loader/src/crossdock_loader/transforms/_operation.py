"""What all image operations have in common."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from crossdock_loader._buffers import Array, native
from crossdock_loader._errors import SampleError
from crossdock_loader._job import ImageTransform
from crossdock_loader._numbers import as_array
from crossdock_loader._structure import members, rebuild

_PILLOW_MODES = {"1": "L", "P": "RGB", "PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB", "HSV": "RGB"}


class Operation(ImageTransform):
    def __call__(self, image: Any) -> Array:
        return self._apply(as_image(image, type(self).__name__))

    @abc.abstractmethod
    def _apply(self, image: Array) -> Array:
        """The result for an array of (height, width, channels), which is left unchanged."""

    def _for_loader(self, into_batch: bool) -> Callable[[int, Any], Any]:
        return functools.partial(on_image, self, None)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name.lstrip('_')}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({arguments})"


def is_image_struct(item: Any) -> bool:
    """Whether it is an image as Hugging Face keeps one."""
    return isinstance(item, dict) and item.keys() == {"bytes", "path"}


def on_image(function: Callable[[Any], Any], key: Hashable, index: int, item: Any) -> Any:
    """The item with `function` applied to its image. A loader gives every transform the `index`."""
    parts = None if key is None and is_image_struct(item) else members(item)
    if parts is None:
        return function(item)
    at = 0 if isinstance(item, tuple | list) else key
    if at is None and len(parts) == 1:
        (at,) = parts
    if at not in parts:
        raise SampleError(f"Compose needs key= to name the image among {list(parts)!r:.200}.")
    if isinstance(item, list) and isinstance(parts[at], int | float):
        raise SampleError("an image is an array, not a list of numbers.")
    return rebuild(type(item), {**parts, at: on_image(function, key, index, parts[at])})


def as_image(value: Any, user: str) -> Array:
    if isinstance(value, bytes | bytearray | memoryview):
        raise SampleError(f"{user} takes an image, not bytes. Put Decode() before it.")
    if type(value) is not np.ndarray and hasattr(value, "getbands") and value.mode in _PILLOW_MODES:
        value = value.convert(_PILLOW_MODES[value.mode])  # or its numbers would be taken for colours
    image = as_array(value)
    if image.ndim == 2:
        image = image[:, :, None]
    if image.ndim != 3 or not image.size or image.shape[2] > 4 or image.dtype.kind not in "biuf":
        raise SampleError(
            f"{user} takes numbers in the shape (height, width) or (height, width, 1 to 4 channels), not a "
            f"{type(value).__name__} of {image.dtype} with shape {np.shape(value)}."
        )
    return image.astype(native(image.dtype), copy=False)
