"""The order of an epoch is the same with any workers and device, and loaders resume in it."""

import copy
import functools
import pickle
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from support import epochs
from support.epochs import put_numbered, rows_of

pytestmark = [
    pytest.mark.filterwarnings("ignore:'set_vital' is deprecated"),  # torchdata calls it
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),  # more workers than cores
]
FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}
WORKERS = {"none": {}, "forked": FORKED, "persistent": FORKED | {"persistent_workers": True}}


@pytest.fixture
def get(store):
    put_numbered(store, 50)
    return functools.partial(store.get, framework="torch", label="y")


@pytest.fixture
def make(get):
    return functools.partial(get, "table", batch_size=4, shuffle=True, seed=1)


def passes(batches, count):
    return [rows_of(batches) for _ in range(count)]


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("table", {}),
        ("table", {"device": "cpu"}),
        ("table", {"device": "cpu", "resident": True}),
        ("stream", {}),
        ("stream", {"device": "cpu"}),
    ],
)
def test_ranks_share_an_epoch_and_others_resume_it(get, name, options, shuffle):
    make = functools.partial(get, name, **options)
    epochs.check_ranks_share_the_rows(make, shuffle)
    epochs.check_resuming_on_other_ranks(make, shuffle)


@pytest.mark.parametrize("workers", ["forked", "persistent"])
@pytest.mark.parametrize("name", ["table", "stream"])
def test_a_seed_fixes_each_epoch_under_workers(get, name, workers):
    make = functools.partial(get, name, batch_size=4, shuffle=True, seed=1)
    loader, found = DataLoader(make(), batch_size=None, **WORKERS[workers]), []
    for seed in (0, 0, 7):  # with the same one, torch gives two sets of workers the same seeds
        torch.manual_seed(seed)
        found.append(rows_of(loader))
    assert found == passes(make(), 3)
    assert len(set(map(tuple, found))) == 3


@pytest.mark.parametrize("workers", ["forked", "persistent"])
@pytest.mark.parametrize("name", ["table", "stream"])
def test_passes_with_and_without_workers_share_one_count(get, name, workers):
    make = functools.partial(get, name, batch_size=4, shuffle=True, seed=1)
    batches = make()
    loader = DataLoader(batches, batch_size=None, **WORKERS[workers])
    found = [rows_of(each) for each in (loader, loader, batches, loader, batches, batches, loader)]
    found.append(rows_of(pickle.loads(pickle.dumps(batches))))
    assert found == passes(make(), 8)


def test_a_direct_pass_follows_the_epoch_that_workers_have_resumed(make):
    expected, earlier, batches = passes(make(), 2), make(), make(seed=2)
    rows_of(earlier, 3)
    batches.load_state_dict(earlier.state_dict())
    assert rows_of(DataLoader(batches, batch_size=None, **FORKED)) == expected[0][12:]
    assert rows_of(batches) == expected[1]


def test_spawned_workers_count_epochs_too(make):
    batches = make()
    spawned = DataLoader(batches, batch_size=None, num_workers=1, multiprocessing_context="spawn")
    forked = DataLoader(batches, batch_size=None, **FORKED)
    assert [rows_of(forked), rows_of(spawned), rows_of(forked)] == passes(make(), 3)


@pytest.mark.parametrize("workers", WORKERS)
def test_workers_follow_set_epoch_and_a_loaded_state(make, workers):
    expected, earlier = passes(make(), 4), make()
    batches = make(seed=2)
    loader = DataLoader(batches, batch_size=None, **WORKERS[workers])
    rows_of(loader)
    earlier.set_epoch(2)
    rows_of(earlier, 3)
    batches.load_state_dict(earlier.state_dict())
    batches.set_epoch(2)
    assert passes(loader, 2) == [expected[2][12:], expected[3]]
    for epoch in (1, 1, 2):
        batches.set_epoch(epoch)
        assert rows_of(loader) == expected[epoch]


@pytest.mark.parametrize("workers", WORKERS)
def test_the_epochs_go_on_after_one_call_of_set_epoch(make, workers):
    (batches := make()).set_epoch(1)
    loader = DataLoader(batches, batch_size=None, **WORKERS[workers])
    assert [*passes(loader, 2), rows_of(batches)] == passes(make(), 4)[1:]


@pytest.mark.parametrize(("workers", "stop"), [("none", 0), *((workers, 3) for workers in WORKERS)])
def test_a_loaded_position_outlasts_a_look(make, workers, stop):
    read = functools.partial(DataLoader, batch_size=None, **WORKERS[workers])
    epochs.check_a_loaded_position_outlasts_a_look(make, stop, read)


def test_workers_go_on_from_a_loaded_position_that_was_looked_at_without_them(make):
    rows_of(earlier := make(), 3)
    (batches := make()).load_state_dict(earlier.state_dict())
    next(iter(batches))
    assert rows_of(DataLoader(batches, batch_size=None, **FORKED)) == rows_of(make())[12:]


def test_set_epoch_does_not_split_the_workers_of_a_pass_that_has_begun(make):
    """Lightning makes its first iterator before it announces the epoch."""
    batches, moved = make(), torch.multiprocessing.get_context("fork").Event()
    loader = DataLoader(batches, batch_size=None, worker_init_fn=lambda at: at and moved.wait(60), **FORKED)
    begun = iter(loader)
    first = rows_of(begun, 1)
    batches.set_epoch(2)
    moved.set()
    assert [first + rows_of(begun), rows_of(loader)] == passes(make(), 3)[::2]


def test_the_parent_of_workers_has_no_state(make):
    batches = make()
    rows_of(DataLoader(batches, batch_size=None, **FORKED), 2)
    with pytest.raises(ValueError, match="StatefulDataLoader"):
        batches.state_dict()
    batches.set_epoch(1)
    assert batches.state_dict()["epoch"] == 1


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize(("name", "stop"), [("table", 3), ("table", 7), ("table", None), ("stream", 3)])
def test_a_stateful_loader_resumes_exactly(get, name, stop, workers):
    def loader(seed):
        batches = get(name, batch_size=4, shuffle=True, seed=seed, rank=1, world_size=2)
        return StatefulDataLoader(batches, batch_size=None, **WORKERS[workers])

    unbroken, resumed = loader(1), loader(2)
    first, second = rows_of(unbroken), iter(unbroken)
    rows_of(second, stop)
    state = copy.deepcopy(unbroken.state_dict())
    expected = [rows_of(second), rows_of(unbroken)] if stop else passes(unbroken, 2)
    resumed.load_state_dict(state)
    assert passes(resumed, 2) == expected
    assert sorted(expected[1]) != expected[1] != first


def test_a_stateful_loader_resumes_the_single_rows_of_a_stream(get):
    first, second = (StatefulDataLoader(get("stream"), batch_size=4, **FORKED) for _ in range(2))
    seen = rows_of(first, 3)
    second.load_state_dict(first.state_dict())
    assert sorted(seen + rows_of(second)) == list(range(50))


def test_copies_count_their_epochs_alone(make):
    batches = make()
    rows_of(batches)
    twin = DataLoader(pickle.loads(pickle.dumps(batches)), batch_size=None, **FORKED)
    assert passes(twin, 2) == passes(batches, 2)


def test_a_shuffle_on_the_device_gives_no_state_in_mid_epoch(make):
    on_device, on_host = make(device="cpu", seed=None), make()
    rows_of(on_device, 2)
    with pytest.raises(ValueError, match="shuffle on the device"):
        make(device="cpu", seed=None).load_state_dict(on_device.state_dict())
    rest = iter(on_host)
    next(rest)
    on_device.load_state_dict(on_host.state_dict())
    assert rows_of(on_device) == rows_of(rest)


@pytest.mark.parametrize("steps", [13, None], ids=["at the last batch", "after the loop"])
def test_a_shuffle_on_the_device_resumes_between_epochs(make, steps):
    stopped, resumed = (make(device="cpu", seed=None) for _ in range(2))
    rows_of(stopped, steps)
    resumed.load_state_dict(stopped.state_dict())
    if steps:
        assert rows_of(resumed) == []
    assert rows_of(resumed) == rows_of(stopped)


@pytest.mark.parametrize("options", [{}, {"device": "cpu"}, {"device": "cpu", "resident": True}])
def test_a_tensor_comes_in_batches_of_the_dtype(store, options):
    pixels = np.arange(30, dtype="u1").reshape(10, 3)
    how = {"framework": "torch", "batch_size": 2, "rank": 1, "world_size": 2} | options
    for dtype in ({}, {"dtype": "float32"}):
        batches = list(store.get(store.put(pixels), **how, **dtype))
        assert list(map(len, batches)) == [2, 2, 1]
        np.testing.assert_array_equal(
            torch.cat(batches), pixels[1::2].astype(dtype.get("dtype", "u1")), strict=True
        )


def test_epochs_that_are_made_ahead_keep_their_order(store):
    epochs.check_epochs_that_are_made_ahead(store, "torch")


def test_workers_are_forked_and_tensors_are_written_in_the_middle_of_a_pass(store):
    rows = 300_000
    dataset = store.get(store.put(epochs.numbered(rows)), framework="torch", label="y", batch_size=10_000)
    going = iter(dataset)
    assert rows_of((time.sleep(0.002) or batch for batch in going), 15) == list(range(rows // 2))
    assert rows_of(DataLoader(dataset, batch_size=None, **FORKED)) == list(range(rows))
    dataset.tensors[1].neg_()
    assert torch.equal(torch.cat([y for _, y in going]), -torch.arange(rows // 2, rows))
