"""What comes back, with the local schedulers and one store."""

import gc
import pickle
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask.dataframe.utils import assert_eq
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support.corpus import corpus
from support.processes import files_in, is_mapped
from support.sameness import assert_same


def lazily(name, **options):
    return cd.get(name, framework="dask", **options)


def from_pandas(frame, npartitions, **how):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, npartitions, **how)


def of_parts(*parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            lambda at: parts[at], range(len(parts)), meta=parts[0].iloc[:0], enforce_metadata=False
        )


def mixed(rows=12):
    index = pd.date_range("2024-03-30", periods=rows, freq="7h", tz="Europe/Oslo", name="when")
    columns = {
        "x": np.arange(rows) / 3,
        "big": np.arange(rows) + 2**62,
        "maybe": pd.array([1, None] * (rows // 2), "Int64"),
        "text": pd.array([f"é{at}" for at in range(rows)], "string"),
        "kind": pd.Categorical(["b", "a"] * (rows // 2), ["b", "a", "unused"]),
        "things": pd.Series([{"a": 1}, [2], Decimal("0.1"), None] * (rows // 4), index, object),
        "y": np.arange(rows) / 7,
    }
    return pd.DataFrame(columns, index)


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=3).map(tuple), min_size=1, max_size=3).map(
        tuple
    ),
    st.sampled_from(["f4", "i8", "c16", "M8[s]", "U3", "O"]),
)
def test_an_array_keeps_its_chunks_dtype_and_values(chunks, dtype):
    shape = tuple(map(sum, chunks))
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    got = lazily(cd.put(da.from_array(values, chunks), name="x"))
    assert (got.chunks, got.dtype) == (chunks, values.dtype)
    assert_same(np.ascontiguousarray(got.compute()), values)
    assert_same(cd.get("x"), values)


def test_unknown_chunks_are_known_afterwards():
    x = da.arange(10, chunks=4)
    assert lazily(cd.put(x[x % 3 == 0])).chunks == ((2, 1, 1),)


def test_the_dtype_is_that_of_the_blocks_and_not_of_a_wrong_promise():
    got = lazily(cd.put(da.arange(4, chunks=2).map_blocks(lambda block: block / 2, dtype=int)))
    assert (got.dtype, got.compute().tolist()) == (np.float64, [0, 0.5, 1, 1.5])


def test_an_array_with_no_dimensions():
    assert lazily(cd.put(da.arange(5, chunks=2).sum())).compute() == 10


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes"])
def test_a_frame_keeps_its_divisions_dtypes_and_objects(scheduler, store):
    frame = from_pandas(mixed(), 3)
    with dask.config.set(scheduler=scheduler, num_workers=1):
        got = lazily(cd.put(frame, name="frame"))
        computed = got.compute()
    assert got.divisions == frame.divisions
    assert got.dtypes.tolist() == mixed().dtypes.tolist()
    assert got["kind"].cat.known
    pd.testing.assert_frame_equal(computed, mixed())
    assert computed["things"].tolist()[:4] == [{"a": 1}, [2], Decimal("0.1"), None]
    del got, computed
    cd.delete("frame")
    gc.collect()
    store.gc()
    assert files_in(store.path) == []


def test_a_series():
    series = mixed()["kind"]
    got = lazily(cd.put(from_pandas(series, 4)))
    assert isinstance(got, dd.Series)
    assert_eq(got, series)


def test_divisions_follow_what_the_optimizer_makes_of_the_partitions(tmp_path):
    frame = pd.DataFrame({f"c{at}": np.arange(64) * at for at in range(8)}).rename_axis("row")
    dd.from_pandas(frame, 16).to_parquet(tmp_path)
    got = lazily(cd.put(dd.read_parquet(tmp_path, calculate_divisions=True)[["c3"]]))
    assert got.known_divisions
    assert_eq(got, frame[["c3"]])


@pytest.mark.parametrize("columns", [["y", "x"], ["things"], ["big", "kind", "y"], "text", []])
def test_projection_gives_the_columns(columns):
    got = lazily(cd.put(from_pandas(mixed(), 3)))
    assert_same(got[columns].compute(), mixed()[columns])
    assert len(got) == 12


def test_projection_neither_copies_the_wanted_nor_decodes_the_unwanted(tmp_path):
    marker = tmp_path / "decoded"

    class Telltale:
        def __reduce__(self):
            return marker.touch, ()

    frame = pd.DataFrame({name: np.arange(100_000.0) for name in "abcd"})
    frame["odd"] = pd.Series([Telltale(), *[None] * 99_999], dtype=object)
    got = lazily(cd.put(frame, allow_pickle=True), allow_pickle=True, npartitions=2)
    marker.unlink()
    part = got[["a", "b", "d"]].partitions[0].compute(scheduler="sync")
    assert all(is_mapped(part[name].to_numpy().ctypes.data) for name in "abd")
    assert got[got["b"] < 3]["a"].sum().compute() == 3
    assert not marker.exists()
    got["odd"].compute()
    assert marker.exists()


@pytest.mark.parametrize(
    "labels", [["a", "a", "b"], [0, 1, 2], pd.MultiIndex.from_tuples(["ax", "ay", "bx"])]
)
def test_other_column_labels(labels):
    frame = pd.DataFrame(np.arange(12).reshape(4, 3), columns=labels)
    got = lazily(cd.put(frame), npartitions=2)
    pd.testing.assert_frame_equal(got.compute(), frame)
    last = frame.columns[-1]
    assert got[last].compute().tolist() == frame[last].tolist()


@pytest.mark.parametrize("how", ["put", "assemble"])
def test_every_partition_has_the_joined_categories(how, store):
    parts = [
        pd.DataFrame(
            {"same": pd.Categorical(["u"], ["u", "v"]), "own": pd.Categorical([own])},
            pd.CategoricalIndex([own]),
        )
        for own in "qp"
    ]
    got = lazily(cd.put(of_parts(*parts)) if how == "put" else store.assemble(map(store.stage, parts)))
    assert (got["same"].cat.known, got["own"].cat.known, got.index.cat.known) == (True, True, True)
    for chosen in (got, got[["own"]], got[["own", "same"]]):
        pieces = [each.compute() for each in chosen.to_delayed()]
        assert [(each["own"].cat.codes.item(), each.index.codes.item()) for each in pieces] == [
            (1, 1),
            (0, 0),
        ]
    assert got[["same"]].compute()["same"].cat.categories.tolist() == ["u", "v"]


@pytest.mark.parametrize(
    "make",
    [
        lambda kinds: pd.Series(pd.Categorical(kinds), name="kind"),
        lambda kinds: pd.DataFrame({"kind": pd.Categorical(kinds, ordered=True)}),
        lambda kinds: pa.table({"kind": pa.array(kinds, pa.string()).dictionary_encode()}),
    ],
    ids=["series", "ordered", "arrow"],
)
def test_each_kind_of_partition_gives_a_category_one_code(store, make):
    got = lazily(store.assemble(store.stage(make(list(kinds))) for kinds in ("bc", "ab", "cd")))
    column = got if got.ndim == 1 else got["kind"]
    assert column.cat.categories.tolist() == list("abcd")
    assert column.cat.codes.compute().tolist() == [1, 2, 0, 1, 2, 3]


def test_categories_that_are_ordered_differently_are_refused(store):
    parts = (pd.DataFrame({"size": pd.Categorical(["s"], order, True)}) for order in (["s", "m"], ["m", "s"]))
    with pytest.raises(cd.ConversionError, match="'size' is ordered differently"):
        lazily(store.assemble(map(store.stage, parts)))


def test_empty_partitions_take_the_dtypes_of_the_others():
    empty, filled = pd.DataFrame({"a": []}), pd.DataFrame({"a": [2**62 + 1]})
    got = lazily(cd.put(of_parts(empty, filled, empty)))
    assert (got.npartitions, got["a"].dtype, got["a"].compute().tolist()) == (3, np.int64, [2**62 + 1])


def test_partitions_that_disagree_are_refused_and_leave_nothing(store):
    with pytest.raises(cd.ConversionError, match=r"partition 1.*'a' is float64, not int64"):
        cd.put(of_parts(pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [0.5]})))
    gc.collect()
    assert files_in(store.path) == []


def test_the_graph_holds_no_data_and_its_keys_come_from_the_id():
    x = da.ones((2000, 500), chunks=(500, 500))
    for value in (x, x.compute(), dd.from_dask_array(x), pd.DataFrame(x.compute())):
        first, second = cd.put(value), cd.put(value)
        keys = lazily(first).__dask_keys__()
        assert keys == lazily(first).__dask_keys__() != lazily(second).__dask_keys__()
        assert first in str(keys[0])
        assert len(pickle.dumps(lazily(first))) < 50_000


def test_a_collection_outlives_the_name_and_can_replace_it():
    cd.put(da.arange(6, chunks=2), name="x")
    old = lazily("x")
    cd.put(old + 1, name="x")
    assert (old.compute().tolist(), cd.get("x").tolist()) == ([0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6])


def test_a_task_that_writes_in_place_changes_nothing_stored():
    got = lazily(cd.put(da.zeros(200_000, chunks=100_000)))
    assert got.map_blocks(lambda block: np.add(block, 1, out=block)).sum().compute() == 200_000
    assert got.sum().compute() == 0


def test_collections_in_containers():
    cd.put({"x": da.arange(4, chunks=2), "rest": [from_pandas(mixed(), 2), "note"]}, name="all")
    got = lazily("all")
    assert (got["x"].chunks, got["rest"][0].npartitions, got["rest"][1]) == (((2, 2),), 2, "note")
    assert got["x"].compute().tolist() == cd.get("all")["x"].tolist() == [0, 1, 2, 3]


def test_a_copy_in_another_store(memory_path):
    other = cd.connect(f"{memory_path}/other")
    other.put(cd.connect().node(cd.put(da.arange(6, chunks=2))), name="x")
    assert other.get("x", framework="dask").compute().tolist() == list(range(6))


def test_plain_tensors_come_in_whole_rows_or_as_asked():
    values = np.arange(6000.0).reshape(100, 60)
    cd.put({"inner": values}, name="x")
    with dask.config.set({"array.chunk-size": 40 * 60 * 8}):
        assert lazily("x")["inner"].chunks == ((40, 40, 20), (60,))
    got = lazily("x", chunks=(50, 25))["inner"]
    assert got.chunks == ((50, 50), (25, 25, 10))
    assert_same(got.compute(), values)
    with pytest.raises(cd.ConversionError, match="does not fit the shape"):
        lazily("x", chunks=(1, 1, 1))


def test_a_dataset_is_arrays_split_at_the_same_rows():
    x, y = np.arange(40.0).reshape(10, 4), np.arange(10, dtype="i1")
    cd.put(cd.tabular.build_dataset((x, {"y": y}), cd.default_builder_context), name="set")
    with dask.config.set({"array.chunk-size": 4 * 33}):
        got_x, got = lazily("set")
    assert (got_x.chunks, got["y"].chunks) == (((4, 4, 2), (4,)), ((4, 4, 2),))
    assert_same(dask.compute(got_x, got["y"]), (x, y))


@settings(max_examples=25)
@given(st.lists(st.integers(0, 5), max_size=12), st.booleans(), st.integers(1, 5))
def test_a_plain_frame_keeps_its_order_and_has_true_divisions(labels, ordered, npartitions):
    frame = pd.DataFrame({"row": range(len(labels))}, pd.Index(sorted(labels) if ordered else labels, "i8"))
    got = lazily(cd.put(frame), npartitions=npartitions)
    assert got.known_divisions == (bool(labels) and frame.index.is_monotonic_increasing)
    assert_eq(got, frame, sort_results=False)
    for label in set(labels) if got.known_divisions else ():
        assert got.loc[label:label]["row"].compute().tolist() == frame.loc[label:label, "row"].tolist()


@pytest.mark.parametrize("wrong", [0, True, 1.5])
def test_a_wrong_number_of_partitions(wrong):
    with pytest.raises(cd.ConversionError, match="npartitions="):
        lazily(cd.put(mixed()), npartitions=wrong)


@pytest.mark.parametrize("how", ["table", "batch", "assembled"])
def test_arrow_keeps_nulls_and_large_integers(how, store):
    table = pa.table(
        {"n": [2**62 + 1, 1, None, 3], "kind": pa.array(["b", "a", "a", "c"]).dictionary_encode()}
    )
    if how == "assembled":
        got = lazily(store.assemble([store.stage(table[:2]), store.stage(table[2:])]))
    else:
        got = lazily(cd.put(table if how == "table" else table.to_batches()[0]), npartitions=2)
    assert got.divisions == (0, 2, 3)
    assert got["n"].compute().tolist() == [2**62 + 1, 1, pd.NA, 3]
    assert got.loc[2:3]["kind"].compute().tolist() == ["a", "c"]
    assert_eq(got, got.compute())  # which holds the partitions to their meta and divisions
    assert len(got) == 4


def test_convert_goes_both_ways_without_a_store():
    assert cd.convert(da.arange(4, chunks=2)).tolist() == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(cd.convert(from_pandas(mixed(), 2)), mixed())
    assert cd.convert(np.arange(4), framework="dask", chunks=3).compute().tolist() == [0, 1, 2, 3]
    got = cd.convert(mixed(), framework="dask", npartitions=2)
    assert got["things"].compute().tolist() == mixed()["things"].tolist()


def test_pickle_must_be_allowed_at_both_ends():
    array = da.from_array(np.array([range, len]), 1)
    with pytest.raises(cd.ConversionError, match="allow_pickle"):
        cd.put(array)
    cd.put(array, name="odd", allow_pickle=True)
    with pytest.raises(cd.ConversionError, match="allow_pickle"):
        lazily("odd").compute()
    assert lazily("odd", allow_pickle=True).compute().tolist() == [range, len]


def test_arrow_chunks_with_different_dictionaries_get_one_coding():
    chunks = [pa.array(values).dictionary_encode() for values in (["b", "a"], ["a", "c"])]
    got = lazily(cd.put(pa.table({"kind": pa.chunked_array(chunks)})), npartitions=2)["kind"]
    assert got.cat.categories.tolist() == ["b", "a", "c"]
    assert got.cat.codes.compute().tolist() == [0, 1, 1, 2]


def test_a_stream_gives_plain_chunks(store):
    with store.stream("stream") as writer:
        writer.write(np.arange(3))
    assert_same(list(lazily("stream")), [np.arange(3)])


def test_every_frame_and_series_of_the_corpus_goes_through_dask_unchanged():
    values = [value for value in corpus().values() if isinstance(value, pd.DataFrame | pd.Series)]
    assert len(values) > 20
    for value in values:
        got = lazily(cd.put(value))
        assert_same(got.compute(scheduler="sync"), value)
        assert_same(cd.get(cd.put(got)), value)


def test_an_arrow_type_that_dask_lacks_is_named():
    with pytest.raises(cd.ConversionError, match="string_view"):
        lazily(cd.put(pa.table({"text": pa.array(["a"], pa.string_view())})))


def test_a_frame_with_a_pickled_column_can_be_put():
    frame = pd.DataFrame({"odd": [range, len], "town": ["a", "b"]})
    with dask.config.set({"dataframe.convert-string": False}):
        cd.put(dd.from_pandas(frame, npartitions=2), name="odd", allow_pickle=True)
    assert cd.get("odd", allow_pickle=True).odd.tolist() == [range, len]
