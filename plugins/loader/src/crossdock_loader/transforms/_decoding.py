"""From the bytes of a file to pixels, and from any channels to RGB."""

from __future__ import annotations

import io
from typing import Any

import cv2
import numpy as np

from crossdock_loader._buffers import Array
from crossdock_loader._errors import SampleError
from crossdock_loader.transforms._operation import Operation, is_image_struct

_SIGNATURES = {
    b"\xff\xd8\xff": "JPEG",
    b"\x89PNG": "PNG",
    b"RIFF": "WebP",
    b"BM": "BMP",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "TIFF"),
}


class Decode(Operation):
    """The pixels of a JPEG, PNG, WebP, TIFF or BMP file: grey, RGB or RGBA, in the depth that it has."""

    def __call__(self, image: Any) -> Array:
        if is_image_struct(image):
            if image["bytes"] is None:
                raise SampleError(f"it has only the path {image['path']!r}. Pass such paths to Files().")
            image = image["bytes"]
        if isinstance(image, bytes | bytearray | memoryview):
            image = np.frombuffer(image, np.uint8)
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.ndim != 1:
            raise SampleError(
                f"Decode takes the bytes of a file, not a {type(image).__name__}. Files(paths) gives those."
            )
        return self._apply(np.ascontiguousarray(image))

    def _apply(self, image: Array) -> Array:
        start = image[:16].tobytes()
        kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
        if kind is None:
            raise SampleError(
                f"it is no JPEG, PNG, WebP, TIFF or BMP image: its {len(image):,} bytes start with {start!r}."
            )
        problem = f"this {kind} image cannot be decoded: it is damaged, cut short or too large."
        try:
            pixels: Array | None = cv2.imdecode(image, cv2.IMREAD_UNCHANGED)
        except cv2.error as error:
            raise SampleError(problem) from error
        if pixels is None or (kind == "JPEG" and _is_cut_short(image)):
            raise SampleError(problem)
        if pixels.ndim == 2:
            return pixels[:, :, None]
        has_alpha = pixels.shape[2] == 4 and pixels.dtype == np.uint8
        if kind == "TIFF" and has_alpha and pixels[:, :, 3].min() < 255:
            return _translucent_tiff(image)
        if pixels.shape[2] < 3:
            return pixels
        if pixels.dtype not in (np.uint8, np.uint16, np.float32):
            return pixels[:, :, [2, 1, 0, 3][: pixels.shape[2]]]
        # Not in place, for which OpenCV first copies the image.
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _is_cut_short(jpeg: Array) -> bool:
    """Whether no end marker follows the start of the scan. Some releases of OpenCV invent the rest."""
    if jpeg[-2:].tobytes() == b"\xff\xd9":
        return False
    data, at = jpeg.tobytes(), 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])  # a segment may hold a whole thumbnail
    return data.find(b"\xff\xd9", at) < 0


def _translucent_tiff(data: Array) -> Array:
    """OpenCV would give its colours multiplied by their alpha."""
    from PIL import Image

    with Image.open(io.BytesIO(data.data)) as image:
        return np.array(image.convert("RGBA"))


class ToRgb(Operation):
    """Three channels: grey is repeated, and alpha is dropped."""

    def _apply(self, image: Array) -> Array:
        channels = image.shape[2]
        if channels == 3:
            return image
        if channels != 2 and image.dtype in (np.uint8, np.uint16, np.float32):
            return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)
        return image[:, :, [0, 1, 2] if channels == 4 else [0, 0, 0]]
