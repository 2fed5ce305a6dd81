"""StoreWriter and StoreReader in one process. test_sharded_jobs.py has those with several ranks."""

import collections
import fractions
import pickle

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch import nn

import crossdock as cd
from crossdock_torch import StoreReader, StoreWriter
from support.processes import files_in, is_mapped, run

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")


class Patience:
    def __init__(self, left):
        self.left = left

    def state_dict(self):
        return {"left": self.left}

    def load_state_dict(self, state):
        self.left = state["left"]


@pytest.fixture
def no_pickles(monkeypatch):
    for owner, name in [(torch, "save"), (torch, "load"), (pickle, "loads"), (pickle, "dumps")]:
        monkeypatch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))


def save(state, name="job", **how):
    dcp.save(state, storage_writer=StoreWriter(name), **how)


def load(state, name="job", **how):
    dcp.load(state, storage_reader=StoreReader(name), **how)
    return state


def failure(work):
    with pytest.raises(dcp.CheckpointException) as caught:
        work()
    return caught.value.failures[0][0]


def job(steps):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    train(parts, steps)
    return parts


def train(parts, steps):
    for _ in range(steps):
        parts["optimizer"].zero_grad()
        parts["model"](torch.arange(6.0).reshape(2, 3)).pow(3).sum().backward()
        parts["optimizer"].step()
        parts["scheduler"].step()
    return [each.tolist() for each in parts["model"].state_dict().values()], parts["scheduler"].get_last_lr()


def values(number):
    return {
        "weights": torch.full((2, 3), number, dtype=torch.bfloat16).T,
        "nested": [{"scale": torch.tensor(number)}, fractions.Fraction(number, 3)],
        "none": torch.ones(0, 2),
        "plain": [number, [None, "text"]],
        "array": np.full(2, number),
        "arrays": [np.full(1, number)],
        "pair": (torch.tensor([number]), number),
        "by number": {1: number},
        "dtype": torch.int8 if number else torch.bool,
    }


@pytest.mark.parametrize("through_a_file", [False, True])
def test_every_kind_of_value_loads_as_it_was_without_pickle(store, tmp_path, no_pickles, through_a_file):
    save(values(7) | {"deep": {"patience": Patience(2)}})
    cd.save(store.handle("job"), path := tmp_path / "job.crossdock")
    loaded = load(values(0) | {"deep": {"patience": None}}, path if through_a_file else "job")
    assert loaded.pop("deep") == {"patience": {"left": 2}}
    assert repr(loaded) == repr(values(7))


def test_a_get_has_the_keys_and_classes_that_torch_flattens_away(store):
    class Logging(StoreWriter):
        def set_up_storage_writer(self, *args, **kwargs):
            super().set_up_storage_writer(*args, **kwargs)

    state = {"by number": {1: 2}, "empty": {}, "counts": collections.Counter({5: 1}), "list": [{}, 3]}
    dcp.save(state, storage_writer=Logging("job"))
    assert repr(store.get("job")) == repr(state)


@pytest.mark.parametrize("way", ["into", "load", "load a put"])
def test_training_goes_on_as_if_unbroken(store, way):
    unbroken = job(2)
    store.put(unbroken, name="job") if way == "load a put" else save(unbroken)
    resumed = job(1)
    store.get("job", framework="torch", into=resumed) if way == "into" else load(resumed)
    assert train(resumed, 3) == train(unbroken, 3)
    save(resumed)  # which torch refuses if the load has added a key


def test_the_whole_is_shared_and_needs_no_torch(store, tmp_path):
    save({"weights": torch.arange(100_000), "patience": Patience(2)})
    assert is_mapped(store.get("job")["weights"].ctypes.data)
    assert store.get("job", into={"patience": Patience(0)})["patience"].left == 2
    assert run("print(cd.get('job')['weights'].sum(), 'torch' in sys.modules)") == "4999950000 False"
    assert store.node(store.put(store.handle("job"))).typename == "crossdock::Dict"
    assert store.verify() == []


def test_nothing_is_left_of_a_checkpoint_that_is_deleted(store, no_cycle_collector):
    writer, reader = StoreWriter("job"), StoreReader("job")
    for step in range(2):
        dcp.save({"weights": torch.ones(100_000), "seen": np.full(100_000, step)}, storage_writer=writer)
        dcp.load(state := {"weights": torch.zeros(100_000), "seen": None}, storage_reader=reader)
        assert state["seen"][0] == store.get("job")["seen"][0] == step
    store.delete("job")
    assert files_in(store.path) == []


def test_async_save_stores_the_state_of_its_call(store):
    weights = torch.ones(1000)
    future = dcp.async_save({"weights": weights, "by number": {1: 2}}, storage_writer=StoreWriter("job"))
    weights += 1
    future.result()
    assert (store.get("job")["weights"].sum(), store.get("job")["by number"]) == (1000, {1: 2})


def test_pickle_needs_a_store_that_allows_it_on_both_sides(store):
    state = {"weights": torch.ones(2), "kind": float}
    save({"weights": torch.zeros(2)})
    assert "value['kind']: a type cannot be stored" in str(failure(lambda: save(state)))
    assert store.get("job")["weights"].tolist() == [0, 0]
    trusting = cd.connect(allow_pickle=True)
    dcp.save(state, storage_writer=StoreWriter("job", trusting))
    target = {"weights": torch.zeros(2), "kind": None}
    assert "unpickling can run any code" in str(failure(lambda: load(target)))
    assert target["weights"].tolist() == [0, 0]
    dcp.load(target, storage_reader=StoreReader("job", trusting))
    assert target["kind"] is float


def test_the_options_of_torchs_planners_apply(store):
    save(
        {"weights": torch.ones(2), "rest": {"a": 2}}, planner=dcp.DefaultSavePlanner(flatten_state_dict=False)
    )
    planner = dcp.DefaultLoadPlanner(flatten_state_dict=False, allow_partial_load=True)
    loaded = load({"weights": torch.zeros(2), "rest": None, "new": 5}, planner=planner)
    assert (loaded["weights"].tolist(), loaded["rest"], loaded["new"]) == ([1, 1], {"a": 2}, 5)


def test_a_planner_may_rename(store):
    class Renaming(dcp.DefaultSavePlanner):
        def set_up_planner(self, state_dict, storage_meta=None, is_coordinator=False):
            super().set_up_planner({"new": state_dict}, storage_meta, is_coordinator)

    save({"bias": torch.ones(1)}, planner=Renaming())
    assert store.get("job") == {"new": {"bias": 1}}


def test_a_full_store_keeps_the_earlier_checkpoint(store):
    save({"weights": torch.ones(2)})
    writer = StoreWriter("job", cd.connect(limit="1MiB"))
    error = failure(lambda: dcp.save({"weights": torch.ones(1 << 20)}, storage_writer=writer))
    assert (type(error), store.get("job")["weights"].tolist()) == (cd.StoreFull, [1, 1])


def test_mistakes_name_their_cause(store, tmp_path):
    store.put([1], name="list")
    cd.save([1], path := tmp_path / "list.crossdock")
    for work, message in [
        (lambda: load({"step": 0}, "absent"), "no object named 'absent'"),
        (lambda: load({"step": 0}, "list"), "not a dict"),
        (lambda: load({"step": 0}, path), "not a dict"),
        (lambda: load({"step": 0}, str(path)), "For the file, pass pathlib.Path"),
        (lambda: save({"eye": torch.eye(2).to_sparse()}), "only dense tensors"),
        (lambda: save({"step": 0}, use_collectives=False), "leave out use_collectives="),
        (lambda: StoreWriter(path), "takes a name in the store"),
        (lambda: StoreWriter("job", "/dev/shm"), "store= takes"),
        (lambda: StoreReader(None), "takes a name in the store or the Path"),
    ]:
        with pytest.raises((cd.CrossdockError, dcp.CheckpointException), match=message):
            work()
