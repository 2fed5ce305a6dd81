"""Long lists as arrays, which worker processes share. Of Python objects, each would hold a copy."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from crossdock_loader._buffers import Array


class _Texts:
    def __init__(self, texts: list[str]) -> None:
        encoded = [text.encode(errors="surrogatepass") for text in texts]
        self._data = np.frombuffer(b"".join(encoded), np.uint8)
        self._offsets = np.cumsum([0, *map(len, encoded)])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:
        at = range(len(self))[index]
        return self._data[self._offsets[at] : self._offsets[at + 1]].tobytes().decode(errors="surrogatepass")


class _Numbers:
    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: int) -> Any:
        return self._array[index].item()


def compact(values: Iterable[Any]) -> Any:
    """Something that is indexed as `list(values)` is, and gives values of the same types."""
    if type(values) is np.ndarray:
        return values.copy()
    items = list(values)
    classes = set(map(type, items))
    cls = classes.pop() if len(classes) == 1 else object
    if cls is str:
        return _Texts(items)
    if cls in (bool, int, float):
        with contextlib.suppress(OverflowError):
            return _Numbers(np.array(items, np.int64 if cls is int else cls))
    if issubclass(cls, np.generic) and np.dtype(cls).kind in "biufc":
        return np.array(items, cls)
    return items
