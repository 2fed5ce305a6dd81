"""A Booster knows what it was trained on, wherever it has been."""

import pickle

import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

import crossdock as cd
from support.elsewhere import convert_elsewhere
from support.processes import run


def saved(suffix):
    def travel(booster, path):
        booster.save_model(path / f"model.{suffix}")
        return xgboost.Booster(model_file=path / f"model.{suffix}")

    return travel


JOURNEYS = {
    "none": lambda booster, path: booster,
    "copy": lambda booster, path: booster.copy(),
    "pickle": lambda booster, path: pickle.loads(pickle.dumps(booster)),
    "json": saved("json"),
    "ubj": saved("ubj"),
    "store": lambda booster, path: cd.get(cd.put(booster)),
    "into": lambda booster, path: cd.get(cd.put(booster), into=xgboost.Booster()),
}


@pytest.fixture(params=JOURNEYS.values(), ids=JOURNEYS)
def travel(request, tmp_path):
    return lambda booster: request.param(booster, tmp_path)


def matrix(towns, classes=None, **options):
    """A row for each town, with the codes in this order. Without classes, the label is its length."""
    frame = pd.DataFrame({"town": pd.Categorical(towns, towns), "y": classes or list(map(len, towns))})
    return convert_elsewhere(frame, framework="xgboost", label="y", **options)


def test_a_slice_takes_the_codes_of_its_own_training_and_no_others(learn, travel):
    sliced = travel(learn(matrix(["Ulm", "Köln", "Turku"]))[:2])
    other = matrix(["Turku", "Köln", "Ulm"])
    learn(other)
    for wrong in (other, matrix(["Ulm", "Turku"], like=other.coding)):
        with pytest.raises(cd.ConversionError, match="cannot re-code"):
            sliced.predict(wrong)
    with pytest.raises(cd.ConversionError, match="never saw: 'Oslo'"):
        sliced.predict(matrix(["Ulm", "Oslo"]))
    assert_allclose(sliced.predict(matrix(["Ulm", "Köln"])), [3, 4], atol=1e-3)
    assert_allclose(sliced.predict(matrix(["Turku", "Ulm"], like=sliced)), [5, 3], atol=1e-3)


def test_classes_are_checked_in_scoring_and_in_further_training(learn, travel):
    towns = ["Ulm", "Köln", "Turku"]
    booster = travel(learn(matrix(towns, ["a", "b", "c"])))
    for use in (booster.eval, booster[:2].eval, lambda data: learn(data, xgb_model=booster)):
        with pytest.raises(cd.ConversionError, match=r"classes \['b', 'c'\] here.*on \['a', 'b', 'c'\]"):
            use(matrix(towns, ["b", "c", "c"]))
    resumed = learn(matrix(towns[1:], ["b", "c"], like=booster), xgb_model=booster)
    assert_allclose(resumed.predict(matrix(towns)), [0, 1, 2], atol=1e-3)


def test_a_class_may_be_added_at_the_end_and_then_counts(learn):
    towns = ["Ulm", "Köln", "Turku"]
    resumed = learn(matrix(towns, ["a", "b", "c"]), xgb_model=learn(matrix(towns, ["a", "b", "b"])))
    assert_allclose(resumed.predict(matrix(towns)), [0, 1, 2], atol=1e-3)
    with pytest.raises(cd.ConversionError, match="their numbers differ"):
        resumed.eval(matrix(towns, ["a", "b", "d"]))


def test_the_best_model_of_early_stopping_takes_its_validation_set(learn):
    train = matrix(["Ulm", "Köln"])
    stop = xgboost.callback.EarlyStopping(rounds=1, save_best=True)
    best = learn(train, evals=[(matrix(["Köln", "Ulm"]), "valid")], callbacks=[stop])
    assert_allclose(best.predict(matrix(["Köln", "Ulm"], like=best)), [4, 3], atol=1e-3)
    with pytest.raises(cd.ConversionError, match="cannot re-code"):
        best.predict(matrix(["Köln", "Ulm"]))


def test_a_model_from_elsewhere_keeps_its_own_codes_when_it_is_resumed(learn):
    own = pd.DataFrame({"town": pd.Categorical(["Ulm", "Turku"], ["Ulm", "Turku"])})
    first = learn(xgboost.DMatrix(own, [3, 5], enable_categorical=True))
    with pytest.raises(cd.ConversionError, match="cannot re-code"):
        first[:2].predict(matrix(["Ulm", "Turku"]))
    with pytest.raises(cd.ConversionError, match="it has no Coding"):
        matrix(["Ulm"], like=first)
    sliced = learn(matrix(["Turku", "Ulm"]), xgb_model=first)[:6]
    assert_allclose(sliced.predict(matrix(["Ulm", "Turku"])), [3, 5], atol=1e-3)
    with pytest.raises(cd.ConversionError, match="cannot re-code"):
        sliced.predict(matrix(["Turku", "Ulm"]))


def test_a_saved_model_alone_codes_a_table_in_another_process(learn, tmp_path):
    learn(matrix(["Ulm", "Köln"], ["no", "yes"]))[:2].save_model(tmp_path / "model.json")
    code = f"""
        import pandas, xgboost
        booster = xgboost.Booster(model_file={str(tmp_path / "model.json")!r})
        later = cd.convert(pandas.DataFrame({{"town": ["Köln"]}}), framework="xgboost", like=booster)
        print(later.coding.classes[round(booster.predict(later)[0])])
    """
    assert run(code) == "yes"


@pytest.mark.parametrize("text", ["{", "[]", '{"typename": "crossdock::Later", "meta": {}}'])
def test_a_damaged_attribute_is_named(learn, text):
    train = matrix(["Ulm", "Köln"])
    booster = learn(train)
    booster.set_attr(crossdock=text)
    with pytest.raises(cd.ConversionError, match=r"set_attr\(crossdock=None\)"):
        booster.predict(train)
    booster.set_attr(crossdock=None)
    assert_allclose(booster.predict(train), [3, 4], atol=1e-3)


@pytest.mark.parametrize("step", [{"scale": True}, {"missing": "mean"}], ids=["scale", "mean"])
def test_a_table_that_learned_its_own_steps_is_refused(learn, travel, step):
    def coded(frame, like=None):
        like = like if like is not None else cd.tabular.coding(frame, label="y", **step)
        return cd.convert(frame, framework="xgboost", label="y", like=like)

    seen = pd.DataFrame({"x": [1, None, 2, 9], "y": [1.0, 4, 2, 9]})
    booster = travel(learn(coded(seen)))
    with pytest.raises(cd.ConversionError, match=r"Coding has other (scales|fills) than"):
        booster.predict(coded(seen[:3]))
    assert_allclose(booster.predict(coded(seen[:3], like=booster)), [1, 4, 2], atol=1e-3)


def test_a_table_in_which_other_values_are_rare_is_refused(learn):
    def coded(towns):
        frame = pd.DataFrame({"town": list(towns), "y": [float(ord(town)) for town in towns]})
        return convert_elsewhere(frame, framework="xgboost", label="y", rare=2)

    booster = learn(coded("aabbc"))
    with pytest.raises(cd.ConversionError, match="Coding has other rare"):
        booster.predict(coded("aab"))  # one value is rare in each, but the model knows this one
    assert_allclose(booster.predict(coded("aabbde")), [97, 97, 98, 98, 99, 99], atol=1e-3)
