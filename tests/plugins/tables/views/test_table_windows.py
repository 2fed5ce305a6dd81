"""Which rows the windows of a table hold. The tests of codings have their numbers."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd

HOW = {"group": "shop", "time": "day", "every": 1}
# b has no day 4, and c too few days. The rows are not in order.
SALES = pd.DataFrame(
    [
        (shop, day)
        for day in range(9, -1, -1)
        for shop in "bac"
        if (shop, day) != ("b", 4) and (shop != "c" or day < 2)
    ],
    columns=["shop", "day"],
)
SALES["sold"] = SALES["day"] + SALES["shop"].map({"a": 100, "b": 200, "c": 300})


def lists(view, column="sold"):
    got = cd.get(view)[column]
    return got.to_pylist() if hasattr(got, "to_pylist") else got.tolist()


def runs(size, *firsts):
    return [list(range(first, first + size)) for first in firsts]


def test_no_window_crosses_a_group_or_a_gap(store, as_kind):
    table = as_kind(SALES)
    assert lists(cd.view(table, window=3, **HOW)) == runs(3, 200, 205, 100, 103, 106)
    assert lists(cd.view(table, window=3, horizon=2, **HOW)) == runs(5, 205, *range(100, 106))
    assert lists(cd.view(table, window=3, horizon=1, step=4, **HOW)) == runs(4, 200, 205, 100, 104)
    assert lists(cd.view(table, window=5, columns=["shop"], **HOW), "shop") == [["b"] * 5, *[["a"] * 5] * 2]


def test_without_time_rows_stay_in_their_order(store):
    assert lists(cd.view(SALES, window=8, group="shop"), "day") == [
        [9, 8, 7, 6, 5, 3, 2, 1],
        [*range(9, 1, -1)],
    ]
    assert lists(cd.view(SALES, window=10)) == SALES["sold"][:20].to_numpy().reshape(2, 10).tolist()


def test_groups_may_be_several_columns_and_added_ones(store):
    view = cd.view(
        SALES, add={"late": SALES["day"] > 4}, window=5, step=1, group=["shop", "late"], time="day", every=1
    )
    assert lists(view) == runs(5, 205, 105, 100)


def test_they_are_a_table_of_lists_wherever_a_table_goes(store, as_kind, tmp_path):
    windows = cd.view(as_kind(SALES), window=2, horizon=2, step=3, **HOW, name="windows")
    expected = runs(4, 200, 205, 100, 103, 106)
    assert windows.open().typename == "crossdock::Windows"
    assert lists(cd.put(windows)) == pa.table(windows)["sold"].to_pylist() == expected
    cd.save(windows, tmp_path / "windows.crossdock")
    assert pa.table(cd.load(tmp_path / "windows.crossdock"))["sold"].to_pylist() == expected
    some = cd.view("windows", rows=[3, 0], add={"score": [0.5, 1.5]}, columns=["score", "sold"])
    assert (lists(some), lists(some, "score")) == ([expected[3], expected[0]], [0.5, 1.5])
    assert lists(cd.view("windows", rows=pc.list_element(pc.field("shop"), 0) == "b")) == expected[:2]
    store.verify()


def test_a_pandas_window_has_the_index_label_of_its_last_input_row(store):
    table = SALES.set_index(SALES["sold"].to_numpy())
    assert cd.get(cd.view(table, window=3, horizon=6, **HOW)).index.tolist() == [102, 103]


def hours(*numbers):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(numbers, unit="h")


@pytest.mark.parametrize(
    ("times", "every"),
    [
        (hours(0, 1, 2, 4, 5), "h"),
        (pd.to_datetime(["2020", "2021", "2022", "2024", "2025"]), pd.offsets.YearBegin()),
        (hours(0, 1, 2, 4, 5).tz_localize("Asia/Tokyo"), dt.timedelta(minutes=60)),
        ([f"{each.isoformat()}Z" for each in hours(0, 1, 2, 4, 5)], np.timedelta64(1, "h")),
        (hours(0, 1, 2, 4, 5) - hours(0)[0], "1h"),
        ([dt.date(2024, 1, day) for day in (1, 8, 15, 23, 30)], "7D"),
        (
            pd.to_datetime([f"2013-03-{day:02}" for day in (9, 10, 11, 13, 14)]).tz_localize(
                "America/New_York"
            ),
            "1D",
        ),
        (
            pd.to_datetime([f"2013-11-{day:02}" for day in (2, 3, 4, 6, 7)], utc=True).tz_convert(
                "America/New_York"
            ),
            "1D",
        ),
        (pd.PeriodIndex(["2024-01", "2024-02", "2024-03", "2024-05", "2024-06"], freq="M"), "MS"),
        (pd.to_datetime(["2024-01-31", "2024-02-29", "2024-03-31", "2024-05-31", "2024-06-30"]), "ME"),
        (pd.to_datetime(["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-10", "2024-01-11"]), "B"),
        (np.array([0.1, 0.2, 0.3, 0.5, 0.6]), 0.1),
        (np.array([10.1, 10.2, 10.3, 10.5, 10.6], "float32"), 0.1),
        (2**62 + np.array([0, 1, 2, 4, 5]), 1),
        (np.array([-120, -60, 0, 61, 121], "int8"), 60),
        (pd.array([0, 1, 2, 4, 5], "Int64"), 1.0),
    ],
)
def test_neighbours_are_every_apart(store, times, every):
    table = pd.DataFrame({"t": times, "sold": range(5)})[::-1]
    assert lists(cd.view(table, window=2, step=1, time="t", every=every)) == [[0, 1], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"window": 2, "time": "day"}, "time= and every= go together"),
        ({"window": 2, "every": 1}, "time= and every= go together"),
        ({"window": 2, "time": "day", "every": 1}, "two rows have the time 0, .*group="),
        ({"window": 2, **HOW, "every": 2}, "times 0 and 1 where 'shop' is 'b', which is closer than every=2"),
        ({"window": 2, **HOW, "every": 0.5}, "every=0.5 apart, and there are at most 1"),
        ({"window": 2, **HOW, "every": "1h"}, "every= takes a number"),
        ({"window": 2, **HOW, "every": 0}, "every= takes a positive"),
        ({"window": 9, "horizon": 2, **HOW}, "window=9 with horizon=2 needs .* at most 10"),
        ({"window": 2**63, "horizon": 2**63}, "longer than the 21 rows"),
        ({"window": 2, "rows": []}, "longer than the 0 rows"),
        ({"window": 2, "horizon": 0}, "horizon= takes a number from 1"),
        ({"window": 2, "group": "shops"}, "Did you mean 'shop'"),
        ({"window": 2, "group": SALES["shop"]}, "takes names of columns"),
        ({"window": 2, "group": "g", "add": {"g": [None] + ["a"] * 20}}, "group='g' has a null in row 0"),
        ({"horizon": 2}, "horizon= needs window="),
    ],
)
def test_a_mistake_is_named(store, how, words):
    with pytest.raises(cd.CrossdockError, match=words):
        cd.view(SALES, **how)


def test_only_tables_have_groups_and_windows_have_no_windows(store):
    with pytest.raises(cd.ArgumentValueError, match="horizon= is for the windows of a table"):
        cd.view(np.arange(9), window=2, horizon=1)
    with pytest.raises(cd.ConversionError, match="windows of a table already"):
        cd.view(cd.view(SALES, window=2), window=2)


def test_a_later_part_takes_inputs_but_no_labels_from_earlier_rows(store, as_kind):
    train, valid, test = cd.split(as_kind(SALES), time="day", at=[5, 8], gap=1)
    how = {"window": 2, "horizon": 1, **HOW}
    assert lists(cd.view(train, **how)) == runs(3, 200, 201, 100, 101)
    assert lists(cd.view(valid, **how)) == runs(3, 103, 104)
    assert lists(cd.view(test, **how)) == runs(3, 206, 207, 106, 107)
    assert lists(cd.view(test, **how | {"horizon": 2}, step=5)) == runs(4, 206, 106)
    assert lists(cd.view(test, rows=pc.field("shop") == "a", columns=["sold"], **how)) == runs(3, 106, 107)
    assert lists(cd.view(test, window=2, **HOW)) == runs(2, 208, 108)


def test_parts_of_parts_and_folds_borrow_only_what_was_split(store):
    table = pd.DataFrame({"day": range(12), "sold": range(12)})
    for how in ({"time": "day", "every": 1}, {}):
        how = how | {"window": 3, "horizon": 1}
        _, later = cd.split(cd.view(table, rows=slice(2, None)), time="day", at=[4])
        valid, test = cd.split(later, time="day", at=[10])
        assert lists(cd.view(valid, **how)) == runs(4, 2, 3, 4, 5, 6)
        assert lists(cd.view(test, **how)) == runs(4, 7, 8)
        folds = cd.folds(table, 2, time="day")
        assert [lists(cd.view(valid, **how)) for _, valid in folds] == [
            runs(4, 1, 2, 3, 4),
            runs(4, 5, 6, 7, 8),
        ]
        # The earlier rows lack a column that was added to the part.
        assert lists(cd.view(later, add={"new": range(8)}, **how)) == runs(4, 4, 5, 6, 7, 8)


@pytest.mark.parametrize("how", [{"time": "day", "every": 1}, {}], ids=["by time", "in order"])
def test_a_window_of_a_random_part_holds_neighbours_of_the_source(store, how):
    table = pd.DataFrame({"shop": np.arange(120) % 2, "day": np.arange(120) // 2, "sold": range(120)})
    for part in cd.split(table, [0.6, 0.4]):
        own = set(cd.get(part)["sold"])
        expected = sorted([row, row + 2] for row in own if row + 2 in own)
        assert sorted(lists(cd.view(part, window=1, horizon=1, group="shop", **how))) == expected
        again, _ = cd.split(cd.view(part, add={"new": range(len(own))}), [len(own) - 1, 1])
        assert set(np.diff(lists(cd.view(again, window=2, group="shop", **how))).ravel()) == {2}


def test_windows_are_split_only_where_they_share_no_row(store):
    windows = cd.view(SALES, window=2, horizon=1, **HOW)
    for how in ({}, {"time": "day"}):
        with pytest.raises(cd.ArgumentValueError, match="windows overlap"):
            cd.split(windows, [0.5, 0.5], **how)
    shops = [
        {shop for each in lists(part, "shop") for shop in each}
        for part in cd.split(windows, [0.5, 0.5], group="shop")
    ]
    assert sorted(map(sorted, shops)) == [["a"], ["b"]]
    train, valid = cd.split(windows, time="day", at=[6], gap=2)
    assert (np.max(lists(train, "day")), np.min(lists(valid, "day"))) == (4, 5)


@pytest.mark.parametrize("seed", range(12))
def test_each_label_of_a_part_is_its_own_and_none_that_has_a_past_is_lost(store, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"sold": random.permutation(np.add.outer([0, 100, 200], range(20)).ravel())[:54]})
    table = table.assign(shop=table["sold"] // 100, day=table["sold"] % 100)
    size, horizon = random.integers(1, 4, 2).tolist()
    for at, part in enumerate(cd.split(table, time="day", at=[8, 14], gap=seed % 2)):
        own = set(cd.get(part)["sold"])
        known = set(table["sold"]) if at else own
        expected = [
            rows
            for rows in runs(size + horizon, *range(220))
            if known.issuperset(rows) and own.issuperset(rows[size:])
        ]
        assert sorted(lists(cd.view(part, window=size, horizon=horizon, **HOW))) == expected
