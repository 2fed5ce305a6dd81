"""Stored objects in shared read-only mappings that are registered with CUDA.

The mapping of an ordinary get will not do: it is copy-on-write, and registering it copies all of it.
"""

from __future__ import annotations

import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

import crossdock as cd
from crossdock_torch import _cuda

WORTH_PINNING = 64 << 20  # for a single transfer: less is staged, which spares a wait for the whole device


def _tree(node: cd.Node) -> Iterator[cd.Node]:
    """The Nodes that lie in one file with `node`, at and under it."""
    yield node
    for member in node.members.values():
        if isinstance(member, cd.Node):
            yield from _tree(member)


def _buffers(node: cd.Node) -> list[memoryview]:
    return [data for each in _tree(node) for data in each.buffers.values() if data.nbytes]


class Pin:
    """A Node in a mapping of its own, which CUDA is asked to register. Whoever makes one closes it."""

    def __init__(self, handle: cd.Handle) -> None:
        self.node = handle.open(readonly=True)
        self.registered = False
        self.users = 0
        self._nodes = {each.handle: each for each in _tree(self.node)}
        spans = [(np.frombuffer(data, np.uint8).ctypes.data, data.nbytes) for data in _buffers(self.node)]
        start = min((address for address, _ in spans), default=0)
        stop = max((address + nbytes for address, nbytes in spans), default=0)
        self._start, self._stop = start - start % mmap.PAGESIZE, stop + -stop % mmap.PAGESIZE
        self._asked, self._asking = False, threading.Lock()
        self._readers: set[torch.device] = set()
        self._process = os.getpid()

    def covers(self, handle: cd.Handle) -> bool:
        return handle in self._nodes

    def twin(self, node: cd.Node) -> cd.Node:
        """`node` with its own buffers in this mapping."""
        return cd.Node(node.typename, node.meta, self._nodes[node.handle].buffers, node.members)

    def holds(self, array: np.ndarray[Any, Any]) -> bool:
        """Whether a contiguous array lies in this mapping."""
        return bool(self._start <= array.ctypes.data <= self._stop - array.nbytes)

    def register(self, device: torch.device) -> None:
        """Ask CUDA, unless it has been asked."""
        with self._asking:
            if not self._asked and self._start < self._stop:
                self.registered = _cuda.register(self._start, self._stop - self._start, device)
                self._asked = self.registered or device.type == "cuda"  # a GPU may still ask after the CPU

    def read_by(self, device: torch.device) -> None:
        self._readers.add(device)

    def close(self) -> None:
        if not self.registered:
            return
        # CUDA would take whatever is mapped here next for these pages, so they stay until it has let go.
        _never_unmapped.add(self)
        if self._process == os.getpid():
            for device in self._readers:
                _cuda.synchronize(device)
            _cuda.unregister(self._start)
            self.registered = False
            _never_unmapped.remove(self)


_never_unmapped: set[Pin] = set()
_open: dict[tuple[str, str], list[Pin]] = {}  # by store and object id
_lock = threading.RLock()  # the garbage collector may end a `pinned` block while this is held


def _forget_the_parents_pins() -> None:
    global _open, _lock
    _open, _lock = {}, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_pins)


@contextmanager
def _shared(store: cd.Store, handle: cd.Handle, device: torch.device, *, make: bool) -> Iterator[Pin | None]:
    """The open Pin that covers `handle`, or with `make` a new one. Its last user closes it."""
    key, pins, pin = (store.path, handle.id), _open, None
    try:
        with _lock:
            found = next((each for each in pins.get(key, ()) if each.covers(handle)), None)
            if found is None and make:
                found = Pin(handle)
                pins.setdefault(key, []).append(found)
            if found is not None:
                found.users += 1
                pin = found
        if pin is not None:  # outside the lock: it takes long, and other objects need not wait
            pin.register(device)
        yield pin
    finally:
        if pin is not None:
            with _lock:
                pin.users -= 1
                if is_last := not pin.users:
                    pins[key].remove(pin)
                    if not pins[key]:
                        del pins[key]
            if is_last:
                pin.close()


@contextmanager
def for_transfer(node: cd.Node, store: cd.Store | None, devices: list[torch.device]) -> Iterator[Pin | None]:
    """The Pin to send `node` from: one that is open, or one for just this block if `node` is large."""
    if store is None or node.handle is None:
        yield None
        return
    device = next((each for each in devices if each.type == "cuda"), _cuda.CPU)
    is_large = sum(data.nbytes for data in _buffers(node)) >= WORTH_PINNING
    with _shared(store, node.handle, device, make=is_large) as pin:
        yield pin


@contextmanager
def pinned(id_or_name: str, *, store: cd.Store | None = None) -> Iterator[bool]:
    """Register the memory of the object `id_or_name` in a `store` with CUDA, for direct `get(device=)`s.

    Yields whether it is registered. If CUDA refuses or is absent, gets go through a staging buffer, with the
    same results. Blocks nest, also across threads, and the last to end waits for transfers in flight. A
    block holds the version that it began with, and has no effect on tables and sparse tensors.

    >>> from crossdock_torch import pinned
    >>> with pinned(oid := cd.put(np.ones(2, "float32"))):
    ...     cd.get(oid, framework="torch", device="cpu")  # in practice, "cuda"
    tensor([1., 1.])
    """
    store = store or cd.connect()
    waiting, device = [store.node(id_or_name).handle], _cuda.current_device()
    pins: dict[cd.Handle, Pin] = {}
    with ExitStack() as stack:
        while waiting:
            handle = waiting.pop()
            if handle is not None and handle not in pins:
                pin = stack.enter_context(_shared(store, handle, device, make=True))
                assert pin is not None
                pins[handle] = pin
                members = (member for each in _tree(pin.node) for member in each.members.values())
                waiting += [member for member in members if isinstance(member, cd.Handle)]
        yield {pin.registered for pin in pins.values() if _buffers(pin.node)} == {True}
