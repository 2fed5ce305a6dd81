"""For the tests of plugins: a temporary store, and the checks that every plugin should pass. Needs pytest."""

from __future__ import annotations

import difflib
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import pytest

import crossdock as cd
from crossdock._kernel.active import registry

__all__ = ["PluginConformance", "crossdock_store"]


@pytest.fixture
def crossdock_store(monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
    """A new, empty store. It is the default one, also for child processes, and is removed after the test."""
    yield from _temporary_store(monkeypatch)


def _temporary_store(monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="crossdock-test-", dir=parent) as path:
        monkeypatch.setenv("CROSSDOCK_STORE", path)
        yield cd.connect()
        cd.use(None)


def _assert_exact(got: Any, expected: Any) -> None:
    got, expected = np.asarray(got), np.asarray(expected)
    np.testing.assert_equal((got.dtype, got.shape), (expected.dtype, expected.shape))
    np.testing.assert_array_equal(got, expected)


# `to_xy`, `to_batches`, `table_options` and the tests of tables come with that plugin.
_OfTables: Any = object
if registry.knows("tables"):
    _OfTables = importlib.import_module("crossdock_tables._conformance").TableConformance

# For each method that an author may define, the start of the names of the tests that need it.
_NEEDS = {"to_array": "test_tensor", "to_xy": "test_table", "native_values": "test_builder"}


class PluginConformance(_OfTables):  # type: ignore[misc]
    """Subclass this under a name that pytest collects, and set `framework`.

    Each of `to_array`, `to_xy` and `native_values` that you define adds the tests that need it.
    """

    framework: ClassVar[str]
    """The plugin's name."""

    def to_array(self, value: Any) -> Any:
        """The numbers of what a get of a 2-D float32 tensor returns, as a numpy array."""

    def native_values(self) -> Iterable[Any]:
        """Values that the plugin's builders store. Each must come back as its own type."""
        return ()

    def assert_same(self, got: Any, put: Any) -> None:
        """Compare one of `native_values()` with what came back. The default compares their `to_array`."""
        assert self._defines("to_array"), "define assert_same or to_array"
        _assert_exact(self.to_array(got), self.to_array(put))

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "to_xy"):
            registry.need_tables("to_xy()")
        for method, prefix in _NEEDS.items():
            for name in dir(PluginConformance):
                test = getattr(PluginConformance, name)
                if name.startswith(prefix) and getattr(cls, name) in (test, None) and name not in vars(cls):
                    setattr(cls, name, test if cls._defines(method) else None)

    @classmethod
    def _defines(cls, name: str) -> bool:
        return getattr(cls, name) is not getattr(PluginConformance, name)

    @pytest.fixture(autouse=True)
    def _store(self, monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
        yield from _temporary_store(monkeypatch)

    def _get(self, value: Any, **options: Any) -> Any:
        return cd.get(cd.put(value), framework=self.framework, **options)

    def _exact_or_refused(self, *numbers: float) -> None:
        for number in numbers:
            try:
                value = self._get(np.array([[number, -number]]))
            except (OverflowError, RuntimeError, TypeError, ValueError):
                continue
            got = value if type(value) is np.ndarray else self.to_array(value)
            np.testing.assert_equal(np.asarray(got).tolist(), [[number, -number]])

    def test_it_has_no_misspelt_method(self) -> None:
        suite, known = type(self), dir(PluginConformance)
        unset = [name for name in known if not name.startswith(("_", "test_")) and not self._defines(name)]
        for name in sorted(set(dir(suite)) - set(known)):
            for meant in difflib.get_close_matches(name.lower(), unset, n=1, cutoff=0.8):
                pytest.fail(f"{suite.__name__} defines {name}, which nothing uses. Did you mean {meant}?")

    def test_it_loads_and_is_listed(self) -> None:
        with getattr(cd, f"for_{self.framework}")() as (_, resolvers):
            active = resolvers.framework
        # A further framework of a plugin is not listed by itself.
        state = next((plugin.state for plugin in cd.plugins() if plugin.name == active), "loaded")
        np.testing.assert_equal((active, state), (self.framework, "loaded"))

    def test_it_changes_nothing_outside_its_context(self) -> None:
        array = cd.put(np.ones((2, 2), np.float32))
        with cd.for_framework(self.framework):
            np.testing.assert_equal(type(cd.get(array, framework="default")), np.ndarray)
        np.testing.assert_equal(type(cd.get(array)), np.ndarray)

    def test_plain_values_stay_as_they_are(self) -> None:
        plain = {"text": "é", "list": [1, None, (2.5, b"x")]}
        np.testing.assert_equal(repr(self._get(plain)), repr(plain))

    def test_tensor_values_are_exact_in_any_order_and_size(self) -> None:
        numbers = np.random.default_rng(0).standard_normal((300, 200)).astype(np.float32)
        fine = np.array([[0.1, -1 - 2**-23, 3e38, 2e-38]], np.float32)  # which no narrower type holds
        for array in (numbers, numbers.T, numbers[:3, ::50], numbers[:1, :1], fine):
            _assert_exact(self.to_array(self._get(array)), array)

    def test_tensor_integers_are_exact_or_refused(self) -> None:
        self._exact_or_refused(2**24 - 1, 70_001, 300, 129, 2**40 + 5)

    def test_tensor_doubles_are_exact_or_refused(self) -> None:
        self._exact_or_refused(0.1, 1_700_000_000.25, 1e300)

    def test_tensor_writes_do_not_reach_the_store(self) -> None:
        cd.put(np.ones((300, 200), np.float32), name="tensor")
        held = cd.get("tensor", framework=self.framework)
        if (array := np.asarray(self.to_array(held))).flags.writeable:
            array[...] = 7
        np.testing.assert_array_equal(cd.get("tensor"), 1)
        np.testing.assert_array_equal(self.to_array(cd.get("tensor", framework=self.framework)), 1)

    def test_tensor_outlives_its_object(self) -> None:
        cd.put(np.ones((300, 200), np.float32), name="tensor")
        value = cd.get("tensor", framework=self.framework)
        cd.put(np.zeros((300, 200), np.float32), name="tensor")
        cd.delete("tensor")
        cd.connect().gc()
        np.testing.assert_array_equal(self.to_array(value), 1)

    def test_tensor_converts_without_a_store(self) -> None:
        array = np.eye(3, dtype=np.float32)
        np.testing.assert_array_equal(self.to_array(cd.convert(array, framework=self.framework)), array)

    def test_tensor_refuses_an_unknown_option(self) -> None:
        with pytest.raises(TypeError, match="no_such_option"):
            self._get(np.eye(3, dtype=np.float32), no_such_option=1)

    def test_builder_values_come_back_exactly_without_pickle(self) -> None:
        values = list(self.native_values())
        assert values, "native_values() gave none"
        for value in values:
            got = self._get(value)
            assert isinstance(got, type(value)), f"a {type(value)} came back as a {type(got)}"
            self.assert_same(got, value)

    def test_builder_values_can_be_copied_by_a_process_that_never_loads_the_plugin(self) -> None:
        values = list(self.native_values())
        code = "import crossdock as c, sys; [c.put(c.connect().node(i), name=i+'+') for i in sys.argv[1:]]"
        ids = [cd.put(value) for value in values]
        subprocess.run([sys.executable, "-c", code, *ids], check=True)
        for object_id, value in zip(ids, values, strict=True):
            self.assert_same(cd.get(f"{object_id}+", framework=self.framework), value)
