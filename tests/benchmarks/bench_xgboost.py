"""Getting 1M rows of 32 columns as a DMatrix, beside `xgboost.DMatrix(frame)` on a frame already at hand."""

import numpy as np
import pandas as pd
import xgboost
from measure import duration, medians, report, scratch_store

import crossdock as cd

ROWS, WIDTH = 1_000_000, 32


def compare(store, what, frame):
    x, y = frame.drop(columns="y"), frame["y"]

    def get(name):
        with cd.for_xgboost():
            return store.get(name, label="y")

    def plain():
        return xgboost.DMatrix(x, y, enable_categorical=True)

    def renew():
        store.put(frame, name="fresh")  # a new object, whose shared matrix is not built yet

    store.put(frame, name="used")
    assert np.array_equal(get("used").get_data().data, plain().get_data().data)
    renew()
    first, later, theirs = medians(lambda: get("fresh"), lambda: get("used"), plain, after=renew)
    for when, ours in (("first", first), ("later", later)):
        report(
            f"{when} get of {what} as DMatrix, over the time of `DMatrix(frame)`",
            ours / theirs,
            "x",
            f"{duration(ours)} and {duration(theirs)}",
            at_most=1,
        )


def main():
    rng = np.random.default_rng(0)
    floats = pd.DataFrame({f"f{at}": rng.random(ROWS, np.float32) for at in range(WIDTH)})
    floats["y"] = rng.integers(0, 2, ROWS)
    with scratch_store() as store:
        compare(store, f"{WIDTH} floats", floats)


if __name__ == "__main__":
    main()
