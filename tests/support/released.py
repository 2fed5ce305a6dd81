"""Users' pickles, Loader states and seeded orders, as a release made them.

An archive holds a store, the pickles of a group's objects, and what each gave. To add one for a release, run
`python -m support.released GROUP FILE` in `tests/` against that release. Never replace an archive.
"""

import contextlib
import dataclasses
import itertools
import json
import pickle
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd

_WRITTEN_IN = "/tmp/crossdock-released"
_SHUFFLED = {"batch_size": 4, "shuffle": True, "seed": 7}


def _fill(store):
    rows = np.arange(22)
    frame = pd.DataFrame(
        {
            "mass": np.where(rows % 5, rows / 4, np.nan),
            "island": pd.Categorical(np.array(["b", "c", "a"])[rows % 3], ["c", "b", "a"]),
            "note": np.array([f"n{row % 4}" for row in rows], object),
            "kind": np.array(["y", "x"], object)[rows % 2],
            "row": rows,
        }
    )
    store.put(frame, name="frame")
    store.put(pa.Table.from_pandas(frame), name="arrow")
    store.put(frame.row, name="column")
    store.put(np.arange(44, dtype="f4").reshape(22, 2), name="tensor")
    store.put({"a": np.arange(3), "b": [np.ones(2)]}, name="dict")
    store.put(cd.tabular.coding(frame, label="kind"), name="coding")
    fields = (rows / 2, {"row": rows})
    store.publish(cd.tabular.build_dataset(fields, cd.default_builder_context), name="dataset")
    store.assemble([store.stage(frame[:9]), store.stage(frame[9:])], name="frames")
    store.assemble([store.stage(rows[:9]), store.stage(rows[9:])], name="tensors")
    with store.stream("stream") as writer:
        for start in (0, 9, 18):
            writer.write(frame[start : start + 9])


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
        "plugin": cd.PluginInfo("geo", "crossdock-geo", "1", "loaded"),
        "error": cd.ConversionError("it does not fit."),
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
    from crossdock_loader import Files, Loader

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
        "files": Files(["/one", "/two"], labels=[1, 2]),
        "state": state,
        **{how: loader("tensor", remainder=how, **ranked) for how in ("pad", "drop", "uneven")},
    }


def objects(group, store):
    """The objects of a group, newly made from the store."""
    if group in ("core", "loader"):
        return (_core if group == "core" else _loaders)(store)
    return _datasets(store, group)


def _plain(value):
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if isinstance(value, pd.DataFrame):
        return value.row.tolist()
    for method in ("asnumpy", "numpy"):
        value = getattr(value, method)() if hasattr(value, method) else value
    return [str(value.dtype), repr(value.tolist())] if isinstance(value, np.ndarray | np.generic) else value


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
    if isinstance(value, cd.PluginInfo):
        return dataclasses.asdict(value)
    if value is None or isinstance(value, dict | Exception):
        return value if isinstance(value, dict) else str(value)
    if type(value).__name__ == "Files":
        return len(value)
    if hasattr(value, "__getitem__") and not hasattr(value, "set_epoch"):
        return [value[row] for row in range(len(value))]
    return [list(value), list(value)]


def given(objects):
    return json.loads(json.dumps({name: _plain(_given(value)) for name, value in objects.items()}))


@dataclasses.dataclass
class Archive:
    store: cd.Store
    gave: dict
    pickled: bytes


@contextlib.contextmanager
def unpacked(beside):
    """The archive in the folder of the test file `beside`."""
    # Pickles name their store, so it moves to a path of the same length.
    with tempfile.TemporaryDirectory(prefix="crossdock-", dir="/tmp") as name:
        folder = Path(name)
        with tarfile.open(Path(beside).with_name("pickles-version-1.tar.xz")) as packed:
            packed.extractall(folder, filter="tar")
        pickled = (folder / "objects.pickle").read_bytes().replace(_WRITTEN_IN.encode(), name.encode())
        yield Archive(cd.connect(folder / "store"), json.loads((folder / "gave.json").read_text()), pickled)


def _write(group, target):
    folder = Path(_WRITTEN_IN)
    store = cd.connect(folder / "store")
    _fill(store)
    made = objects(group, store)
    (folder / "objects.pickle").write_bytes(pickle.dumps({} if group == "tensorflow" else made, 4))
    (folder / "gave.json").write_text(json.dumps(given(made)))
    with tarfile.open(target, "w:xz") as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name)
    shutil.rmtree(folder)


if __name__ == "__main__":
    _write(*sys.argv[1:])
