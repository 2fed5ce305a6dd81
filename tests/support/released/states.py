"""The states of batches and Loaders, and the rows that follow them. A group is a framework, or "loader".

The data are stored anew, as they are after a restart.
"""

import itertools
import json
import tempfile

import numpy as np
import pandas as pd

import crossdock as cd
from support.released import as_numpy

_TABLE = {"label": "row", "features": ["size", "line"], "stack": True}
_SHUFFLED = {"shuffle": True, "seed": 7}
_MOST = 30  # batches that are read of a pass


def _rank(rank, world_size, remainder="pad"):
    return {"rank": rank, "world_size": world_size, "remainder": remainder}


# The source, its options, the whole passes and further batches before the state, and the options that change.
_CASES = {
    "unused": ("table", _TABLE | _SHUFFLED, 0, 0, {}),
    "in order": ("table", _TABLE, 0, 2, {}),
    "shuffled": ("table", _TABLE | _SHUFFLED, 1, 3, {"seed": None}),
    "between epochs": ("table", _TABLE | _SHUFFLED, 2, 0, {}),
    "at the last batch": ("table", _TABLE | _SHUFFLED, 0, 13, {}),
    "columns": ("table", _TABLE | _SHUFFLED | {"stack": False, "drop_last": True}, 0, 2, {"batch_size": 7}),
    "part": ("part", _TABLE | _SHUFFLED, 1, 2, {}),
    "partitions": ("partitions", _TABLE | _SHUFFLED, 0, 2, {}),
    "dataset": ("dataset", _SHUFFLED, 0, 2, {}),
    "other ranks": ("tensor", _SHUFFLED | _rank(0, 2), 1, 2, _rank(2, 3) | {"batch_size": 3}),
    **{how: ("tensor", _SHUFFLED | _rank(2, 3, how), 0, 2, {}) for how in ("pad", "drop", "uneven")},
    "ranks in order": ("tensor", _rank(1, 3, "uneven"), 0, 2, {}),
    "blocks": ("table", _TABLE | _SHUFFLED | {"shuffle": "blocks"}, 1, 2, {}),
    "many blocks": ("windows", _SHUFFLED | {"shuffle": "blocks"} | _rank(1, 2), 0, 20, _rank(0, 3)),
}
_STREAMS = {
    "stream": ("stream", _TABLE | _SHUFFLED, 1, 3, {}),
    "ranks of a stream": ("stream", _TABLE | _rank(1, 2), 0, 2, _rank(0, 3, "uneven")),
}
_LOADERS = {
    "array": (np.arange(50), _SHUFFLED | _rank(1, 3), 1, 2, {"num_workers": 2}),
    "samples": (range(50), _SHUFFLED, 0, 5, {"batch_size": 3}),
    "sampler": (range(50), {"sampler": [n * n % 50 for n in range(30)]} | _rank(1, 2), 0, 2, {}),
}


def filled(folder):
    store, rows = cd.connect(folder), np.arange(50)
    table = pd.DataFrame({"size": rows / 2, "line": pd.Categorical(list("ab") * 25), "row": rows})
    store.put(table, name="table")
    store.split("table", [0.8, 0.2], seed=5, names=["part", None])
    store.assemble([store.stage(table[:21]), store.stage(table[21:])], name="partitions")
    store.put(rows, name="tensor")
    store.put(cd.tabular.build_dataset((rows / 2, rows), cd.default_builder_context), name="dataset")
    store.view(np.arange(9000, dtype="i4"), window=4096, step=1, name="windows")
    with store.stream("stream") as writer:
        for start in range(0, 50, 18):
            writer.write(table[start : start + 18])
    return store


def _cases(group):
    return _CASES | (_LOADERS if group == "loader" else _STREAMS)


def _batches(store, group, source, options):
    options = {"batch_size": 4} | options
    if group != "loader":
        return store.get(source, framework=group, **options)
    from crossdock_loader import Loader

    return Loader(source, store=store, **options)


def rows_of(batches):
    def numbers(batch):
        rows = batch[1] if isinstance(batch, tuple | list) else batch
        rows = as_numpy(rows)
        return rows.reshape(len(rows), -1)[:, 0].tolist()

    return [numbers(batch) for batch in itertools.islice(batches, _MOST)]


def write(folder, group):
    states = {}
    with tempfile.TemporaryDirectory() as temporary:
        store = filled(temporary)
        for name, (source, options, passes, taken, _) in _cases(group).items():
            batches = _batches(store, group, source, options)
            for _ in range(passes):
                list(batches)
            under_way = iter(batches) if taken else iter(())
            list(itertools.islice(under_way, taken))
            states[name] = batches.state_dict()
    (folder / "states.json").write_text(json.dumps(states))


def read(folder, group):
    """For each state, the rest of its epoch and the epoch after."""
    given = {}
    with tempfile.TemporaryDirectory() as temporary:
        store = filled(temporary)
        for name, state in json.loads((folder / "states.json").read_text()).items():
            source, options, _, _, changed = _cases(group)[name]
            batches = _batches(store, group, source, options | changed)
            batches.load_state_dict(state)
            given[name] = [rows_of(batches), rows_of(batches)]
    return given
