"""An append is there once and whole, in the name's types, and the pieces of a name stay few."""

import datetime as dt
import decimal
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import crossdock as cd
from crossdock_tables._views.concat import merging
from support.processes import files_in


def frame(start, stop):
    rows = np.arange(start, stop)
    words = [f"town {row % 3}" for row in rows]
    return pd.DataFrame({"n": rows, "town": words, "kind": pd.Categorical(words)}, pd.RangeIndex(start, stop))


FORMS = {
    "pandas": frame,
    "arrow": lambda start, stop: pa.table(frame(start, stop)),
    "records": lambda start, stop: frame(start, stop).to_dict("records"),
    "generator": lambda start, stop: (row for row in frame(start, stop).to_dict("records")),
    "lists": lambda start, stop: frame(start, stop).to_dict("list"),
    "view": lambda start, stop: cd.view(frame(0, 100), rows=slice(start, stop)),
    "sources": lambda start, stop: [frame(start, start + 1), frame(start + 1, stop)],
}


def numbers(source):
    got = cd.get(source)
    return np.asarray(got if isinstance(got, np.ndarray) else got["n"]).tolist()


def pieces(name):
    node = cd.connect().node(name)
    return cd.Partitions(node.members.get("base", node))


@pytest.mark.parametrize("first", ["pandas", "arrow"])
def test_rows_of_every_form_follow_the_old_ones(first, store):
    cd.put(FORMS[first](0, 3), name="t")
    for at, make in enumerate([*FORMS.values()] * 3, 1):
        made = cd.append("t", make(3 * at, 3 * at + 3))
    assert made.id == store.handle("t").id
    got, expected = cd.get("t"), frame(0, 66)
    if first == "arrow":
        assert got.schema == FORMS["arrow"](0, 3).schema
        assert got.to_pydict() == expected.to_dict("list")
    else:
        assert_frame_equal(got, expected)
    assert [entry.name for entry in store.ls()] == ["t"]
    assert store.verify() == []


def test_a_first_append_of_python_values_makes_an_arrow_table():
    cd.append("t", {"obs": np.ones((2, 3, 2), "f4"), "id": [2**62 + 1, None]})
    cd.append("t", [{"id": 1, "obs": np.zeros((3, 2))}, {"id": 2, "obs": np.zeros((3, 2))}])
    cd.append("t", [{"id": 3, "obs": [[0.1, 1], [2, 3], [4, 5]]}])
    assert cd.get("t")["id"].to_pylist() == [2**62 + 1, None, 1, 2, 3]
    x = cd.get("t", framework="numpy", features=["obs"], stack=False)["obs"]
    assert (x.shape, x.dtype, x[4, 0, 0]) == ((5, 3, 2), np.float32, np.float32(0.1))


def typed():
    return pa.table(
        {
            "small": pa.array([1], pa.int8()),
            "single": pa.array([0.5], pa.float32()),
            "zoned": pa.array([0], pa.timestamp("s", "Europe/Paris")),
            "naive": pa.array([0], pa.timestamp("ms")),
            "day": pa.array([dt.date(2020, 1, 1)]),
            "price": pa.array([decimal.Decimal("1.50")], pa.decimal128(6, 2)),
            "word": ["a"],
        }
    )


ROW = {"small": 2, "single": 0.1, "zoned": "2024-07-01T12:00", "naive": "2024-07-01", "day": "2024-07-02"}
ROW |= {"price": 19.99, "word": None}


@pytest.mark.parametrize("library", ["arrow", "pandas"])
def test_python_values_take_the_types_of_the_name(library):
    first = (
        typed()
        if library == "arrow"
        else typed().to_pandas().astype({"price": pd.ArrowDtype(typed()["price"].type)})
    )
    cd.append("t", first)
    cd.append("t", [ROW])
    cd.append("t", [ROW | {"zoned": "2024-07-01T10:00Z", "naive": dt.datetime(2024, 7, 1), "single": 3}])
    got = cd.get("t")
    if library == "pandas":
        assert got.dtypes.to_dict() == first.dtypes.to_dict()
        assert got.index.tolist() == [0, 1, 2]
        got = pa.table(got)
    else:
        assert got.schema == first.schema
    noon, midnight = dt.datetime(2024, 7, 1, 10, tzinfo=dt.UTC), dt.datetime(2024, 7, 1)
    expected = {"small": 2, "zoned": noon, "naive": midnight, "day": dt.date(2024, 7, 2), "word": None}
    expected["price"] = decimal.Decimal("19.99")
    assert got.to_pylist()[1:] == [expected | {"single": float(np.float32(each))} for each in (0.1, 3)]


@pytest.mark.parametrize(
    "wrong",
    [
        {"small": 1.5},
        {"small": 300},
        {"small": "1"},
        {"small": True},
        {"single": 1e300},
        {"single": 2**24 + 1},
        {"zoned": "2024-10-27T02:30"},
        {"zoned": dt.datetime(2024, 1, 1)},
        {"naive": "2024-07-01T10:00Z"},
        {"naive": dt.datetime(2024, 1, 1, microsecond=1)},
        {"naive": "1/2/2024"},
        {"day": "2024-07-01T10:00"},
        {"price": 0.125},
        {"word": 1},
        {"other": 1},
    ],
    ids=str,
)
def test_a_value_that_would_change_is_refused_and_nothing_is_appended(wrong):
    before = cd.append("t", typed())
    with pytest.raises(cd.ConversionError, match=repr(next(iter(wrong)))):
        cd.append("t", [ROW | wrong], key=1)
    assert cd.connect().handle("t") == before
    assert len(cd.get(cd.append("t", [ROW], key=1))) == 2


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ({"n": 1}, "put its dict in a list"),
        ({"n": [1], "m": [1, 2]}, "'m' has 2 rows"),
        ({}, "one or more columns"),
        ([{"n": 1}, {"m": 1}], "rows 0 and 1"),
        ([np.ones(2), np.ones(2)], "Stack or concatenate"),
        ([], "no columns yet"),
        (np.float64(1), "no rows to choose from"),
        ([[1, 2], [3]], "make no array"),
    ],
)
def test_what_is_no_rows_is_an_error(rows, problem, store):
    with pytest.raises(cd.CrossdockError, match=problem):
        cd.append("t", rows)
    assert store.ls() == []


def test_a_name_that_is_no_table_is_left_as_it_is():
    cd.put({"a": np.ones(2)}, name="t")
    with pytest.raises(cd.ConversionError, match="'t' is a crossdock::Dict"):
        cd.append("t", {"a": np.ones(2)})
    assert cd.get("t")["a"].tolist() == [1, 1]


def test_a_wider_type_widens_the_old_rows_and_a_null_keeps_integers_exact():
    for _ in range(10):
        cd.append("t", pd.DataFrame({"n": np.array([1], "i1"), "id": [2**62 + 1]}))
    cd.append("t", pd.DataFrame({"id": [2], "n": [300]}))
    got = cd.get(cd.append("t", [{"n": 1, "id": None}]))
    assert got["n"].tolist() == [1] * 10 + [300, 1]
    assert got["id"].tolist() == [2**62 + 1] * 10 + [2, pd.NA]


@pytest.mark.parametrize("text", [pa.string(), pa.string_view()])
def test_categories_take_new_values_as_text_or_as_other_categories(text):
    def coded(words, codes):
        return pa.table(
            {"c": pa.DictionaryArray.from_arrays(pa.array(range(len(words)), codes), pa.array(words, text))}
        )

    many = [f"word {at}" for at in range(300)]
    cd.append("t", coded(["b"], pa.int8()))
    for _ in range(8):
        cd.append("t", [{"c": "a"}, {"c": None}])
    got = cd.get(cd.append("t", coded(many, pa.uint32())))["c"]
    assert (got.type, got.to_pylist()) == (pa.dictionary(pa.int32(), text), ["b", *["a", None] * 8, *many])


def test_a_tensor_grows_by_arrays_and_by_lists():
    cd.append("t", np.ones((1, 2), "f4"))
    for _ in range(9):
        cd.append("t", [[0.1, 2]])
    assert cd.get("t").tolist() == np.array([[1, 1], *[[0.1, 2]] * 9], "f4").tolist()


def test_a_key_is_taken_once_however_many_follow_and_whatever_rows_go():
    for key in [*range(200), "a", ("a", 1), dt.date(2024, 1, 1)]:
        cd.append("t", [{"n": 1}], key=key, max_rows=5)
    last = cd.append("t", [{"n": 2}])
    for key in [0, np.int64(63), 64, 127.0, 199, "a", ["a", 1], dt.date(2024, 1, 1)]:
        assert cd.append("t", [{"n": 3}], key=key) == last
    assert numbers(cd.append("t", [{"n": 4}], key="0")) == [1] * 5 + [2, 4]
    assert numbers(cd.append("other", [{"n": 5}], key=0)) == [5]


def test_a_retry_needs_neither_room_nor_its_source(store):
    cd.put(frame(0, 3), name="today")
    made = cd.append("t", "today", key="today")
    store.delete("today")
    assert cd.append("t", "today", key="today") == made
    assert cd.connect(limit=0, spill=False).append("t", frame(0, 3), key="today") == made


def test_no_rows_take_a_key_and_a_put_forgets_the_keys():
    cd.append("t", frame(0, 0))
    cd.append("t", [], key=1)
    assert_frame_equal(cd.get("t"), frame(0, 0))
    assert numbers(cd.append("t", frame(0, 1), key=1)) == []
    cd.put(frame(0, 1), name="t")
    assert numbers(cd.append("t", frame(1, 2), key=1)) == [0, 1]


def test_readers_and_views_keep_their_version():
    first = cd.append("t", {"n": np.arange(20_000)})
    value, view = cd.get("t"), cd.view("t", rows=slice(3))
    for at in range(20):
        cd.append("t", {"n": [-at]}, max_rows=2)
    assert (numbers(view), numbers("t")) == ([0, 1, 2], [-18, -19])
    assert numbers(first) == value["n"].to_pylist() == list(range(20_000))


@pytest.mark.parametrize("make", [frame, FORMS["arrow"], np.arange])
def test_max_rows_leaves_the_newest_rows_and_frees_the_others(make, store):
    stop = 0
    for count in [3, 1, 250, 7, 0, 120, *[1, 5, 2] * 15, 99, 100]:
        cd.append("t", make(stop, stop := stop + count), max_rows=100)
        assert numbers("t") == list(range(max(stop - 100, 0), stop))
        assert pieces("t").shape[0] <= 200
    assert numbers(cd.append("t", make(stop, stop + 1))) == list(range(stop - 100, stop + 1))
    store.delete("t")
    assert files_in(store.path) == []


def test_rows_without_labels_are_numbered_on_in_a_full_buffer():
    cd.put(frame(0, 2), name="t")
    for at in range(2, 30):
        cd.append("t", FORMS["records"](at, at + 1), max_rows=4)
    assert_frame_equal(cd.get("t"), frame(26, 30))


def test_pieces_merge_so_that_few_are_left_and_each_row_is_copied_seldom():
    rows, most, copied = [], 0, 0
    for length in np.random.default_rng(0).choice([1, 1, 1, 3, 40], 20_000).tolist():
        rows.append(length)
        if count := merging.mergeable(rows, rows, None):
            rows[-count:] = [sum(rows[-count:])]
            copied += rows[-1]
        most = max(most, len(rows))
    assert most < 60
    assert copied / sum(rows) < 2 * math.log(sum(rows), merging.FAN_IN)


@pytest.mark.parametrize("make", [frame, FORMS["arrow"]])
def test_a_merged_piece_has_one_chunk_and_a_limit(make, monkeypatch):
    for at in range(8):
        cd.append("t", make(at, at + 1))
    (piece,) = pieces("t").local.values()
    assert pa.table(cd.get(piece))["town"].num_chunks == 1
    monkeypatch.setattr(merging, "MOST_BYTES", 1)
    for at in range(8, 16):
        cd.append("t", make(at, at + 1))
    assert (len(pieces("t").ids), numbers("t")) == (9, list(range(16)))


def test_a_view_is_copied_so_that_its_source_can_go(store):
    cd.put(np.arange(1_000_000), name="big")
    cd.append("t", cd.view("big", rows=[5, 6]))
    store.delete("big")
    assert len([file for file in files_in(store.path) if file.startswith(("objects", "retired"))]) == 2
    assert numbers(cd.append("t", "t")) == [5, 6, 5, 6]


def test_held_out_rows_stay_held_out():
    for start in (0, 10):
        cd.append("valid", cd.split(frame(start, start + 10), [0.8, 0.2])[1])
    with pytest.raises(cd.ConversionError, match="holds out"):
        cd.tabular.coding("valid", scale=True)


def test_a_full_store_refuses_the_append_or_leaves_pieces_unmerged():
    store = cd.connect(limit="1MB", spill=False)
    with pytest.raises(cd.StoreFull):  # noqa: PT012
        for at in range(100):
            store.append("t", np.full(10_000, at), key=at)
    assert at > merging.FAN_IN
    assert store.get("t").tolist() == np.arange(at).repeat(10_000).tolist()
    assert cd.get(cd.append("t", np.full(10_000, at), key=at)).shape == ((at + 1) * 10_000,)


@pytest.mark.parametrize("between", ["put", "delete"])
def test_an_update_is_made_again_if_another_change_comes_between(between, any_store):
    cd.put(1, name="n")
    seen = []

    def change(version):
        seen.append(None if version is None else cd.convert(version))
        if len(seen) == 1:
            cd.put(10, name="n") if between == "put" else cd.delete("n")
        return cd.default_builder_context((seen[-1] or 0) + 1)

    made = cd.extend.update(any_store, "n", change)
    assert (seen, cd.get(made), cd.get("n")) == (([1, 10], 11, 11) if between == "put" else ([1, None], 1, 1))


def test_series_whose_indexes_differ_are_not_paired_by_position():
    first = pd.Series([1, 2], [0, 1])
    with pytest.raises(cd.ArgumentValueError, match="'a' and 'b' have different indexes"):
        cd.append("rows", {"a": first, "b": pd.Series([20, 10], [1, 0])})
    assert not cd.exists("rows")
    cd.append("rows", {"a": first, "b": first * 10})
    assert cd.get("rows").to_pydict() == {"a": [1, 2], "b": [10, 20]}


def test_the_records_of_a_frame_keep_the_nulls_of_its_text():
    cd.append("rows", pd.DataFrame({"s": ["a"]}))
    cd.append("rows", [{"s": "b"}, {"s": float("nan")}])
    assert cd.get("rows")["s"].isna().tolist() == [False, False, True]


def test_midnights_and_dates_follow_each_other():
    day, midnight = dt.date(2020, 1, 1), pd.DataFrame({"on": pd.to_datetime(["2020-01-02"])})
    cd.put(pa.table({"on": [day]}), name="days")
    assert cd.get(cd.append("days", midnight))["on"].to_pylist() == [day, dt.date(2020, 1, 2)]
    with pytest.raises(cd.ConversionError, match="a time is not midnight"):
        cd.append("days", midnight + pd.Timedelta("1s"))
    cd.put(midnight, name="times")
    assert cd.get(cd.append("times", [{"on": day}]))["on"].dt.day.tolist() == [2, 1]


def test_a_row_as_a_series_is_told_the_way():
    cd.put(frame := pd.DataFrame({"x": [1]}), name="rows")
    with pytest.raises(cd.ConversionError, match=r"give \[row.to_dict\(\)\]"):
        cd.append("rows", frame.iloc[-1])
