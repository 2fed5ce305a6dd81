"""Tables for pandas, LightGBM and scikit-learn, beside what each does with data that is already at hand."""

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from measure import duration, medians, report, scratch_store
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from crossdock_sklearn import Coder

ROWS, WIDTH = 500_000, 24


def compare(work, ours, theirs):
    ours, theirs = medians(ours, theirs, rounds=3)
    report(work, ours / theirs, "x", f"{duration(ours)} and {duration(theirs)}")


def main():
    rng = np.random.default_rng(0)
    numbers, towns = [f"f{at}" for at in range(WIDTH)], np.array([f"town {at}" for at in range(50)])
    X = pd.DataFrame({name: rng.random(ROWS) for name in numbers} | {"town": rng.choice(towns, ROWS)})
    X.loc[::50, "f0"] = np.nan
    frame = X.assign(y=rng.integers(0, 2, ROWS))
    table = pa.table(frame)
    with scratch_store() as store:
        store.put(table, name="arrow")
        compare(
            "an Arrow table got as pandas, over the time of `to_pandas()`",
            lambda: store.get("arrow", framework="pandas"),
            table.to_pandas,
        )
        part = store.split("arrow", [0.8, 0.2])[0]
        compare(
            f"2 of {WIDTH + 2} columns of a part, over the time of all",
            lambda: store.get(part, framework="pandas", columns=["f1", "y"]),
            lambda: store.get(part, framework="pandas"),
        )
        coded, quiet = X.astype({"town": "category"}), {"verbose": -1}
        compare(
            "a later get as a binned `lightgbm.Dataset`, over the time of `Dataset(frame)`",
            lambda: store.get("arrow", framework="lightgbm", label="y", params=quiet).construct(),
            lambda: lightgbm.Dataset(coded, frame["y"], params=quiet).construct(),
        )
        scaled = make_pipeline(SimpleImputer(), StandardScaler())
        own = make_column_transformer((scaled, numbers), (OrdinalEncoder(), ["town"]))
        coder = Coder(missing="mean", scale=True, dtype="float64")
        np.testing.assert_allclose(coder.fit_transform(X)[:, 1:], own.fit_transform(X)[:, 1:], atol=1e-9)
        compare(
            "`Coder.fit_transform`, over the time of a `ColumnTransformer` with the same steps",
            lambda: coder.fit_transform(X),
            lambda: own.fit_transform(X),
        )


if __name__ == "__main__":
    main()
