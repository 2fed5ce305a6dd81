"""Copying bytes to a device on its current stream: straight from registered memory, or else staged."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from crossdock_torch import _cuda
from crossdock_torch._pinning import Pin

HALF = 8 << 20  # of the staging buffer
_SLOT = 4096  # keeps pieces aligned, and their number bounded


def host_bytes(array: np.ndarray[Any, Any]) -> torch.Tensor:
    """The memory of a C-contiguous array, only to be read. torch has no read-only tensors."""
    interface = {"version": 3, "typestr": "|u1", "shape": (array.nbytes,), "data": (array.ctypes.data, False)}
    return torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=interface, array=array)))


class _Staging:
    """A buffer in two halves: the host fills one while the device reads the other."""

    def __init__(self, device: torch.device) -> None:
        with torch.inference_mode(False):  # or it could be written only in that mode
            self._halves = [_cuda.staging_memory(HALF, device) for _ in range(2)]
        self._in_flight: list[list[Callable[[], object]]] = [[], []]
        self._half = self._used = 0
        self._lock = threading.Lock()

    def copy(self, target: torch.Tensor, source: torch.Tensor) -> None:
        start = 0
        with self._lock:
            while start < len(source):
                piece = self._room(len(source) - start)
                stop = start + len(piece)
                piece.copy_(source[start:stop])
                target[start:stop].copy_(piece, non_blocking=True)
                self._in_flight[self._half].append(_cuda.mark(target.device))
                start = stop

    def _room(self, wanted: int) -> torch.Tensor:
        """Up to `wanted` bytes that no device is reading."""
        if self._used >= len(self._halves[self._half]):
            other = 1 - self._half
            for wait in self._in_flight[other]:
                wait()
            self._half, self._used, self._in_flight[other] = other, 0, []
        piece = self._halves[self._half][self._used : self._used + wanted]
        self._used += len(piece) + -len(piece) % _SLOT
        return piece


# By process too: a forked child may neither use nor free its parent's.
_stagings: dict[tuple[int, torch.device], _Staging] = {}


def fill(target: torch.Tensor, array: np.ndarray[Any, Any], pin: Pin | None = None) -> None:
    """Copy the bytes of `array` to `target`. Both are C-contiguous. Only `pin` must outlive the transfer."""
    if not array.nbytes:
        return
    flat, source = target.view(-1).view(torch.uint8), host_bytes(array)
    if pin is not None and pin.registered and pin.holds(array):
        pin.read_by(target.device)
        flat.copy_(source, non_blocking=True)
        return
    key = os.getpid(), target.device
    staging = _stagings.get(key) or _stagings.setdefault(key, _Staging(target.device))
    staging.copy(flat, source)
