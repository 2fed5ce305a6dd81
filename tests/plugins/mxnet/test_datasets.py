import pickle

import mxnet as mx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mxnet import gluon, nd
from mxnet.gluon.data import ArrayDataset, DataLoader, Dataset, SimpleDataset

import crossdock as cd
from support.numbered import FRAME, ROWS, X, Y


def plain(value):
    """Types, dtypes and values in a form that == compares."""
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    array = value.asnumpy() if isinstance(value, nd.NDArray) else value
    return isinstance(value, nd.NDArray), array.dtype.name, array.tolist()


def arrays(*values):
    return plain([nd.array(each, dtype=each.dtype) for each in values])


def epoch(loader):
    rows = []
    for x, y in loader:
        rows += y.asnumpy().tolist()
        assert plain([x, y]) == arrays(X[rows[-len(y) :]], Y[rows[-len(y) :]])
    return rows


@pytest.mark.parametrize("table", [FRAME, pa.table(FRAME), pa.record_batch(FRAME)], ids=type)
def test_a_table_with_a_label_is_an_array_dataset(get, table):
    dataset, theirs = get(table, label="y"), ArrayDataset(nd.array(X), Y)
    assert isinstance(dataset, ArrayDataset)
    assert len(dataset) == len(list(dataset)) == ROWS
    for index in (3, -1, np.int64(2)):
        assert plain(dataset[index]) == plain(theirs[index])
    for rows in (slice(1, 9, 2), [5, 1], np.array([2])):
        assert plain(dataset[rows]) == arrays(X[rows], Y[rows])
    assert plain(dataset.arrays) == arrays(X, Y)
    assert dataset.coding.features == ["a", "text"]


def test_without_a_label_a_sample_has_a_value_for_each_column(get):
    dataset = get(FRAME, exclude="text")
    assert dataset[1] == (0.5, 1)
    assert plain(next(iter(DataLoader(dataset, 2)))) == arrays(np.array([0, 0.5]), Y[:2])


def test_the_table_options_apply(store, get):
    store.put(FRAME, name="train")
    later = FRAME[[False] * 48 + [True] * 2].assign(a=[np.nan, 0.1], w=2)
    got = get(
        later,
        label="y",
        weight="w",
        features=["a", "text"],
        dtype="float64",
        missing=-1,
        like=cd.tabular.coding("train", label="y"),
    )
    assert plain(got.arrays) == arrays(np.array([[-1, 48], [0.1, 49]]), Y[48:], np.array([2, 2], "f4"))
    images = get(pd.DataFrame({"image": list(np.ones((4, 2, 3), "u1")), "y": 1}), data="image", label="y")
    assert next(iter(DataLoader(images, 3)))[0].shape == (3, 2, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"sample\['text'\], MXNet has no dtype for text.*exclude="),
        ({"exclude": "text"}, r"sample\['small'\], MXNet has no dtype for int16.*dtype="),
        ({"label": "y", "label_dtype": "uint16"}, r"sample\[1\], MXNet has no dtype for uint16"),
    ],
)
def test_a_dtype_that_mxnet_lacks_names_its_column(get, options, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(FRAME.assign(small=np.int16(1)), **options)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 2, "thread_pool": True}])
def test_a_data_loader_shuffles_and_batches(get, workers):
    rows = epoch(DataLoader(get(FRAME, label="y"), 8, shuffle=True, **workers))
    assert sorted(rows) == Y.tolist() != rows


def test_the_methods_of_a_gluon_dataset_work(get):
    dataset = get(FRAME, label="y")
    assert epoch(DataLoader(dataset.shard(2, 1).filter(lambda row: row[1] % 10 == 0).take(2), 8)) == [30, 40]
    assert dataset.transform_first(lambda x: x * 2)[1][0].asnumpy().tolist() == [1, 2]


def test_changing_a_sample_leaves_other_gets_alone(store):
    store.put(pd.concat([FRAME] * 1000), name="table")
    first, second = (store.get("table", framework="mxnet", label="y") for _ in range(2))
    first[0][0][:] = 9
    assert [each[0][0].asnumpy().tolist() for each in (first, second)] == [[9, 9], [0, 0]]


@pytest.mark.parametrize(
    "values", [np.asfortranarray(X), X.astype("i1"), X.astype(">f8")], ids=["F", "int8", "big"]
)
def test_rows_that_mxnet_cannot_view_keep_their_values(get, values):
    row = get(ArrayDataset(values))[-2].asnumpy()
    assert (row.dtype.name, row.tolist()) == (values.dtype.name, values[-2].tolist())


def test_a_dataset_may_be_larger_than_an_ndarray():
    values = np.zeros((2**16, 2**15), np.uint8)  # whose pages are never touched
    values[-1, -1] = 7
    assert cd.convert(ArrayDataset(values), framework="mxnet")[-1][-1].asscalar() == 7


@pytest.mark.parametrize("options", [{}, {"batch_size": 4, "shuffle": True}])
def test_a_dataset_pickles_as_a_handle(get, options):
    dataset = get(pd.concat([FRAME] * 1000), label="y", **options)
    if not options:
        assert dataset[1][1] == 1
    assert len(pickle.dumps(dataset)) < 2000
    assert plain(next(iter(pickle.loads(pickle.dumps(dataset))))) == plain(next(iter(dataset)))


def test_whole_batches_are_shuffled_anew_each_epoch(get):
    batches = get(FRAME, label="y", batch_size=8, shuffle=True, seed=1)
    first, second = epoch(batches), epoch(batches)
    assert (len(batches), sorted(first), sorted(second)) == (7, Y.tolist(), Y.tolist())
    assert first != second
    batches.set_epoch(1)
    assert epoch(batches) == second
    assert epoch(get(FRAME, label="y", batch_size=8, shuffle=True, seed=1)) == first
    assert len(epoch(get(FRAME, label="y", batch_size=8, drop_last=True))) == 48


def test_without_a_seed_the_shuffle_follows_numpy(get):
    orders = []
    for seed in (0, 0, 1):
        np.random.seed(seed)
        orders.append(epoch(get(FRAME, label="y", batch_size=8, shuffle=True)))
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize("whole_batches", [False, True])
@pytest.mark.parametrize("mode", ["classic", "numpy"])
def test_a_network_learns_from_a_table(get, request, mode, whole_batches):
    if mode == "numpy":
        request.getfixturevalue("numpy_mode")
    points = np.random.default_rng(0).normal(size=(200, 2))
    table = pd.DataFrame(points, columns=["u", "v"]).assign(side=np.where(points.sum(1) > 0, "up", "down"))
    dataset = get(table, label="side")
    batches = get(table, label="side", batch_size=20) if whole_batches else DataLoader(dataset, 20)
    net, loss = gluon.nn.Dense(2), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    for _ in range(3):
        for x, y in batches:
            with mx.autograd.record():
                error = loss(net(x), y)
            error.backward()
            trainer.step(len(y))
    x, y = dataset.arrays
    assert (net(x).asnumpy().argmax(1) == y.asnumpy()).mean() > 0.95


class Reusing(Dataset):
    """Returns the same buffer for every sample."""

    def __init__(self):
        self.buffer = nd.zeros(2, dtype="float64")

    def __len__(self):
        return 3

    def __getitem__(self, index):
        self.buffer[:] = index
        return {"x": self.buffer, "rest": (index, [index / 2, 1.0], f"n{index}")}


class Doubling(ArrayDataset):
    def __getitem__(self, index):
        return tuple(2 * value for value in super().__getitem__(index))


def test_datasets_can_be_put(store, get):
    for dataset in (
        ArrayDataset(nd.array(X), nd.array(Y, dtype="int64")),
        ArrayDataset(X, Y.tolist()),
        SimpleDataset(list(zip(X, Y, strict=True))),
        get(FRAME, label="y"),
        get(FRAME, label="y", batch_size=8),
    ):
        assert plain(get(dataset).arrays) == arrays(X, Y)
    assert plain(get(Doubling(X, Y)).arrays) == arrays(2 * X, 2 * Y)
    assert plain(get(ArrayDataset(X, Y).take(2).transform_first(np.negative)).arrays) == arrays(-X[:2], Y[:2])
    assert plain(get(ArrayDataset(X))[3]) == plain(nd.array(X[3]))
    assert epoch(get(ArrayDataset(X, Y), batch_size=7)) == Y.tolist()
    got = store.get(store.put(Reusing()))
    assert (got["x"].dtype, got["x"][:, 0].tolist()) == (np.float64, [0, 1, 2])
    assert [field.tolist() for field in got["rest"]] == [
        [0, 1, 2],
        [[0, 1], [0.5, 1], [1, 1]],
        ["n0", "n1", "n2"],
    ]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (Dataset(), "no __len__"),
        (SimpleDataset([]), "no samples"),
        (SimpleDataset([(X[0],), (X[:2],)]), r"sample\[0\] is float32 .*\(2,\).*\(2, 2\) at index 1"),
        (SimpleDataset([1, 0.5]), "of type int .* of type float at index 1"),
        (SimpleDataset([[2**60 + 1, 0.5]]), "of type list"),
        (SimpleDataset([2**70]), "does not fit int64"),
        (SimpleDataset([(None,)]), r"sample\[0\] is of type NoneType"),
    ],
)
def test_a_dataset_that_cannot_be_stored_says_why(store, dataset, message):
    with pytest.raises(cd.ConversionError, match=message):
        store.put(dataset)
    assert store.ls() == []


def test_a_misspelt_option_lists_those_that_exist(get):
    with pytest.raises(TypeError, match=r"unknown option 'lable'.*Did you mean 'label'"):
        get(FRAME, lable="y")
