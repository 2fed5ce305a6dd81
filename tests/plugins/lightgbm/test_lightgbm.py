import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import run

PARAMS = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 2, "min_data_per_group": 2, "cat_smooth": 0}
QUIET = {"n_estimators": 5, "n_jobs": 1, "min_child_samples": 2, "verbose": -1}


@pytest.fixture
def boats():
    rng = np.random.default_rng(0)
    ports = pd.Categorical(rng.choice(["Kiel", "Malmö", "Oslo"], 200), ["Oslo", "Malmö", "Kiel"])
    frame = pd.DataFrame({"length": rng.normal(size=200).astype("f4"), "port": ports})
    frame["price"] = frame["length"] + 5 * (frame["port"] == "Malmö")
    frame.loc[::9, "length"] = np.nan
    frame.loc[::13, "port"] = np.nan
    return frame


def get(table, **options):
    return cd.get(cd.put(table), framework="lightgbm", **options)


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_a_table_trains_the_model_that_its_frame_does(boats, kind):
    weights = np.linspace(1, 2, 200, dtype="f4")
    dataset = get(kind(boats.assign(w=weights)), label="price", weight="w")
    X = boats[["length", "port"]]
    own = lightgbm.train(PARAMS, lightgbm.Dataset(X, boats["price"], weight=weights), 5)
    ours = lightgbm.train(PARAMS, dataset, 5)
    assert ours.dump_model()["tree_info"] == own.dump_model()["tree_info"]
    assert ours.feature_name() == ["length", "port"]
    reordered = X.assign(port=X["port"].cat.reorder_categories(["Kiel", "Oslo", "Malmö"]))
    for rows in (reordered, dataset.coding.transform(X, framework="lightgbm")):
        np.testing.assert_array_equal(cd.get(cd.put(ours)).predict(rows), own.predict(X))


def test_validation_and_folds(boats):
    train = get(boats, label="price", params={"max_bin": 15, "verbose": -1})
    later = boats[boats["port"] == "Malmö"].astype({"port": object})
    valid = get(later, label="price", reference=train)
    assert set(valid.data[:, 1]) == {1}
    model = lightgbm.train(PARAMS, train, 30, valid_sets=[valid])
    assert model.best_score["valid_0"]["l2"] < 1
    assert train.feature_num_bin(0) <= 15
    assert len(lightgbm.cv(PARAMS, train, 2, nfold=2, stratified=False)["valid l2-mean"]) == 2


@pytest.mark.parametrize(
    ("change", "steps", "what"),
    [
        (lambda frame: frame.astype({"port": object}), {}, "categories"),
        (lambda frame: frame[["port", "length", "price"]], {}, "features"),
        (lambda frame: frame, {"scale": True}, "scales"),
        (lambda frame: frame.assign(price="b"), {}, "classes"),
    ],
)
def test_a_validation_set_with_other_numbers_is_refused(boats, change, steps, what):
    boats["price"] = np.where(boats["price"] > 1, "a", "b")
    train, later = get(boats, label="price"), change(boats)
    valid = get(later, label="price", like=cd.tabular.coding(later, label="price", missing="nan", **steps))
    with pytest.raises(cd.ConversionError, match=f"other .*{what}.*like="):
        lightgbm.train(PARAMS, train, 1, valid_sets=[valid])


def test_training_goes_on_only_with_the_codes_of_the_model(boats):
    first = cd.get(cd.put(lightgbm.train(PARAMS, train := get(boats, label="price"), 2)))
    later = boats.astype({"port": object})
    more = get(later, label="price", like=train.coding)
    assert lightgbm.train(PARAMS, more, 3, init_model=first).num_trees() == 5
    other = get(later, label="price", like=cd.tabular.coding(later, label="price"))
    with pytest.raises(cd.ConversionError, match="other codes than in init_model"):
        lightgbm.train(PARAMS, other, 3, init_model=first)


def test_any_name_and_any_category_trains_and_none_is_misread(boats):
    bins = pd.cut(boats["length"], 3)
    table = pd.DataFrame({'a "b"': bins, "a__b_": boats["port"], "x[0]:\n{,}": 1.0, "y": bins.cat.codes})
    dataset = get(table, label="y")
    model = cd.get(cd.put(lightgbm.train(PARAMS | {"learning_rate": 1}, dataset, 5)))
    assert model.feature_name() == ["a__b_~2", "a__b_", "x(0)__(_)"]
    np.testing.assert_allclose(model.predict(dataset.data), table["y"], atol=0.2)
    with pytest.raises(ValueError, match="do not match"):
        model.predict(table.drop(columns="y"))


def test_queries_in_any_order_rank_as_sorted_ones_do(boats):
    hits = boats.assign(price=boats["price"].rank().astype(int) % 4, query=np.arange(200) * 7 % 20)
    dataset = get(hits, label="price", qid="query")
    ordered = hits.iloc[dataset.rows]
    assert (ordered["query"].diff() != 0).sum() == 20
    own = lightgbm.Dataset(ordered[["length", "port"]], ordered["price"], group=[10] * 20)
    ours, theirs = (lightgbm.train(PARAMS | {"objective": "lambdarank"}, each, 3) for each in (dataset, own))
    assert ours.dump_model()["tree_info"] == theirs.dump_model()["tree_info"]


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ([2**24 + 1, 0], {}, "label_dtype='float32'"),
        ([np.inf, 0], {}, "holds inf"),
        ([[1, 2], [3, 4]], {}, "2 numbers for a row"),
        ([0.1, 0], {"label_dtype": "float64"}, "as float32"),
    ],
)
def test_a_label_that_lightgbm_would_change_is_refused(label, options, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(pd.DataFrame({"x": [1, 2], "y": label}), label="y", **options)


def test_wide_integers_stay_exact_in_the_dtype_that_is_asked_for():
    assert get(pd.DataFrame({"x": [2**40 + 1]}), dtype="int64").data.tolist() == [[2**40 + 1.0]]


def test_a_booster_keeps_its_best_iteration_and_the_trees_after_it(boats):
    train = get(boats, label="price")
    valid = get(boats.assign(price=-boats["price"]), label="price", reference=train)
    stop = [lightgbm.early_stopping(2, verbose=False)]
    model = lightgbm.train(PARAMS, train, 50, valid_sets=[valid], callbacks=stop, keep_training_booster=True)
    got = cd.get(cd.put(model))
    assert (got.best_iteration, got.num_trees(), got.best_score) == (1, 3, model.best_score)
    np.testing.assert_array_equal(got.predict(train.data), model.predict(train.data))


@pytest.mark.parametrize("kind", ["classifier", "regressor", "ranker"])
def test_an_estimator_comes_back_without_pickle(boats, kind):
    X, y = boats[["length", "port"]], (boats["price"] > 1).astype(int)
    if kind == "classifier":
        model, y, how = (
            lightgbm.LGBMClassifier(class_weight={"a": 1, "b": 2}, **QUIET),
            y.map("ab".__getitem__),
            {},
        )
    elif kind == "ranker":
        model, how = lightgbm.LGBMRanker(**QUIET), {"group": [100, 100]}
    else:
        model, how = lightgbm.LGBMRegressor(**QUIET), {"eval_X": X[:50], "eval_y": y[:50]}
    assert cd.get(cd.put(model)).get_params() == model.get_params()
    got = cd.get(cd.put(model.fit(X, y, **how)))
    assert (type(got), got.get_params(), got.evals_result_) == (
        type(model),
        model.get_params(),
        model.evals_result_,
    )
    assert list(got.feature_names_in_) == ["length", "port"]
    np.testing.assert_array_equal(got.predict(X), model.predict(X))
    np.testing.assert_array_equal(got.fit(X, y, **how).predict(X), model.predict(X))


def test_another_process_predicts_with_a_stored_model(boats):
    dataset = get(boats, label="price")
    cd.put({"model": (model := lightgbm.train(PARAMS, dataset, 5)), "coding": dataset.coding}, name="served")
    code = """
    served = cd.get("served")
    print(served["model"].predict(served["coding"].transform({"length": None, "port": "Malmö"}))[0])
    """
    assert float(run(code)) == model.predict([[np.nan, 1]])[0]


def test_what_is_no_data_is_refused_by_name(boats):
    with pytest.raises(cd.ConversionError, match=r"objective of this LGBMRegressor.*allow_pickle"):
        cd.put(lightgbm.LGBMRegressor(objective=np.subtract))
    with pytest.raises(cd.ConversionError, match="Put the table"):
        cd.put(get(boats, label="price"))
    with pytest.raises(cd.ConversionError, match="cannot load this model"):
        cd.convert(cd.Node("lightgbm::Booster", buffers={"model": b"no model"}))
