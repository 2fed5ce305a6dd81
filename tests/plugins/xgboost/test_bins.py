"""A quantile matrix gives the predictions of a plain one, or refuses the model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_array_equal

import crossdock as cd
from crossdock_xgboost._bins import Bins

RANDOM = np.random.default_rng(0)
TREES = pd.DataFrame(
    {"height": RANDOM.random(1500) * 100, "kind": RANDOM.choice(["ash", "elm", "oak"], 1500)}
)
TREES["price"] = TREES["height"] ** 2 * (1 + (TREES["kind"] == "oak"))
TREES.loc[::9, "height"] = np.nan
INSIDE = r"inside a bin .* ref= the quantile matrix"


def table(rows, **options):
    return cd.convert(TREES[rows], framework="xgboost", label="price", **options)


def array(rows, **options):
    x, y = (TREES[name].to_numpy("float32")[rows] for name in ("height", "price"))
    return cd.convert(x[:, None], framework="xgboost", label=y, **options)


TRAIN, TEST = slice(1000), slice(1000, None)


@pytest.mark.parametrize("method", ["gbtree", "dart"])
@pytest.mark.parametrize("get", [table, array])
@pytest.mark.parametrize("binned", [True, False], ids=["trained on bins", "trained on values"])
def test_other_bins_are_refused_and_those_of_training_predict_alike(get, binned, method):
    train = get(TRAIN, quantile=binned)
    booster = xgboost.train({"booster": method}, train, 5)
    own, shared = get(TEST, quantile=True), get(TEST, quantile=True, ref=train)
    for model in (booster, booster[:3], pickle.loads(pickle.dumps(booster)), cd.get(cd.put(booster))):
        for use in (model.predict, model.eval, lambda matrix, model=model: model.update(matrix, 5)):
            with pytest.raises(cd.ConversionError, match=INSIDE):
                use(own)
        assert_array_equal(model.predict(shared), model.predict(get(TEST)))
        assert_array_equal(model.predict(get(TRAIN, quantile=True)), model.predict(get(TRAIN)))


def test_a_model_that_crossdock_never_saw_is_checked_too(tmp_path):
    booster = xgboost.train({}, xgboost.DMatrix(TREES[["height"]][TRAIN], TREES["price"][TRAIN]), 3)
    test = cd.put(TREES[["height"]][TEST])
    for options in ({}, {"external_memory": tmp_path}):
        with pytest.raises(cd.ConversionError, match="splits column 'height' inside a bin"):
            booster.predict(cd.get(test, framework="xgboost", quantile=True, **options))


def test_an_evaluation_during_training_needs_the_bins_of_training():
    def scores(train, valid):
        result = {}
        xgboost.train(
            {"max_bin": 64}, train, 3, evals=[(valid, "v")], evals_result=result, verbose_eval=False
        )
        return result["v"]["rmse"]

    train, plain = table(TRAIN, quantile=True, max_bin=64), table(TRAIN)
    assert scores(train, table(TEST, quantile=True, ref=train)) == scores(train, table(TEST))
    with pytest.raises(ValueError, match="reference"):
        scores(train, table(TEST, quantile=True, max_bin=64))
    with pytest.raises(cd.ConversionError, match=INSIDE):
        scores(plain, table(TEST, quantile=True, max_bin=16, ref=plain))


def test_trees_that_were_added_on_other_rows_are_checked():
    train = array(TRAIN, quantile=True)
    x, y = TREES[["height"]][TEST].to_numpy(), TREES["price"][TEST]
    longer = xgboost.train({}, xgboost.DMatrix(x, y), 2, xgb_model=xgboost.train({}, train, 2))
    with pytest.raises(cd.ConversionError, match=INSIDE):
        longer.predict(train)


def test_other_bins_that_have_every_split_as_an_edge_are_taken():
    def get(values, **options):
        x = np.array(values, "float32")[:, None]
        return cd.convert(x, framework="xgboost", label=x[:, 0] > 1, **options)

    booster = xgboost.train({"min_child_weight": 0}, get([0, 1, 2, 3], quantile=True), 2)
    assert_array_equal(booster.predict(get([1, 2, 7], quantile=True)), booster.predict(get([1, 2, 7])))


@pytest.mark.parametrize(("binned", "read"), [(True, []), (False, [1] * 6)])
def test_training_reads_no_tree_twice(monkeypatch, binned, read):
    rounds, original = [], Bins._split_inside
    monkeypatch.setattr(
        Bins,
        "_split_inside",
        lambda bins, model: rounds.append(model.num_boosted_rounds()) or original(bins, model),
    )
    train = table(TRAIN, quantile=binned)
    valid = table(TEST, quantile=True, ref=train)

    def squared(scores, matrix):
        return scores - matrix.get_label(), np.ones_like(scores)

    xgboost.train({}, train, 6, obj=squared, evals=[(valid, "v")], verbose_eval=False).predict(valid)
    assert rounds == read
