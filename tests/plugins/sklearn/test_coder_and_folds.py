import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import crossdock as cd
from crossdock_sklearn import Coder, Folds

pytestmark = pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")


@pytest.fixture
def boats():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "length": rng.normal(9, 3, 90),
            "port": rng.choice(["Kiel", "Malmö", "Oslo"], 90),
            "owner": rng.integers(0, 15, 90),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(90), "D"),
        },
        index=rng.permutation(90),
    )
    frame["sold"] = (frame["length"] > 11) | (frame["port"] == "Oslo")
    frame.iloc[::8, 0] = np.nan
    return frame


STEPS = {"features": ["length", "port"], "missing": "median", "scale": True, "onehot": True}


@estimator_checks.parametrize_with_checks([Coder(), Coder(scale=True, missing="mean", dtype="float64")])
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_it_passes_the_further_checks_for_transformers(check):
    getattr(estimator_checks, check)("Coder", Coder())


def test_it_gives_the_numbers_of_a_get_for_any_table(boats):
    cd.put(boats, name="boats")
    expected, _ = cd.get("boats", framework="numpy", label="sold", **STEPS)
    for table in (boats, pa.table(boats), "boats", cd.view("boats"), boats.to_dict("records")):
        with cd.for_pandas():
            np.testing.assert_array_equal(Coder(**STEPS).fit_transform(table), expected)
    coder = Coder(**STEPS).fit(boats)
    np.testing.assert_array_equal(coder.transform(boats[["port", "length"]].to_dict("records")), expected)
    np.testing.assert_array_equal(coder.transform(boats.to_numpy()), expected)
    np.testing.assert_array_equal(cd.get("boats", framework="numpy", like=coder.coding_)[0], expected)


def test_set_output_names_the_columns_and_keeps_the_index(boats):
    frame = Coder(**STEPS).set_output(transform="pandas").fit_transform(boats)
    assert list(frame) == ["length", "port_Kiel", "port_Malmö", "port_Oslo", "port_(other)"]
    assert frame.index.equals(boats.index)


def test_it_learns_anew_in_each_fold(boats):
    model = make_pipeline(Coder(**STEPS), LogisticRegression())
    found = cross_validate(
        model, boats, boats["sold"], cv=Folds(3), return_estimator=True, return_indices=True
    )
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        assert fitted[0].coding_.fills["length"] == pytest.approx(boats["length"].iloc[rows].median())


def test_what_it_learned_in_a_fold_refuses_no_later_get(boats):
    Coder(**STEPS).fit(boats[:50])
    X, _ = cd.get(cd.put(boats), framework="numpy", label="sold", features=STEPS["features"], missing=-1)
    assert X.shape == (90, 2)


def test_a_search_runs_in_several_processes_and_is_stored_without_pickle(boats):
    model = make_pipeline(Coder(**STEPS, dtype=np.float64), LogisticRegression())
    grid = {"coder__onehot": [False, True], "coder__features": [["length"], ["length", "port"]]}
    search = GridSearchCV(model, grid, cv=Folds(3, group="owner"), n_jobs=2, error_score="raise")
    search.fit(boats, boats["sold"])
    assert search.best_params_["coder__features"] == ["length", "port"]
    got = cd.get(cd.put(search))
    assert (got.cv.group, got.best_estimator_[0].coding_) == ("owner", search.best_estimator_[0].coding_)
    np.testing.assert_array_equal(got.predict_proba(boats), search.predict_proba(boats))


def positions(folds):
    return [[list(rows) for rows in fold] for fold in folds]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"seed": 3},
        {"stratify": ["sold", "port"]},
        {"stratify": "sold", "group": "owner"},
        {"time": "day", "gap": "3D"},
    ],
)
def test_folds_have_the_rows_of_crossdocks_own(boats, how):
    own = cd.folds(boats.assign(row=range(90)), 3, **how)
    expected = positions([cd.get(part)["row"] for part in fold] for fold in own)
    for table in (boats, pa.table(boats)):
        assert positions(Folds(3, **how).split(table)) == expected
    del own
    assert cd.connect().ls() == []


def test_folds_take_y_and_groups_from_scikit_learn(boats):
    X, y, groups = boats[["length"]].fillna(0).to_numpy(), boats["sold"], boats["owner"]
    expected = positions(Folds(3, stratify="sold", group="owner").split(boats))
    assert positions(Folds(3, stratify=True).split(X, y, groups)) == expected
    assert positions(Folds(3, stratify=list(y), group=groups).split(X)) == expected
    with sklearn.config_context(enable_metadata_routing=True):
        how = {"cv": Folds(3, stratify=True), "params": {"groups": groups}, "return_indices": True}
        found = cross_validate(LogisticRegression(), X, y, **how)["indices"]
    assert positions(zip(found["train"], found["test"], strict=True)) == expected


def test_folds_name_what_is_wrong(boats):
    with pytest.raises(TypeError, match="group='owner' names a column, but X is a ndarray"):
        next(Folds(group="owner").split(np.ones((9, 2))))
    with pytest.raises(ValueError, match="Did you mean 'owner'"):
        next(Folds(group="onwer").split(boats))
    with pytest.raises(ValueError, match="groups= cannot be given"):
        next(Folds(group="owner").split(boats, groups=boats["port"]))


def test_folds_of_a_handle_keep_repeated_rows_together_and_refuse_overlapping_windows():
    table = cd.put(pd.DataFrame({"v": np.arange(20.0)}))
    for train, valid in Folds(2).split(cd.concat([table, table])):
        assert sorted([*train, *valid]) == list(range(40))
        assert set(train % 20).isdisjoint(valid % 20)
    with pytest.raises(cd.CrossdockError, match="window"):
        list(Folds(2).split(cd.view(table, window=3, horizon=1)))
