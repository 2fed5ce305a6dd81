"""The part of `crossdock.testing.PluginConformance` that is about tables."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

X: list[list[float]] = [[3.5, 2, 1], [5.25, 1, 0], [4, 2, 2], [0, -7, 0]]
Y = [1, 0, 2, 1]
# Each is a float32, and no narrower type holds it.
FINE = np.array([0.1, -1 - 2**-23, 3e38, 2e-38], np.float32).tolist()
WIDE = [2**24 - 1, 70_001, 300, 129]

Batch = tuple[list[list[float]], list[float]]


def birds() -> Any:
    return pd.DataFrame(
        {
            "mass": [3.5, 5.25, 4.0, 0.0],
            "wings": [2, 1, 2, -7],
            "island": pd.Categorical(["b", "c", "a", "c"], ["c", "b", "a"]),
            "kind": ["y", "x", "z", "y"],
        }
    )


def numbered(count: int) -> Any:
    """A table whose row `n` has the features `[n, -n]` and the label `n`."""
    rows = np.arange(count)
    return pd.DataFrame({"mass": rows * 1.0, "wings": -rows, "kind": rows})


def batch_of(rows: Iterable[float]) -> Batch:
    """These rows of a numbered table."""
    rows = list(rows)
    return [[row, -row] for row in rows], rows


def joined(batches: Sequence[Batch]) -> Batch:
    return [row for x, _ in batches for row in x], [label for _, y in batches for label in y]


def pairs_in(dataset: Any, to_array: Callable[[Any], Any]) -> list[list[Any]] | None:
    """What a loop over `dataset` gives, if that is pairs of arrays."""
    try:
        items = iter(dataset)
    except TypeError:
        return None
    pairs = list(items)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        return None
    try:
        return [[_numbers(field, to_array) for field in pair] for pair in pairs]
    except (AttributeError, TypeError, ValueError):
        return None


def _numbers(field: Any, to_array: Callable[[Any], Any]) -> Any:
    is_plain = hasattr(field, "__array__") or isinstance(field, list | int | float)
    array = np.asarray(field if is_plain else to_array(field))
    if array.dtype.hasobject:
        raise TypeError("it is no array of numbers")
    return array


class TableConformance:
    framework: ClassVar[str]
    to_array: Callable[..., Any]
    table_options: ClassVar[Mapping[str, Any]] = {}
    """What a get of a table needs beside `label=` to give something that `to_xy` takes."""

    def to_xy(self, dataset: Any) -> Any:
        """The feature matrix and the labels of what a get of a table with `label=` returns, as arrays."""

    def to_batches(self, dataset: Any) -> Iterable[Any] | None:
        """An `(x, y)` of arrays for each batch of one epoch, of what a get with `batch_size=` returns.

        The default loops over it, and gives None if that yields no pairs.
        """
        return pairs_in(dataset, self.to_array)

    def _xy(self, table: Any, **options: Any) -> list[Any]:
        options = {"label": "kind", **self.table_options, **options}
        dataset = cd.get(cd.put(table), framework=self.framework, **options)
        return [np.asarray(field).tolist() for field in self.to_xy(dataset)]

    def _batched(self, reference: str, **options: Any) -> Any:
        """None if the plugin refuses, or does not take an option. Any other error is a fault."""
        options = {"label": "kind", **self.table_options, **options}
        try:
            return cd.get(reference, framework=self.framework, **options)
        except cd.ConversionError:
            return None
        except TypeError as error:
            if "unknown option" not in str(error) and "unexpected keyword" not in str(error):
                raise
            return None

    def _epoch(self, dataset: Any) -> list[Batch]:
        """Whole arrays count as one batch."""
        is_whole = isinstance(dataset, tuple) and all(hasattr(field, "__array__") for field in dataset)
        batches = [dataset] if is_whole else self.to_batches(dataset)
        if batches is None:
            pytest.skip("define to_batches, since a loop over the dataset gives no (x, y) of arrays")
        return [(np.atleast_2d(x).tolist(), np.ravel(y).tolist()) for x, y in batches]

    def test_it_changes_no_table_outside_its_context(self) -> None:
        with cd.for_framework(self.framework):
            frame = cd.put(birds())
        pd.testing.assert_frame_equal(cd.get(frame), birds())

    def test_table_gives_the_same_numbers_from_pandas_and_arrow(self) -> None:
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
        for field in map(np.asarray, held):
            if field.flags.writeable:
                field[...] = 7
        pd.testing.assert_frame_equal(cd.get("table"), numbered(20_000))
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
            dataset = self._batched(pieces, batch_size=2)
            whole = self._batched(pieces) if dataset is None else None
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
