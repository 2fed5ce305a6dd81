"""For the tests of plugins: a temporary store, and the checks that every plugin should pass. Needs pytest."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

__all__ = ["PluginConformance", "crossdock_store"]


def _temporary_store(monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="crossdock-test-", dir=parent) as path:
        monkeypatch.setenv("CROSSDOCK_STORE", path)
        yield cd.connect()
        cd.use(None)


@pytest.fixture
def crossdock_store(monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
    """A new, empty store. It is the default one, also for child processes, and is removed after the test."""
    yield from _temporary_store(monkeypatch)


def _assert_exact(got: Any, expected: Any) -> None:
    got, expected = np.asarray(got), np.asarray(expected)
    np.testing.assert_equal((got.dtype, got.shape), (expected.dtype, expected.shape))
    np.testing.assert_array_equal(got, expected)


def _birds() -> Any:
    return pd.DataFrame(
        {
            "mass": [3.5, 5.25, 4.0, 0.0],
            "wings": [2, 1, 2, -7],
            "island": pd.Categorical(["b", "c", "a", "c"], ["c", "b", "a"]),
            "kind": ["y", "x", "z", "y"],
        }
    )


_X: list[list[float]] = [[3.5, 2, 1], [5.25, 1, 0], [4, 2, 2], [0, -7, 0]]
_Y = [1, 0, 2, 1]

# For each method that an author may define, the start of the names of the tests that need it.
_NEEDS = {"to_array": "test_tensor", "to_xy": "test_table", "native_values": "test_builder"}


class PluginConformance:
    """Subclass this under a name that pytest collects, and set `framework`.

    Each of `to_array`, `to_xy` and `native_values` that you define adds the tests that need it.
    """

    framework: ClassVar[str]
    """The plugin's name."""
    table_options: ClassVar[Mapping[str, Any]] = {}
    """What a get of a table needs beside `label=` to give something that `to_xy` takes."""

    def to_array(self, value: Any) -> Any:
        """The numbers of what a get of a 2-D float32 tensor returns, as a numpy array."""

    def to_xy(self, dataset: Any) -> Any:
        """The feature matrix and the labels of what a get of a table with `label=` returns, as arrays."""

    def native_values(self) -> Iterable[Any]:
        """Values that the plugin's builders store. Each must come back as its own type."""
        return ()

    def assert_same(self, got: Any, put: Any) -> None:
        """Compare one of `native_values()` with what came back. The default compares their `to_array`."""
        assert type(self).to_array is not PluginConformance.to_array, "define assert_same or to_array"
        _assert_exact(self.to_array(got), self.to_array(put))

    def __init_subclass__(cls) -> None:
        for method, prefix in _NEEDS.items():
            is_defined = getattr(cls, method) is not getattr(PluginConformance, method)
            for name, test in vars(PluginConformance).items():
                if name.startswith(prefix) and getattr(cls, name) in (test, None) and name not in vars(cls):
                    setattr(cls, name, test if is_defined else None)

    @pytest.fixture(autouse=True)
    def _store(self, monkeypatch: pytest.MonkeyPatch) -> Iterator[cd.Store]:
        yield from _temporary_store(monkeypatch)

    def _get(self, value: Any, **options: Any) -> Any:
        return cd.get(cd.put(value), framework=self.framework, **options)

    def _xy(self, table: Any, **options: Any) -> list[Any]:
        dataset = self._get(table, **{"label": "kind", **self.table_options, **options})
        return [np.asarray(field).tolist() for field in self.to_xy(dataset)]

    def test_it_loads_and_is_listed(self) -> None:
        with getattr(cd, f"for_{self.framework}")() as (_, resolvers):
            active = resolvers.framework
        states = {plugin.name: plugin.state for plugin in cd.plugins()}
        np.testing.assert_equal((active, states.get(self.framework)), (self.framework, "loaded"))

    def test_it_changes_nothing_outside_its_context(self) -> None:
        array, table = cd.put(np.ones((2, 2), np.float32)), cd.put(_birds())
        with cd.for_framework(self.framework):
            np.testing.assert_equal(type(cd.get(array, framework="default")), np.ndarray)
        np.testing.assert_equal(type(cd.get(array)), np.ndarray)
        pd.testing.assert_frame_equal(cd.get(table), _birds())

    def test_plain_values_stay_as_they_are(self) -> None:
        plain = {"text": "é", "list": [1, None, (2.5, b"x")]}
        np.testing.assert_equal(repr(self._get(plain)), repr(plain))

    def test_tensor_values_are_exact_in_any_order_and_size(self) -> None:
        numbers = np.random.default_rng(0).standard_normal((300, 200)).astype(np.float32)
        for array in (numbers, numbers.T, numbers[:3, ::50], numbers[:1, :1]):
            _assert_exact(self.to_array(self._get(array)), array)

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

    def test_table_gives_the_same_numbers_from_pandas_and_arrow(self) -> None:
        arrow = pa.Table.from_pandas(_birds())
        for table in (_birds(), arrow, arrow.to_batches()[0]):
            np.testing.assert_equal(self._xy(table), [_X, _Y])

    def test_table_features_come_in_the_order_asked_for(self) -> None:
        np.testing.assert_equal(self._xy(_birds(), features=["wings", "mass"])[0], [row[1::-1] for row in _X])
        np.testing.assert_equal(self._xy(_birds(), exclude="wings")[0], [row[::2] for row in _X])

    def test_table_is_coded_like_the_training_table(self) -> None:
        cd.put(_birds(), name="train")
        later = _birds()[2:3].astype({"island": object})
        np.testing.assert_equal(self._xy(later[later.columns[::-1]], like="train"), [_X[2:3], _Y[2:3]])
        with pytest.raises(cd.ConversionError, match="island"):
            self._xy(later.assign(island="unseen"), like="train")

    def test_table_nulls_become_what_is_asked(self) -> None:
        x, _ = self._xy(_birds().assign(mass=[1, None, 2, None]), missing=9)
        np.testing.assert_equal([row[0] for row in x], [1, 9, 2, 9])

    def test_table_faults_name_their_cause(self) -> None:
        with pytest.raises(cd.ConversionError, match="absent"):
            self._xy(_birds(), label="absent")
        with pytest.raises(cd.ConversionError, match="hatched"):
            self._xy(_birds().assign(hatched=pd.Timestamp("2020")))
        with pytest.raises(TypeError, match="no_such_option"):
            self._xy(_birds(), no_such_option=1)

    def test_table_outlives_its_object(self) -> None:
        cd.put(_birds(), name="table")
        dataset = cd.get("table", framework=self.framework, label="kind", **self.table_options)
        cd.delete("table")
        cd.connect().gc()
        np.testing.assert_equal([np.asarray(field).tolist() for field in self.to_xy(dataset)], [_X, _Y])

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
