"""Processes that get all rows of a part share one copy, which none can change for the others."""

from pathlib import Path

import numpy as np
import pandas as pd

import crossdock as cd
from support.processes import run


def file_under(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(each, 16) for each in line.split()[0].split("-"))
        if low <= array.ctypes.data < high:
            return line.split()[-1]
    return None


def test_the_matrix_of_a_part_is_one_file_for_all(store):
    rows = np.arange(100_000)
    store.put(pd.DataFrame({"a": rows, "b": -rows, "c": rows % 7, "d": rows % 3, "y": rows}), name="all")
    train, _ = store.split("all", [0.8, 0.2])
    store.view(train, name="train")
    x, y = store.get("train", framework="numpy", label="y")
    assert file_under(x).startswith(str(store.path))
    assert np.array_equal(x, np.stack([y, -y, y % 7, y % 3], axis=1))
    x[:] = 0
    code = """
import pathlib
x, y = cd.get("train", framework="numpy", label="y")
print(pathlib.Path("/proc/self/maps").read_text())
assert (x[:, 0] == y).all()
"""
    assert file_under(x) in run(code)
    scaled, _ = store.get("train", framework="numpy", label="y", scale=True)
    assert abs(scaled.mean()) < 1e-3


def test_a_tensor_in_pieces_is_drawn_from_without_being_joined(store, monkeypatch):
    pieces = cd.concat([np.zeros((5, 2)), np.ones((3, 2))])
    monkeypatch.setattr(type(pieces), "derived", None)
    (batch,) = cd.get(pieces, framework="numpy", sample=[1, 3], batch_size=8, dtype="int8")
    assert (batch.sum(), batch.dtype) == (12, np.int8)
