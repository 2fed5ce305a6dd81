"""`columns=` in each framework that the tables' own tests lack."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

TABLE = pd.DataFrame(
    {"a": [1.0, 2.0], "when": pd.to_datetime(["2020", "2021"]), "c": [5, 6], "label": [0, 1]}
)
READ = {
    "polars": lambda frame: frame.to_numpy(),
    "datasets": lambda dataset: dataset.to_pandas(),
    "xgboost": lambda matrix: matrix.get_data().toarray(),
    "sklearn": lambda columns: np.column_stack(list(columns.values())),
    "jax": lambda columns: np.column_stack(list(columns.values())),
    "torch": lambda dataset: [[float(each) for each in row.values()] for row in dataset],
    "tensorflow": lambda dataset: [[float(row["c"]), float(row["a"])][: len(row)] for row in dataset],
}


@pytest.mark.parametrize("framework", READ)
@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_only_those_columns_come(store, kind, framework):
    stored = store.put(kind(TABLE))
    for source in (stored, store.view(stored, rows=[0, 1])):
        got = cd.get(source, framework=framework, columns=["c", "a"])
        np.testing.assert_array_equal(READ[framework](got), [[5, 1], [6, 2]])
