"""What the function gets, and what becomes of what it returns."""

import datetime
import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import bytes_in, files_in, private_bytes


def batches_of(source, **options):
    seen = []
    cd.map(source, lambda batch: seen.append(batch) or {"y": [0]}, attach=False, **options)
    return seen


def returning(*results):
    """A function that returns these in turn."""
    rest = iter(results)
    return lambda batch: next(rest)


def test_new_columns_join_the_source_in_order(numbers):
    result = cd.map(numbers, lambda batch: {"twice": batch["n"] * 2}, batch_size=7, name="result")
    assert cd.get(result).equals(cd.get(numbers).append_column("twice", pa.array(range(0, 200, 2))))
    assert cd.get("result").equals(cd.get(result))
    assert cd.connect().verify() == []


def test_a_frame_keeps_its_index_and_labels():
    frame = pd.DataFrame({3: [1.5, np.nan], "town": ["Oslo", None]}, pd.Index(["a", "b"], name="id"))
    (batch,) = batches_of(frame)
    assert (list(batch), batch["town"]) == ([3, "town"], ["Oslo", None])
    result = cd.get(cd.map(frame, lambda batch: {"half": batch[3] / 2}, columns=[3]))
    pd.testing.assert_frame_equal(result, frame.assign(half=frame[3] / 2))


def test_numbers_come_as_arrays_and_all_else_as_lists():
    day = datetime.date(2024, 2, 29)
    others = {"text": ["a", None], "bytes": [b"\0", b""], "day": [day, None], "ids": [[1], []]}
    vectors = pa.array([[1, 2], None], pa.list_(pa.int8(), 2))
    numbers = {"n": pa.array([1, 2], pa.int16()), "gap": [1, None], "flag": [True, False], "v": vectors}
    (batch,) = batches_of(pa.table(others | numbers | {"kind": pa.array(["x", "y"]).dictionary_encode()}))
    assert {name: batch[name] for name in [*others, "kind"]} == others | {"kind": ["x", "y"]}
    assert (batch["n"].dtype, batch["flag"].dtype) == ("int16", bool)
    np.testing.assert_array_equal(batch["gap"], [1, np.nan])
    np.testing.assert_array_equal(batch["v"], [[1, 2], [np.nan, np.nan]])


def test_integers_beside_nulls_are_never_rounded():
    with pytest.raises(cd.ConversionError, match=r"rows 0 to 1.*'id'.*a float would change"):
        batches_of(pa.table({"id": [2**60 + 1, None]}))


def test_the_function_may_change_its_batch_and_reuse_its_result(numbers):
    out = np.zeros(10)

    def in_place(batch):
        batch["n"] += 1
        out[:] = batch["n"]
        return {"next": out}

    result = cd.get(cd.map(numbers, in_place, batch_size=10))
    assert (result["n"].to_pylist(), result["next"].to_pylist()) == ([*range(100)], [*range(1, 101)])


def test_tensors_partitions_and_views_come_in_the_same_batches(store):
    tensor = np.arange(60).reshape(20, 3)
    whole = store.assemble([store.stage(part) for part in np.split(tensor, [3, 4, 15])])
    for source in (tensor, whole, cd.view(tensor[::-1], rows=slice(None, None, -1))):
        assert [each.tolist() for each in batches_of(source, batch_size=8)] == [
            each.tolist() for each in np.split(tensor, [8, 16])
        ]
    assert cd.get(cd.map(tensor, lambda x: {"sum": x.sum(1)})).to_pydict() == {"sum": tensor.sum(1).tolist()}


def test_a_run_of_rows_of_a_result_is_a_source(numbers):
    first = cd.map(numbers, lambda batch: {"twice": 2 * batch["n"]}, batch_size=7)
    source = cd.view(first, rows=slice(10, 30), add={"own": np.arange(20)})
    second = cd.map(source, lambda batch: {"sum": batch["twice"] + batch["own"]}, columns=["own", "twice"])
    assert cd.get(second)["sum"].to_pylist() == [2 * n + n - 10 for n in range(10, 30)]


def test_a_function_may_use_its_array_again(numbers):
    out = np.empty((10, 2))

    def reusing(batch):
        out[:] = batch["n"][:, None]
        return {"pair": out, "first": out[:, 0]}

    table = cd.get(cd.map(numbers, reusing, batch_size=10, attach=False))
    assert table.to_pydict() == {"pair": [[n, n] for n in range(100)], "first": [*range(100)]}


def test_under_like_a_batch_is_the_input_of_training():
    train = pd.DataFrame({"km": [1.0, 3.0], "line": ["b", "a"], "late": [0, 1]})
    coding = cd.tabular.coding(train, label="late", scale=["km"])
    new = cd.put(train.drop(columns="late").iloc[[1, 1, 0]])
    np.testing.assert_array_equal(
        np.concatenate(batches_of(new, like=coding, batch_size=2)), [[1, 0], [1, 0], [-1, 1]]
    )


def test_arrays_become_vectors_and_lists_become_lists():
    returned = {
        "image": np.ones((2, 3, 4), "uint8"),
        "arrays": [np.ones(1, "float32"), np.ones(0, "float32")],
        "frames": [np.ones((1, 2)), np.ones((3, 2))],
        "ids": [[1, 2], []],
        "mixed": [[1, 2.5], [None]],
        "words": [["a"], None],
    }
    table = cd.get(cd.map(pa.table({"n": [0, 1]}), lambda batch: returned))
    assert table.schema.types[1:] == [
        pa.list_(pa.list_(pa.uint8(), 4), 3),
        pa.list_(pa.float32()),
        pa.list_(pa.list_(pa.float64(), 2)),
        pa.list_(pa.int64()),
        pa.list_(pa.float64()),
        pa.list_(pa.string()),
    ]
    assert table.select(["ids", "mixed"]).to_pydict() == {"ids": [[1, 2], []], "mixed": [[1, 2.5], [None]]}


def test_without_attach_the_table_has_any_length(numbers):
    def repeated(batch):
        return {"n": np.array([n for n in batch["n"] if 40 <= n < 43 for _ in range(2)])}

    table = cd.get(cd.map(numbers, repeated, batch_size=3, attach=False))
    assert table.equals(pa.table({"n": [40, 40, 41, 41, 42, 42]}))


def test_a_source_with_no_rows_still_gets_the_columns(numbers):
    result = cd.get(cd.map(cd.view(numbers, rows=slice(0)), lambda batch: {"half": batch["n"] / 2}))
    assert (result.num_rows, result["half"].type) == (0, pa.float64())


def test_a_class_is_made_once(numbers):
    made = []

    class Add:
        def __init__(self, amount):
            made.append(amount)

        def __call__(self, batch):
            return {"n": batch["n"] + made[0]}

    result = cd.map(numbers, functools.partial(Add, 5), batch_size=10)
    assert (made, cd.get(result)["n"].to_pylist()) == ([5], [*range(5, 105)])


@pytest.mark.parametrize("attach", [True, False])
def test_what_is_made_of_a_held_out_part_is_held_out(numbers, attach):
    train, valid = (
        cd.map(part, lambda batch: {"x": batch["n"] / 2}, attach=attach)
        for part in cd.split(numbers, [0.5, 0.5])
    )
    cd.tabular.coding(train, features=["x"], scale=True)
    with pytest.raises(cd.CrossdockError, match="like="):
        cd.tabular.coding(valid, features=["x"], scale=True)


@pytest.mark.parametrize("key", [None, 1])
def test_types_widen_where_no_value_changes(key):
    function = returning(
        {"a": [None], "b": np.int8([1]), "c": [[]]},
        {"c": [[2]], "b": [2**40], "a": ["x"]},
        {"a": [None], "b": np.float32([0.5]), "c": [[0.5]]},
    )
    result = cd.map(np.arange(3), function, batch_size=1, name="result", key=key)
    assert cd.get(result).equals(
        pa.table({"a": [None, "x", None], "b": [1, 2**40, 0.5], "c": [[], [2], [0.5]]})
    )


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"a": [1, 2]}, {"a": ["x", "y"]}, "rows 2 to 3.*'a' as string, but for rows 0 to 1 as int64"),
        ({"a": [1, 2]}, {"a": [True, False]}, "rows 2 to 3.*'a' as bool"),
        ({"a": ["x", "y"]}, {"a": [b"x", b"y"]}, "rows 2 to 3.*'a' as binary"),
        ({"a": [1, 2]}, {"a": [1, 2], "b": [1, 2]}, "rows 2 to 3.*the column 'b'"),
        ({"a": [1, 2], "b": [1, 2]}, {"a": [1, 2]}, "rows 2 to 3.*no column 'b'"),
        ({"a": [1, 2]}, {"a": [1]}, "rows 2 to 3.* 1 values in column 'a'.*attach=False"),
        ({"a": np.ones((2, 3))}, {"a": np.ones((2, 4))}, r"rows 2 to 3.*'a' as fixed.*\[4\]"),
        ({"a": [0.5, 1]}, {"a": [1, 2**53 + 1]}, "rows 2 to 3.*'a'.*would change"),
        ({"a": [1, 2**53 + 1]}, {"a": [0.5, 1]}, "rows 0 to 1.*'a'.*would change"),
        ({"a": [1, 2]}, {"a": [1, "x"]}, "rows 2 to 3.*'a'"),
        ({"a": [1, 2]}, {"a": pd.Series([2, 1]).sort_values()}, "rows 2 to 3.*'a' with an index"),
        ({"a": pd.Series([1, 2])}, pd.DataFrame({"a": [1, 2]})[::-1], "rows 2 to 3.*'a' with an index"),
        ({"a": [1, 2]}, {"a": 3}, "rows 2 to 3.*'a'"),
        ({"a": [1, 2]}, [1, 2], "rows 2 to 3.*a list. It must return a dict"),
    ],
)
def test_any_other_change_names_the_rows_and_the_column(store, first, second, message):
    with pytest.raises(cd.ConversionError, match=message):
        cd.map(np.arange(4), returning(first, second), batch_size=2, name="result")
    assert store.ls() == []


def test_without_attach_series_may_have_any_index_but_only_one():
    a = pd.Series([2, 1])
    result = cd.map(np.arange(2), lambda x: {"a": a.sort_values(), "b": -a[::-1]}, attach=False)
    assert cd.get(result).to_pydict() == {"a": [1, 2], "b": [-1, -2]}
    with pytest.raises(cd.ConversionError, match="'b' with an index"):
        cd.map(np.arange(2), lambda x: {"a": a.sort_values(), "b": a}, attach=False)


def test_a_failure_names_its_rows_and_keeps_its_cause(numbers):
    with pytest.raises(cd.CrossdockError, match="rows 40 to 49, with ZeroDivisionError") as caught:
        cd.map(numbers, lambda batch: {"y": [1 / (n - 42) for n in batch["n"].tolist()]}, batch_size=10)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": 1}, "key= needs name="),
        ({"name": "a", "key": object()}, "key= takes plain values"),
        ({"batch_size": 0}, "batch_size="),
        ({"workers": -1}, "workers="),
        ({"attach": "no"}, "attach="),
        ({"columns": ["nn"]}, "'nn'"),
        ({"shuffle": True}, "shuffle"),
        ({"worker": 2}, "workers"),
        ({"framework": "dask"}, "for_dask"),
    ],
)
def test_a_bad_argument_is_named(numbers, options, message):
    with pytest.raises(cd.CrossdockError, match=message):
        cd.map(numbers, lambda batch: {"y": batch["n"]}, **options)


def test_only_the_new_columns_are_stored_and_they_go_with_the_result(store):
    cd.put(pa.table({"x": np.arange(1_000_000.0)}), name="source")
    before = bytes_in(store.path)
    cd.map("source", lambda batch: {"y": batch["x"].astype("float32")}, batch_size=8192, name="result", key=1)
    assert 4_000_000 < bytes_in(store.path) - before < 4_200_000
    cd.delete("source")
    cd.delete("result")
    assert files_in(store.path) == []


def test_joins_and_concats_are_sources_and_info_tells_of_the_map(numbers):
    def double(batch):
        return {"twice": batch["w"] * 2}

    weights = pa.table({"n": np.arange(100)[::-1], "w": np.arange(100)})
    result = cd.map(cd.concat([cd.join(numbers, weights, on="n")] * 2), double, batch_size=33)
    assert cd.get(result)["twice"].to_pylist() == [*range(198, -1, -2)] * 2
    assert "map(double)" in str(cd.info(result))


def test_parts_with_rows_of_their_own_never_get_other_codes():
    frame = pd.DataFrame({"day": range(6), "y": list("abcbcc")})
    parts = cd.split(frame, [3, 3], time="day")
    train, valid = (cd.map(part, lambda batch: batch, attach=False) for part in parts)
    cd.get(train, framework="numpy", label="y")
    with pytest.raises(cd.CrossdockError, match="like="):
        cd.get(valid, framework="numpy", label="y")


def test_source_and_result_may_be_larger_than_memory(memory_path, tmp_path):
    store = cd.connect(f"{memory_path}/small", limit="20MiB", spill=tmp_path)
    source = store.view(np.ones(200_000), window=128, step=1)  # 200 MB of rows
    peaks = []
    result = store.map(source, lambda x: peaks.append(private_bytes()) or {"x": x}, attach=False)
    assert result.shape == (200_000 - 127, 1)
    assert max(peaks) - peaks[0] < 100e6


SERIES, TABLE = np.arange(40.0), pa.table({"n": np.arange(40), "ids": [[1, 2]] * 40})
REPEATING = {
    "windows of a tensor": lambda: cd.view(cd.view(SERIES, window=4, step=1), rows=slice(30)),
    "windows of a table": lambda: cd.view(TABLE, columns=["n"], window=4, step=2),
    "rows": lambda: cd.view(TABLE, rows=[*range(30), 5]),
    "a concat": lambda: cd.concat([cd.put(TABLE)] * 2),
    "a part": lambda: cd.view(cd.split(TABLE, [0.8, 0.2])[0], rows=[*range(20)] * 2),
    "flattened": lambda: cd.view(cd.view(TABLE, rows=[*range(20)] * 2), flatten="ids", window=2),
}


def zeros(batch):
    return {"v": [[0, 0]] * len(batch["n"] if isinstance(batch, dict) else batch)}


@pytest.mark.parametrize("kind", REPEATING)
def test_rows_that_were_made_of_repeats_are_never_split(kind):
    result = cd.map(REPEATING[kind](), zeros, attach=kind == "windows of a tensor", name="result", key=1)
    for made in (
        "result",
        cd.view(result, rows=slice(1, None), add={"n": np.arange(len(result) - 1)}),
        cd.concat([cd.put(result), result]),
        cd.view(result, flatten="v", window=2),
        cd.map(result, lambda batch: batch, attach=False),
        cd.map(result, lambda batch: batch),
    ):
        with pytest.raises(cd.ArgumentValueError, match="Split first"):
            cd.split(made, [0.5, 0.5])
    with pytest.raises(cd.ArgumentValueError, match="Split first"):
        cd.folds(result, 2)
    assert sum(map(len, cd.split(cd.put(result), [0.5, 0.5]))) == len(result)


def test_rows_that_were_made_of_different_rows_can_be_split():
    table = cd.put(TABLE)
    for source in (
        cd.view(cd.view(SERIES, window=4), rows=[3, 0, 1, 2]),
        cd.view(table, rows=np.arange(40) * 7 % 40),
        cd.concat(cd.split(table, [0.5, 0.5])),
        cd.join(cd.view(table, add={"key": [0] * 40}), pa.table({"key": [0], "same": [1]}), on="key"),
    ):
        assert sum(map(len, cd.split(cd.map(source, zeros, attach=False), [0.5, 0.5]))) == len(source)


@pytest.mark.parametrize("shape", [(2,), (2, 3)])
def test_the_vectors_of_pandas_come_as_tensors_and_ragged_arrays_as_lists(store, shape):
    vectors = np.arange(5 * np.prod(shape), dtype="float32").reshape(5, *shape)
    ragged = [np.ones(length) for length in (2, 2, 2, 2, 3)]
    table = cd.put(pd.DataFrame({"own": list(vectors), "ragged": ragged}))
    seen = []

    def note(batch):
        seen.append(batch)
        return {"n": [0] * len(batch["own"])}

    cd.map(cd.view(table, add={"linked": store.stage(vectors)}), note, batch_size=2)
    for name in ("own", "linked"):
        assert {batch[name].dtype for batch in seen} == {np.dtype("float32")}
        assert np.array_equal(np.concatenate([batch[name] for batch in seen]), vectors)
    assert {type(batch["ragged"]) for batch in seen} == {list}
