import numpy as np
import pandas as pd
import pytest
import xgboost

import crossdock as cd
from crossdock_xgboost import _resolving

RANK = {"objective": "rank:ndcg"}


@pytest.fixture
def hits():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"query": rng.choice(list("abcdef"), 120), "score": rng.integers(0, 30, 120)})
    return frame.assign(grade=frame["score"] // 10, w=frame["query"].map(ord) - 96.0)


@pytest.mark.parametrize("how", ["whole", "quantile", "pieces", "stream"])
def test_queries_in_any_order_rank_as_sorted_ones_do(hits, how, store, monkeypatch):
    source = store.put(hits)
    if how == "pieces":
        monkeypatch.setattr(_resolving, "_WHOLE_CELLS", 10)
        monkeypatch.setattr(_resolving, "_PIECE_CELLS", 50)
    elif how == "stream":
        with store.stream(source := "s") as writer:
            writer.write(hits[:50])
            writer.write(hits[50:])
    quantile = how in ("quantile", "pieces")
    matrix = cd.get(source, framework="xgboost", label="grade", weight="w", qid="query", quantile=quantile)
    assert sorted(matrix.rows) == list(range(120))
    ordered = hits.iloc[matrix.rows]
    queries = ordered.groupby("query", sort=False)
    assert (ordered["query"] != ordered["query"].shift()).sum() == 6
    assert (matrix.feature_names, matrix.get_group().tolist()) == (["score"], queries.size().tolist())
    own = xgboost.DMatrix(
        ordered[["score"]], ordered["grade"], weight=queries["w"].first(), group=queries.size()
    )
    np.testing.assert_array_equal(
        xgboost.train(RANK, matrix, 3).predict(matrix), xgboost.train(RANK, own, 3).predict(own)
    )


def test_rows_follow_a_slice_and_are_the_tables_own_without_qid(hits, fetch):
    matrix = fetch(hits, label="grade", qid="query")
    assert matrix.slice([5, 2], allow_groups=True).rows.tolist() == matrix.rows[[5, 2]].tolist()
    assert fetch(hits, label="grade", exclude="query").rows.tolist() == list(range(120))


def test_two_weights_in_one_query_are_refused(hits, fetch):
    hits.loc[77, "w"] = 99
    with pytest.raises(cd.ConversionError, match="row 77 has another weight"):
        fetch(hits, label="grade", weight="w", qid="query")
