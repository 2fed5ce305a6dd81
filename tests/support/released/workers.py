"""States that torchdata has collected from the batches in each worker, and the rows that follow them."""

import itertools
import pickle
import tempfile

from torchdata.stateful_dataloader import StatefulDataLoader

from support.released.states import filled, rows_of

_OPTIONS = {"label": "row", "batch_size": 4, "shuffle": True, "rank": 1, "world_size": 2, "remainder": "pad"}


def _loader(store, source, seed):
    batches = store.get(source, framework="torch", seed=seed, **_OPTIONS)
    return StatefulDataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork")


def write(folder):
    states = {}
    with tempfile.TemporaryDirectory() as temporary:
        store = filled(temporary)
        for source in ("table", "stream"):
            loader = _loader(store, source, seed=7)
            list(loader)
            list(itertools.islice(loader, 3))
            states[source] = loader.state_dict()
    (folder / "states.pickle").write_bytes(pickle.dumps(states, 4))


def read(folder):
    """For each state, the rest of its epoch and the epoch after."""
    given = {}
    with tempfile.TemporaryDirectory() as temporary:
        store = filled(temporary)
        for source, state in pickle.loads((folder / "states.pickle").read_bytes()).items():
            loader = _loader(store, source, seed=0)
            loader.load_state_dict(state)
            given[source] = [rows_of(loader), rows_of(loader)]
    return given
