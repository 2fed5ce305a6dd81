"""The statistics of `info`, and what it says of how a view was made."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

DAY = dt.date(2024, 2, 29)
HUGE = 2**62 + 1
NOON = pd.Timestamp("2024-01-01 12:00", tz="Asia/Tokyo")
COLUMNS = [
    (pd.array([HUGE, None, -3], "Int64"), {"nulls": 1, "min": -3, "max": HUGE}),
    (pa.array([HUGE, None, -3]), {"nulls": 1, "min": -3, "max": HUGE}),
    (pa.array([1.5, None, np.nan, 2.5]), {"nulls": 2, "mean": 2.0}),
    (np.array([np.nan, np.nan]), {"nulls": 2, "count": 2}),
    (np.array([True, False, True]), {"commonest": [[True, 2], [False, 1]]}),
    (np.array(["b", None, "a", "a"], object), {"nulls": 1, "distinct": 2, "commonest": [["a", 2], ["b", 1]]}),
    (pa.array(["b", None, "a", "a"], pa.string_view()), {"nulls": 1, "commonest": [["a", 2], ["b", 1]]}),
    (pd.Categorical([5, None, 7, 7], [5, 6, 7]), {"nulls": 1, "distinct": 2, "commonest": [[7, 2], [5, 1]]}),
    (
        pa.chunked_array([pa.array(each).dictionary_encode() for each in (["a", None], ["b", "a"])]),
        {"nulls": 1, "commonest": [["a", 2], ["b", 1]]},
    ),
    (pd.cut([1, 1, 3], [0, 2, 4]), {"commonest": [["(0, 2]", 2], ["(2, 4]", 1]]}),
    (pd.array([NOON, None]), {"nulls": 1, "min": "2024-01-01 12:00:00+09:00"}),
    (pd.array([pd.Timedelta("1h"), pd.Timedelta("2h")]), {"nulls": 0, "histogram": [1, *[0] * 14, 1]}),
    (pa.array([DAY, None, dt.date(2020, 1, 1)]), {"nulls": 1, "min": "2020-01-01", "max": "2024-02-29"}),
    (pa.array([Decimal("1.10"), Decimal("2.30")]), {"min": "1.10", "max": "2.30"}),
    (pa.array([[1, 2, 3], None, []]), {"nulls": 1, "of": "lengths", "min": 0, "max": 3}),
    (pa.array([[1, None], None, [3, 8]]), {"count": 6, "nulls": 3, "of": "lists of 2:", "mean": 4.0}),
    (pa.array([b"abc", b"a"]), {"of": "bytes", "min": 1, "max": 3}),
    (pa.array([{"a": 1}, None]), {"nulls": 1, "count": 2}),
    (pa.nulls(3), {"nulls": 3}),
    (np.array([1, "a", "b", None], object), {"nulls": 1, "classes": {"str": 2, "int": 1}}),
]


@pytest.mark.parametrize(("values", "expected"), COLUMNS, ids=range(len(COLUMNS)))
def test_each_type_of_column_has_the_statistics_that_suit_it(store, values, expected):
    form = pa.table if isinstance(values, pa.Array | pa.ChunkedArray) else pd.DataFrame
    known = store.info(store.put(form({"c": values})))
    assert {key: known["columns"][0].get(key) for key in expected} == expected
    assert json.loads(json.dumps(known, allow_nan=False)) == known
    assert f"From all {len(values)} rows" in repr(known)


def test_the_statistics_of_a_part_are_those_of_its_own_rows(store):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.where(random.random(999) < 0.1, np.nan, random.normal(size=999))})
    _, part = store.split(frame.assign(kind=random.choice(list("abc"), 999)), [0.7, 0.3])
    own, (x, kind) = store.get(part), store.info(part)["columns"]
    assert (x["nulls"], x["min"], x["max"]) == (own.x.isna().sum(), own.x.min(), own.x.max())
    assert x["histogram"] == np.histogram(own.x.dropna(), 16)[0].tolist()
    assert dict(kind["commonest"]) == own.kind.value_counts().to_dict()


def test_a_large_table_is_known_by_a_sample_that_no_period_misleads(store):
    rows = np.arange(500_000)
    piece = store.stage(pa.table({"phase": (rows % 100_000 // 50_000).astype("i1")}))
    known = store.info(store.assemble([piece] * 200))
    assert known["sample"].startswith("a sample of 100,000 of the 100,000,000 rows")
    assert known["columns"][0]["mean"] == pytest.approx(0.5, abs=0.05)
    assert known["sample"] in known._repr_html_()


def test_of_heavy_rows_fewer_are_read(store):
    photos = store.stage(pa.table({"photo": [bytes(1 << 20)] * 4}))
    assert store.info(store.assemble([photos] * 100))["columns"][0]["count"] <= 64


def test_a_rare_null_is_not_rounded_to_none(store):
    assert "1 (<0.1%)" in repr(store.info(store.put(pd.DataFrame({"x": [None, *range(5000)]}))))


def test_a_view_says_how_it_was_made_and_a_join_adds_only_its_own_size(store):
    store.put(pd.DataFrame({"id": np.arange(9000) % 3, "x": np.arange(9000.0)}), name="flights")
    store.put(pd.DataFrame({"id": np.arange(90_000), "seats": 9}), name="planes")
    chosen = store.view(store.join("flights", "planes", on="id"), rows=pc.field("x") >= 1000)
    train, _ = store.split(chosen, [0.5, 0.5], stratify=np.arange(8000) % 2, names=["train", None])
    known = store.info(train)
    assert known["made"] == [
        "join(right='planes', on='id')",
        "view(rows=(x >= 1000))",
        "split(shares=[0.5, 0.5], stratify=<8,000 values>, seed=0)",
    ]
    assert (known["source"], known["takes"]) == ("flights", "4,000 of 8,000 rows")
    assert known["nbytes"] == store.ls("train")[0].size < 9000 * 8 < 90_000 * 8 < known["total_nbytes"]


def test_a_long_history_keeps_its_latest_calls(store):
    view = store.stage(np.arange(99))
    for at in range(40):
        view = store.view(view, rows=slice(0, 99 - at))
    made = store.info(view)["made"]
    assert (len(made), made[0], made[-1]) == (16, "...", "view(rows=slice(0, 60, None))")


def test_of_very_many_partitions_some_are_read_and_named(store):
    first, usual, last = (
        store.stage(pa.table({"n": np.full(rows, n, "i1")})) for n, rows in enumerate([9, 5000, 7])
    )
    known = store.info(store.assemble([first, *[usual] * 298, last]))
    assert known["sample"] == f"all {9 + 126 * 5000 + 7:,} rows of 128 of the 300 partitions"
    assert known["columns"][0]["histogram"] == [9, 126 * 5000, 7]
