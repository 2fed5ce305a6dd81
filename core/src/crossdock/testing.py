"""For the tests of plugins: a temporary store, and the checks that every plugin should pass. Needs pytest."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pytest

import crossdock as cd
from crossdock._tools import conformance
from crossdock._tools.conformance import FINE, WIDE, X, Y, assert_exact, batch_of, birds, joined, numbered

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

    def to_batches(self, dataset: Any) -> Iterable[Any] | None:
        """An `(x, y)` of arrays for each batch of one epoch, of what a get with `batch_size=` returns.

        The default loops over it, and gives None if that yields no pairs.
        """
        return conformance.pairs_in(dataset, self.to_array)

    def native_values(self) -> Iterable[Any]:
        """Values that the plugin's builders store. Each must come back as its own type."""
        return ()

    def assert_same(self, got: Any, put: Any) -> None:
        """Compare one of `native_values()` with what came back. The default compares their `to_array`."""
        assert type(self).to_array is not PluginConformance.to_array, "define assert_same or to_array"
        assert_exact(self.to_array(got), self.to_array(put))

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

    def _exact_or_refused(self, *numbers: float) -> None:
        for number in numbers:
            try:
                value = self._get(np.array([[number, -number]]))
                got = value if type(value) is np.ndarray else self.to_array(value)
            except (OverflowError, RuntimeError, TypeError, ValueError):
                continue
            np.testing.assert_equal(np.asarray(got).tolist(), [[number, -number]])

    def _batched(self, reference: str, **options: Any) -> Any:
        options = {"label": "kind", **self.table_options, **options}
        return conformance.unless_refused(lambda: cd.get(reference, framework=self.framework, **options))

    def _epoch(self, dataset: Any) -> list[conformance.Batch]:
        """Whole arrays count as one batch."""
        is_whole = isinstance(dataset, tuple) and all(hasattr(field, "__array__") for field in dataset)
        batches = [dataset] if is_whole else self.to_batches(dataset)
        if batches is None:
            pytest.skip("define to_batches, since a loop over the dataset gives no (x, y) of arrays")
        return [(np.atleast_2d(x).tolist(), np.ravel(y).tolist()) for x, y in batches]

    def test_it_has_no_misspelt_method(self) -> None:
        if found := list(conformance.misspellings(type(self), PluginConformance)):
            pytest.fail(" ".join(found))

    def test_it_loads_and_is_listed(self) -> None:
        with getattr(cd, f"for_{self.framework}")() as (_, resolvers):
            active = resolvers.framework
        states = {plugin.name: plugin.state for plugin in cd.plugins()}
        np.testing.assert_equal((active, states.get(self.framework)), (self.framework, "loaded"))

    def test_it_changes_nothing_outside_its_context(self) -> None:
        array = cd.put(np.ones((2, 2), np.float32))
        with cd.for_framework(self.framework):
            np.testing.assert_equal(type(cd.get(array, framework="default")), np.ndarray)
        np.testing.assert_equal(type(cd.get(array)), np.ndarray)
        if any(plugin.name == "tables" for plugin in cd.plugins()):
            conformance.assert_same_frame(cd.get(cd.put(birds())), birds())

    def test_plain_values_stay_as_they_are(self) -> None:
        plain = {"text": "é", "list": [1, None, (2.5, b"x")]}
        np.testing.assert_equal(repr(self._get(plain)), repr(plain))

    def test_tensor_values_are_exact_in_any_order_and_size(self) -> None:
        numbers = np.random.default_rng(0).standard_normal((300, 200)).astype(np.float32)
        for array in (numbers, numbers.T, numbers[:3, ::50], numbers[:1, :1], np.array([FINE], np.float32)):
            assert_exact(self.to_array(self._get(array)), array)

    def test_tensor_integers_are_exact_or_refused(self) -> None:
        self._exact_or_refused(*WIDE, 2**40 + 5)

    def test_tensor_doubles_are_exact_or_refused(self) -> None:
        self._exact_or_refused(0.1, 1_700_000_000.25, 1e300)

    def test_tensor_writes_do_not_reach_the_store(self) -> None:
        cd.put(np.ones((300, 200), np.float32), name="tensor")
        held = cd.get("tensor", framework=self.framework)
        conformance.overwrite(self.to_array(held))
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

    def test_table_gives_the_same_numbers_from_pandas_and_arrow(self) -> None:
        import pyarrow as pa

        arrow = pa.Table.from_pandas(birds())
        for table in (birds(), arrow, arrow.to_batches()[0]):
            np.testing.assert_equal(self._xy(table), [X, Y])

    def test_table_features_come_in_the_order_asked_for(self) -> None:
        np.testing.assert_equal(self._xy(birds(), features=["wings", "mass"])[0], [row[1::-1] for row in X])
        np.testing.assert_equal(self._xy(birds(), exclude="wings")[0], [row[::2] for row in X])

    def test_table_is_coded_like_the_training_table(self) -> None:
        cd.put(birds(), name="train")
        later = birds()[2:3].astype({"island": object})
        np.testing.assert_equal(self._xy(later[later.columns[::-1]], like="train"), [X[2:3], Y[2:3]])
        with pytest.raises(cd.ConversionError, match="island"):
            self._xy(later.assign(island="unseen"), like="train")

    def test_table_nulls_become_what_is_asked(self) -> None:
        x, _ = self._xy(birds().assign(mass=[1, None, 2, None]), missing=9)
        np.testing.assert_equal([row[0] for row in x], [1, 9, 2, 9])

    def test_table_faults_name_their_cause(self) -> None:
        with pytest.raises(cd.ConversionError, match="absent"):
            self._xy(birds(), label="absent")
        with pytest.raises(cd.ConversionError, match="hatched"):
            self._xy(birds().assign(hatched=np.datetime64("2020", "ns")))
        with pytest.raises(TypeError, match="no_such_option"):
            self._xy(birds(), no_such_option=1)

    def test_table_features_keep_all_their_digits(self) -> None:
        wide_enough = {"dtype": "float32"} if "dtype" in self.table_options else {}
        x, _ = self._xy(birds().assign(mass=FINE, wings=WIDE), **wide_enough)
        np.testing.assert_equal([row[:2] for row in x], [list(row) for row in zip(FINE, WIDE, strict=True)])

    def test_table_labels_are_exact_or_refused(self) -> None:
        if "label_dtype" in self.table_options:
            pytest.skip("label_dtype= accepts rounding")
        import pandas as pd

        codes = [70_001, 300, 129, 0]
        cases = [(labels, labels) for labels in (FINE, WIDE, [-1, 0, 1, 2], [2**40 + 5, 0, 1, 2])]
        for labels, expected in [*cases, (pd.Categorical(codes, range(70_002)), codes)]:
            try:
                _, y = self._xy(birds().assign(kind=labels))
            except (OverflowError, ValueError):
                continue
            np.testing.assert_equal(y, expected)

    def test_table_writes_do_not_reach_the_store(self) -> None:
        cd.put(numbered(20_000), name="table")
        options = {"framework": self.framework, "label": "kind", **self.table_options}
        held = list(self.to_xy(cd.get("table", **options)))
        before = [np.asarray(field).copy() for field in held]
        for field in held:
            conformance.overwrite(field)
        conformance.assert_same_frame(cd.get("table"), numbered(20_000))
        np.testing.assert_equal(
            [np.asarray(field) for field in self.to_xy(cd.get("table", **options))], before
        )

    def test_table_batches_hold_each_row_once_unless_refused(self) -> None:
        table = cd.put(numbered(11))
        if (dataset := self._batched(table, batch_size=4)) is None:
            return
        expected = [batch_of(range(11)[start : start + 4]) for start in (0, 4, 8)]
        np.testing.assert_equal(self._epoch(dataset), expected)
        if (dataset := self._batched(table, batch_size=4, drop_last=True)) is not None:
            np.testing.assert_equal(self._epoch(dataset), expected[:2])
        if (dataset := self._batched(table, batch_size=4, shuffle=True, seed=0)) is not None:
            x, y = joined(self._epoch(dataset))
            np.testing.assert_equal((x, sorted(y)), (batch_of(y)[0], list(range(11))))
            assert y != sorted(y), "shuffle=True left the rows in their order"
            repeated = self._epoch(self._batched(table, batch_size=4, shuffle=True, seed=0))
            np.testing.assert_equal(joined(repeated)[1], y, "one seed gave two orders")

    def test_table_partitions_and_streams_give_all_their_rows_unless_refused(self) -> None:
        store, chunks = cd.connect(), [numbered(4)[rows] for rows in (slice(1), slice(1, 3), slice(3, 4))]
        with store.stream() as writer:
            for chunk in chunks:
                writer.write(chunk)
        for pieces in (store.assemble([store.stage(chunk) for chunk in chunks]), writer.id):
            try:
                dataset = self._batched(pieces, batch_size=2)
                whole = self._batched(pieces) if dataset is None else None
            except cd.ConversionError:
                continue
            if whole is not None:
                dataset = whole
                with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
                    x, y = map(np.asarray, self.to_xy(whole))  # it may come as a table does, or in chunks
                    dataset = x, y
            if dataset is not None:
                np.testing.assert_equal(joined(self._epoch(dataset)), batch_of(range(4)))

    def test_table_outlives_its_object(self) -> None:
        cd.put(birds(), name="table")
        dataset = cd.get("table", framework=self.framework, label="kind", **self.table_options)
        cd.delete("table")
        cd.connect().gc()
        np.testing.assert_equal([np.asarray(field).tolist() for field in self.to_xy(dataset)], [X, Y])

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
