"""A concat gives what its copy would, copies nothing that fits, and changes no value."""

import datetime as dt
import json
from os.path import getsize

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import crossdock as cd
from support.processes import files_in


def frame(start, stop):
    rows = np.arange(start, stop)
    return pd.DataFrame({"n": rows, "x": rows / 2, "town": [f"town {row % 3}" for row in rows]}, index=rows)


def stored_bytes(store):
    return sum(
        getsize(f"{store.path}/{f}") for f in files_in(store.path) if f.startswith(("objects", "retired"))
    )


def column_of(*columns, first=pd.DataFrame):
    """The concat of tables of one column. The later ones are in the library of their values."""
    tables = [
        (first if not at else pa.table if isinstance(each, pa.Array) else pd.DataFrame)({"x": each})
        for at, each in enumerate(columns)
    ]
    return cd.get(cd.concat(tables))["x"]


def test_tables_wholes_and_views_are_linked_without_a_copy(store):
    big = frame(0, 60_000)
    cd.put(big[:20_000], name="plain")
    store.assemble([store.stage(big[20_000:30_000]), store.stage(big[30_000:40_000])], name="whole")
    view = cd.view(
        big[["town", "x", "n"]].assign(other=1), rows=slice(40_000, None), columns=["x", "town", "n"]
    )
    before = stored_bytes(store)
    both = cd.concat(["plain", "whole", view], name="all")
    assert stored_bytes(store) - before < 5000
    del view, both
    store.delete("plain")
    store.delete("whole")
    store.gc()
    assert_frame_equal(cd.get("all"), big)
    assert_frame_equal(cd.get(cd.view("all", rows=[59_999, 0, 25_000])), big.iloc[[59_999, 0, 25_000]])
    assert store.node("all").meta["concat"] == [20_000] * 3
    assert "concat" not in cd.view("all", rows=slice(None)).open().meta
    assert store.verify() == []


def test_plain_tables_make_a_whole_and_only_views_need_a_new_typename():
    assert cd.concat([frame(0, 2), frame(2, 5)]).open().typename == "crossdock::GlobalDataFrame"
    mixed = cd.concat([frame(0, 2), cd.view(frame(2, 5), rows=[1])]).open()
    assert mixed.members["base"].typename == "crossdock::Concat"


def test_a_concat_of_concats_does_not_nest():
    view = cd.view(frame(0, 3), rows=[2])
    grown = view
    for _ in range(40):
        grown = cd.concat([grown, view])
    assert cd.get(grown)["n"].tolist() == [2] * 41
    assert grown.open().meta["concat"] == [40, 1]


def test_only_the_column_that_widens_is_copied(store):
    wide = {f"c{at}": np.ones(10_000) for at in range(10)}
    first = store.stage(pd.DataFrame(wide | {"n": np.ones(10_000, "i1")}))
    later = store.stage(pd.DataFrame(wide | {"n": np.full(10_000, 300, "i2")}))
    before = stored_bytes(store)
    both = cd.concat([first, later])
    assert stored_bytes(store) - before < 25_000
    assert cd.get(both)["n"].dtype == np.int16
    assert cd.get(both)["n"].sum() == 3_010_000


def test_the_result_is_of_the_library_of_the_first():
    table = pa.table(frame(3, 5).reset_index(drop=True)).select(["town", "n", "x"])
    assert_frame_equal(cd.get(cd.concat([frame(0, 3), table])), frame(0, 5))
    got = cd.get(cd.concat([table, frame(5, 7), table.to_batches()[0]]))
    assert got.schema == table.schema
    assert got["n"].to_pylist() == [3, 4, 5, 6, 3, 4]


def test_a_named_index_is_matched_with_a_column():
    first = frame(0, 2).set_index("town")
    got = cd.get(cd.concat([first, pa.table(frame(2, 4).reset_index(drop=True))]))
    assert_frame_equal(got, frame(0, 4).set_index("town"))
    with pytest.raises(cd.ConversionError, match=r"its index is named \[None\], not \['town'\]"):
        cd.concat([first, frame(2, 4)[["n", "x"]]])


SECONDS, NANOS = np.array([1], "M8[s]"), np.array([1], "M8[ns]")


@pytest.mark.parametrize(
    ("first", "later", "dtype", "values"),
    [
        (np.array([1], "i1"), np.array([255], "u1"), "int16", [1, 255]),
        (np.array([1]), np.array([2], "u8"), "int64", [1, 2]),
        (np.array([0.5], "f4"), np.array([0.1]), "float64", [0.5, 0.1]),
        (np.array([2**53]), np.array([0.5]), "float64", [2**53, 0.5]),
        (np.array([2**62 + 1]), pd.array([None, 1], "Int8"), "Int64", [2**62 + 1, pd.NA, 1]),
        (np.array([2**62 + 1]), pa.array([None, 1]), "Int64", [2**62 + 1, pd.NA, 1]),
        (np.array([2**62 + 1]), np.array([np.nan]), "Int64", [2**62 + 1, pd.NA]),
        (np.array([True]), pd.Series([None], dtype=object), "boolean", [True, pd.NA]),
        (pd.Series([None], dtype=object), np.array([7], "i2"), "Int16", [pd.NA, 7]),
        (np.array([np.nan]), pd.array(["a"], "string"), "string", [pd.NA, "a"]),
        (pd.array(["a"], "string"), pd.Categorical(["b"]), "string", ["a", "b"]),
        (pd.Series(["a"], dtype=object), pa.array(["b", None]), "object", ["a", "b", None]),
        (pd.Categorical(["b"]), pd.array(["a"], "string"), "category", ["b", "a"]),
        (SECONDS, NANOS, "datetime64[ns]", [pd.Timestamp(10**9), pd.Timestamp(1)]),
    ],
)
def test_a_pandas_type_is_widened_where_no_value_changes(first, later, dtype, values):
    got = column_of(first, later)
    assert (str(got.dtype), list(map(repr, got.tolist()))) == (
        dtype,
        list(map(repr, pd.Series(values, dtype=dtype).tolist())),
    )


@pytest.mark.parametrize(
    ("first", "later", "kind"),
    [
        (pa.array([1], pa.int8()), pa.array([None, 2**40]), pa.int64()),
        (pa.nulls(1), pa.array(["a"]), pa.string()),
        (pa.array(["a"]), pa.array(["b"], pa.large_string()), pa.string()),
        (pa.array([[1]], pa.list_(pa.int8())), pa.array([[0.5, None], None]), pa.large_list(pa.float64())),
        (
            pa.array([{"a": 1, "b": "x"}]),
            pa.array([{"b": "y", "a": 0.5}]),
            pa.struct({"a": "f8", "b": "str"}),
        ),
        (pa.array(["a"]).dictionary_encode(), pa.array(["c", None, "b"]), pa.dictionary("i4", "str")),
    ],
)
def test_an_arrow_type_is_widened_where_no_value_changes(first, later, kind):
    got = column_of(first, later, first=pa.table)
    assert (got.type, got.to_pylist()) == (kind, first.to_pylist() + later.to_pylist())


UTC = pd.to_datetime([0], utc=True)
SIZES = pd.Categorical(["low"], ["low", "high"], ordered=True)


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.array([2**53 + 1]), np.array([0.5])),
        (np.array([-1]), np.array([2**63], "u8")),
        (np.array([1]), np.array([True])),
        (np.array([1]), pd.array(["1"], "string")),
        (pd.Series(["1"], dtype=object), np.array([1])),
        (pd.Categorical(["1"]), pd.Categorical([1])),
        (NANOS, UTC),
        (UTC, UTC.tz_convert("Asia/Tokyo")),
        (NANOS, pd.array(["2020-01-01"], "string")),
        (NANOS, pa.array([dt.date(2020, 1, 1)])),
        (NANOS, np.array([2**40], "M8[s]")),
        (SIZES, pd.Categorical(["mid"], ordered=True)),
    ],
)
def test_any_other_difference_is_an_error_that_names_the_column(library, first, later):
    with pytest.raises(cd.ConversionError, match=r"column 'x'"):
        column_of(first, later, first=library)


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table])
def test_ordered_categories_keep_the_order_of_the_first(library):
    got = column_of(SIZES, pd.Categorical(["high", "low"], ordered=True), first=library)
    got = got.to_pandas() if library is pa.table else got
    assert (got.tolist(), got.cat.categories.tolist()) == (["low", "high", "low"], ["low", "high"])


def test_other_columns_are_an_error_that_names_them():
    with pytest.raises(cd.ConversionError, match=r"source 1 cannot follow source 0: it lacks 'town'.*'twon'"):
        cd.concat([frame(0, 2), frame(0, 2).rename(columns={"town": "twon"})])


def test_series_are_widened_too():
    got = cd.get(cd.concat([pd.Series([1], name="a"), pd.Series([0.5], name="a")]))
    assert_series_equal(got, pd.Series([1, 0.5], [0, 0], name="a"))


def test_tensors_are_widened_where_no_value_changes(store):
    grid = store.assemble([store.stage(np.full((1, 1), at, "i2")) for at in range(4)], grid=(2, 2))
    both = cd.concat([np.full((1, 2), 0.5, "f4"), grid, cd.view(np.arange(6.0).reshape(3, 2), rows=[2])])
    assert cd.get(both).tolist() == [[0.5, 0.5], [0, 1], [2, 3], [4, 5]]
    assert [x.tolist() for x in cd.get(both, framework="numpy", batch_size=3)][1] == [[4, 5]]
    for later, problem in [
        (np.array([2**53 + 1]), "holds 9007199254740993"),
        (np.array([True]), "its dtype is bool"),
        (np.ones((1, 2)), "its rows have the shape"),
        (frame(0, 1), "it is a crossdock::DataFrame"),
    ]:
        with pytest.raises(cd.ConversionError, match=problem):
            cd.concat([np.ones(1), later])


@pytest.mark.parametrize("sources", ["name", [], frame(0, 2), np.ones((2, 2)), {"a", "b"}, 3])
def test_sources_are_a_list(sources):
    with pytest.raises(cd.ArgumentTypeError, match="a list of one or more"):
        cd.concat(sources)


def test_it_is_a_part_only_if_all_its_sources_are_that_part():
    (train, valid), (train2, valid2) = (cd.split(frame(at, at + 10), [0.8, 0.2]) for at in (0, 10))
    made = [
        cd.concat(each) for each in ([train, train2], [valid, valid2], [train, valid], [valid, frame(0, 1)])
    ]
    assert [each.open().meta.get("part") for each in made] == ["training", "held out", None, None]
    with pytest.raises(cd.ConversionError, match="holds out"):
        cd.tabular.coding(made[1], scale=True)
    means = cd.tabular.coding(made[0], features=["x"], missing="mean").fills
    assert means == {"x": pytest.approx(cd.get(made[0])["x"].mean())}


def test_concats_of_parts_give_a_value_one_code():
    tables = [pd.DataFrame({"t": range(4), "word": list(words)}) for words in ("abcd", "efgz")]
    parts = [cd.split(table, [3, 1], time="t") for table in tables]
    train, valid = (cd.concat(each) for each in zip(*parts, strict=True))
    options = {"framework": "numpy", "features": ["word"], "stack": True}
    assert np.ravel(cd.get(train, **options)).tolist() == [0, 1, 2, 4, 5, 6]
    assert np.ravel(cd.get(valid, **options)).tolist() == [3, 7]


def test_a_row_that_comes_twice_stays_in_one_part(store):
    table = store.stage(frame(0, 40))
    whole = store.assemble([table, store.stage(frame(40, 50))])
    for sources in ([table, table], [whole, cd.view(whole, rows=slice(30, None))], [whole, table]):
        train, valid = (set(cd.get(each)["n"]) for each in cd.split(cd.concat(sources), [0.5, 0.5]))
        assert min(len(train), len(valid)) > 10
        assert not train & valid


def test_overlapping_windows_are_not_split_and_those_of_a_part_span_no_gap():
    series = [cd.view(np.arange(at, at + 10), window=3, step=1) for at in (0, 100)]
    with pytest.raises(cd.ArgumentValueError, match="overlap"):
        cd.split(cd.concat(series), [0.5, 0.5])
    parts = cd.split(cd.concat(series), [0.5, 0.5], group=np.arange(16) // 8)
    assert sorted(cd.get(each)[0, 0] for each in parts) == [0, 100]
    train = cd.concat([cd.split(np.arange(at, at + 40), [0.8, 0.2])[0] for at in (0, 100)])
    assert (np.diff(cd.get(cd.view(train, window=2, step=1))) == 1).all()


def test_class_numbers_that_mean_something_else_are_an_error():
    def labelled(*names):
        features = {"info": {"features": {"y": {"_type": "ClassLabel", "names": names}}}}
        return pa.table({"y": [0, 1]}, metadata={"huggingface": json.dumps(features)})

    assert len(cd.get(cd.concat([labelled("no", "yes")] * 2))) == 4
    with pytest.raises(cd.ConversionError, match="the classes of column 'y' are 'yes', 'no'"):
        cd.concat([labelled("no", "yes"), labelled("yes", "no")])


def test_text_that_pandas_keeps_in_two_ways_is_one_column():
    both = cd.concat(
        [pd.DataFrame({"x": pd.array([way], f"string[{way}]")}) for way in ("pyarrow", "python")]
    )
    assert cd.get(both)["x"].dtype == "string[pyarrow]"
    assert cd.tabular.coding(both, features=["x"]).categories == {"x": ["pyarrow", "python"]}


def test_frames_that_each_forbid_a_label_twice_can_be_read_together():
    first, later = (frame(0, stop).set_flags(allows_duplicate_labels=False) for stop in (2, 3))
    for sources in ([first, later], [first, cd.view(later, rows=slice(None))]):
        assert cd.get(cd.concat(sources)).index.tolist() == [0, 1, 0, 1, 2]
