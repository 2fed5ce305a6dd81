"""The matrix of a join codes each row of the right side once, and is that of the join's copy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._codings.matrix import prepare
from crossdock_tables._frames.columns import repeated
from crossdock_tables._frames.columns import table as tables

ROWS = 3000
FEATURES = ["distance", "seats", "length", "maker", "built", "vector"]


@pytest.fixture(params=["whole", "sliced", "blocks"], autouse=True)
def blocks(request, monkeypatch):
    monkeypatch.setattr(repeated, "_LEAST_ROWS", 1)
    if request.param != "whole":
        for module in (tables, prepare):
            monkeypatch.setattr(module, "BLOCK_BYTES", 20_000)
    if request.param == "blocks":
        monkeypatch.setattr(tables, "WHOLE_BYTES", 20_000)


@pytest.fixture(params=[pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def library(request):
    return request.param


def planes():
    """No flight has the last."""
    return {
        "plane": [0, 1, 2, 3],
        "seats": [55, 182, 20, 2**24 + 1],
        "length": [30.5, None, 12.25, 1e300],
        "maker": ["b", "a", None, "unused"],
        "built": list(pd.to_datetime(["2001-02-03", "2002-03-04", "2003-04-05", "2004-05-06"])),
        "vector": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]],
    }


def flights(store, library, keys):
    whole = {"plane": keys, "distance": np.arange(ROWS), "late": np.arange(ROWS) % 2}
    pieces = ({name: each[at : at + ROWS // 3] for name, each in whole.items()} for at in (0, 1000, 2000))
    return store.assemble([store.stage(library(piece)) for piece in pieces])


@pytest.mark.parametrize(("steps", "has_unused"), [({}, True), ({"scale": True, "onehot": ["maker"]}, False)])
def test_a_part_of_a_join_has_the_matrix_of_its_copy(store, library, steps, has_unused):
    keys = np.random.default_rng(0).integers(0, 3, ROWS)
    keys[-2:] = 9  # the only rows without a match
    right = library({name: each[: 3 + has_unused] for name, each in planes().items()})
    joined = store.join(flights(store, library, keys), right, on="plane")
    part = store.split(joined, time="distance", at=[5])[1]
    part = store.view(part, rows=np.flatnonzero(np.arange(len(part)) % 7))
    options = {"label": "late", "features": FEATURES, "missing": "nan", "times": ["month"], **steps}
    coding = cd.tabular.coding(store.get(joined), note=False, **options)
    own = cd.tabular.coding(joined, note=False, **options)
    assert (own.categories, own.dtypes) == ({"maker": ["a", "b"]}, coding.dtypes)
    ours, theirs = (
        store.get(each, framework="numpy", label="late", like=coding)
        for each in (part, store.put(store.get(part)))
    )
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_array_equal(ours[1], theirs[1])
    assert np.isnan(ours[0][-1, 1:]).all()
    assert not np.isnan(ours[0][:-2, 1]).any()


def test_a_faulty_value_of_the_right_side_is_refused_in_the_row_that_has_it(store, library):
    keys = np.zeros(ROWS, int)
    keys[2500] = 1
    joined = store.join(flights(store, library, keys), library(planes()), on="plane")
    with pytest.raises(cd.ConversionError, match=r"'length' has missing values in 1 of .* row 2500"):
        store.get(joined, framework="numpy", label="late", features=["length"])


def test_a_null_in_the_last_rows_of_a_view_decides_its_dtype(store):
    column = pa.array([*range(ROWS - 1), None])
    source = store.put(pa.table({"a": column, "b": column.fill_null(7)}))
    view = store.view(source, rows=np.arange(ROWS) ^ 1)
    found = store.get(view, framework="numpy", features=["a", "b"], stack=False, missing="nan")
    assert (found["a"].dtype, found["b"].dtype) == (np.float64, np.int64)
    assert np.flatnonzero(np.isnan(found["a"])).tolist() == [ROWS - 2]
