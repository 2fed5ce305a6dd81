"""A DataFrame comes back in place, and can be worked on like any other."""

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.corpus import objects
from support.processes import is_mapped
from support.sameness import assert_same

N = 20_000
NUMBERS = np.arange(N)


def again(value):
    return cd.get(cd.put(value))


@pytest.mark.parametrize(
    ("column", "memory"),
    [
        (NUMBERS / 2, lambda array: array.to_numpy()),
        (NUMBERS.astype("M8[s]"), lambda array: array.view("i8")),
        (pd.DatetimeIndex(NUMBERS.astype("M8[ns]"), tz="UTC"), lambda array: array.view("i8")),
        (pd.period_range("2000", periods=N, freq="D"), lambda array: array.view("i8")),
        (pd.array(NUMBERS, "Int64"), lambda array: array._data),
        (pd.Categorical(NUMBERS % 3), lambda array: array.codes),
        (pd.interval_range(0, N), lambda array: array.left.to_numpy()),
        (pd.arrays.SparseArray(NUMBERS), lambda array: array.sp_values),
        (objects(*np.ones((N, 2))), lambda array: array[5]),
        (
            pd.array(NUMBERS.astype(str), "string[pyarrow]"),
            lambda array: np.frombuffer(array.__arrow_array__().chunk(0).buffers()[2], "u1"),
        ),
    ],
)
def test_the_columns_of_a_frame_are_not_copied(column, memory):
    got = again(pd.DataFrame({"a": NUMBERS, "it": column, "b": NUMBERS}, index=NUMBERS * 2))
    for array in (memory(got["it"].array), got["a"].to_numpy(), got["b"].to_numpy(), got.index.to_numpy()):
        assert is_mapped(array.ctypes.data)


@pytest.mark.parametrize("rows", [6, N])
def test_a_frame_that_was_got_can_be_worked_on(store, rows):
    numbers = NUMBERS[:rows]
    frame = pd.DataFrame(
        {"k": numbers % 3, "x": numbers / 2, "t": numbers.astype(str), "n": pd.array(numbers)}
    )
    frame["c"] = pd.Categorical(frame["k"])
    oid = store.put(frame)

    def work(frame):
        frame.loc[1, ["x", "t", "n", "c"]] = [-1.0, "new", None, 2]
        frame["k"] += 1
        frame["z"] = frame["x"] * 2
        return frame.merge(frame.groupby("k", as_index=False)[["x", "n"]].sum(), on="k").sort_values("t")

    assert_same(work(store.get(oid)), work(frame.copy()))
    assert_same(store.get(oid), frame)


def test_columns_that_pandas_shares_until_written_stay_independent():
    frame = pd.DataFrame({"a": NUMBERS, "c": pd.Categorical(NUMBERS % 2)})
    frame["d"] = frame["c"]
    first, second, series = again((frame, frame.copy(deep=False), frame["a"]))
    first.loc[0, ["a", "c"]] = 1
    assert (first.loc[0].tolist(), second.loc[0].tolist(), series[0]) == ([1, 1, 0], [0, 0, 0], 0)


def test_a_tall_frame_of_interleaved_dtypes():
    frame = pd.DataFrame({at: (NUMBERS * at).astype("f8" if at % 3 else "i8") for at in range(7)})
    for value in (
        frame,
        frame.iloc[::-1],
        frame[[4, 0, 2]],
        pd.DataFrame(frame.to_numpy().copy("C"), copy=False),
    ):
        assert_same(again(value), value)


def test_convert_never_lets_an_edit_reach_the_source_frame():
    frame = pd.DataFrame({"a": [1, 2]})
    converted = cd.convert(frame)
    converted.loc[0, "a"] = 9
    assert frame["a"].tolist() == [1, 2]
