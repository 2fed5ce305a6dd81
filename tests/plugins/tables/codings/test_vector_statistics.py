"""Each place of a vector has its own statistics, and all are learned in the same few passes."""

import warnings

import numpy as np
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._codings.learning import statistics
from crossdock_tables._frames.columns import table as tables


def vectors(rows, width):
    """With nulls, ties, a constant place, an empty one, and one that is far from 0."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, width)) * 10.0 ** random.integers(-3, 4, width)
    values[:, 1], values[:, 2], values[:, 3] = 7, random.integers(-1, 2, rows), values[:, 3] + 1.7e9
    values[random.random(values.shape) < 0.2] = values[:, 0] = values[: rows // 2, 4] = np.nan
    return values, pa.table(
        {"v": pa.FixedSizeListArray.from_arrays(pa.array(values.ravel(), from_pandas=True), width)}
    )


@pytest.fixture
def in_blocks(monkeypatch):
    def cut(table, blocks):
        monkeypatch.setattr(tables, "WHOLE_BYTES", 1)
        monkeypatch.setattr(tables, "BLOCK_BYTES", table.nbytes // blocks)

    return cut


@pytest.mark.parametrize("policy", ["mean", "median"])
@pytest.mark.parametrize(("blocks", "at_once"), [(1, 0), (4, 2), (4, 1 << 22)])
@pytest.mark.parametrize(("rows", "width"), [(101, 6), (40, 50), (20, 5000)])
def test_each_place_of_a_vector_has_its_own_statistics(
    in_blocks, monkeypatch, policy, blocks, at_once, rows, width
):
    values, table = vectors(rows, width)
    if blocks > 1:
        in_blocks(table, blocks)
        monkeypatch.setattr(statistics, "_AT_ONCE", at_once)
    coding = cd.tabular.coding(table, missing=policy, scale=True)
    with warnings.catch_warnings(action="ignore"):  # of the empty place
        fills = np.nan_to_num({"mean": np.nanmean, "median": np.nanmedian}[policy](values, axis=0))
    filled = np.where(np.isnan(values), fills, values)
    deviations = np.where(filled.std(0) < 1e-12, 1, filled.std(0))
    np.testing.assert_allclose(coding.fills["v"], fills, rtol=1e-9 * (policy == "mean"), atol=1e-15)
    np.testing.assert_allclose(coding.scales["v"], [filled.mean(0), deviations], rtol=1e-4, atol=1e-15)


def test_a_wider_vector_takes_no_more_passes(in_blocks, monkeypatch):
    read, column_of = [], tables.column_of
    monkeypatch.setattr(tables, "column_of", lambda array: read.append(len(array)) or column_of(array))
    _, table = vectors(60, 300)
    in_blocks(table, 3)
    cd.tabular.coding(table, missing="median", scale=True)
    assert 60 <= sum(read) <= 5 * 60
