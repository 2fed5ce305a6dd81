"""A framework that takes one whole matrix."""

import numpy as np
import pandas as pd
import pytest

import crossdock as cd

HITS = pd.DataFrame(
    {"query": list("bacab"), "at": [0, 1, 2, 3, None], "site": list("xyxyx"), "click": [0, 1, 0, 1, 1]}
)


@pytest.fixture
def matrices():
    def resolve(node, resolvers, *, qid=None, **options):
        return cd.tabular.Matrix(node, resolvers, qid=qid, **options)

    with cd.resolver_context() as resolvers:
        cd.tabular.register(resolvers, None, dataset=resolve, default_missing="nan")
        yield


def test_one_resolver_gives_a_matrix_of_tables_and_of_streams_with_or_without_a_label(store):
    with store.stream("s", limit=1 << 20) as writer:
        writer.write(HITS[:2])
        writer.write(HITS[2:])
    with cd.resolver_context() as resolvers:
        cd.tabular.register(resolvers, None, dataset=cd.tabular.samples, default_missing=9)
        for source in ("s", store.put(HITS)):
            samples = cd.get(source, features=["at", "site"])
            assert samples.arrays[0].tolist() == [[0, 0], [1, 1], [2, 0], [3, 1], [9, 0]]
            assert samples.coding.categories == {"site": ["x", "y"]}


@pytest.mark.usefixtures("matrices")
@pytest.mark.parametrize("ids", [list("bacab"), [7, 2**62, -1, 2**62, 7], pd.Categorical(list("bacab"))])
def test_the_rows_of_each_query_come_together(store, as_kind, ids):
    stored = store.put(as_kind(HITS.assign(query=ids)))
    for source in (stored, store.view(stored, rows=[0, 1, 2, 3, 4, 4], columns=list(HITS))):
        matrix = cd.get(source, label="click", qid="query")
        assert matrix.coding.features == ["at", "site"]
        rows = np.minimum(matrix.rows, 4)
        assert [list(dict.fromkeys(rows)), matrix.groups.tolist()[1:]] == [[0, 4, 1, 3, 2], [2, 1]]
        np.testing.assert_array_equal(matrix.x[:, 0], HITS["at"][rows])
        assert matrix.y.tolist() == HITS["click"][rows].tolist()
        assert matrix.take(1, 99)[1].tolist() == matrix.y[1:].tolist()


@pytest.mark.usefixtures("matrices")
@pytest.mark.parametrize(
    ("ids", "qid", "message"),
    [
        (["a", None, "a", "b", "b"], "query", "null in row 1"),
        ([1, None, 1, 2, 2], "query", "null in row 1"),
        (pd.array([1, None, 1, 2, 2]), "query", "null in row 1"),
        (pd.Categorical(["a", None, "a", "b", "b"]), "query", "null in row 1"),
        ([[1, 2]] * 5, "query", "one id for each row"),
        (range(5), "querry", "qid= .*'querry'"),
        (range(5), [1, 1, 2, 2, 2], "name of one column"),
    ],
)
def test_queries_that_cannot_be_told_are_refused(store, ids, qid, message):
    with pytest.raises(cd.CrossdockError, match=message):
        cd.get(store.put(HITS.assign(query=ids)), label="click", qid=qid)


def test_columns_know_their_names_and_categories():
    table = pd.DataFrame({"a b": [[1, 2]] * 2, "a_b_0": ["u", "v"], "hot": ["p", "q"], "k": [5, 6]})
    columns = cd.tabular.MatrixColumns(cd.tabular.coding(table, onehot=["hot"], categorical=["k"]))
    assert columns.names({" ": "_"}) == ["a_b_0~2", "a_b_1", "a_b_0", "hot_p", "hot_q", "k"]
    assert columns.categories == {2: ["u", "v"], 5: [5, 6]}
    with pytest.raises(cd.ConversionError, match="gives 6 columns"):
        columns.frame(np.ones((2, 5)))
