"""Every call that needs CUDA. Given another device, each function does what is left of its job there."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

import torch

import crossdock as cd

CPU = torch.device("cpu")

_PORTABLE, _MAPPED, _READ_ONLY = 1, 2, 8  # flags of cudaHostRegister
_CAN_USE_HOST_POINTER = 91  # CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM

_api: Any = torch.cuda  # much of it has no annotations


def current_device() -> torch.device:
    return torch.device("cuda", _api.current_device()) if _api.is_available() else CPU


def numbered(device: torch.device) -> torch.device:
    """A CUDA device with its index, so that it stays the same one if the current device changes."""
    if not _api.is_available():
        cause = "torch finds no GPU" if torch.version.cuda else "this torch is built without it"
        raise cd.ConversionError(f"device='{device}' needs CUDA, but {cause}. Pass device='cpu', or none.")
    if device.index is None:
        return current_device()
    if not 0 <= device.index < (count := _api.device_count()):
        raise cd.ConversionError(f"there is no device '{device}': the last is 'cuda:{count - 1}'.")
    return device


def free_memory(device: torch.device) -> int:
    """The bytes that a copy could take. Only CUDA tells, and the store is the CPU's memory already."""
    if device.type != "cuda":
        return 0
    return int(_api.mem_get_info(device)[0] + _api.memory_reserved(device) - _api.memory_allocated(device))


def synchronize(device: torch.device) -> None:
    """Wait for all streams."""
    if device.type == "cuda":
        _api.synchronize(device)


def mark(device: torch.device) -> Callable[[], object]:
    """A function that waits for all that the current stream has been given so far."""
    if device.type != "cuda":
        return lambda: None
    event = _api.Event()
    event.record(_api.current_stream(device))
    wait: Callable[[], object] = event.synchronize
    return wait


def staging_memory(nbytes: int, device: torch.device) -> torch.Tensor:
    """Host memory that any device of this kind copies from at full speed."""
    if device == CPU:
        return torch.empty(nbytes, dtype=torch.uint8, device=CPU)
    with _api.device(device):  # or the first GPU would get a context too
        return torch.empty(nbytes, dtype=torch.uint8, device=CPU, pin_memory=True)


def register(address: int, nbytes: int, device: torch.device) -> bool:
    """Lock the pages of a read-only mapping for all GPUs. False if CUDA refuses."""
    if device.type != "cuda":
        return False
    runtime, outcome = _api.cudart(), Future[bool]()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                _api.set_device(device)
                code = runtime.cudaHostRegister(address, nbytes, _PORTABLE | _MAPPED | _READ_ONLY)
                outcome.set_result(int(code) == 0)
            except BaseException as error:
                outcome.set_exception(error)

    # A refusal stays behind as its thread's last error, which torch would blame on the next kernel and offers
    # no way to clear. So the call gets a thread of its own. A pool takes no work once the main one has ended.
    try:
        threading.Thread(target=call, name="crossdock-register").start()
        return outcome.result()
    except BaseException as error:
        if outcome.cancel():
            if isinstance(error, RuntimeError):  # no more threads, as at exit: transfers are staged
                return False
        elif outcome.exception() is None and outcome.result():  # such as Ctrl-C: the caller unmaps the pages
            unregister(address)
        raise


def unregister(address: int) -> None:
    _api.check_error(_api.cudart().cudaHostUnregister(address))


def view(host: torch.Tensor, device: torch.device, *, registered: bool) -> torch.Tensor | None:
    """The bytes of `host` as a tensor that the device's kernels read in place, if they can."""
    if device == CPU:
        return host
    if not (registered and device.type == "cuda" and _uses_host_addresses(device)):
        return None

    def first(count: int) -> torch.Tensor:
        # torch refuses the read-only flag here. It keeps the owner, and so `host`, alive.
        interface = {"version": 2, "typestr": "|u1", "shape": (count,), "data": (host.data_ptr(), False)}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface, host=host), device=device)

    # If torch takes the memory for another GPU's, it refuses or copies. One byte shows that cheaply.
    try:
        return first(len(host)) if first(1).data_ptr() == host.data_ptr() else None
    except (RuntimeError, ValueError):
        return None


def _uses_host_addresses(device: torch.device) -> bool:
    """Where a GPU has addresses of its own for registered memory, a kernel would fault on the host's."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    handle, answer = ctypes.c_int(), ctypes.c_int()
    failed = driver.cuDeviceGet(ctypes.byref(handle), device.index) or driver.cuDeviceGetAttribute(
        ctypes.byref(answer), _CAN_USE_HOST_POINTER, handle
    )
    return not failed and bool(answer.value)
