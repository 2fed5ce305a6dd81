"""Writing the corpus to a store, and checking a store that another release or environment wrote.

python -m support.exchange write STORE
python -m support.exchange check STORE
python -m support.exchange archive FILE.tar.xz    (the committed store of a new format version)
"""

import sys
import tarfile
import tempfile

import numpy as np
import pandas as pd

import crossdock as cd
from support.corpus import corpus, objects
from support.sameness import assert_same

LARGE = np.arange(20_000) % 7
TABLE = pd.DataFrame({"x": [0.5, 1.5], "y": [1, 0]}).set_axis(pd.Index(["x", "y"], dtype=object), axis=1)
HAS_STRING_DTYPE = hasattr(getattr(np, "dtypes", None), "StringDType")


def write(path):
    store = cd.connect(path)
    for name, value in corpus().items():
        store.put(value, name=name)
    store.put(LARGE)
    store.put(slice(1, np.arange(3)), name="pickle", allow_pickle=True)
    dataset = cd.tabular.build_dataset(({"a": LARGE[:2]}, LARGE[2:4]), cd.default_builder_context)
    store.put(dataset, name="dataset")
    child = store.node(store.put({"table": TABLE}, name="child")).members["table"].handle
    child.derived("key", lambda: cd.default_builder_context("derived"))
    store.put(cd.Node("crossdock::List", members={"0": child}), name="parent")
    store.delete("child")
    # These differ by environment.
    store.put(pd.Series(["a", None]), name="default text")
    store.put(pd.date_range("2024-03-30", periods=3, freq="D", tz="Europe/Paris"), name="default days")
    store.put(np.array(["a", "é"], "T" if HAS_STRING_DTYPE else object), name="numpy text")


def check(path):
    """Returns the names of the corpus values that the store holds."""
    store, values = cd.connect(path), corpus()
    ids = {entry.name: entry.id for entry in store.ls()}
    assert store.verify() == []
    assert_same(store.get(ids.pop(None)), LARGE)
    assert_same(store.get(ids.pop("pickle"), allow_pickle=True).stop, np.arange(3))
    assert_same(store.get(ids.pop("dataset")), ({"a": LARGE[:2]}, LARGE[2:4]))
    assert_same(store.get(ids.pop("parent")), [TABLE])
    derived = store.node("parent").members["0"].derived("key", lambda: None)
    assert cd.default_resolver_context(derived) == "derived"
    text = store.get(ids.pop("default text"))
    assert (text[0], text.isna().tolist(), str(text.dtype) in ("str", "object")) == ("a", [False, True], True)
    days = store.get(ids.pop("default days"))
    assert [day.isoformat()[8:] for day in days] == [
        "30T00:00:00+01:00",
        "31T00:00:00+01:00",
        "01T00:00:00+02:00",
    ]
    assert (str(days.tz), days.freqstr) == ("Europe/Paris", "D")
    assert_same(store.get(ids.pop("numpy text")).astype(object), objects("a", "é"))
    for name in ids:
        try:
            assert_same(store.get(name), values[name])
        except AssertionError as error:
            raise AssertionError(f"{name} differs") from error
    return set(ids)


def archive(file):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryDirectory() as folder, tarfile.open(file, "w:xz") as packed:
        write(folder)
        packed.add(folder, "store", filter=anonymous)


if __name__ == "__main__":
    {"write": write, "check": check, "archive": archive}[sys.argv[1]](sys.argv[2])
