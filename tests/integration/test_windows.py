"""Windows of a table give every framework, and a Loader, the numbers that they give numpy."""

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import xgboost

import crossdock as cd
from crossdock_loader import Loader

_RANDOM = np.random.default_rng(0)
SALES = pd.DataFrame({"shop": list("ab") * 100, "day": np.arange(200) // 2, "sold": _RANDOM.random(200)})
HOW = {"window": 3, "horizon": 1, "group": "shop", "time": "day", "every": 1}


def whole(store):
    return store.assemble(
        [store.stage(pa.table(SALES[at : at + 50].reset_index(drop=True))) for at in range(0, 200, 50)]
    )


SOURCES = {
    "whole": whole,
    "concat": lambda store: cd.concat([SALES[120:], cd.view(SALES, rows=slice(120))]),
    "join": lambda store: cd.join(SALES[["shop", "day"]], SALES[::-1], on=["shop", "day"]),
}


@pytest.fixture
def made(store):
    windows = cd.view(SALES, **HOW)
    options = {"label": "sold", "like": cd.tabular.coding(windows, label="sold", scale=True)}
    return windows, options, cd.get(windows, framework="numpy", **options)


def assert_rows(got, expected):
    for field, wanted in zip(zip(*got, strict=True), expected, strict=True):
        np.testing.assert_array_equal(np.concatenate(list(map(np.asarray, field))), wanted, strict=True)


@pytest.mark.parametrize("source", SOURCES)
def test_any_table_is_a_source(store, made, source):
    _, options, expected = made
    assert_rows([cd.get(cd.view(SOURCES[source](store), **HOW), framework="numpy", **options)], expected)


@pytest.mark.parametrize("framework", ["torch", "tensorflow", "jax"])
def test_batches_and_requests_are_those_of_numpy(made, framework):
    windows, options, (x, y) = made
    assert_rows(cd.get(windows, framework=framework, batch_size=50, stack=True, **options), (x, y))
    assert (
        np.asarray(options["like"].transform(SALES[:-2], framework=framework)).tobytes()
        == x[[96, 193]].tobytes()
    )


def test_loaders_give_them_in_other_processes(made):
    windows, options, expected = made
    assert_rows(Loader(windows, batch_size=50, num_workers=1, mode="process", **options), expected)
    rows = cd.get(windows, framework="torch", **options)
    assert_rows(torch.utils.data.DataLoader(rows, batch_size=50), expected)


def test_trees_get_the_rows_of_a_window_side_by_side(made):
    windows, options, (x, y) = made
    matrix = cd.get(windows, framework="xgboost", **options)
    assert matrix.feature_names[-4:] == ["sold@-1", "shop@-0", "day@-0", "sold@-0"]
    assert matrix.get_data().toarray().tolist() == x.reshape(194, 9).tolist()
    booster = xgboost.train({"nthread": 1}, matrix, 3)
    served = booster.predict(options["like"].transform(SALES[:-2], framework="xgboost"))
    assert served.tolist() == booster.predict(matrix)[[96, 193]].tolist()

    booster = lightgbm.train(
        {"verbose": -1, "num_threads": 1}, cd.get(windows, framework="lightgbm", **options), 3
    )
    served = booster.predict(options["like"].transform(SALES[:-2], framework="lightgbm"))
    assert served.tolist() == booster.predict(x.reshape(194, 9))[[96, 193]].tolist()

    frame, labels = cd.get(windows, framework="pandas", **options)
    assert (frame["sold@-0"].tolist(), np.ravel(labels).tolist()) == (x[:, 2, 2].tolist(), y.ravel().tolist())


@pytest.mark.parametrize("framework", ["pandas", "arrow", "polars", "dask"])
def test_libraries_of_tables_get_lists(made, framework):
    got = cd.get(made[0], framework=framework)
    got = got.compute(scheduler="sync") if framework == "dask" else got
    assert pa.table(got)["sold"][0].as_py() == SALES["sold"][:8:2].tolist()
