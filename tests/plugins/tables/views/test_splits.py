"""What `split` and `folds` promise."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import assembled
from support.processes import bytes_in, files_in
from support.spreading import spread

LABELS = st.lists(st.integers(0, 7) | st.just(0), min_size=6, max_size=60).map(np.array)
SEEDS = st.integers(0, 2**64 - 1)
FRAME = pd.DataFrame({"n": range(10), "kind": list("aaaaaabbbb"), "holes": [0.0] * 9 + [np.nan]})


def rows_of(parts):
    values = map(cd.get, parts)
    return [np.asarray(value if isinstance(value, np.ndarray) else value["n"]).tolist() for value in values]


def counts_for(data, total, most=4):
    cuts = data.draw(st.lists(st.integers(1, total - 1), min_size=1, max_size=most - 1, unique=True))
    return np.diff([0, *sorted(cuts), total]).tolist()


def assert_cover(parts, total):
    assert sorted(row for part in parts for row in part) == list(range(total))
    assert all(part and part == sorted(part) for part in parts)


@given(st.data(), st.integers(2, 300), SEEDS)
def test_parts_have_their_sizes_and_cover_the_source_in_order(data, total, seed):
    counts = counts_for(data, total, most=12)
    parts = rows_of(cd.split(np.arange(total), counts, seed=seed))
    assert_cover(parts, total)
    assert list(map(len, parts)) == counts
    assert rows_of(cd.split(np.arange(total), [count / total for count in counts], seed=seed)) == parts


@given(st.data(), LABELS, SEEDS)
def test_each_part_has_its_share_of_each_stratum_to_within_a_row(data, labels, seed):
    counts = counts_for(data, len(labels), most=6)
    parts = rows_of(cd.split(np.arange(len(labels)), counts, stratify=labels, seed=seed))
    assert_cover(parts, len(labels))
    assert list(map(len, parts)) == counts
    for part in parts:
        fair = np.bincount(labels, minlength=8) * len(part) / len(labels)
        assert abs(np.bincount(labels[part], minlength=8) - fair).max() <= 1


@given(st.data(), LABELS.filter(lambda labels: len(set(labels)) > 3), SEEDS)
def test_a_group_is_in_one_part_and_a_time_is_never_cut(data, labels, seed):
    counts, source = counts_for(data, len(labels)), np.arange(len(labels))
    grouped = rows_of(cd.split(source, counts, group=labels, seed=seed))
    timed = rows_of(cd.split(source, counts, time=labels))
    for parts in (grouped, timed):
        assert_cover(parts, len(labels))
        assert sum(len(set(labels[part])) for part in parts) == len(set(labels))
    assert all(labels[timed[at - 1]].max() < labels[timed[at]].min() for at in range(1, len(counts)))


@given(
    LABELS.filter(lambda labels: len(set(labels)) > 2), st.sampled_from([None, "stratify", "group"]), SEEDS
)
def test_every_row_is_held_out_in_exactly_one_fold(labels, option, seed):
    folds = list(
        map(rows_of, cd.folds(np.arange(len(labels)), 3, seed=seed, **{option: labels} if option else {}))
    )
    assert_cover([valid for _, valid in folds], len(labels))
    for fold in folds:
        assert_cover(fold, len(labels))
    assert option == "group" or np.ptp([len(valid) for _, valid in folds]) <= 1


@given(LABELS, st.integers(2, 6), SEEDS)
def test_folds_differ_by_at_most_one_row_of_each_stratum(labels, k, seed):
    held_out = rows_of(valid for _, valid in cd.folds(np.arange(len(labels)), k, stratify=labels, seed=seed))
    assert np.ptp([np.bincount(labels[rows], minlength=8) for rows in held_out], axis=0).max() <= 1


def test_sizes_that_rounding_to_the_nearest_cannot_meet():
    labels, counts = np.repeat(np.arange(8), [5, 5, 2, 2, 4, 5, 4, 8]), [1, 3, 14, 17]
    parts = rows_of(cd.split(np.arange(35), counts, stratify=labels, seed=0))
    assert_cover(parts, 35)
    for part, count in zip(parts, counts, strict=True):
        assert abs(np.bincount(labels[part], minlength=8) - np.bincount(labels) * count / 35).max() <= 1


def test_too_many_strata_for_so_many_parts_are_refused():
    with pytest.raises(cd.ArgumentValueError, match="5,000 different values, too many"):
        cd.split(np.arange(5000), [1] * 5000, stratify=np.arange(5000))


def test_a_stratum_that_divides_evenly_is_not_rounded():
    labels = np.repeat(np.arange(7), [100, 50, 7, 8, 9, 16, 27])
    for seed in range(5):
        parts = rows_of(cd.split(np.arange(len(labels)), [0.8, 0.1, 0.1], stratify=labels, seed=seed))
        assert [np.bincount(labels[part])[:2].tolist() for part in parts] == [[80, 40], [10, 5], [10, 5]]


def test_a_seed_gives_these_parts_in_every_release():
    def held_out(**how):
        return rows_of(cd.split(np.arange(20), [0.75, 0.25], **how))[1]

    keys = np.arange(20) % 7
    found = [
        held_out(),
        held_out(seed=1),
        held_out(seed=2**64 - 1),
        held_out(stratify=keys),
        held_out(group=keys),
    ]
    assert found == [
        [4, 5, 11, 12, 19],
        [9, 10, 11, 12, 14],
        [6, 8, 11, 18, 19],
        [9, 11, 12, 14, 17],
        [0, 6, 7, 13, 14],
    ]
    assert rows_of(cd.folds(np.arange(20), 4, stratify=keys)[1])[1] == [3, 4, 8, 9, 14]


def test_every_row_is_as_likely_to_be_held_out():
    source, keys = cd.put(np.arange(40)), np.arange(40) // 2
    for how in ({}, {"stratify": keys}, {"group": keys}):
        held = [
            row for seed in range(100) for row in rows_of(cd.split(source, [30, 10], seed=seed, **how)[1:])[0]
        ]
        assert abs(np.bincount(held, minlength=40) - 25).max() < 18  # which is four standard deviations


@pytest.mark.parametrize("option", ["stratify", "group", "time"])
def test_the_parts_do_not_depend_on_how_the_values_are_stored(option, monkeypatch):
    monkeypatch.setattr("crossdock_tables._frames.columns.table.BLOCK_BYTES", 200)
    days = np.random.default_rng(0).integers(10, 19, 60)
    text = [f"2020-01-{day}" for day in days]
    expected = rows_of(cd.split(np.arange(60), [0.6, 0.4], **{option: days}))
    in_pandas = [
        *(days.astype(dtype) for dtype in ("f2", ">i4", "M8[s]", "m8[s]", object)),
        *(pd.array(days, dtype) for dtype in ("Int64", "Float64", "Sparse[int]", "int64[pyarrow]")),
        *(pd.array(text, dtype) for dtype in (object, "string[pyarrow]", "period[D]")),
        pd.Categorical(text, sorted(set(text), reverse=True)),
        pd.Categorical(-days, range(0, -30, -1), ordered=True),
        pd.to_datetime(text).tz_localize("Asia/Tokyo"),
        [dt.date(2020, 1, day) for day in days],
    ]
    in_arrow = [
        *(pa.array(text, kind) for kind in (pa.string(), pa.string_view())),
        pa.array(text).dictionary_encode(),
        pa.array(text).cast(pa.date32()),
        pa.array([Decimal(int(day)) for day in days]),
        pa.array(days + 2**62),
    ]
    tables = [pd.DataFrame({"n": range(60), "key": key}) for key in in_pandas]
    for table in tables + [pa.table({"n": range(60), "key": key}) for key in in_arrow]:
        for source in (table, assembled([table[:25], table[:0], table[25:]])):
            assert rows_of(cd.split(source, [0.6, 0.4], **{option: "key"})) == expected
        assert rows_of(cd.split(table, [0.6, 0.4], **{option: table["key"]})) == expected


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (np.arange(10, dtype="u1"), 2),
        (np.arange(10) + 2**62, 2.5),
        (np.arange(10) / 4, 0.5),
        (pd.date_range("2020-01-01", periods=10), "2D"),
        (pd.date_range("2020-01-01", periods=10, tz="Europe/Paris"), dt.timedelta(days=2)),
        ([dt.date(2020, 1, day) for day in range(1, 11)], np.timedelta64(2, "D")),
        (
            [f"2020-01-01T{10 + hour + hour % 2}:00+0{hour % 2}:00" for hour in range(10)],
            pd.Timedelta(hours=2),
        ),
    ],
)
def test_the_gap_is_left_out_before_each_later_part(times, gap):
    assert rows_of(cd.split(np.arange(10), [4, 4, 2], time=times, gap=gap)) == [[0, 1], [4, 5], [8, 9]]
    folds = list(map(rows_of, cd.folds(np.arange(10), 2, time=times, gap=gap)))
    assert folds == [[[0, 1], [4, 5, 6]], [[0, 1, 2, 3, 4], [7, 8, 9]]]


@pytest.mark.parametrize(
    ("shares", "arguments", "problem"),
    [
        ([0.8, 0.3], {}, "add up to 1.1, not to 1"),
        ([80, 20], {}, "row counts that add up to 100, and there are 10 rows"),
        ([1.5, -0.5], {}, "positive numbers"),
        ([np.nan, 0.5], {}, "positive numbers"),
        (0.8, {}, "list of fractions"),
        ({"train": 0.8, "test": 0.2}, {}, "list of fractions"),
        ([0.99, 0.01], {}, "part 1 would be empty"),
        ([5, 5], {"stratify": "holes"}, "stratify='holes' has a null in row 9"),
        ([5, 5], {"group": ["a"] * 4 + [None] * 6}, "group= has a null in row 4"),
        ([5, 5], {"group": pa.array([np.nan] * 10)}, "null in row 0"),
        ([5, 5], {"group": pd.arrays.ArrowExtensionArray(pa.array([np.nan] * 10))}, "null in row 0"),
        ([5, 5], {"time": pd.to_datetime(["2020"] * 9 + [None])}, "time= has a null in row 9"),
        ([5, 5], {"stratify": "knid"}, "Did you mean 'kind'"),
        ([5, 5], {"stratify": list("abab")}, "4 values for 10 rows"),
        ([5, 5], {"stratify": ["kind", "knid"]}, "Did you mean 'kind'"),
        ([5, 5], {"group": ["kind", "holes"]}, "group='holes' has a null in row 9"),
        ([5, 5], {"time": ["n", "kind"]}, "time= takes the name of one column"),
        ([5, 5], {"group": range(10**30)}, "group= has 1,000,000,.* values for 10 rows"),
        ([5, 5], {"names": range(10**12)}, "name is text"),
        ([5, 5], {"stratify": np.zeros((10, 2))}, "one value for each row"),
        ([5, 5], {"stratify": [[1]] * 10}, "values that can be compared"),
        ([5, 5], {"stratify": FRAME.kind[::-1]}, "Series whose index"),
        ([5, 5], {"stratify": "kind", "time": "n"}, "time= cannot be combined with stratify="),
        ([4, 3, 3], {"group": "kind"}, r"fewer groups \(2\) than the 3 parts"),
        ([5, 5], {"time": [1] * 10}, r"fewer different values \(1\)"),
        ([5, 5], {"time": "kind"}, "ISO 8601 text, and has values such as 'a'"),
        ([5, 5], {"time": ["1/2/2020", "10/1/2020"] * 5}, "ISO 8601"),
        ([5, 5], {"time": ["2020-01-01T05:00", "2020-01-01T06:00+02:00"] * 5}, "with a zone and .* without"),
        ([5, 5], {"time": [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2020, 1, 2)] * 5}, "a zone"),
        ([5, 5], {"gap": 1}, "gap= needs time="),
        ([5, 5], {"time": "n", "gap": 5}, "leaves part 0 empty"),
        ([5, 5], {"time": "n", "gap": -1}, "zero or more"),
        ([5, 5], {"time": "n", "gap": "1D"}, "gap= takes a number"),
        ([5, 5], {"time": pd.date_range("2020", periods=10), "gap": 2}, "takes a timedelta"),
        ([5, 5], {"time": pd.date_range("2020", periods=10), "gap": "2.5"}, "takes a timedelta"),
        ([5, 5], {"time": pd.date_range("2020", periods=10), "gap": " 2"}, "takes a timedelta"),
        ([5, 5], {"seed": None}, "seed= takes a whole number"),
        ([5, 5], {"seed": -1}, "from 0 up"),
        ([5, 5], {"names": ["train"]}, "1 names for 2 parts"),
        ([5, 5], {"names": ["train", "train"]}, "a name twice"),
        ([5, 5], {"names": ["train", 3]}, "name is text"),
        ([5, 5], {"names": "ab"}, "takes a list"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(store, shares, arguments, problem):
    store.put(FRAME, name="source")
    before = files_in(store.path)
    with pytest.raises(cd.CrossdockError, match=problem):
        store.split("source", shares, **{"names": ["train", "valid", "test"][: np.size(shares)]} | arguments)
    assert files_in(store.path) == before


@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
def test_time_follows_ordered_categories_that_partitions_declare_in_part(monkeypatch, block_bytes):
    monkeypatch.setattr("crossdock_tables._frames.columns.table.BLOCK_BYTES", block_bytes)
    seasons = ["spring", "summer", "autumn"]
    pieces = [pd.Categorical(each, each, ordered=True) for each in (seasons[1:], seasons)]
    whole = assembled([pa.table({"season": piece}) for piece in pieces])
    parts = cd.split(whole, [1, 2, 2], time="season")
    assert [set(cd.get(part)["season"].to_pylist()) for part in parts] == [{each} for each in seasons]


def test_more_shares_than_rows_are_refused_unread():
    with pytest.raises(cd.ArgumentValueError, match="more shares than the 10 rows"):
        cd.split(FRAME, range(10**12))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"k": 1}, "from 2 up"),
        ({"k": 10**12}, "rows or more, and there are 10"),
        ({"k": 3, "group": "kind"}, "fewer groups"),
        ({"k": 4, "time": "n", "gap": 2}, "first fold empty"),
    ],
)
def test_folds_that_cannot_be_made(arguments, problem):
    with pytest.raises(cd.ArgumentValueError, match=problem):
        cd.folds(FRAME, **arguments)


def test_named_parts_stay_and_the_others_go_with_their_handles(store, no_cycle_collector):
    store.put(FRAME, name="source")
    before = files_in(store.path)
    expected = rows_of(store.split("source", [0.6, 0.2, 0.2], names=["train", None, "test"]))
    store.folds("source")
    assert rows_of(["train", "test"]) == expected[::2]
    store.delete("train")
    store.delete("test")
    assert files_in(store.path) == before


def test_a_full_store_leaves_no_new_part_beside_an_old_one(memory_path, monkeypatch):
    monkeypatch.setattr("crossdock_tables._views.rows._MOST_BITS", 0)
    store = cd.connect(f"{memory_path}/small", limit=850_000)
    store.put(np.zeros(100_000, "u1"), name="source")
    old = [part.id for part in store.split("source", [0.5, 0.5], names=["train", "valid"])]
    with pytest.raises(cd.StoreFull):
        store.split("source", [0.5, 0.5], seed=1, names=["train", "valid"])
    assert [store.handle(name).id for name in ("train", "valid")] == old


def test_five_folds_take_under_two_bytes_a_row(store):
    store.put(np.zeros(100_000, "u1"), name="source")
    before, folds = bytes_in(store.path), store.folds("source")
    assert len(folds) == 5
    assert bytes_in(store.path) - before < 2 * 100_000


def test_a_split_reads_only_the_column_that_it_needs(store):
    source = store.put(FRAME.assign(pickled=[Decimal] * 10), allow_pickle=True)
    parts = store.split(source, [0.5, 0.5], stratify="kind")
    assert [sorted(store.get(part, allow_pickle=True)["kind"]) for part in parts] == [list("aaabb")] * 2


def test_views_and_parts_are_split_again(store):
    view = store.view(FRAME, rows=slice(None, None, -1), add={"side": [0, 1] * 5}, columns=["side", "n"])
    train, test = store.split(view, [8, 2], stratify="side")
    halves = store.split(train, [4, 4], group="side")
    assert sorted(rows_of(halves)) == sorted(
        [n for n in rows_of([train])[0] if n % 2 == side] for side in (0, 1)
    )
    assert sorted(store.get(test)["side"]) == [0, 1]


def test_hosts_split_alike_without_each_other(tmp_path):
    _, hosts = spread(tmp_path, [FRAME[:4], FRAME[4:]], [0, 1])
    for how in ({}, {"stratify": FRAME.kind.to_numpy()}):
        found = [host.get(host.split("whole", [0.5, 0.5], **how)[0], local=True).n.tolist() for host in hosts]
        assert found[0] + found[1] == rows_of(cd.split(FRAME, [0.5, 0.5], **how))[0]
    with pytest.raises(cd.ConversionError, match=r"other hosts have some partitions. Pass an array"):
        hosts[0].split("whole", [0.5, 0.5], stratify="kind")


@pytest.mark.parametrize("option", ["time", "group"])
def test_large_integers_beside_a_float_stay_apart(option):
    parts = cd.split(np.arange(4), [1, 1, 1, 1], **{option: [2**60 + 3, 2**60 + 2, 2**60 + 1, 0.5]})
    found = [cd.get(part).tolist() for part in parts]
    assert (found if option == "time" else sorted(found, reverse=True)) == [[3], [2], [1], [0]]


@pytest.mark.filterwarnings("ignore:The 'generic' unit")
def test_a_gap_of_numpy_needs_a_unit():
    with pytest.raises(TypeError, match="takes a timedelta"):
        cd.split(np.arange(4), [2, 2], time=pd.date_range("2020", periods=4), gap=np.timedelta64(1))


def test_a_split_of_loose_arrays_says_to_make_them_a_table(store):
    with pytest.raises(cd.ConversionError, match="columns of one table"):
        cd.split((np.ones((4, 2)), np.ones(4)), [2, 2])
