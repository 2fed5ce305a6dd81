"""One process puts a table and ends. Another trains a model on it, and answers a request."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd

import crossdock as cd

NAME = "example/flats"


def prepare():
    random, rows = np.random.default_rng(0), 2_000_000
    area, floor = random.uniform(20, 150, rows), random.integers(0, 9, rows)
    town = pd.Categorical.from_codes(random.integers(0, 3, rows), ["north", "south", "west"])
    rent = 12 * area + 15 * floor + 200 * (town == "south") + random.normal(0, 50, rows)
    flats = pd.DataFrame({"area": area, "floor": floor, "town": town, "rent": rent})
    flats.loc[::50, "floor"] = None
    cd.put(flats, name=NAME)
    print(f"The first process has put {rows:,} flats into shared memory, and ends.")


def train():
    start = time.perf_counter()
    flats = cd.get(NAME)
    print(f"The second got all {len(flats):,} in {time.perf_counter() - start:.3f} s, with no copy.")

    training, held_out = cd.split(NAME, [0.8, 0.2])
    coding = cd.tabular.coding(training, label="rent", missing="median", onehot=True)
    X, y = cd.get(training, framework="numpy", label="rent", like=coding)
    weights, *_ = np.linalg.lstsq(X, y, rcond=None)
    X, y = cd.get(held_out, framework="numpy", label="rent", like=coding)
    print(f"Its model misses the rent of {len(y):,} held-out flats by {np.abs(X @ weights - y).mean():.0f}.")

    request = {"area": 60, "floor": None, "town": "south"}
    print(f"For {request} it answers {(coding.transform(request) @ weights).item():.0f}.")


if sys.argv[1:]:
    {"prepare": prepare, "train": train}[sys.argv[1]]()
else:
    try:
        for step in ("prepare", "train"):
            subprocess.run([sys.executable, __file__, step], check=True)
    finally:
        cd.delete(NAME, missing_ok=True)
