import numpy as np
import pandas as pd
import pytest
import xgboost

import crossdock as cd


@pytest.fixture(autouse=True)
def one_thread():
    """On tables this small, threads only wait for each other."""
    with xgboost.config_context(nthread=1):
        yield


@pytest.fixture
def fetch():
    """Put a value, and get it under for_xgboost()."""

    def fetch(value, **options):
        object_id = cd.put(value)
        with cd.for_xgboost():
            return cd.get(object_id, **options)

    return fetch


@pytest.fixture
def cells():
    """The values that XGBoost holds, with NaN where it holds none."""

    def cells(matrix):
        entries = matrix.get_data().tocoo()
        dense = np.full(entries.shape, np.nan, np.float32)
        dense[entries.row, entries.col] = entries.data
        return dense

    return cells


@pytest.fixture
def categories():
    def categories(holder):
        exported = holder.get_categories(export_to_arrow=True).to_arrow()
        return {name: values.to_pylist() for name, values in exported if values is not None}

    return categories


@pytest.fixture
def learn():
    """Train a model that reproduces its labels to three digits."""
    exact = {"eta": 1, "lambda": 0, "min_child_weight": 0}
    return lambda matrix, **how: xgboost.train(exact, matrix, 4, verbose_eval=False, **how)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=120),
            "count": rng.integers(0, 3, 120),
            "town": pd.Categorical(
                rng.choice(["Oslo", "Bern", "Riga"], 120), ["Riga", "Rome", "Bern", "Oslo"]
            ),
            "w": rng.uniform(1, 2, 120),
        }
    )
    frame["y"] = frame["size"] + 3 * frame["town"].cat.codes
    frame.loc[::7, "size"] = np.nan
    frame.loc[::11, "town"] = np.nan
    return frame
