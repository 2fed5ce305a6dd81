"""XGBoost's models, with the Codings that they carry: stored, saved, pickled and in XGBoost's own file."""

import pickle

import numpy as np
import xgboost

import crossdock as cd
from support.released import plain
from support.released.tables import trips

_TABLE = {"label": "late", "features": ["km", "seats", "line", "town"]}
_STEPS = {"missing": "median", "scale": ["km"], "rare": 8, "onehot": ["line"]}
_OPTIONS = {"plain": {}, "steps": _STEPS, "quantile": {"quantile": True, "max_bin": 16}}
_PARAMETERS = {"objective": "binary:logistic", "max_depth": 3, "max_bin": 16, "eta": 0.7, "nthread": 1}


def write(folder):
    store = cd.connect(folder / "store")
    table = trips(120).drop(columns=["left", "place", "stops"])
    table["late"] = np.where((table.km > 60) ^ (table.town == "Malmö") ^ (table.line == "a"), "yes", "no")
    store.split(table, [100, 20], names=["train", "valid"])
    boosters = {}
    for name, options in _OPTIONS.items():
        matrix = store.get("train", framework="xgboost", **_TABLE, **options)
        boosters[name] = xgboost.train(_PARAMETERS, matrix, 4)
        boosters[name].save_model(folder / f"{name}.ubj")
    store.put(store.get("valid", framework="xgboost", label="late", like=boosters["steps"]), name="matrix")
    x = table[["row", "km"]].to_numpy()
    classifier = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(x, table.late == "yes")
    models = {"boosters": boosters, "classifier": classifier, "x": x[::10]}
    store.put(models, name="models")
    cd.save(models, folder / "models.crossdock")
    (folder / "boosters.pickle").write_bytes(pickle.dumps(boosters, 4))


def _refuses(booster, matrix):
    try:
        booster.predict(matrix)
    except cd.ConversionError:
        return True
    return False


def read(folder):
    store = cd.connect(folder / "store")
    assert store.verify() == []
    models = {"stored": store.get("models"), "saved": cd.load(folder / "models.crossdock")}
    scores = {kept: each["classifier"].predict_proba(each["x"])[:, 1] for kept, each in models.items()}
    boosters = {kept: each["boosters"] for kept, each in models.items()}
    boosters["pickled"] = pickle.loads((folder / "boosters.pickle").read_bytes())
    boosters["own"] = {name: xgboost.Booster(model_file=folder / f"{name}.ubj") for name in _OPTIONS}

    codings, strange = {}, store.get("valid").assign(town="Riga")
    for kept, each in boosters.items():
        for name, booster in each.items():
            valid = store.get("valid", framework="xgboost", label="late", like=booster)
            codings[f"{kept} {name}"] = [valid.coding.categories, valid.coding.classes, valid.coding.scales]
            scores[f"{kept} {name}"] = booster.predict(valid)
            scores[f"{kept} {name}, sliced"] = booster[:2].predict(valid)
        others = cd.convert(strange, framework="xgboost", label="late", like=each["steps"])
        scores[f"{kept}, on an unknown town"] = each["steps"].predict(others)
        scores[f"{kept}, on a stored matrix"] = each["steps"].predict(
            store.get("matrix", framework="xgboost")
        )
        alone = cd.convert(
            strange, framework="xgboost", label="late", like=cd.tabular.coding(strange, **_TABLE)
        )
        assert _refuses(each["plain"], alone)
    for kept in models:
        booster = boosters[kept]["plain"]
        train = store.get("train", framework="xgboost", label="late", like=booster)
        scores[f"{kept}, resumed"] = xgboost.train({}, train, 2, xgb_model=booster).predict(train)
    return {"codings": plain(codings), "scores": {name: each.tolist() for name, each in scores.items()}}
