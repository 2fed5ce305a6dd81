import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import crossdock as cd
from support.elsewhere import convert_elsewhere


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_a_table_is_the_matrix_that_xgboost_makes_of_it(kind, frame, fetch, cells, categories):
    ours = fetch(kind(frame), label="y", weight="w")
    theirs = xgboost.DMatrix(frame.iloc[:, :3], frame["y"], weight=frame["w"], enable_categorical=True)
    assert isinstance(ours, xgboost.DMatrix)
    assert_array_equal(cells(ours), cells(theirs))
    assert_array_equal(ours.get_label(), theirs.get_label())
    assert_array_equal(ours.get_weight(), theirs.get_weight())
    assert (ours.feature_names, ours.feature_types) == (theirs.feature_names, ["float", "float", "c"])
    assert categories(ours) == ours.coding.categories == {"town": ["Riga", "Rome", "Bern", "Oslo"]}


def test_the_options_give_the_numbers_that_every_framework_gets(frame, fetch, cells):
    options = {"label": ["y", "count"], "features": ["town", "size"], "missing": {"size": -1, "town": "nan"}}
    x, y = cd.tabular.samples(cd.connect().node(cd.put(frame)), cd.default_resolver_context, **options).arrays
    matrix = fetch(frame, **options)
    assert x[0, 1] == -1
    assert_array_equal(cells(matrix), x)
    assert_array_equal(matrix.get_label(), y)


def test_a_table_without_a_label_or_a_store(cells):
    matrix = cd.convert(pd.DataFrame({"a": [0, 2], "b": ["y", "x"]}), framework="xgboost")
    assert cells(matrix).tolist() == [[0, 1], [2, 0]]
    assert matrix.get_label().size == 0


def test_a_text_label_becomes_classes(fetch):
    matrix = fetch(pd.DataFrame({"x": [1, 2, 3], "y": ["b", "c", "a"]}), label="y")
    assert (matrix.get_label().tolist(), matrix.coding.classes) == ([1, 2, 0], ["a", "b", "c"])


def test_vectors_are_spread_and_categories_keep_their_place(fetch, cells, categories):
    table = pa.table({"v": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], "c": ["q", "p"], "y": [0, 1]})
    spread, alone = fetch(table, label="y"), fetch(table, label="y", data="v")
    assert spread.feature_names == ["v_0_0", "v_0_1", "v_1_0", "v_1_1", "c"]
    assert cells(spread).tolist() == [[1, 2, 3, 4, 1], [5, 6, 7, 8, 0]]
    assert categories(spread) == {"c": ["p", "q"]}
    assert cells(alone).tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize("text", ["a", "é"])
def test_a_table_without_rows_keeps_its_features(text, fetch):
    matrix = fetch(pd.DataFrame({"c": pd.Categorical([text]), "x": [1.0], "y": [0]})[:0], label="y")
    assert (matrix.num_row(), matrix.feature_names) == (0, ["c", "x"])


def test_quantile_matrices_train_as_xgboosts_own(frame, fetch):
    frame = frame.drop(columns="w")
    train = fetch(frame[:80], label="y", quantile=True, max_bin=8)
    valid = fetch(frame[80:], label="y", quantile=True, ref=train)
    x, y = frame.drop(columns="y"), frame["y"]
    own_train = xgboost.QuantileDMatrix(x[:80], y[:80], max_bin=8, enable_categorical=True)
    own_valid = xgboost.QuantileDMatrix(x[80:], y[80:], max_bin=8, ref=own_train, enable_categorical=True)
    ours, theirs = {}, {}
    for one, other, log in ((train, valid, ours), (own_train, own_valid, theirs)):
        xgboost.train({"max_bin": 8}, one, 3, evals=[(other, "valid")], evals_result=log, verbose_eval=False)
    assert isinstance(valid, xgboost.QuantileDMatrix)
    assert ours == theirs


def test_ref_must_have_the_same_features(frame, fetch):
    ref = xgboost.QuantileDMatrix(frame[["count", "size"]])
    with pytest.raises(cd.ConversionError, match=r"ref= has the features \['count', 'size'\]"):
        fetch(frame[["size", "count"]], quantile=True, ref=ref)


@pytest.mark.parametrize(("column", "option"), [("x", "dtype"), ("y", "label_dtype")])
def test_integers_are_rounded_only_when_asked(column, option, fetch, cells):
    table = pd.DataFrame({"x": [2**30], "y": [2**30]})
    table[column] += 1
    with pytest.raises(
        cd.ConversionError, match=f"'{column}' holds the integer 1073741825.*{option}='float32'"
    ):
        fetch(table, label="y")
    with pytest.raises(cd.ConversionError, match="holds the integer 1073741825"):
        fetch(table, label="y", **{option: "int64"})
    with pytest.raises(cd.ConversionError, match="XGBoost holds only float32"):
        fetch(table, label="y", **{option: "float64"})
    matrix = fetch(table, label="y", **{option: "float32"})
    assert cells(matrix).item() == matrix.get_label().item() == 2**30


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"size": np.inf}, {}, "column 'size' holds infinity"),
        ({"size": -np.inf}, {"quantile": True}, "column 'size' holds infinity"),
        ({"y": np.inf}, {}, "label 'y' is missing or infinite in row 0"),
        ({"y": np.nan}, {"missing": {"y": "nan"}}, "label 'y' is missing or infinite in row 0"),
        ({"w": -1}, {"weight": "w"}, "none may be negative"),
        ({"when": pd.Timestamp(0)}, {}, "'when'.*exclude="),
        ({}, {"missing": "error"}, "'size' has missing values"),
        ({}, {"max_bin": 16}, "Add quantile=True"),
        ({}, {"quantile": "no"}, "True or False"),
        ({}, {"quantile": True, "max_bin": 1}, "from 2 up"),
        ({}, {"quantile": True, "ref": "train"}, "ref= takes the training QuantileDMatrix"),
    ],
)
def test_bad_input_names_its_cause(change, options, message, frame, fetch):
    with pytest.raises(cd.ConversionError, match=message):
        fetch(frame.assign(**change), label="y", **options)


def test_a_misspelt_option_is_corrected(frame, fetch):
    with pytest.raises(TypeError, match="Did you mean 'label'"):
        fetch(frame, lable="y")


@pytest.mark.parametrize("text", ["a", "é"])
def test_forbidden_names_are_escaped_and_allowed_ones_stay(text, fetch, cells, learn):
    labels = ["len[m]", "len(m)", "len(m)~2", "a<b", 1, "1", ("p", 2), "größe", "n\0ul"]
    table = pd.DataFrame([range(9), range(1, 10)], columns=pd.Index(labels, dtype=object))
    matrix = fetch(table.assign(c=text, y=[0, 1]), label="y")
    names = ["len(m)~3", "len(m)", "len(m)~2", "a_lt_b", "1~2", "1", "p 2", "größe", "n_ul", "c"]
    assert matrix.feature_names == names
    assert matrix.coding.features == [*labels, "c"]
    assert cells(matrix)[0].tolist() == [*range(9), 0]
    assert learn(matrix).predict(matrix).tolist() == [0, 1]


@given(st.lists(st.text("[(<1~2", max_size=3) | st.integers(1, 2), min_size=1, max_size=8, unique=True))
def test_a_name_does_not_depend_on_the_order_of_columns(labels):
    def names(labels):
        table = pd.DataFrame([[0.0] * len(labels)], columns=pd.Index(labels, dtype=object))
        return convert_elsewhere(table, framework="xgboost").feature_names

    assert len(set(names(labels))) == len(labels)
    assert names(labels) == names(labels[::-1])[::-1]


@pytest.mark.parametrize("labels", [[10, 20, 30], pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])])
def test_names_that_are_not_text_are_xgboosts_own(labels, fetch):
    table = pd.DataFrame(np.eye(3), columns=labels)
    assert fetch(table).feature_names == xgboost.DMatrix(table).feature_names
