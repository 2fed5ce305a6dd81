"""A plain get of a view gives what pandas, Arrow, numpy or scipy make of the same rows and columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support.corpus import arrow_arrays, numpy_values, pandas_columns, pandas_indexes, sparse_values
from support.pieces import assembled
from support.processes import is_mapped
from support.sameness import assert_same
from support.views import chosen_rows, stored_dataset

COLUMNS, INDEXES, ARROW = pandas_columns(), pandas_indexes(), arrow_arrays()
NAMES = st.sampled_from(list("abcdef"))


def series(column):
    return pd.Series(column, dtype=object if column.dtype == object else None)


def pandas_column(data, length):
    plain = st.sampled_from(["?", "i8", "f8", "M8[ns]"]).map(np.arange(3).astype)
    three = series(data.draw(plain | st.sampled_from(list(COLUMNS)).map(COLUMNS.get)))
    return three.take(np.arange(length) % 3).reset_index(drop=True)


def some_of(data, names):
    return data.draw(st.none() | st.lists(st.sampled_from(list(names)), min_size=1, unique=True))


def assert_same_frame(got, copy):
    """Whether evenly spaced labels make a range, or keep a frequency, is up to the pandas release."""
    assert (list(map(repr, got.index)), got.index.names) == (list(map(repr, copy.index)), copy.index.names)
    assert got.index.dtype == copy.index.dtype
    assert list(got.columns) == list(copy.columns)
    for name in copy.columns:
        ours, theirs = (frame[name].reset_index(drop=True) for frame in (got, copy))
        if isinstance(theirs.dtype, pd.SparseDtype):  # a slice keeps the kind of index, and a take does not
            pd.testing.assert_series_equal(ours, theirs, check_exact=True)
        else:
            assert_same(ours, theirs)


@given(st.data(), st.lists(NAMES, min_size=1, max_size=4, unique=True), st.sampled_from(list(INDEXES)))
def test_views_of_views_of_a_frame(data, names, index):
    copy = pd.DataFrame({name: pandas_column(data, 3) for name in names}).set_axis(INDEXES[index])
    view = cd.put(copy, name="source")
    for _ in range(data.draw(st.integers(1, 3))):
        rows, positions = data.draw(chosen_rows(len(copy)))
        copy = copy.take(positions)
        added = {name: pandas_column(data, len(copy)) for name in data.draw(st.lists(NAMES, max_size=2))}
        added = {name: column.set_axis(copy.index) for name, column in added.items()}
        copy = copy.assign(**added)
        columns = some_of(data, copy.columns)
        copy, view = copy[columns or copy.columns], cd.view(view, rows=rows, add=added, columns=columns)
        assert_same_frame(cd.get(view), copy)
    assert_same_frame(cd.get(cd.put(view, name="copy")), copy)


def arrow_column(data, length):
    array = ARROW[data.draw(st.sampled_from(list(ARROW)))]
    rows = [array.slice(row % len(array), 1) for row in range(length)]
    if length <= len(array) and data.draw(st.booleans()):
        return pa.chunked_array([array[:length]])
    return pa.chunked_array(rows, array.type)


def cells(table):
    return {name: repr(table[name].to_pylist()) for name in table.schema.names}


@given(st.data(), st.lists(NAMES, min_size=1, max_size=3, unique=True), st.booleans())
def test_views_of_views_of_an_arrow_table(data, names, in_partitions):
    copy = pa.table({name: arrow_column(data, 7) for name in names}, metadata={"made by": "a test"})
    view = assembled([copy[:2], copy[:0], copy[2:]]) if in_partitions else cd.put(copy, name="source")
    for _ in range(data.draw(st.integers(1, 3))):
        rows, positions = data.draw(chosen_rows(len(copy)))
        copy = pa.concat_tables([copy[:0], *(copy.slice(row, 1) for row in positions)])
        added = {name: arrow_column(data, len(copy)) for name in data.draw(st.lists(NAMES, max_size=2))}
        copy = pa.table(
            dict(zip(copy.schema.names, copy.columns, strict=True)) | added, metadata=copy.schema.metadata
        )
        columns = some_of(data, copy.schema.names)
        copy, view = (
            copy.select(columns or copy.schema.names),
            cd.view(view, rows=rows, add=added, columns=columns),
        )
        for got in (cd.get(view), cd.get(cd.put(view, name="copy"))):
            got.validate(full=True)
            assert got.schema.equals(copy.schema, check_metadata=True)
            assert cells(got) == cells(copy)


@given(st.data(), st.sampled_from(["whole", "fortran", "rows", "grid", "objects", "masked"]))
def test_views_and_windows_of_a_tensor(data, kind):
    copy = np.arange(24, dtype="i2").reshape(12, 2)
    if kind in ("rows", "grid"):
        blocks = [copy[:5], copy[:0], copy[5:]]
        view = (
            assembled(blocks)
            if kind == "rows"
            else assembled([half for b in blocks for half in np.hsplit(b, 2)], grid=(3, 2))
        )
    else:
        forms = {
            "fortran": np.asfortranarray,
            "objects": lambda a: a.astype(object),
            "masked": lambda a: np.ma.masked_equal(a, 7),
        }
        view = cd.put(copy := forms.get(kind, np.asarray)(copy), name="source")
    for _ in range(data.draw(st.integers(1, 3))):
        rows, positions = data.draw(chosen_rows(len(copy)))
        copy, how = copy[positions], {}
        if len(copy) and data.draw(st.booleans()):
            size, step = data.draw(st.integers(1, len(copy))), data.draw(st.none() | st.integers(1, 4))
            starts = range(0, len(copy) - size + 1, step or size)
            copy, how = (
                copy[[list(range(at, at + size)) for at in starts], ...],
                {"window": size, "step": step},
            )
        view = cd.view(view, rows=rows, **how)
        for got in (cd.get(view), cd.get(cd.put(view, name="copy"))):
            assert (type(got), got.dtype, got.shape, got.tolist()) == (
                type(copy),
                copy.dtype,
                copy.shape,
                copy.tolist(),
            )


ARRAYS = {
    name: value
    for name, value in numpy_values().items()
    if isinstance(value, np.ndarray) and value.ndim and len(value)
}


def test_every_kind_of_array(store):
    for array in ARRAYS.values():
        for rows in ([len(array) - 1, 0, 0], slice(1, None)):
            view = store.view(store.stage(array), rows=rows)
            assert_same(store.get(view), array[rows])
            assert_same(store.get(store.stage(view)), array[rows])


@pytest.mark.parametrize(
    "name", [name for name, value in sparse_values().items() if value.ndim == 2 and value.shape[0]]
)
def test_every_kind_of_sparse_matrix(store, name):
    matrix = sparse_values()[name]
    last = matrix.shape[0] - 1
    got = store.get(store.view(store.view(store.put(matrix), rows=[last, 0, last]), rows=slice(1, None)))
    assert (got.format, got.dtype) == ("csr" if matrix.format == "dia" else matrix.format, matrix.dtype)
    assert type(got).__name__[3:] == type(matrix).__name__[3:]
    assert got.toarray().tolist() == matrix.toarray()[[0, last]].tolist()


def test_the_parts_of_a_sparse_matrix_cover_it(store):
    matrix = scipy.sparse.csr_matrix(np.diag(np.arange(1, 11)))
    parts = [store.get(part) for part in store.split(matrix, [0.7, 0.3])]
    assert [part.shape for part in parts] == [(7, 10), (3, 10)]
    assert sorted(np.concatenate([part.data for part in parts])) == list(range(1, 11))


def test_a_dataset_keeps_its_structure(store):
    fields = {"x": np.arange(10.0).reshape(5, 2), "targets": (np.arange(5), np.array(list("abcde"), object))}
    view = store.view(stored_dataset(fields), rows=[4, 1])
    copy = cd.tabular.map_fields(lambda field: field[[4, 1]], fields)
    assert_same(store.get(view), copy)
    assert store.node(store.put(view)).typename == "crossdock::Dataset"


@pytest.mark.parametrize(
    "source",
    [
        pd.Series([1.5, 2.5, 3.5], ["a", "b", "c"], name="x"),
        pa.array([1, None, 3]),
        pa.chunked_array([[1], [None, 3]]),
        pa.record_batch({"x": [1, None, 3]}),
        pa.table({"x": [1, 2, 3]}).select([]),
        pd.DataFrame(index=[5, 6, 7]),
    ],
    ids=lambda source: type(source).__name__,
)
def test_a_view_is_of_the_class_of_its_source(store, source):
    got = store.get(store.view(store.put(source), rows=[2, 0]))
    assert (type(got), len(got)) == (type(source), 2)
    assert got.equals(source.take([2, 0])) or not source.num_columns


@given(chosen_rows(6))
def test_pandas_partitions_give_the_categories_of_all(chosen):
    towns = (["b", "a"], ["c", "c", "a"], ["d"])
    parts = [
        pd.DataFrame({"town": pd.Categorical(each), "n": len(each)}, [10 * at + n for n in range(len(each))])
        for at, each in enumerate(towns)
    ]
    whole = assembled(parts)
    assert_same_frame(cd.get(cd.view(whole, rows=chosen[0])), cd.get(whole).take(chosen[1]))


def test_a_frame_keeps_its_attrs_flags_and_levels_of_labels(store):
    frame = pd.DataFrame([[1, 2], [3, 4]], columns=pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")]))
    frame.attrs, frame.flags.allows_duplicate_labels = {"unit": "m"}, False
    view = store.view(store.put(frame), rows=[1, 0], add={"b": [5, 6]}, columns=[("b", ""), ("a", "y")])
    got = store.get(view)
    assert got.to_dict("list") == {("b", ""): [5, 6], ("a", "y"): [4, 2]}
    assert (got.columns.nlevels, got.flags.allows_duplicate_labels) == (2, False)
    assert got.attrs == {"unit": "m"}
    assert store.get(store.view(view, rows=[0, 0])).index.tolist() == [1, 1]


@pytest.mark.parametrize("rows", [None, slice(1, 3), [2, 0]])
@pytest.mark.parametrize("names", ["cba", "bca", "ca", "cnab", "bdca"])
@pytest.mark.parametrize("in_partitions", [False, True])
def test_reordered_columns_keep_their_values_however_they_are_read(tmp_path, rows, names, in_partitions):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "n": [4, 5, 6], "b": [10.0, 20, 30], "c": [100.0, 200, 300]})
    source = assembled([frame[:1], frame[1:]]) if in_partitions else cd.put(frame)
    source = cd.view(source, add={"d": [7.0, 8, 9]}) if "d" in names else source
    view = cd.view(source, rows=rows, columns=list(names))
    copy = frame.assign(d=[7.0, 8, 9]).iloc[rows or slice(None)][list(names)]
    cd.save(view, tmp_path / "saved")
    for got in (cd.get(view), cd.get(cd.put(view)), cd.load(tmp_path / "saved")):
        assert (list(got), got.to_numpy().tolist()) == (list(names), copy.to_numpy().tolist())
        assert cd.tabular.coding(view).transform(got).tolist() == copy.to_numpy().tolist()


@pytest.mark.parametrize("length", [5, 9000])
@pytest.mark.parametrize("by_rows", [False, True])
@settings(max_examples=40)
@given(st.data(), st.sampled_from([slice(None), slice(1, None), slice(None, None, -2), [4, 0, 4]]))
def test_any_choice_of_short_or_long_columns_in_any_order(length, by_rows, data, rows):
    frame = pd.DataFrame(np.arange(length * 9.0).reshape(length, 9), copy=not by_rows)
    if not by_rows:
        frame = frame.astype({2: "i4", 3: "Int64", 6: "i4", 7: "i4"})
    columns = data.draw(st.lists(st.integers(0, 8), min_size=1, unique=True))
    got, copy = cd.get(cd.view(frame, rows=rows, columns=columns)), frame.iloc[rows][columns]
    assert (list(got), list(got.dtypes)) == (columns, list(copy.dtypes))
    assert np.array_equal(got.to_numpy(float), copy.to_numpy(float))
    assert all(got[name].equals(copy[name]) for name in columns)


def test_a_run_of_rows_of_long_reordered_columns_is_not_copied():
    frame = pd.DataFrame({name: np.arange(20_000.0) for name in "abcd"})
    got = cd.get(cd.view(frame, rows=slice(10, None), columns=list("cdab")))
    assert all(is_mapped(got[name].to_numpy().ctypes.data) for name in got)


@pytest.mark.parametrize("rows", [[4, 1], slice(1, 5)])
@pytest.mark.parametrize(
    "whole",
    [np.arange(6, dtype=">i4"), np.array([(n, n, n) for n in range(6)], ">i4,f8,i2")[["f0", "f2"]]],
    ids=["big-endian", "padded"],
)
def test_a_view_of_tensor_partitions_keeps_their_dtype(store, whole, rows):
    view = cd.view(assembled([whole[:3], whole[3:]]), rows=rows)
    for got in (cd.get(view), cd.get(cd.put(view))):
        assert (got.dtype, got.tolist()) == (whole.dtype, whole[rows].tolist())
    assert store.verify() == []


def test_rows_in_any_order_of_chunks_with_more_categories_than_one_chunk_can_have():
    words = [f"word {at}" for at in range(300)]
    table = pa.table(
        {"word": pa.chunked_array(pa.array(pd.Categorical(words[at:][:100])) for at in (0, 100, 200))}
    )
    view = cd.view(table, rows=(rows := [250, 251, 1, 150, 0]))
    for got in (cd.get(view), cd.get(cd.put(view))):
        assert (got.schema, got["word"].to_pylist()) == (table.schema, [words[row] for row in rows])
