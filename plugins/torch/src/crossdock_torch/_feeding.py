"""Gathering the rows of a table on a device: from a copy there, or straight from the store."""

from __future__ import annotations

import functools
import itertools
import os
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import crossdock as cd
from crossdock.tabular import Samples, map_fields, named_fields
from crossdock_torch import _cuda
from crossdock_torch._pinning import WORTH_PINNING, Pin
from crossdock_torch._tensors import TEXT, Array, to_device, to_numpy, torch_dtype
from crossdock_torch._transfers import host_bytes

ORDER_ROWS = 1 << 22  # how much of an order that the host made is on the device at a time
DEVICE_SHUFFLE_ROWS = 1 << 26  # a device's shuffle needs several words for each row

# Not every dtype has a gather kernel, but rows can be moved as any dtype of the same width.
_CARRIERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_GATHERED = {*_CARRIERS.values(), torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.bool}


class Placement(NamedTuple):
    """Where a dataset's rows go. Unlike a Feed, it pickles."""

    device: torch.device
    resident: bool | None
    shuffle_seed: int | None  # None: take the order of the Samples


class _OnDevice:
    """A field that the device can read, and so gathers by itself."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self._carried = None if tensor.dtype in _GATHERED else tensor.view(_CARRIERS[tensor.dtype.itemsize])

    def __call__(self, rows: torch.Tensor, host_rows: Array | None) -> torch.Tensor:
        if self._carried is None:
            return self.tensor.index_select(0, rows)
        return self._carried.index_select(0, rows).view(self.tensor.dtype)


class _OnHost:
    """A field that the host gathers. Numbers are then staged, and text stays."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __call__(self, rows: torch.Tensor, host_rows: Array) -> Any:
        array = self.array
        # take is the faster of the two, but first copies all of an array that is not contiguous.
        taken = array.take(host_rows, axis=0) if array.flags.c_contiguous else array[host_rows]
        return sent(taken, rows.device)


def sent(array: Array, device: torch.device, pin: Pin | None = None) -> Any:
    return array.tolist() if array.dtype.kind in TEXT else to_device(array, device, pin)


def _numeric_bytes(samples: Samples) -> int:
    arrays = (array for _, array in named_fields(samples.take([])) if array.dtype.kind not in TEXT)
    return len(samples) * sum(array.itemsize * int(np.prod(array.shape[1:])) for array in arrays)


def _release(device: torch.device, process: int, pins: list[Pin], fields: Any) -> None:
    """Gathers on any stream may still be reading `fields`, which stay alive until this returns."""
    if process == os.getpid():
        _cuda.synchronize(device)
    for pin in pins:
        pin.close()


class Feed:
    """The rows of Samples as tensors on one device. Each is gathered on the stream that is current then."""

    def __init__(self, samples: Samples, placement: Placement) -> None:
        self._samples = samples
        self._device, resident, _ = placement
        self._pins: list[Pin] = []
        nbytes, coding = _numeric_bytes(samples), samples.coding
        if coding is not None and coding.pad and "length" not in coding.steps:
            if resident:
                raise cd.ConversionError(
                    "with pad= and no length=, the host pads each batch, so the rows cannot be resident."
                )
            resident = False
        # Half is left for the model, its activations and the shuffle.
        self.resident = 0 < 2 * nbytes <= _cuda.free_memory(self._device) if resident is None else resident
        if self.resident:
            try:
                self._fields = self._copied(pinning=nbytes >= WORTH_PINNING)
            except torch.OutOfMemoryError:
                if resident:
                    raise cd.ConversionError(
                        f"its {nbytes:,} bytes do not fit in the memory of '{self._device}'. Pass "
                        "resident=False to leave them in the store."
                    ) from None
                self.resident = False
        # Numbers that are made as they are taken lie nowhere that the device could read.
        made = zip(named_fields(samples.in_place), named_fields(samples.take([])), strict=True)
        self._on_host = not self.resident and any(
            a is None and b.dtype.kind not in TEXT for (_, a), (_, b) in made
        )
        if self._on_host:
            self._fields = ()
        elif not self.resident:
            try:
                self._fields = map_fields(self._in_place, self._pinned_arrays())
            except BaseException:
                self._unpin()
                raise
        self._needs_host_rows = any(isinstance(field, _OnHost) for _, field in named_fields(self._fields))
        release = weakref.finalize(self, _release, self._device, os.getpid(), self._pins, self._fields)
        release.atexit = False

    def _pinned_arrays(self) -> Any:
        def pinned(handle: cd.Handle) -> cd.Node:
            self._pins.append(pin := Pin(handle))
            return pin.node

        return self._samples.reopened(pinned).arrays

    def _pin_of(self, array: Array) -> Pin | None:
        """The Pin from which the device can read `array` as it is. Only such Pins are registered."""
        if (
            array.nbytes
            and array.flags.c_contiguous
            and array.dtype.isnative
            and array.dtype.kind not in TEXT
        ):
            for pin in self._pins:
                if pin.holds(array):
                    pin.register(self._device)
                    return pin
        return None

    def _unpin(self) -> None:
        while self._pins:
            self._pins.pop().close()

    def _copied(self, *, pinning: bool) -> Any:
        def copied(array: Array) -> _OnDevice | _OnHost:
            if array.dtype.kind in TEXT:
                return _OnHost(array)
            return _OnDevice(sent(array, self._device, self._pin_of(array)))

        try:
            fields = map_fields(copied, self._pinned_arrays() if pinning else self._samples.arrays)
            _cuda.mark(self._device)()  # from here on, any stream may read them
            return fields
        finally:
            self._unpin()

    def _in_place(self, array: Array) -> _OnDevice | _OnHost:
        pin = self._pin_of(array)
        if pin is not None and array.ctypes.data % array.itemsize == 0:
            flat = _cuda.view(host_bytes(array), self._device, registered=pin.registered)
            if flat is not None:
                pin.read_by(self._device)
                return _OnDevice(flat.view(torch_dtype(array)).view(array.shape))
        return _OnHost(array)

    def whole(self) -> Any:
        """All rows. The store's own memory is never handed out, since a write to it would be fatal."""
        if not self.resident:
            return map_fields(functools.partial(sent, device=self._device), self._samples.arrays)
        return map_fields(
            lambda field: field.tensor.detach() if isinstance(field, _OnDevice) else field.array.tolist(),
            self._fields,
        )

    def resident_arrays(self) -> Any:
        return map_fields(
            lambda field: to_numpy(field.tensor) if isinstance(field, _OnDevice) else field.array,
            self._fields,
        )

    def take(self, rows: Any) -> Any:
        if self._on_host:
            return map_fields(functools.partial(sent, device=self._device), self._samples.take(rows))
        count, rows = len(self._samples), np.asarray(rows, None if len(rows) else np.int64)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise IndexError(
                f"rows are chosen by a sequence of integers, not by values of dtype {rows.dtype}."
            )
        # A kernel that meets a bad index ends all use of CUDA in the process.
        for row in (int(rows.min()), int(rows.max())) if len(rows) else ():
            if not -count <= row < count:
                raise IndexError(f"index {row} is out of bounds for a dataset of {count} rows.")
        rows = rows.astype(np.int64)
        rows[rows < 0] += count
        return self._gather(to_device(rows, self._device), rows)

    def _gather(self, rows: torch.Tensor, host_rows: Array | None) -> Any:
        return map_fields(lambda field: field(rows, host_rows), self._fields)

    def batches(self, this: Any, shuffle_seed: int | None) -> Iterator[Any]:
        """Those of the pass `this`. With `shuffle_seed`, the device shuffles."""
        if self._on_host:
            yield from this.arrays(functools.partial(sent, device=self._device))
            return
        size = self._samples.batch_size
        assert size is not None
        for order, host_order, starts in self._order(this, size, shuffle_seed):
            _cuda.mark(self._device)()  # from here on, any stream may read it
            try:
                for rows in (slice(start, start + size) for start in starts):
                    yield self._gather(order[rows], None if host_order is None else host_order[rows])
            finally:  # its memory is reused once it is freed, whatever other streams still have to do
                _cuda.synchronize(self._device)

    def _order(self, this: Any, size: int, seed: int | None) -> Iterator[tuple[torch.Tensor, Any, range]]:
        """Runs of an epoch's rows, on the device and maybe on the host, and where their batches start."""
        samples, device = self._samples, self._device
        if seed is None or len(samples) > DEVICE_SHUFFLE_ROWS:
            batches = this.indices()
            while some := list(itertools.islice(batches, max(ORDER_ROWS // size, 1))):
                yield to_device(run := np.concatenate(some), device), run, range(0, len(run), size)
            return
        # The host takes longer to shuffle than a GPU takes to gather.
        state = np.random.SeedSequence([seed, this.epoch]).generate_state(1, np.uint64)[0]
        generator = torch.Generator(device).manual_seed(int(state))
        order = torch.randperm(len(samples), generator=generator, device=device)[: samples.batch_count * size]
        starts = range(this.worker * size, len(order), this.workers * size)
        yield order, order.cpu().numpy() if self._needs_host_rows else None, starts
