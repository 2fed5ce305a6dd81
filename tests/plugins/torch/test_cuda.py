"""The CUDA calls, against stand-ins that have the signatures of the installed torch. No GPU is used."""

import ctypes
import threading
from concurrent.futures import Future
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

import crossdock as cd
from crossdock_torch import _cuda
from support.processes import run

GPU = torch.device("cuda", 1)
_USED = (
    *("is_available", "current_device", "device_count", "set_device", "cudart", "check_error", "synchronize"),
    *("mem_get_info", "memory_reserved", "memory_allocated", "current_stream", "Event"),
)


@pytest.fixture
def api(monkeypatch):
    api = SimpleNamespace(**{name: mock.create_autospec(getattr(torch.cuda, name)) for name in _USED})
    monkeypatch.setattr(_cuda, "_api", api)
    return api


def test_a_device_gets_its_number(api):
    api.current_device.return_value, api.device_count.return_value = 1, 2
    assert _cuda.numbered(torch.device("cuda")) == _cuda.numbered(GPU) == GPU
    with pytest.raises(cd.ConversionError, match="no device 'cuda:2': the last is 'cuda:1'"):
        _cuda.numbered(torch.device("cuda:2"))


def test_memory_that_torch_only_caches_counts_as_free(api):
    api.mem_get_info.return_value = 100, 1000
    api.memory_reserved.return_value, api.memory_allocated.return_value = 50, 20
    assert _cuda.free_memory(GPU) == 130


def test_a_mark_is_on_the_stream_of_its_own_device(api):
    wait, event = _cuda.mark(GPU), api.Event.return_value
    api.current_stream.assert_called_once_with(GPU)
    event.record.assert_called_once_with(api.current_stream.return_value)
    event.synchronize.assert_not_called()
    wait()
    event.synchronize.assert_called_once_with()


@pytest.mark.parametrize("code", [0, 1])
def test_cuda_is_asked_off_the_callers_thread_which_a_refusal_would_poison(api, code):
    calls = []

    def record(*arguments):
        calls.append((threading.get_ident(), *arguments))
        return code

    api.set_device.side_effect = api.cudart.return_value.cudaHostRegister.side_effect = record
    assert _cuda.register(4096, 8192, GPU) is (code == 0)
    thread = calls[0][0]
    assert calls == [(thread, GPU), (thread, 4096, 8192, 0b1011)]  # read-only, mapped, portable
    assert thread != threading.get_ident()


def test_an_interrupted_registration_is_taken_back(api, monkeypatch):
    runtime = api.cudart.return_value
    runtime.cudaHostRegister.return_value = 0

    def interrupted(outcome):
        monkeypatch.undo()
        monkeypatch.setattr(_cuda, "_api", api)
        outcome.result()
        raise KeyboardInterrupt

    monkeypatch.setattr(Future, "result", interrupted)
    with pytest.raises(KeyboardInterrupt):
        _cuda.register(4096, 8192, GPU)
    runtime.cudaHostUnregister.assert_called_once_with(4096)


@pytest.mark.parametrize("obstacle", [None, "unregistered", "other addresses", "copied", "refused"])
def test_a_gpu_reads_the_host_in_place_or_not_at_all(monkeypatch, obstacle):
    host, sizes = torch.arange(10, dtype=torch.uint8), []

    def attribute(answer, which, handle):
        answer._obj.value = obstacle != "other addresses"
        return 0

    def as_tensor(owner, device):
        interface = owner.__cuda_array_interface__
        assert (interface["data"], device) == ((host.data_ptr(), False), GPU)
        sizes.extend(interface["shape"])
        if obstacle == "refused":
            raise ValueError("it is another device's")
        return host[: sizes[-1]].clone() if obstacle == "copied" else host[: sizes[-1]]

    driver = SimpleNamespace(cuDeviceGet=lambda handle, index: 0, cuDeviceGetAttribute=attribute)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    monkeypatch.setattr(torch, "as_tensor", as_tensor)
    view = _cuda.view(host, GPU, registered=obstacle != "unregistered")
    if obstacle is None:
        assert (view.data_ptr(), len(view)) == (host.data_ptr(), 10)
    else:
        assert view is None
        assert 10 not in sizes


def test_memory_is_registered_after_the_main_thread_has_ended():
    code = """
        import threading, torch
        from unittest import mock
        from crossdock_torch import _cuda

        _cuda._api = mock.Mock()
        _cuda._api.cudart().cudaHostRegister.return_value = 0

        def train():
            threading.main_thread().join()
            print(_cuda.register(4096, 8192, torch.device("cuda", 1)))

        threading.Thread(target=train).start()
    """
    assert run(code) == "True"


def test_without_a_thread_to_ask_on_transfers_are_staged(api, monkeypatch):
    monkeypatch.setattr(
        threading.Thread, "start", mock.Mock(side_effect=RuntimeError("can't start a thread"))
    )
    assert _cuda.register(4096, 8192, GPU) is False
    api.cudart.return_value.cudaHostRegister.assert_not_called()


def test_an_error_of_cuda_reaches_the_caller(api):
    api.set_device.side_effect = RuntimeError("no driver")
    with pytest.raises(RuntimeError, match="no driver"):
        _cuda.register(4096, 8192, GPU)
