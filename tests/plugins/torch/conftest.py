import ctypes

import pytest
import torch

from crossdock_torch import _cuda
from crossdock_torch._transfers import _Staging
from support.processes import mapping_of


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def get(store):
    """Puts a value, and gets it for torch."""
    return lambda value, **options: store.get(store.put(value), framework="torch", **options)


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)


class Registrar:
    """Stands in for CUDA's register of host memory, and holds its callers to CUDA's rules."""

    def __init__(self):
        self.refuses = False
        self.ranges = {}
        self.calls = []

    def register(self, address, nbytes, device):
        self.calls.append("register")
        assert " r--s " in mapping_of(address, nbytes)
        assert all(address + nbytes <= at or at + size <= address for at, size in self.ranges.items())
        if not self.refuses:
            self.ranges[address] = nbytes
        return not self.refuses

    def unregister(self, address):
        self.calls.append("unregister")
        assert " r--s " in mapping_of(address, self.ranges.pop(address))

    def synchronize(self, device):
        self.calls.append("synchronize")

    def content(self):
        return b"".join(ctypes.string_at(*each) for each in self.ranges.items())


@pytest.fixture
def registrar(monkeypatch):
    """Lets the CPU take the path of registered memory."""
    registrar = Registrar()
    for name in ("register", "unregister", "synchronize"):
        monkeypatch.setattr(_cuda, name, getattr(registrar, name))
    return registrar


@pytest.fixture
def staged(monkeypatch):
    """The size of each transfer that went through the staging buffer."""
    sizes, copy = [], _Staging.copy

    def counted(self, target, source):
        sizes.append(len(source))
        copy(self, target, source)

    monkeypatch.setattr(_Staging, "copy", counted)
    return sizes
