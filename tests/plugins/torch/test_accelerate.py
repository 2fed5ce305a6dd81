"""Accelerate reads ahead on one process too. Jobs of several are in test_ranks.py."""

import copy
import functools
import pickle

import pytest
from accelerate import PartialState
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import ChainDataset, DataLoader

from support import epochs
from support.epochs import put_numbered, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")  # torchdata calls it
FORKED = {"num_workers": 1, "multiprocessing_context": "fork"}


@pytest.fixture
def get(store):
    PartialState(cpu=True)
    put_numbered(store, 48)
    return functools.partial(store.get, framework="torch", label="y")


def prepared(batches, how=(), **settings):
    loader = DataLoader(batches, **{"batch_size": None} | dict(how))
    return prepare_data_loader(loader, **{"put_on_device": True} | settings)


@pytest.mark.parametrize("dispatches", [True, False])
@pytest.mark.parametrize("name", ["table", "stream"])
def test_a_loaded_position_outlasts_a_look(get, name, dispatches):
    read = functools.partial(prepared, dispatch_batches=dispatches)
    epochs.check_a_loaded_position_outlasts_a_look(functools.partial(get, name), 3, read)


@pytest.mark.parametrize(("name", "size", "how"), [("table", 4, {}), ("stream", None, {"batch_size": 4})])
def test_the_state_counts_what_the_loop_has_received(get, name, size, how):
    batches, resumed = (get(name, batch_size=size) for _ in range(2))
    loader = prepared(batches, how)
    states = [batches.state_dict() for _ in loader]
    assert [(state["epoch"], state["rows"]) for state in states] == [
        *((0, n) for n in range(4, 48, 4)),
        (1, 0),
    ]
    resumed.load_state_dict(states[2])
    assert rows_of(prepared(resumed, how)) == list(range(12, 48))


def test_passes_with_and_without_it_share_one_count(get):
    batches, plain = (get("table", batch_size=4, shuffle=True, seed=0) for _ in range(2))
    loader, with_workers = prepared(batches), prepared(batches, FORKED)
    readers = [loader, batches, with_workers, DataLoader(batches, batch_size=None, **FORKED), loader, loader]
    found = [*map(rows_of, readers), rows_of(pickle.loads(pickle.dumps(batches)))]
    assert found == [rows_of(plain) for _ in found]


@pytest.mark.parametrize("how", [{}, FORKED])
def test_its_stateful_loader_resumes(get, how):
    def loader(seed):
        return prepared(
            get("table", batch_size=4, shuffle=True, seed=seed), how, use_stateful_dataloader=True
        )

    unbroken, resumed = loader(1), loader(2)
    rows_of(unbroken)
    rows_of(going := iter(unbroken), 3)
    resumed.load_state_dict(copy.deepcopy(unbroken.state_dict()))
    assert [rows_of(resumed), rows_of(resumed)] == [rows_of(going), rows_of(unbroken)]


def test_what_would_lose_rows_is_refused(get):
    two = {"dispatch_batches": False, "num_processes": 2, "process_index": 1}
    with pytest.raises(ValueError, match="local=True"):
        rows_of(prepared(get("table", batch_size=4, local=True), {"batch_size": 1}, **two))
    with pytest.raises(ValueError, match="register_for_checkpointing"):
        rows_of(
            prepared(
                get("table", batch_size=4), FORKED | {"batch_size": 1}, use_stateful_dataloader=True, **two
            )
        )
    rows_of(prepared(ChainDataset([hidden := get("table", batch_size=4)])), 2)
    with pytest.raises(ValueError, match="read these batches ahead"):
        hidden.state_dict()
