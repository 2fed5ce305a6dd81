import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossdock as cd
from support.elsewhere import convert_elsewhere

KINDS = {
    "text": ["b", "d", "f"],
    "accents": ["é", "è", "ê"],
    "wide": ["東京", "大阪", "🙂"],
    "odd": ["", "a\0b", "a"],
    "integers": [30, -10, 2**40],
    "huge": [2**63 + 1, 2**63 + 3, 2**63 + 5],
    "floats": [0.1, 0.1 + 1e-12, 2.0],
    "intervals": list(pd.cut([1, 5, 9], 3).categories),
    "timestamps": list(pd.date_range("2020", periods=3, tz="UTC")),
    "booleans": [True, False],
}


@pytest.fixture
def fetch():
    """Each table is coded where the others are unknown, so only the model can tell that they differ."""
    return functools.partial(convert_elsewhere, framework="xgboost")


def table(values, labels=None):
    """Each value is a category, in this order, and has a label of its own."""
    labels = range(len(values)) if labels is None else labels
    return pd.DataFrame({"c": pd.Categorical(values, pd.Index(values)), "y": np.array(labels, float)})


@pytest.mark.parametrize("values", [*KINDS.values(), [1, "1", "x"]], ids=[*KINDS, "mixed"])
@pytest.mark.parametrize("like", [False, True])
@pytest.mark.parametrize("quantile", [False, True])
def test_categories_in_another_order_predict_rightly(values, like, quantile, fetch, learn):
    train = fetch(table(values), label="y", quantile=quantile)
    valid = fetch(table(values[::-1]), label="y", like=train.coding if like else None)
    assert_allclose(learn(train).predict(valid), range(len(values))[::-1], atol=1e-3)


@pytest.mark.parametrize("values", KINDS.values(), ids=KINDS)
def test_no_unseen_category_becomes_its_neighbour(values, fetch, learn):
    for stranger in values:
        booster = learn(fetch(table([value for value in values if value != stranger]), label="y"))
        with pytest.raises(
            cd.ConversionError, match=r"column 'c' has categories that the model never saw.*like="
        ):
            booster.predict(fetch(table([stranger]), label="y"))


@settings(max_examples=40)
@given(*[st.lists(st.text("aé東", max_size=2), min_size=1, max_size=4, unique=True)] * 2)
def test_a_prediction_is_right_or_refused(seen, later):
    train, valid = (
        convert_elsewhere(table(values), framework="xgboost", label="y") for values in (seen, later)
    )
    booster = xgboost.train({"eta": 1, "lambda": 0}, train, 4)
    if set(later) <= set(seen):
        assert_allclose(booster.predict(valid), [seen.index(value) for value in later], atol=1e-3)
    else:
        with pytest.raises(cd.ConversionError, match="never saw"):
            booster.predict(valid)


USES = {
    "unvalidated": lambda booster, train, valid: booster.predict(valid, validate_features=False),
    "contributions": lambda booster, train, valid: booster.predict(valid, pred_contribs=True),
    "eval": lambda booster, train, valid: booster.eval(valid),
    "evals": lambda booster, train, valid: xgboost.train({}, train, 1, evals=[(valid, "valid")]),
    "resumed": lambda booster, train, valid: xgboost.train({}, valid, 1, xgb_model=booster),
    "boost": lambda booster, train, valid: booster.boost(valid, 4, grad=np.ones(2), hess=np.ones(2)),
    "slice": lambda booster, train, valid: booster.predict(valid.slice([1])),
    "stored model": lambda booster, train, valid: cd.get(cd.put(booster)).predict(valid),
    "stored matrix": lambda booster, train, valid: booster.predict(cd.convert(valid, framework="xgboost")),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_use_of_a_matrix_is_guarded(use, fetch, learn):
    train, valid = fetch(table(["b", "d", "f"]), label="y"), fetch(table(["b", "c"]), label="y")
    with pytest.raises(cd.ConversionError, match="never saw: 'c'"):
        use(learn(train), train, valid)


def test_a_model_that_xgboost_trained_alone_is_guarded_too(fetch, learn):
    own = table(["b", "d", "f"])
    booster = learn(xgboost.DMatrix(own[["c"]], own["y"], enable_categorical=True))
    assert_allclose(booster.predict(fetch(table(["f", "b"]), label="y")), [2, 0], atol=1e-3)
    with pytest.raises(cd.ConversionError, match="never saw: 'c'"):
        booster.predict(fetch(table(["c"]), label="y", quantile=True))


def test_a_sliced_model_takes_only_the_codes_it_was_trained_on(fetch, learn):
    seen = table(["p", "q", "r"])
    train = fetch(seen, label="y")
    sliced = learn(train)[:3]
    for same_codes in (train, fetch(seen, label="y")):
        assert_allclose(sliced.predict(same_codes), [0, 1, 2], atol=1e-3)
    assert_allclose(sliced.predict(fetch(table(["r"]), label="y", like=train.coding)), [2], atol=1e-3)
    with pytest.raises(cd.ConversionError, match=r"no names for its categories.*like="):
        sliced.predict(fetch(table(["r"]), label="y"))


def test_a_custom_objective_trains(fetch, learn):
    train = fetch(table(["b", "d"]), label="y")
    booster = learn(train, obj=lambda predicted, data: (predicted - data.get_label(), np.ones(2)))
    assert_allclose(booster.predict(train), [0, 1], atol=1e-3)


@pytest.mark.parametrize("count", [127, 128, 129, 33000])
@pytest.mark.parametrize("prefix", ["a", "é"])
def test_many_categories_keep_their_codes(count, prefix, fetch, cells):
    matrix = fetch(table([f"{prefix}{number}" for number in range(count)]), label="y")
    assert cells(matrix).ravel().tolist() == list(range(count))


def test_an_array_of_codes_is_binned_as_ref_is(fetch, learn):
    train = fetch(table(["b", "d", "f"]), label="y", quantile=True)
    valid = fetch(np.array([2, 0, 1]), quantile=True, ref=train)
    assert_allclose(learn(train).predict(valid, validate_features=False), [2, 0, 1], atol=1e-3)
    with pytest.raises(cd.ConversionError, match=r"categorical columns of ref= are at \[\]"):
        fetch(table(["b"]), label="y", quantile=True, ref=xgboost.QuantileDMatrix(np.ones((1, 1))))


def test_plain_numbers_are_not_taken_for_codes(fetch, learn):
    train, later = fetch(table([2, 1, 0]), label="y"), pd.DataFrame({"c": [0, 2]})
    booster = learn(train)
    with pytest.raises(cd.ConversionError, match="column 'c' holds plain numbers"):
        booster.predict(fetch(later))
    with pytest.raises(cd.ConversionError, match="of type string, but those of the model are int64"):
        booster.predict(fetch(later.astype(str)))
    assert_allclose(booster.predict(fetch(later, like=train.coding)), [2, 0], atol=1e-3)


def test_like_refuses_an_unseen_category_or_makes_it_missing(fetch, learn):
    seen = pd.DataFrame({"c": ["b", "d", None], "y": [0.0, 1.0, 7.0]})
    cd.put(seen, name="train")
    later = cd.put(table(["c", "d"]))
    with pytest.raises(cd.ConversionError, match="never saw: 'c'"):
        cd.get(later, framework="xgboost", label="y", like="train")
    valid = cd.get(later, framework="xgboost", label="y", like="train", unknown="missing")
    assert_allclose(learn(fetch(seen, label="y")).predict(valid), [7, 1], atol=1e-3)


@pytest.mark.parametrize("ours", [True, False])
def test_ref_lends_its_categories(ours, fetch, learn):
    seen = table(["b", "d", "f"])
    own = xgboost.QuantileDMatrix(seen[["c"]], seen["y"], enable_categorical=True)
    train = fetch(seen, label="y", quantile=True) if ours else own
    valid, log = fetch(table(["f", "b"], [2, 0]), label="y", quantile=True, ref=train), {}
    booster = learn(train, evals=[(valid, "valid")], evals_result=log)
    assert log["valid"]["rmse"][-1] < 1e-3
    assert_allclose(booster.predict(valid), [2, 0], atol=1e-3)
    with pytest.raises(cd.ConversionError, match="never saw: 'c'"):
        fetch(table(["c"]), label="y", quantile=True, ref=train)


def test_classes_that_are_numbered_otherwise_are_not_scored(fetch, learn):
    seen = pd.DataFrame({"x": [0, 1, 2], "y": ["a", "b", "c"]})
    train, log = fetch(seen, label="y"), {}
    with pytest.raises(cd.ConversionError, match=r"classes \['b', 'c'\] here.*like="):
        learn(train, evals=[(fetch(seen[1:], label="y"), "valid")])
    alike = [(fetch(seen[1:], label="y", like=train.coding), "like"), (fetch(seen[:2], label="y"), "first")]
    learn(train, evals=alike, evals_result=log)
    assert max(log["like"]["rmse"][-1], log["first"]["rmse"][-1]) < 1e-3


@pytest.mark.parametrize("kind", ["text", "integers"])
def test_the_model_predicts_on_the_users_own_frame(kind, fetch, learn):
    booster, own = learn(fetch(table(KINDS[kind]), label="y")), table(KINDS[kind][:0:-1])[["c"]]
    assert_allclose(booster.inplace_predict(own), [2, 1], atol=1e-3)
    assert_allclose(booster.predict(xgboost.DMatrix(own, enable_categorical=True)), [2, 1], atol=1e-3)


def test_the_model_has_the_true_names_of_categories_that_are_not_ascii(fetch, learn, categories):
    booster = learn(fetch(table(KINDS["accents"]), label="y"))
    own = xgboost.DMatrix(pa.table({"c": pa.array(["ê", "é"]).dictionary_encode()}), enable_categorical=True)
    assert categories(booster) == {"c": KINDS["accents"]}
    assert_allclose(booster.predict(own), [2, 0], atol=1e-3)


def test_integer_categories_beside_text_that_is_not_ascii(fetch, learn):
    seen = pd.DataFrame({"t": list("ééèè"), "n": pd.Categorical([5, 7, 5, 7]), "y": [0.0, 1, 2, 3]})
    later = pd.DataFrame({"t": ["é", "è"], "n": pd.Categorical([7, 7])})
    assert_allclose(learn(fetch(seen, label="y")).predict(fetch(later)), [1, 3], atol=1e-3)


@pytest.mark.parametrize("quantile", [False, True])
def test_unused_categories_and_a_column_with_none(quantile, fetch, learn, categories):
    seen = pd.DataFrame(
        {"c": pd.Categorical(["b", "f"], list("abcfz")), "none": pd.Categorical([None] * 2), "y": [0.0, 1.0]}
    )
    train = fetch(seen, label="y", quantile=quantile)
    valid = fetch(seen[::-1], label="y", quantile=True, ref=train)
    booster = learn(train)
    assert categories(booster) == {"c": list("abcfz")}
    assert_allclose(booster.predict(valid), [1, 0], atol=1e-3)


def test_a_column_whose_values_are_all_missing_needs_like(fetch, learn):
    seen = table(["b", "f"]).assign(other=pd.Categorical(["u", "u"]))
    later = seen.assign(other=pd.Categorical([None, None]))
    booster = learn(fetch(seen, label="y"))
    with pytest.raises(cd.ConversionError, match=r"'other' has no categories.* like="):
        booster.predict(fetch(later, label="y"))
    ref = xgboost.QuantileDMatrix(seen.drop(columns="y"), enable_categorical=True)
    with pytest.raises(cd.ConversionError, match=r"'other' has no categories.* like="):
        fetch(later, label="y", quantile=True, ref=ref)
    assert_allclose(booster.predict(fetch(later, label="y", like=booster)), [0, 1], atol=1e-3)


def test_the_guard_leaves_cross_validation_and_linear_models_alone(frame, fetch):
    ours = fetch(frame, label="y")
    theirs = xgboost.DMatrix(frame.drop(columns="y"), frame["y"], enable_categorical=True)
    assert xgboost.cv({}, ours, 2).equals(xgboost.cv({}, theirs, 2))
    linear = {"booster": "gblinear", "updater": "coord_descent"}
    ours, theirs = fetch(frame[["w", "y"]], label="y"), xgboost.DMatrix(frame[["w"]], frame["y"])
    assert_allclose(
        xgboost.train(linear, ours, 2).predict(ours), xgboost.train(linear, theirs, 2).predict(theirs)
    )


@pytest.mark.parametrize("name", ["b", "é"])
@pytest.mark.parametrize("fill", [-1, -0.5, 0.5, 2, 256, 1e9])
def test_a_fill_that_is_no_code_leaves_a_category_missing(name, fill):
    frame = pd.DataFrame({"c": ["a", name, None], "n": [None, 1, 2]})
    rows = cd.convert(frame, framework="xgboost", missing=fill).get_data()
    assert (rows.indices.tolist(), rows.data.tolist()) == ([0, 1, 0, 1, 1], [0, fill, 1, 1, 2])
