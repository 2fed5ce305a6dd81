"""Streams and partitions as a DMatrix."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xgboost

import crossdock as cd
from support.pieces import ASSEMBLED, PIECES, STREAMED, assembled, streamed
from support.spreading import spread


def get(name, **options):
    return cd.get(name, framework="xgboost", **options)


def contents(matrix):
    return matrix.get_data().toarray().tolist(), matrix.get_label().tolist()


def test_a_live_bounded_stream_becomes_one_matrix():
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(streamed, limit=1)
        matrix = get("stream", label="label", timeout=60)
        writing.result()
    assert contents(matrix) == STREAMED
    assert matrix.coding.categories == {"town": ["d", "m", "a"]}
    assert contents(get(streamed([np.eye(2), np.ones((1, 2))])))[0] == [[1, 0], [0, 1], [1, 1]]
    with pytest.raises(cd.ConversionError, match="no rows"):
        get(streamed([]))


@pytest.mark.parametrize("how", [{}, {"limit": "1MB"}])
def test_a_category_means_the_same_in_every_chunk_of_a_binned_stream(how):
    worth = {"m": 1.0, "d": 2.0, "a": 3.0, "z": 4.0}
    towns = [["m", "z"] * 20, ["d", "z"] * 20, ["a", "m"] * 20]
    chunks = [pd.DataFrame({"town": pd.Categorical(each), "y": map(worth.get, each)}) for each in towns]
    train = get(streamed(chunks, **how), label="y", quantile=True)
    assert isinstance(train, xgboost.QuantileDMatrix)
    model = xgboost.train({"eta": 1, "lambda": 0}, train, 5)
    streamed([pd.DataFrame({"town": [town], "y": 0.0}) for town in sorted(worth)], "test")
    for options in (
        {"like": train.coding},
        {"quantile": True, "ref": train},
        {"like": cd.tabular.coding("test", label="y")},
    ):
        predictions = model.predict(get("test", label="y", **options))
        np.testing.assert_allclose(predictions, [3, 2, 1, 4], atol=1e-3)


def test_partitions_are_one_matrix_with_one_coding(memory_path):
    assert contents(get(assembled(), label="label")) == ASSEMBLED
    labels = assembled([np.array([7]), np.array([8])])
    blocks = assembled([np.ones((2, 1)), np.full((2, 1), 2.0)], grid=(1, 2))
    assert contents(get(blocks, label=labels)) == ([[1, 2], [1, 2]], [7, 8])
    oid, (_, store) = spread(memory_path, PIECES, [0, 1])
    mine = store.get(oid, framework="xgboost", label="label", local=True)
    assert contents(mine) == tuple(field[3:] for field in ASSEMBLED)
