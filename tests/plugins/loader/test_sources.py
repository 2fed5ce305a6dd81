"""Stored objects, __getitems__, and functions."""

import array
import ctypes
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_loader import FunctionSource, Loader

FRAME = pd.DataFrame({"a": [1.0, 2.0, 3.0], "text": ["x", "yy", "z"], "kind": ["q", "p", "q"]})


def test_a_stored_table_is_coded_by_its_options_and_outlives_its_name(store, way):
    store.put(FRAME, name="table")
    with Loader("table", 2, sampler=[2, 0, 1], label="kind", exclude="text", **way) as loader:
        store.delete("table")
        store.gc()
        batches = [(x.tolist(), y.tolist(), x.dtype, x.ctypes.data % 64) for x, y in loader]
    assert batches == [([[3], [1]], [1, 1], "float32", 0), ([[2]], [0], "float32", 0)]


@pytest.mark.parametrize("make", [lambda frame: frame, pa.Table.from_pandas, cd.put])
def test_a_table_without_a_label_is_a_dict_of_columns(make):
    (batch,) = Loader(make(FRAME), 3, sampler=[1, 2, 0])
    assert (batch["a"].tolist(), batch["text"]) == ([2, 3, 1], ["yy", "z", "x"])


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda x: x.astype(">i4")])
def test_a_tensor_comes_by_id_handle_or_node_or_as_it_is(store, layout):
    values = layout(np.arange(24).reshape(4, 3, 2))
    oid = store.put(values)
    for source in (oid, store.node(oid), store.node(oid).handle, values):
        (batch,) = Loader(source, 2, sampler=[3, 1])
        assert (batch.tolist(), batch.dtype.isnative) == (values[[3, 1]].tolist(), True)


def test_a_stored_dataset_keeps_its_structure_and_its_rows_can_be_transformed(store, way):
    with cd.builder_context() as builders:
        store.put(cd.tabular.build_dataset(({"v": np.eye(3)}, np.arange(3)), builders), name="set")

    def double(index, row):
        row[0]["v"] *= 2  # in place, which must not reach a later epoch
        return row[0], row[1] + index

    with Loader("set", 3, transform=double, **way) as loader:
        for ((x, y),) in (loader, loader):
            assert (x["v"].tolist(), y.tolist()) == ((2 * np.eye(3)).tolist(), [0, 2, 4])


@pytest.mark.parametrize("how", [{}, {"num_workers": 1, "mode": "process"}])
def test_partitions_are_one_source_with_one_coding(store, how):
    store.assemble([store.put(FRAME[:1]), store.put(FRAME[1:])], name="table")
    store.assemble([store.put(np.eye(3)[:2]), store.put(np.eye(3)[2:])], name="tensor")
    with (
        Loader("table", 3, label="kind", **how) as table,
        Loader("tensor", 2, sampler=[2, 0], **how) as tensor,
    ):
        ((x, y),), (rows,) = table, tensor
    assert (x.tolist(), y.tolist()) == ([[1, 0], [2, 1], [3, 2]], [1, 0, 1])
    assert rows.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_names_are_looked_up_in_the_given_store(tmp_path):
    other = cd.connect(tmp_path / "other")
    other.put(FRAME, name="train")
    other.put(FRAME[2:], name="valid")
    ((x, y),) = Loader("valid", store=other, label="kind", like="train")
    assert (x.tolist(), y.tolist()) == ([[3, 2]], [1])
    with pytest.raises(cd.ObjectNotFound):
        Loader("valid")


def test_a_stream_is_refused_with_what_to_do_instead(store):
    with store.stream("events") as writer:
        writer.write(np.ones(2))
    with pytest.raises(cd.ConversionError, match=r"a stream has none\. Get the stream with batch_size="):
        Loader("events")


def test_what_has_no_rows_is_refused(store):
    with pytest.raises(cd.ConversionError, match="not a crossdock::Dict"):
        Loader(store.put({"a": np.ones(2)}))
    with pytest.raises(TypeError, match="label"):
        Loader(store.put(FRAME), lable="kind")


class Batched:
    def __init__(self, getitems):
        self.__getitems__ = getitems

    def __len__(self):
        return 5

    def __getitem__(self, index):
        return -index


def test_getitems_is_called_once_for_a_batch():
    calls = []
    loader = Loader(Batched(lambda indices: calls.append(indices) or [10 * n for n in indices]), 3)
    assert ([batch.tolist() for batch in loader], calls) == ([[0, 10, 20], [30, 40]], [[0, 1, 2], [3, 4]])
    assert next(iter(Loader(Batched(None), 3))).tolist() == [0, -1, -2]


@pytest.mark.parametrize(
    ("getitems", "error", "message"),
    [
        (lambda indices: indices[1:], cd.ConversionError, "samples 0, 1, 2: .* gave 2 samples for 3 indices"),
        (lambda indices: dict.fromkeys("xyz", indices), cd.ConversionError, "not a dict"),
        (lambda indices: [1 / (n - 1) for n in indices], ZeroDivisionError, r"loading sample 1\."),
        (lambda indices: [1 / (len(indices) - 3)], ZeroDivisionError, "the samples 0, 1, 2"),
    ],
)
def test_a_fault_in_getitems_names_its_samples(getitems, error, message):
    with pytest.raises(error, match=message):
        list(Loader(Batched(getitems), 3))


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        iter,
        bytes,
        bytearray,
        np.array,
        lambda numbers: array.array("d", numbers),
        lambda numbers: memoryview(array.array("i", np.repeat(numbers, 2).tolist()))[::2],
        lambda numbers: (ctypes.c_short * 6)(*numbers),
        lambda numbers: [numbers[:3], numbers[3:]],
        lambda numbers: np.asfortranarray(np.reshape(numbers, (2, 3))),
    ],
)
def test_a_function_may_give_any_buffer_or_iterable(form):
    (batch,) = Loader(FunctionSource(lambda n: form(range(6 * n, 6 * n + 6)), lambda: 2, lambda: (2, 3)), 2)
    np.testing.assert_array_equal(batch, np.arange(12, dtype="float32").reshape(2, 2, 3), strict=True)


@pytest.mark.parametrize(
    ("sample", "dtype", "message"),
    [
        ([1] * 5, "float32", r"shape \(5,\), but sample_dims is \(2, 3\)"),
        (np.ones((3, 2)), "float32", r"shape \(3, 2\)"),
        ([[1, 2, 3], [1]], "float32", "different lengths"),
        ("123456", "float32", "a str"),
        (["1"] * 6, "float32", "not numbers"),
        (None, "float32", "None"),
        ([2**24 + 1] * 6, "float32", "16777217, which float32 cannot"),
        ([2**53 + 1] * 6, "float64", "float64 cannot"),
        ([2**53 + 1, *[0.5] * 5], "float64", "among floats"),
        ([1e300] * 6, "float32", "float32 cannot"),
        ([0.5] * 6, "int64", "0.5"),
        ([-1] * 6, "uint64", "-1"),
        ([1j] * 6, "float32", "complex"),
    ],
)
def test_a_functions_sample_that_does_not_fit_is_named(sample, dtype, message):
    source = FunctionSource(lambda index: sample if index else [0] * 6, 2, (2, 3), dtype=dtype)
    with pytest.raises(cd.ConversionError, match=f"^sample 1: .*{message}"):
        list(Loader(source))


def test_a_function_source_is_stored_as_its_samples(store):
    oid = store.put(FunctionSource(lambda index: [index, 2**40], 2, 2, dtype="int64"))
    assert store.get(oid).tolist() == [[0, 2**40], [1, 2**40]]


MODULE = """
import threading
import {neighbour}
lock = threading.Lock()  # which cannot be pickled
def get(index):
    with lock:
        return [index * {neighbour}.FACTOR]
def count(): return 3
def dims(): return (1,)
"""


def test_modules_of_one_name_in_two_directories_stay_apart(tmp_path, monkeypatch, way):
    monkeypatch.setattr(sys, "path", list(sys.path))
    sources = []
    for factor in (2, 3):
        (folder := tmp_path / f"it's {factor}").mkdir()
        (folder / "json.py").write_text(MODULE.format(neighbour=f"times_{factor}"))
        (folder / f"times_{factor}.py").write_text(f"FACTOR = {factor}")
        sources.append(FunctionSource.from_module("json", folder, "get", "count", "dims"))
    assert one_column(sources[0], **way) == [0, 2, 4]
    assert one_column(sources[1]) == [0, 3, 6]
    assert hasattr(sys.modules["json"], "dumps")
    with pytest.raises(ValueError, match="no function 'size'"):
        FunctionSource.from_module("json", folder, "get", "size", "dims")
    with pytest.raises(ModuleNotFoundError, match="no module 'os' in"):
        FunctionSource.from_module("os", folder, "get", "count", "dims")


def one_column(source, **how):
    with Loader(source, **how) as loader:
        return [batch.item() for batch in loader]
