"""The archives `pickles-version-1.tar.xz`: a store, a pickled Coding, a Loader's state and seeded orders.

They also hold pickles of Stores, Handles, Samples, datasets and Loaders, which are no storage.
"""

import itertools
import pickle

import numpy as np
import pandas as pd

import crossdock as cd
from support.released import plain

_SHUFFLED = {"batch_size": 4, "shuffle": True, "seed": 7}


class _Skipped:
    def __init__(self, *arguments):
        pass

    def __new__(cls, *arguments):
        return super().__new__(cls)

    def __setstate__(self, state):
        pass


class _CodingsOnly(pickle.Unpickler):
    def find_class(self, module, name):
        return _Skipped if "crossdock" in module and name != "Coding" else super().find_class(module, name)


def pickled_coding(folder):
    with (folder / "objects.pickle").open("rb") as file:
        return _CodingsOnly(file).load()["coding"]


def _used(batches):
    """After one pass, so that its pickle has counted an epoch."""
    list(batches)
    return batches


def _core(store):
    def samples(name, **options):
        return cd.tabular.samples(store.node(name), cd.default_resolver_context, **options)

    table = {"label": "kind", "missing": -1}
    return {
        "store": store,
        "handle": store.handle("tensor"),
        "member": store.node("dict").members["a"].handle,
        "node": store.node("tensor"),
        "coding": store.get("coding"),
        "matrix": samples("frame", **table, weight="row", **_SHUFFLED),
        "columns": samples("arrow", missing="nan", drop_last=True, **_SHUFFLED),
        "like": samples("arrow", **table, like=store.get("coding"), batch_size=5),
        "data": samples("frame", data="row", dtype="int64", label="kind", batch_size=5),
        "column": samples("column", **_SHUFFLED),
        **{name: samples(name, **_SHUFFLED) for name in ("tensor", "dataset", "tensors")},
        "frames": samples("frames", **table, **_SHUFFLED),
        "rows of a stream": cd.tabular.stream(
            store.node("stream"), cd.default_resolver_context, **table, **_SHUFFLED
        ),
        "stream": store.get("stream"),
        "partition": cd.Partition.of(store.handle("frame")),
        "partitions": cd.Partitions(store.node("frames")),
        "entry": store.ls("frame")[0],
    }


def _datasets(store, framework):
    def get(name, **options):
        return store.get(name, framework=framework, **options)

    table = {"label": "kind", "missing": -1, "stack": True}
    made = {
        "rows": get("frame", **table),
        "nested rows": get("dataset"),
        "batches": get("frame", **table, **_SHUFFLED),
        "used batches": _used(get("dataset", **_SHUFFLED)),
        "later batches": get("tensors", **_SHUFFLED),
        "stream": _used(get("stream", **table, **_SHUFFLED)),
    }
    made["later batches"].set_epoch(5)
    if framework == "torch":
        made["columns"] = get("arrow", missing="nan")
        made["on a device"] = get("frame", **table, **_SHUFFLED, device="cpu")
    return made


def _loaders(store):
    from crossdock_loader import Loader

    def loader(source, **options):
        return Loader(source, 4, store=store, **options)

    def begun(loader):
        list(loader)
        list(itertools.islice(loader, 2))
        return loader

    shuffled = {"shuffle": True, "seed": 7}
    ranked = {**shuffled, "rank": 1, "world_size": 3}
    state = begun(loader(np.arange(50), **ranked)).state_dict()
    resumed = loader(np.arange(50), **ranked)
    resumed.load_state_dict(state)
    return {
        "table": loader("frame", label="kind", missing=-1, **shuffled),
        "begun": begun(loader("tensor", **shuffled)),
        "resumed": resumed,
        "sampler": loader(list(range(9)), sampler=[3, 1, 4, 1, 5], drop_last=True),
        **{how: loader("tensor", remainder=how, **ranked) for how in ("pad", "drop", "uneven")},
    }


def _objects(group, store):
    """The objects of a group, newly made from the store."""
    if group in ("core", "loader"):
        return (_core if group == "core" else _loaders)(store)
    return _datasets(store, group)


def _given(value):
    """What a user can see of an object."""
    if isinstance(value, cd.Store):
        return sorted(entry.name for entry in value.ls())
    if isinstance(value, cd.Handle | cd.Node):
        return cd.default_resolver_context(value)
    if isinstance(value, cd.tabular.Coding):
        names = ("features", "categories", "classes", "shapes", "data", "text", "feature_names")
        return {name: getattr(value, name) for name in names}
    if isinstance(value, cd.tabular.Samples | cd.tabular.SampleStream):
        return [list(value.batches(0)), list(value.batches(3, worker=1, workers=2)), _given(value.coding)]
    if isinstance(value, cd.Partition | cd.Partitions):
        return value.shape
    if isinstance(value, cd.Entry):
        return [value.name, value.typename, value.nbytes]
    if value is None:
        return "None"
    if hasattr(value, "__getitem__") and not hasattr(value, "set_epoch"):
        return [value[row] for row in range(len(value))]
    return [
        [each.row.tolist() if isinstance(each, pd.DataFrame) else each for each in value] for _ in range(2)
    ]


def given(objects):
    return {name: plain(_given(value)) for name, value in objects.items()}


def assert_as_then(folder, gave, group):
    now = given(_objects(group, cd.connect(folder / "store")))
    assert now == {name: gave[name] for name in now}
