"""Batches, sharing and pickling."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import files_in, is_mapped, mapping_of, run
from support.sameness import assert_same

NUMBERED = pd.DataFrame({"x": np.arange(10.0), "y": np.arange(10)})


def labels(batches):
    return [y.tolist() for _, y in batches]


def test_batches_in_order(samples):
    assert labels(samples(NUMBERED, label="y", batch_size=4).batches()) == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8, 9],
    ]
    dropping = samples(NUMBERED, label="y", batch_size=4, drop_last=True)
    assert (labels(dropping.batches()), dropping.batch_count) == ([[0, 1, 2, 3], [4, 5, 6, 7]], 2)


def test_a_shuffle_depends_on_seed_and_epoch_alone(samples):
    first, twin, other = (
        samples(NUMBERED, label="y", batch_size=3, shuffle=True, seed=seed) for seed in (1, 1, 2)
    )
    epoch = list(first.batches(0))
    assert sorted(np.concatenate(labels(epoch))) == list(range(10))
    assert all((x[:, 0] == y).all() for x, y in epoch)
    assert labels(epoch) == labels(twin.batches(0)) != labels(other.batches(0))
    assert labels(epoch) != labels(first.batches(1))
    assert labels(first.batches(0, worker=1, workers=2)) == labels(epoch)[1::2]


def test_a_seed_gives_numpys_permutation_in_every_release(store):
    rows = cd.tabular.samples(
        store.node(store.put(np.arange(70_000))),
        cd.default_resolver_context,
        batch_size=999,
        shuffle=True,
        seed=7,
    )
    expected = np.random.default_rng([7, 2]).permutation(70_000)
    assert_same(rows.order(2), expected)
    assert_same(np.concatenate(list(rows.batches(2))), expected)


@pytest.mark.parametrize(("worker", "workers"), [(-1, 2), (1, 1), (0, 0), (0.5, 2)])
def test_a_share_that_does_not_exist_is_refused(store, worker, workers):
    with store.stream("chunks") as writer:
        writer.write(np.arange(4))
    for make, name in ((cd.tabular.samples, store.put(np.arange(4))), (cd.tabular.stream, "chunks")):
        rows = make(store.node(name), cd.default_resolver_context, batch_size=2)
        with pytest.raises(cd.ArgumentValueError, match="worker"):
            next(rows.batches(worker=worker, workers=workers))


def test_editing_a_batch_changes_no_later_one(samples):
    got = samples(NUMBERED, label="y", batch_size=10)
    next(got.batches())[1][:] = -1
    assert labels(got.batches()) == [list(range(10))]


def test_the_matrix_is_built_once_and_goes_with_its_table(store, samples):
    store.put(pd.DataFrame(np.ones((20_000, 4))), name="t")
    first = samples("t", label=3)
    files = files_in(store.path)
    second = samples("t", label=3, batch_size=5, shuffle=True)
    assert files_in(store.path) == files
    assert is_mapped(first.arrays[0].ctypes.data)
    assert is_mapped(second.arrays[0].ctypes.data)
    first.arrays[0][:] = 7
    assert (second.arrays[0] == 1).all()
    store.delete("t")
    del first, second
    assert files_in(store.path) == []


def test_options_that_only_look_equal_do_not_share_a_matrix(store, samples):
    store.put(pd.DataFrame({1: [1], "1": [2], "x": [3]}), name="t")
    assert [samples("t", label=label).arrays[1].tolist() for label in (1, "1", [1])] == [[1], [2], [[1]]]


@pytest.mark.parametrize("options", [{"label": "c0"}, {}, {"batch_size": 2, "shuffle": True}])
def test_samples_pickle_small_however_wide_the_table(store, samples, options):
    frame = pd.DataFrame(np.arange(9000.0).reshape(3, 3000)).add_prefix("c").assign(text=["b", "a", "c"])
    got = samples(frame, features=list(frame)[1:], like=cd.tabular.coding(frame, label="c0"), **options)
    assert len(pickle.dumps(got)) < 1000
    store.delete(store.ls()[0].id)
    copy = pickle.loads(pickle.dumps(got))
    assert_same(copy.arrays, got.arrays)
    assert copy.coding == got.coding


def test_with_no_room_the_matrix_is_private():
    store = cd.connect(limit="1MiB")
    store.put(pd.DataFrame(np.ones((25_000, 4))), name="t")
    files = files_in(store.path)
    with cd.resolver_context({"crossdock::DataFrame": cd.tabular.samples}):
        got = store.get("t", label=3)
    assert [file for file in files_in(store.path) if "note" not in file] == files
    assert_same(pickle.loads(pickle.dumps(got)).arrays, (np.ones((25_000, 3), "f4"), np.ones(25_000, "f4")))


def test_stored_columns_are_viewed_in_place(samples):
    numbers = np.arange(20_000)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(numbers.reshape(-1, 1).astype("f4"))
    table = pa.table({"n": numbers, "v": tensors})
    frame = pd.DataFrame(
        {"n": numbers, "m": pd.array(numbers, "Int64"), "v": list(tensors.to_numpy_ndarray())}
    )
    for source in (table, frame):
        arrays = [*samples(source).arrays.values(), *samples(source, data="v").arrays]
        for array in arrays:
            assert "/objects/" in mapping_of(array.ctypes.data)
            assert array.flags.writeable


def test_a_dataset_keeps_its_structure(store):
    fields = ({"a": np.arange(4), "t": np.array(list("abcd"))}, np.ones((4, 2)))
    oid = store.put(cd.tabular.build_dataset(fields, cd.default_builder_context))
    assert_same(store.get(oid), fields)
    with cd.resolver_context({"crossdock::Dataset": cd.tabular.samples}):
        assert_same(store.get(oid).take([2]), ({"a": np.array([2]), "t": np.array(["c"])}, np.ones((1, 2))))
    with pytest.raises(cd.ConversionError, match=r"not of lengths \[1, 2\]"):
        cd.tabular.build_dataset((np.ones(1), np.ones(2)), cd.default_builder_context)


def test_an_arrow_table_is_prepared_without_a_framework(store):
    store.put(pa.table({"x": [1.5], "y": ["a"]}), name="t")
    code = "print(cd.tabular.coding('t', label='y').classes, 'torch' in sys.modules)"
    assert run(code) == "['a'] False"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("at", [0, 31, 32, 99])
def test_a_fault_is_found_in_its_own_column_among_many_that_are_read_together(store, order, at):
    def first_row(value, **options):
        numbers = np.ones((1000, 100), order=order)
        numbers[0, at] = value
        node = store.node(store.put(pd.DataFrame(numbers, copy=False)))
        return cd.tabular.samples(node, cd.default_resolver_context, stack=True, **options).arrays[0][0]

    with pytest.raises(cd.ConversionError, match=f"column {at} holds 1e\\+300"):
        first_row(1e300)
    assert first_row(np.nan, missing=7).tolist() == [7 if each == at else 1 for each in range(100)]
