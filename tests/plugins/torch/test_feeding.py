"""Datasets with `device=`. Each test with a `device` runs on the CPU, and on a GPU where there is one."""

import functools
import gc
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import crossdock as cd
from crossdock_torch import _cuda, _datasets, _feeding
from support.numbered import FRAME, ROWS, X, epoch
from support.processes import files_in

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")

GRID = torch.arange(ROWS * 6).reshape(ROWS, 2, 3)
ODD = TensorDataset(
    *(GRID.to(dtype) for dtype in (torch.bool, torch.int8, torch.uint16, torch.bfloat16, torch.complex64)),
    *((GRID % 9).to(dtype) for dtype in (torch.float8_e4m3fn, torch.uint64, torch.complex128)),
    GRID[:, 0].T.contiguous().T,
    torch.empty(ROWS, 0),
)
TABLES = {
    "labelled": (FRAME, {"label": "y"}),
    "weighted": (pa.table(FRAME), {"label": "y", "weight": "a"}),
    "columns": (FRAME, {}),
    "arrow columns": (pa.table(FRAME), {"label": "y", "stack": False}),
    "big-endian": (pd.DataFrame({"a": np.arange(ROWS, dtype=">i4")}), {}),
    "odd dtypes and layouts": (ODD, {}),
    "no rows": (FRAME[:0], {"label": "y"}),
}


@pytest.fixture(params=["resident", "in the store", "staged"])
def fed(request, get, device, monkeypatch):
    """Gets a dataset that reaches the device in each of the three ways."""
    if request.param == "staged":
        monkeypatch.setattr(_cuda, "register", lambda *_: False)
        if device.type == "cpu":
            monkeypatch.setattr(_cuda, "view", lambda *_, registered: None)
    return functools.partial(get, device=device, resident=request.param == "resident")


def plain(value, device="cpu"):
    """`value` as Python values that compare exactly. Its tensors must be on `device`."""
    if isinstance(value, torch.Tensor):
        assert value.device == torch.device(device)
        return value.dtype, value.shape, value.cpu().tolist()
    if isinstance(value, dict):
        return {key: plain(each, device) for key, each in value.items()}
    return type(value)(plain(each, device) for each in value) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("batching", [{}, {"shuffle": True, "seed": 3, "drop_last": True}], ids=len)
def test_batches_are_those_of_the_host(get, fed, device, table, batching, monkeypatch):
    monkeypatch.setattr(_feeding, "ORDER_ROWS", 20)
    value, options = TABLES[table]
    host, there = (each(value, batch_size=8, **options, **batching) for each in (get, fed))
    assert len(there) == len(host)
    for _ in range(2):
        assert plain(list(there), device) == plain(list(host))
    assert plain(there.tensors, device) == plain(host.tensors)
    assert there.coding == host.coding


def test_the_devices_own_shuffle_is_new_each_epoch_and_follows_torchs_seed(fed, get, device):
    options = {"label": "y", "batch_size": 8, "shuffle": True}
    torch.manual_seed(1)
    batches = fed(FRAME, **options)
    first, second = epoch(batches), epoch(batches)
    assert sorted(first) == sorted(second) == list(range(ROWS))
    assert sorted(first) != first != second
    batches.set_epoch(1)
    assert epoch(batches) == second
    torch.manual_seed(1)
    assert epoch(get(FRAME, device=device, **options)) == first
    assert epoch(fed(FRAME, **options)) != first
    assert len(set(epoch(fed(FRAME, drop_last=True, **options)))) == 48


def test_text_stays_with_its_row(fed):
    batches = list(fed(FRAME, batch_size=8, shuffle=True))
    assert [text for batch in batches for text in batch["text"]] == [
        f"t{y:02}" for batch in batches for y in batch["y"].tolist()
    ]
    assert len(batches) == 7


def test_a_table_too_long_for_the_devices_shuffle_takes_the_hosts(get, device, monkeypatch):
    monkeypatch.setattr(_feeding, "DEVICE_SHUFFLE_ROWS", ROWS - 1)
    orders = []
    for where in ({}, {"device": device}):
        torch.manual_seed(1)
        orders.append(epoch(get(FRAME, label="y", batch_size=8, shuffle=True, **where)))
    assert orders[0] == orders[1]


def test_batches_are_the_callers_to_change(fed):
    batches = fed(FRAME, label="y", batch_size=ROWS)
    for x, y in batches:
        x.zero_()
        y.zero_()
    assert epoch(batches) == list(range(ROWS))


def test_single_rows_and_a_stock_loader(fed, get, device):
    host, there = get(FRAME, label="y"), fed(FRAME, label="y")
    assert isinstance(there, TensorDataset)
    for index in (3, -1, slice(1, 9, 2), [5, -2], [], np.array([7], np.uint8), torch.arange(ROWS) > 47):
        assert plain(there[index], device) == plain(host[index])
    assert plain(list(DataLoader(there, 16)), device) == plain(list(DataLoader(host, 16)))
    for index in (ROWS, -ROWS - 1, [0, ROWS], [0.5]):
        with pytest.raises(IndexError, match=r"out of bounds|integers"):
            there[index]


def test_tensors_are_writable_and_a_put_sees_what_the_dataset_yields(fed, store):
    dataset = fed(FRAME, label="y")
    dataset.tensors[1].add_(100)
    assert dataset[0][1] == (100 if dataset.resident else 0)
    assert store.get(store.put(dataset))[1].tolist() == dataset[:][1].tolist()


def test_it_pickles_as_a_handle_and_outlives_its_name(fed, store):
    batches = fed(FRAME, label="y", batch_size=8, shuffle=True)
    store.delete(store.ls()[0].id)
    pickled = pickle.dumps(batches)
    assert len(pickled) < 1500
    twin = pickle.loads(pickled)
    assert (epoch(twin), twin.resident) == (epoch(batches), batches.resident)
    del batches, twin
    assert files_in(store.path) == []


def test_with_no_store_rows_are_staged(device, staged):
    batches = cd.convert(FRAME, framework="torch", label="y", batch_size=ROWS, device=device, resident=False)
    assert epoch(batches) == list(range(ROWS))
    assert X.nbytes in staged


@pytest.mark.parametrize("seed", [None, 5])
def test_on_the_cpu_workers_share_an_epoch(get, seed):
    batches = get(FRAME, label="y", batch_size=8, shuffle=True, seed=seed, device="cpu")
    batches.set_epoch(2)
    loader = DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork")
    assert epoch(loader) == epoch(batches)


def test_a_gpus_dataset_refuses_workers(get, monkeypatch):
    rows = get(FRAME, label="y", device="cpu")
    rows._placement = rows._placement._replace(device=torch.device("cuda", 0))
    monkeypatch.setattr(_datasets, "get_worker_info", object)
    with pytest.raises(cd.ConversionError, match="num_workers=0"):
        rows[0]


@pytest.mark.parametrize("table", ["labelled", "columns", "arrow columns"])
def test_rows_in_the_store_are_gathered_in_place_until_the_dataset_goes(get, registrar, staged, table):
    value, options = TABLES[table]
    gc.collect()
    batches = iter(get(value, batch_size=8, shuffle=True, device="cpu", resident=False, **options))
    next(batches)
    assert FRAME.y.to_numpy().tobytes() in registrar.content()
    assert staged == []
    del batches
    assert registrar.ranges == {}
    assert registrar.calls[-2:] == ["synchronize", "unregister"]


def test_a_resident_table_is_registered_only_for_its_transfer(get, registrar, staged, monkeypatch):
    monkeypatch.setattr(_feeding, "WORTH_PINNING", 0)
    batches = get(FRAME, label="y", batch_size=8, device="cpu", resident=True)
    assert (registrar.calls.count("register"), registrar.ranges, staged) == (1, {}, [])
    assert epoch(batches) == list(range(ROWS))


@pytest.mark.parametrize(("free", "resident"), [(1600, True), (1599, False)])
def test_by_default_a_table_may_take_half_of_the_free_memory(get, device, monkeypatch, free, resident):
    monkeypatch.setattr(_cuda, "free_memory", lambda device: free)
    assert get(FRAME, label="y", batch_size=8, device=device).resident is resident


def test_on_the_cpu_the_default_is_no_copy(get):
    assert not get(FRAME, label="y", device="cpu").resident
    assert not get(FRAME, label="y").resident


def test_a_table_that_turns_out_not_to_fit(get, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(_cuda, "free_memory", lambda device: 1 << 30)
    monkeypatch.setattr(_feeding, "sent", full)
    with pytest.raises(cd.ConversionError, match=r"800 bytes do not fit .* resident=False"):
        get(FRAME, label="y", device="cpu", resident=True)
    batches = get(FRAME, label="y", batch_size=8, device="cpu")
    assert (batches.resident, epoch(batches)) == (False, list(range(ROWS)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resident": True}, "resident= needs device="),
        ({"device": "cpu", "resident": "no"}, "resident= takes True, False or None"),
        ({"device": ["cpu", "cpu"]}, "feeds one device"),
    ],
)
def test_bad_options_are_named(get, options, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(FRAME, label="y", **options)
