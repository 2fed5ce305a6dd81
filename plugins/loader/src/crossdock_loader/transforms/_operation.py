"""What all image operations have in common."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock_loader._buffers import Array, native
from crossdock_loader._errors import SampleError
from crossdock_loader._job import ImageTransform
from crossdock_loader._numbers import as_array

_PILLOW_MODES = {"1": "L", "P": "RGB", "PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB", "HSV": "RGB"}


class Operation(ImageTransform):
    def __call__(self, image: Any) -> Array:
        return self._apply(as_image(image, type(self).__name__))

    @abc.abstractmethod
    def _apply(self, image: Array) -> Array:
        """The result for an array of (height, width, channels), which is left unchanged."""

    def _for_loader(self, into_batch: bool) -> Callable[[int, Any], Any]:
        from crossdock_loader.transforms._compose import Compose

        return Compose([self])._for_loader(into_batch)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name.lstrip('_')}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({arguments})"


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
