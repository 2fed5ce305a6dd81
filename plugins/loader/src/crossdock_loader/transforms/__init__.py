"""Image operations that run outside the GIL, on OpenCV. Images are arrays of (height, width, channels)."""

try:
    import cv2 as _cv2  # noqa: F401
except ModuleNotFoundError as _error:
    import crossdock as _cd

    raise _cd.PluginError(
        "image transforms need OpenCV and Pillow. Run: pip install opencv-python-headless pillow"
    ) from _error

from crossdock_loader.transforms._compose import Compose
from crossdock_loader.transforms._decoding import Decode, ToRgb
from crossdock_loader.transforms._geometry import CenterCrop, HorizontalFlip, PadTo, RandomResizedCrop, Resize
from crossdock_loader.transforms._values import Normalize, ToChw, ToFloat

__all__ = [
    "CenterCrop",
    "Compose",
    "Decode",
    "HorizontalFlip",
    "Normalize",
    "PadTo",
    "RandomResizedCrop",
    "Resize",
    "ToChw",
    "ToFloat",
    "ToRgb",
]
