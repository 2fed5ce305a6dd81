import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_array_equal

import crossdock as cd
from support.processes import run

X = np.array([[0, np.nan, 1], [np.nan, np.nan, np.nan], [2, 0, 3], [4, 5, np.nan]], np.float32)
INFO = {
    "label": np.arange(8.0).reshape(4, 2),
    "weight": np.array([1.0, 2, 3, 4]),
    "base_margin": -np.arange(8.0).reshape(4, 2),
    "label_lower_bound": np.array([0.0, 1, 2, 3]),
    "label_upper_bound": np.array([1, np.inf, 3, 4]),
    "feature_weights": np.array([0.5, 0.25, 1]),
}


@pytest.mark.parametrize("sparse", [False, True])
def test_all_that_a_matrix_holds_comes_back(sparse, cells):
    names, kinds = ["a", "größe", "c"], ["int", "q", "c"]
    object_id = cd.put(xgboost.DMatrix(X, feature_names=names, feature_types=kinds, **INFO), sparse=sparse)
    back = cd.get(object_id, framework="xgboost")
    assert_array_equal(cells(back), X)
    for name, values in INFO.items():
        assert_array_equal(back.get_float_info(name), values, err_msg=name)
    assert (back.feature_names, back.feature_types) == (names, kinds)
    assert cd.connect().verify() == []


def test_a_bare_matrix_gains_nothing(fetch, cells):
    back = fetch(xgboost.DMatrix(np.array([[1.0, -999], [0, 2]]), missing=-999))
    assert_array_equal(cells(back), [[1, np.nan], [0, 2]])
    assert (back.feature_names, back.feature_types, back.get_label().size) == (None, None, 0)


@pytest.mark.parametrize("sizes", [[1, 3], [1, 1, 1, 1]])
@pytest.mark.parametrize("quantile", [False, True])
def test_groups_keep_their_weights_which_are_not_those_of_rows(sizes, quantile):
    weights = list(range(1, len(sizes) + 1))
    object_id = cd.put(xgboost.DMatrix(X, [0, 1, 2, 0], group=sizes, weight=weights))
    back = cd.get(object_id, framework="xgboost", quantile=quantile)
    assert (back.get_group().tolist(), back.get_weight().tolist()) == (sizes, weights)
    assert len(cd.get(object_id)) == 2


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("names", [["z", "y", "x", "w"], np.array([9, 7, 5, 3], np.int16)])
def test_categories_are_kept_and_it_predicts_the_same(names, sparse, frame, categories, learn):
    x = frame.drop(columns="y").assign(town=frame["town"].cat.rename_categories(names))
    booster = learn(xgboost.DMatrix(x, frame["y"], enable_categorical=True))
    x["town"] = x["town"].cat.reorder_categories(names[::-1].copy())
    matrix = xgboost.DMatrix(x, enable_categorical=True)
    back = cd.get(cd.put(matrix, sparse=sparse), framework="xgboost")
    assert categories(back) == {"town": list(names[::-1])}
    assert back.feature_types == matrix.feature_types
    assert_array_equal(booster.predict(back), booster.predict(matrix))


@pytest.mark.parametrize("names", [["é", "東京"], ["a", "a"]])
def test_categories_from_arrow_are_kept(names, fetch, categories, cells):
    table = pa.table({"c": pa.DictionaryArray.from_arrays([1, None, 0], names)})
    back = fetch(xgboost.DMatrix(table, enable_categorical=True))
    assert categories(back) == {"c": names}
    assert_array_equal(cells(back), [[1], [np.nan], [0]])


def test_a_matrix_from_a_table_keeps_its_coding(frame, fetch, cells):
    matrix = fetch(frame.assign(y=["no", "yes"] * 60), label="y")
    back = fetch(matrix)
    assert back.coding == matrix.coding
    assert back.coding.classes == ["no", "yes"]
    assert_array_equal(cells(back), cells(matrix))


def test_it_is_put_outside_a_context_and_read_without_xgboost():
    run("import xgboost; cd.put(xgboost.DMatrix([[0, np.nan], [2, 3]], [1, 0], weight=[4, 5]), name='m')")
    printed = run("""
        sys.modules["xgboost"] = None
        print([field.tolist() for field in cd.get("m")])
    """)
    assert printed == "[[[0.0, nan], [2.0, 3.0]], [1.0, 0.0], [4.0, 5.0]]"


def test_other_frameworks_get_it_as_samples():
    node = cd.connect().node(cd.put(xgboost.DMatrix(X, INFO["label"], weight=INFO["weight"])))
    x, y, weight = cd.tabular.samples(node, cd.default_resolver_context).take([3, 0])
    assert_array_equal(x, X[[3, 0]])
    assert (y.tolist(), weight.tolist()) == ([[6, 7], [0, 1]], [4, 1])


def test_a_wide_sparse_matrix_stays_small():
    rows = scipy.sparse.csr_matrix((np.arange(1000.0), np.arange(1000) * 997, np.arange(1001)), (1000, 10**6))
    object_id = cd.put(xgboost.DMatrix(rows, np.arange(1000)))
    (entry,) = cd.ls()
    (x, y), back = cd.get(object_id), cd.get(object_id, framework="xgboost")
    assert entry.nbytes < 30_000
    assert y.tolist() == back.get_label().tolist() == list(range(1000))
    for held in (x, back.get_data()):
        assert (held.shape, held.nnz, (held != rows).nnz) == (rows.shape, 1000, 0)


def test_matrices_in_a_container_take_options():
    object_id = cd.put({"train": xgboost.DMatrix(X, [1, 2, 3, 4])}, sparse=True)
    back = cd.get(object_id, framework="xgboost", quantile=True)["train"]
    assert isinstance(back, xgboost.QuantileDMatrix)
    assert back.get_label().tolist() == [1, 2, 3, 4]


class OneBatch(xgboost.DataIter):
    done = False

    def reset(self):
        self.done = False

    def next(self, input_data):
        if self.done:
            return False
        input_data(data=X)
        self.done = True
        return True


def test_what_cannot_be_kept_is_refused_and_nothing_is_lost(fetch, tmp_path):
    garbled = xgboost.DMatrix(pd.DataFrame({"c": pd.Categorical(["é", "ê"])}), enable_categorical=True)
    twice = xgboost.DMatrix(scipy.sparse.csr_matrix(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 2)))
    cut = xgboost.DMatrix(pd.DataFrame({"n": [1], "c": ["Köln"]}, dtype="category"), enable_categorical=True)
    cd.put("before", name="m")
    for matrix, message in [
        (xgboost.QuantileDMatrix(X), "holds only the bins.*quantile=True"),
        (fetch(X, quantile=True), "holds only the bins"),
        (xgboost.DMatrix(OneBatch(str(tmp_path / "pages"))), "external memory.*Put the data"),
        (garbled, "garbled the categories of column 'c'"),
        (cut, "garbled the categories of column 'c'"),
        (twice, "two values for one cell"),
    ]:
        with pytest.raises(cd.ConversionError, match=message):
            cd.put(matrix, name="m")
    assert cd.get("m") == "before"
