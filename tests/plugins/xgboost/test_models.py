import json

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.base import clone

import crossdock as cd
from support.processes import run

X = np.random.default_rng(0).random((90, 4))
Y = (X[:, 0] * 3).astype(int)
SMALL = {"n_estimators": 3, "n_jobs": 1}


def same(booster, other):
    return (booster.save_raw(), booster.save_config()) == (other.save_raw(), other.save_config())


def altered(node, **changes):
    """The id of `node`, stored with other buffers or meta."""
    changed = cd.Node(
        node.typename, changes.pop("meta", node.meta), {**node.buffers, **changes}, node.members
    )
    return cd.put(changed)


@pytest.fixture
def train():
    return xgboost.DMatrix(X, Y)


@pytest.fixture
def booster(train):
    return xgboost.train({"max_depth": 2, "objective": "multi:softprob", "num_class": 3}, train, 2)


@pytest.mark.parametrize(
    "params",
    [
        {"eta": 0.123456789, "max_depth": 2, "lambda": 7, "monotone_constraints": (1, -1, 0, 0)},
        {"objective": "multi:softprob", "num_class": 3, "tree_method": "approx", "max_bin": 5},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
        {"booster": "gblinear", "updater": "coord_descent"},
    ],
)
def test_resumed_training_takes_the_steps_of_an_unbroken_run(params, train):
    back = cd.get(cd.put(xgboost.train(params, train, 2)))
    assert same(xgboost.train({}, train, 2, xgb_model=back), xgboost.train(params, train, 4))


@pytest.mark.parametrize(
    "params",
    [
        {"booster": "gblinear", "updater": "coord_descent", "eta": 0.05, "alpha": 0.01},
        {"booster": "gblinear", "updater": "shotgun", "lambda": 2},
        {"booster": "dart", "rate_drop": 0.5, "seed_per_iteration": True},
        {"tree_method": "exact", "subsample": 0.5, "colsample_bytree": 0.5, "seed_per_iteration": True},
    ],
)
def test_the_next_update_is_that_of_the_original(params, train):
    original = xgboost.Booster(params, [train])
    for iteration in range(3):
        original.update(train, iteration)
    back = cd.get(cd.put(original))
    for booster in (original, back):
        booster.update(train, 3)
    assert back.save_raw() == original.save_raw()


def test_with_sampling_it_resumes_as_the_original_does(train):
    params = {"subsample": 0.5, "colsample_bynode": 0.5, "seed": 3, "seed_per_iteration": True}
    half = xgboost.train(params, train, 2)
    back = cd.get(cd.put(half))
    assert same(xgboost.train({}, train, 2, xgb_model=back), xgboost.train({}, train, 2, xgb_model=half))


def test_attributes_names_and_categories_are_kept(frame, fetch, categories):
    train = fetch(frame, label="y")
    booster = xgboost.train({}, train, 3, evals=[(train, "t")], early_stopping_rounds=1, verbose_eval=False)
    booster.set_attr(note="größe")
    booster.coding = train.coding
    back = fetch(booster)
    assert type(back) is xgboost.Booster
    assert same(back, booster)
    assert (back.best_iteration, back.attr("note"), back.coding) == (2, "größe", train.coding)
    assert categories(back) == train.coding.categories


def test_another_process_predicts_the_same_with_no_context(booster, train):
    cd.put({"booster": booster, "estimator": xgboost.XGBRegressor(**SMALL).fit(X, Y), "x": X}, name="all")
    run("""
        booster, estimator, x = cd.get("all").values()
        cd.put([booster.inplace_predict(x), estimator.predict(x)], name="y")
    """)
    assert_array_equal(cd.get("y")[0], booster.predict(train))
    assert_array_equal(cd.get("y")[1], xgboost.XGBRegressor(**SMALL).fit(X, Y).predict(X))


def test_the_parameters_of_another_release_are_kept(booster):
    config = json.loads(booster.save_config()) | {"version": [3, 0, 9]}
    node = cd.connect().node(cd.put(booster))
    assert same(cd.get(altered(node, config=json.dumps(config).encode())), booster)


def test_unreadable_parameters_are_an_error_unless_only_the_weights_are_wanted(booster, train):
    stored = altered(cd.connect().node(cd.put(booster)), config=b'{"learner": {}}')
    with pytest.raises(cd.ConversionError, match=r"cannot read the training parameters.*weights_only=True"):
        cd.get(stored)
    back = cd.get(stored, weights_only=True)
    assert_array_equal(back.predict(train), booster.predict(train))


@pytest.mark.parametrize(
    "name", ["XGBModel", "XGBClassifier", "XGBRegressor", "XGBRanker", "XGBRFClassifier", "XGBRFRegressor"]
)
def test_an_estimator_keeps_its_parameters_and_fitted_state(name):
    estimator = getattr(xgboost, name)(**SMALL, max_depth=2, missing=-1, feature_weights=np.ones(4), alpha=2)
    unfitted = cd.get(cd.put(estimator))
    fit = {"qid": np.arange(90) // 9, "eval_qid": [np.arange(90) // 9]} if name == "XGBRanker" else {}
    for each in (estimator, unfitted):
        assert not each.__sklearn_is_fitted__()
        each.fit(X, Y, eval_set=[(X, Y)], verbose=False, **fit)
    for back in (cd.get(cd.put(estimator)), unfitted):
        assert type(back) is type(estimator)
        assert vars(back).keys() == vars(estimator).keys()
        np.testing.assert_equal(clone(back).get_params(), estimator.get_params())
        assert back.evals_result() == estimator.evals_result()
        assert same(back.get_booster(), estimator.get_booster())
        assert_array_equal(back.predict(X), estimator.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"objective": lambda y, predicted: (predicted - y, np.ones_like(y))},
        {"eval_metric": ["mae", np.dot]},
        {"callbacks": [xgboost.callback.EarlyStopping(rounds=1)]},
        {"random_state": np.random.RandomState(0)},
    ],
)
def test_a_parameter_that_is_not_data_is_refused_by_name(params):
    with pytest.raises(cd.ConversionError, match=f"the {next(iter(params))} of this XGBRegressor"):
        cd.put(xgboost.XGBRegressor(**params))
    assert cd.ls() == []


def test_a_subclass_and_an_empty_booster_are_refused():
    class Mine(xgboost.XGBRegressor):
        pass

    with pytest.raises(cd.ConversionError, match="subclass"):
        cd.put(Mine())
    with pytest.raises(cd.ConversionError, match="Train it first"):
        cd.put(xgboost.Booster())


def test_a_manifest_names_no_code():
    node = cd.connect().node(cd.put(xgboost.XGBRegressor()))
    assert node.meta == {"kind": "regressor"}
    with pytest.raises(cd.ConversionError, match="no known estimator"):
        cd.get(altered(node, meta={"kind": "DMatrix"}))


def test_into_a_booster_that_has_predicted(booster, train):
    into = xgboost.train({"eta": 0.9}, train, 5)
    into.predict(train)
    assert cd.get(cd.put(booster), into=into) is into
    assert same(into, booster)
    assert_array_equal(into.predict(train), booster.predict(train))


def test_into_crosses_between_boosters_and_estimators(booster, train):
    into = xgboost.XGBClassifier(**SMALL, alpha=2).fit(X, Y > 0, eval_set=[(X, Y > 0)], verbose=False)
    assert cd.get(cd.put(booster), into=into) is into
    assert (into.classes_.tolist(), into.get_params()["alpha"]) == ([0, 1, 2], 2)
    assert not hasattr(into, "evals_result_")
    assert_array_equal(into.predict_proba(X), booster.predict(train))
    assert same(cd.get(cd.put(into), into=xgboost.Booster()), booster)


def test_into_an_estimator_leaves_nothing_of_the_old_model():
    stored = xgboost.XGBClassifier(**SMALL, max_depth=1).fit(X, Y)
    into = xgboost.XGBClassifier(**SMALL, alpha=2).fit(X, Y > 0, eval_set=[(X, Y > 0)], verbose=False)
    assert cd.get(cd.put(stored), into=into) is into
    assert vars(into).keys() == vars(stored).keys()
    assert into.max_depth == 1
    assert_array_equal(into.predict_proba(X), stored.predict_proba(X))


def test_a_failed_into_changes_nothing(booster, train):
    classifier, other = xgboost.XGBClassifier(**SMALL).fit(X, Y), xgboost.train({}, train, 1)
    damaged = altered(cd.connect().node(cd.put(booster)), model=b"{L\0\0\0\0\0\0\0\1aZ}")
    before = (dict(vars(classifier)), classifier.get_booster().copy(), other.copy())
    for object_id, into, message in [
        (damaged, other, "cannot load this model"),
        (damaged, classifier, "cannot load this model"),
        (cd.put(other), classifier, "objective 'reg:squarederror'"),
        (cd.put(xgboost.XGBRegressor()), classifier, "is an XGBRegressor"),
        (cd.put(xgboost.XGBRFClassifier()), classifier, "is an XGBRFClassifier"),
        (cd.put(xgboost.XGBRegressor()), other, "not fitted"),
        (cd.put(other), {}, "into= takes a Booster"),
    ]:
        with pytest.raises(cd.ConversionError, match=message):
            cd.get(object_id, into=into)
    assert vars(classifier) == before[0]
    assert same(classifier.get_booster(), before[1])
    assert same(other, before[2])
