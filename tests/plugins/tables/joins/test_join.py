"""A join is a view: it stores row numbers, lives as views do, and says what is wrong."""

import datetime as dt
import decimal
import gc
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.pieces import assembled
from support.processes import bytes_in

FLIGHTS = pd.DataFrame({"plane": ["b", "x", "a", None, "b"], "hour": [5, 6, 7, 8, 9]}, index=list("vwxyz"))
PLANES = pd.DataFrame({"plane": ["a", "b", None, None], "seats": [2**62 + 1, 2, 3, 4], "maker": list("pqrs")})
DAY = pd.Timestamp("2024-01-01")


def matches(ours, theirs, **how):
    """The row of `theirs` for each of `ours`, which are columns of keys."""
    right = pa.table({"key": theirs, "row": range(len(theirs))})
    return cd.get(cd.join(pa.table({"key": ours}), right, **how or {"on": "key"}))["row"].to_pylist()


def test_a_join_that_matches_every_row_is_what_merge_gives():
    left = FLIGHTS.iloc[[0, 2, 4]]
    expected = left.merge(PLANES[:2], on="plane", how="left").set_axis(left.index)
    pd.testing.assert_frame_equal(cd.get(cd.join(left, PLANES, on="plane")), expected)
    pd.testing.assert_frame_equal(cd.get(cd.join(FLIGHTS, PLANES, on="plane", how="inner")), expected)


def test_a_row_without_a_match_gets_nulls_and_integers_stay_exact():
    got = cd.get(cd.join(FLIGHTS, PLANES.assign(old=True), on="plane", columns=["seats", "old"], prefix="p_"))
    assert got.index.equals(FLIGHTS.index)
    assert got.dtypes.astype(str).tolist()[2:] == ["Int64", "boolean"]
    assert got["p_seats"].tolist() == [2, pd.NA, 2**62 + 1, pd.NA, 2]


def test_a_column_that_may_have_no_null_gets_some_and_any_arrow_type_does():
    schema = pa.schema([("plane", pa.string_view()), pa.field("tags", pa.list_(pa.string_view()), False)])
    right = pa.table({"plane": ["a", "b"], "tags": [["x"], []]}, schema)
    got = cd.get(cd.join(pa.table(FLIGHTS.reset_index(drop=True)), right, on="plane"))
    assert (got["tags"].to_pylist(), got.field("tags").nullable) == ([[], None, ["x"], None, []], True)


def test_arrow_columns_come_to_pandas_in_dtypes_that_are_the_same_for_any_rows():
    kinds = pa.chunked_array([pa.array([each]).dictionary_encode() for each in "uv"])
    right = pa.table({"plane": ["a", "b"], "n": [1, None], "m": [1, 2], "f": [0.5, None], "kind": kinds})
    joined = cd.join(FLIGHTS, right, on="plane", how="inner")
    for rows in (slice(None), slice(1, 2), slice(0)):
        got = cd.get(cd.view(joined, rows=rows))
        assert got.dtypes.astype(str).tolist()[2:] == ["Int64", "int64", "float64", "category"]
        assert got["kind"].cat.categories.tolist() == ["u", "v"]


def test_pandas_columns_come_to_arrow_in_types_that_are_the_same_for_any_rows():
    right = PLANES[:2].assign(span=pd.interval_range(0, 2), tags=[None, ["x"]])
    joined = cd.join(pa.table({"plane": ["x", "a", "b"]}), right, on="plane")
    assert cd.get(joined)["tags"].to_pylist() == [None, None, ["x"]]
    for rows in (slice(0), [0], [1], [2]):
        assert cd.get(cd.view(joined, rows=rows)).schema == cd.get(joined).schema


def test_keys_may_have_other_names_and_the_matched_time_can_be_kept():
    right = pd.DataFrame({"tail": ["b", "b", "b"], "at": [9, 4, 4], "note": list("pqr")})
    how = {"on": {"plane": "tail"}, "asof": {"hour": "at"}}
    assert list(cd.get(cd.join(FLIGHTS, right, **how))) == ["plane", "hour", "note"]
    got = cd.get(cd.join(FLIGHTS, right, **how, columns=["at", "note"], how="inner"))
    assert got[["at", "note"]].to_numpy().tolist() == [[4, "r"], [9, "p"]]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([2**53, 2**53 + 1, 2**63 - 1], [float(2**53), float(2**63)], [0, None, None]),
        ([float(2**53), 0.5, 1e300, -0.0, np.nan], [2**53 + 1, 2**53, 0], [1, None, None, 2, None]),
        ([-1, 5], pa.array([2**64 - 1, 5], pa.uint64()), [None, 1]),
        (pa.array([2**64 - 1, 5], pa.uint64()), [-1, 5], [None, 1]),
        ([-0.0, np.nan], [np.nan, np.nan, 0.0], [2, None]),
        ([decimal.Decimal("2.00"), decimal.Decimal("0.10")], [0.1, 2.0], [1, 0]),
        ([dt.date(2024, 1, 1), dt.date(9999, 1, 1)], pa.array([DAY], pa.timestamp("ns")), [0, None]),
        (pa.array([10**9, 10**9 + 1], pa.timestamp("ns")), pa.array([1], pa.timestamp("s")), [0, None]),
        ([b"\0", b""], pa.array([b"\0"], pa.binary(1)), [0, None]),
        (pa.nulls(2), ["a"], [None, None]),
    ],
)
def test_keys_match_only_if_they_are_exactly_equal(ours, theirs, expected):
    assert matches(ours, theirs) == expected


def test_times_are_compared_exactly_in_any_unit_and_year():
    far = pa.array(
        [dt.datetime(1, 1, 1), dt.datetime(2024, 1, 1), dt.datetime(9999, 1, 1)], pa.timestamp("s")
    )
    near = pa.array([DAY.value - 1, DAY.value, DAY.value + 1], pa.timestamp("ns"))
    assert matches(near, far, asof="key") == [0, 1, 1]
    assert matches(near, far, asof="key", gap=0, within="1ns") == [None, None, 1]
    assert matches(far, near, asof="key") == [None, 1, 2]
    assert matches(far, near, asof="key", gap=0, within="365D") == [None, 0, None]
    assert matches(["2024-01-01T01:00+02:00"], ["2023-12-31T23:00Z", "2024-01-01T00:00Z"], asof="key") == [0]


def test_a_large_join_of_many_groups_and_times_is_that_of_pandas():
    random = np.random.default_rng(0)
    left, right = (
        pd.DataFrame({"a": random.integers(0, 300, n), "t": np.sort(random.integers(0, 10**6, n))})
        for n in (300_000, 5000)
    )
    right["value"] = random.random(len(right))
    expected = pd.merge_asof(left, right, by="a", on="t", tolerance=50_000).sample(frac=1, random_state=0)
    got = cd.get(cd.join(expected[["a", "t"]], right, on="a", asof="t", within=50_000))
    pd.testing.assert_frame_equal(got, expected)


def test_a_join_and_a_view_of_it_store_row_numbers_once_for_all_columns(store):
    rows = 100_000
    left = store.put(pd.DataFrame({"key": np.arange(rows) * 7 % 70_001, "own": 1.5}))
    right = store.put(pd.DataFrame({"key": range(70_000)} | {f"c{at}": 0.5 for at in range(10)}))
    joined = cd.join(left, right, on="key", name="joined")
    cd.view(joined, rows=np.arange(rows) % 3 == 0, name="third")
    sizes = {entry.name: entry.nbytes for entry in store.ls()}
    assert sizes["joined"] < 4 * rows + 4096
    assert sizes["third"] < 4 * rows / 3 + rows / 8 + 4096
    assert {each.open().typename for each in (joined, *cd.split(joined, [0.5, 0.5]))} == {"crossdock::Join"}


def test_a_join_keeps_both_sides_alive_and_frees_them(store, tmp_path):
    cd.put(FLIGHTS, name="flights")
    cd.put(PLANES, name="planes")
    expected = cd.get(cd.join("flights", "planes", on="plane", columns="maker", name="joined"))
    cd.delete("flights")
    cd.put(PLANES[:0], name="planes")
    store.gc()
    assert store.verify() == []
    pd.testing.assert_frame_equal(cd.get("joined"), expected)
    cd.save(store.handle("joined"), tmp_path / "saved")
    pd.testing.assert_frame_equal(cd.load(tmp_path / "saved"), expected)
    cd.delete("joined")
    cd.delete("planes")
    del expected
    gc.collect()
    assert bytes_in(store.path) == 0


def test_a_saved_join_holds_nothing_of_the_rows_that_it_did_not_match(tmp_path):
    right = PLANES.assign(maker=pd.Categorical(["p", "q", "a secret", "a secret"]))
    cd.save(cd.join(FLIGHTS, right, on="plane"), tmp_path / "saved")
    assert b"a secret" not in (tmp_path / "saved").read_bytes()


@pytest.mark.parametrize("damage", ["column", "rows", "unmatched"])
def test_verify_finds_a_join_that_points_outside_its_right_side(store, damage):
    node = cd.join(FLIGHTS, PLANES, on="plane").open()
    entry = node.meta["columns"][-1]
    member = node.members[entry["member"]]
    if damage == "column":
        entry["column"] = 3
    elif damage == "rows":
        node.meta["shape"][0] = 4
    else:
        del member.meta["unmatched"]
    store.publish(cd.Node(node.typename, node.meta, members=node.members), name="damaged")
    assert store.verify()
    with pytest.raises(cd.CorruptObject):
        cd.get("damaged")


def test_what_a_join_makes_of_a_part_is_that_part():
    table = pd.DataFrame({"plane": list("ab") * 5, "town": list("abcdefghij")})
    train, valid = (cd.join(part, PLANES, on="plane") for part in cd.split(table, [6, 4]))
    assert cd.tabular.coding(train, features=["town"]).categories["town"] == list("abcdefghij")
    assert cd.tabular.coding(train, features=["seats"], scale=True).scales
    with pytest.raises(cd.ConversionError, match="holds out"):
        cd.tabular.coding(valid, features=["seats"], scale=True)


def test_a_table_that_is_joined_with_itself_needs_a_gap():
    piece = pd.DataFrame({"plane": list("aaab"), "hour": [1, 2, 2, 2], "late": [10, 20, 30, 40]})
    assembled([piece[:2], piece[2:]], name="flights")
    old, how = cd.connect().handle("flights"), {"on": "plane", "asof": "hour", "prefix": "last_"}
    part = cd.view(old, rows=pc.field("late") > 10)
    cd.put(piece, name="flights")
    for left, right in [(old, old), (part, old), (part, "flights"), (piece, piece)]:
        with pytest.raises(cd.ArgumentValueError, match="with itself needs gap="):
            cd.join(left, right, **how)
    assert cd.get(cd.join(old, old, gap=0, **how))["last_late"].tolist() == [pd.NA, 10, 10, pd.NA]


TIMED = pd.DataFrame({"plane": ["a"], "hour": [DAY], "seats": [1]})
TWO_LEVELS = FLIGHTS.set_axis(pd.MultiIndex.from_tuples([("plane", ""), ("seats", "")]), axis=1)
REFUSED = [
    ({"right": PLANES.assign(plane=list("abbc"))}, "several rows with 'plane' = 'b'"),
    ({"right": PLANES.assign(plane=range(4))}, "'plane' holds text on the left, but 'plane' holds numbers"),
    ({"right": PLANES.assign(hour=1)}, "both sides of the join have a column 'hour'"),
    ({"right": PLANES.assign(plane=[[1]] * 4)}, "the key 'plane' holds list"),
    ({"right": PLANES.assign(plane=["a", 1, 2, 3])}, "column 'plane' holds text"),
    ({"left": pa.table({"plane": ["a"]}), "right": PLANES.assign(z=1j)}, "column 'z' has no Arrow type"),
    ({"left": TWO_LEVELS, "on": {("plane", ""): "plane"}}, "have a column ('seats', '')"),
    ({"right": PLANES.set_index("plane")}, "call reset_index()"),
    ({"right": PLANES.set_axis(["plane", "a", "a"], axis=1)}, "right side has several columns named 'a'"),
    ({"right": np.zeros(3)}, "the right side of a join needs named columns"),
    ({"on": "plain"}, "on the left, on= names the column 'plain'"),
    ({"on": "hour"}, "on the right, on= names the column 'hour'"),
    ({"on": None}, "needs on=, asof= or both"),
    ({"on": {"plane"}}, "on= takes a list of names"),
    ({"on": [["plane"]]}, "single values as names"),
    ({"columns": ["sets"]}, "columns= names the column 'sets'"),
    ({"columns": ["maker", "seats", "seats"]}, "has 'seats' twice"),
    ({"how": "outer"}, "DuckDB or Polars"),
    ({"prefix": 1}, "prefix= takes text"),
    ({"gap": 0}, "gap= needs asof="),
    ({"within": 1}, "within= needs asof="),
    ({"asof": ["hour", "plane"]}, "asof= takes one column"),
    ({"asof": {"plane": "maker"}}, "'maker' holds text such as 'p'"),
    ({"asof": {"hour": "seats"}, "gap": "1h"}, "'seats' holds numbers, so gap= takes a number"),
    ({"asof": {"hour": "seats"}, "within": -1}, "within= takes zero or more"),
    ({"asof": {"hour": "seats"}, "gap": 2, "within": 2}, "no row can be more than gap=2"),
    (
        {"left": FLIGHTS.assign(hour=0.5), "asof": {"hour": "seats"}},
        "integers of 'seats', which are too large",
    ),
    ({"right": TIMED, "asof": "hour"}, "'hour' holds numbers on the left"),
    ({"right": TIMED, "asof": "hour", "gap": 5}, "'hour' holds times, so gap= takes a timedelta"),
    ({"left": FLIGHTS.assign(hour=DAY.tz_localize("UTC")), "right": TIMED, "asof": "hour"}, "with a zone on"),
    ({"left": FLIGHTS.assign(hour="2024-01-01"), "right": TIMED, "asof": "hour"}, "holds text on the left"),
]


@pytest.mark.parametrize(("given", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_mistake_is_named_and_stores_nothing(store, given, message):
    with pytest.raises(cd.CrossdockError, match=re.escape(message)):
        cd.join(**{"left": FLIGHTS, "right": PLANES, "on": "plane", "name": "joined"} | given)
    assert not store.ls()
