import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import skops.io
from sklearn import base, cluster, compose, ensemble, linear_model, model_selection, neighbors, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import crossdock as cd
from support.processes import is_mapped, run

RANDOM = np.random.default_rng(0)
X = RANDOM.random((60, 4))
Y = X[:, 0] + X[:, 1] > 1
FRAME = pd.DataFrame(
    {
        "mass": np.where(X[:, 2] > 0.9, np.nan, X[:, 0]),
        "town": pd.Categorical(RANDOM.choice(["Köln", "Oslo"], 60)),
        "note": [" ".join(f"word{n}" for n in RANDOM.integers(0, 5000, 30)) for _ in range(60)],
    }
)


def piped(*steps):
    return make_pipeline(*steps, LogisticRegression())


MODELS = {
    "weights by a boolean class": LogisticRegression(class_weight={False: 1, True: 5}),
    "sgd": linear_model.SGDClassifier(loss="log_loss", random_state=0),
    "svm": CalibratedClassifierCV(SVC(), method="isotonic", cv=2),
    "neighbours": neighbors.KNeighborsClassifier(),
    "forest": ensemble.RandomForestClassifier(3, random_state=np.random.RandomState(0)),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=3),
    "voting": ensemble.VotingClassifier([("one", LogisticRegression())], voting="soft"),
    "network": MLPClassifier(3, tol=1, n_iter_no_change=1),
    "steps": piped(preprocessing.SplineTransformer(), SelectKBest(k=3), PCA(2), cluster.KMeans(2, n_init=1)),
    "functions": piped(preprocessing.FunctionTransformer(np.log1p), cluster.FeatureAgglomeration()),
    "grid": model_selection.GridSearchCV(
        piped(preprocessing.StandardScaler()),
        {"standardscaler": [preprocessing.MinMaxScaler(), "passthrough"]},
        scoring=["f1", "roc_auc"],
        refit="f1",
        cv=model_selection.StratifiedKFold(2),
    ),
    "random search": model_selection.RandomizedSearchCV(
        LogisticRegression(), {"C": scipy.stats.loguniform(0.1, 9)}, n_iter=2, cv=2, random_state=0
    ),
}
ON_FRAMES = {
    "columns": piped(
        compose.make_column_transformer(
            (SimpleImputer(), compose.make_column_selector(dtype_include=np.number)),
            (preprocessing.OneHotEncoder(), FRAME.columns[1:2]),
            (TfidfVectorizer(stop_words="english"), "note"),
        )
    ),
    "categories": make_pipeline(
        compose.make_column_transformer(("passthrough", ["mass", "town"])).set_output(transform="pandas"),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
    ),
}


def again(value):
    return cd.get(cd.put(value))


@pytest.mark.parametrize("name", [*MODELS, *ON_FRAMES])
def test_a_model_predicts_exactly_as_before(name):
    rows = X if name in MODELS else FRAME
    model = base.clone((MODELS | ON_FRAMES)[name]).fit(rows, Y)
    before = model.predict_proba(rows)
    got = again(model)
    assert type(got) is type(model)
    assert got.predict_proba(rows).tolist() == before.tolist() == model.predict_proba(rows).tolist()


@pytest.mark.parametrize("name", ["weights by a boolean class", "forest", "random search"])
def test_a_model_that_is_not_fitted_trains_as_the_original(name):
    got, model = again(MODELS[name]), base.clone(MODELS[name])
    assert got.fit(X, Y).predict_proba(X).tolist() == model.fit(X, Y).predict_proba(X).tolist()


def test_another_process_serves_it_with_no_context(store):
    model = base.clone(MODELS["random search"]).fit(X, Y)
    store.put({"model": model, "rows": X}, name="job")
    assert run("job = cd.get('job'); print(job['model'].predict_proba(job['rows']).tolist())") == str(
        model.predict_proba(X).tolist()
    )


def test_large_arrays_are_shared_and_training_on_does_not_change_the_store():
    wide = RANDOM.random((4, 20_000))
    model = linear_model.SGDClassifier(random_state=0, max_iter=1, tol=None).fit(wide, [0, 1, 0, 1])
    cd.put(piped(model), name="model")
    got = cd.get("model")[0]
    assert is_mapped(got.coef_.ctypes.data)
    stored = model.coef_.tolist()
    trained = [each.partial_fit(wide, [1, 0, 1, 0]).coef_.tolist() for each in (got, model)]
    assert trained[0] == trained[1] != stored == cd.get("model")[0].coef_.tolist()


def test_what_a_model_holds_twice_is_still_one_object():
    got = again(base.clone(MODELS["voting"]).fit(X, Y))
    assert got.named_estimators_["one"] is got.estimators_[0]


class Mine(base.TransformerMixin, base.BaseEstimator):
    pass


def double(rows):
    return 2 * rows


def changed_by_skops():
    model = LogisticRegression()
    model.notes_ = np.empty((1, 1), object)
    model.notes_[0, 0] = [1, 2]
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Mine(), "Mine cannot be stored exactly"),
        (piped(Mine()), "it refers to '.*Mine'"),
        (piped(preprocessing.FunctionTransformer(double)), "it refers to '.*double'"),
        (piped(preprocessing.FunctionTransformer(np.save)), "it refers to 'numpy.save'"),
        (cluster.Birch(), "Birch are not supported"),
        (changed_by_skops(), r"skops would change its notes_\.shape"),
    ],
)
def test_what_skops_cannot_carry_is_refused_unless_pickle_is_allowed(store, model, message):
    with pytest.raises(cd.ConversionError, match=f"{message}.*allow_pickle=True"):
        store.put(model)
    assert store.ls() == []
    oid = store.put([model, SVC()], allow_pickle=True)
    assert [each.typename for each in store.node(oid).members.values()] == [
        "crossdock::Pickle",
        "sklearn::Estimator",
    ]
    assert repr(store.get(oid, allow_pickle=True)) == repr([model, SVC()])


def test_a_lambda_is_refused_at_the_put():
    model = piped(preprocessing.FunctionTransformer(lambda rows: rows))
    for allow_pickle in (False, True):
        with pytest.raises(cd.ConversionError, match="<lambda>"):
            cd.put(model, allow_pickle=allow_pickle)


def test_a_distribution_of_ones_own_is_not_taken_for_scipys():
    odd = scipy.stats.rv_discrete(name="randint", values=([1, 2], [0.5, 0.5]))()
    with pytest.raises(cd.ConversionError, match="cannot be stored without pickle"):
        cd.put(model_selection.RandomizedSearchCV(SVC(), {"C": odd}))


def archive_that_calls(module, name, *arguments):
    schema = json.loads(zipfile.ZipFile(io.BytesIO(skops.io.dumps([arguments]))).read("schema.json"))
    schema |= {"__module__": module, "__class__": name, "__loader__": "ConstructorFromReduceNode"}
    schema["content"] = schema["content"][0]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    return file.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        "builtins.open",
        "numpy.memmap",
        "scipy.io.FortranFile",
        "scipy.stats.rv_continuous",
        "sklearn.datasets.dump_svmlight_file",
        "sklearn.pipeline.deepcopy",
        "sklearn.utils._testing.TempMemmap",
    ],
)
def test_a_get_calls_nothing_else_that_an_archive_names(tmp_path, name):
    archive = archive_that_calls(*name.rsplit(".", 1), str(tmp_path / "made"), "w")
    with pytest.raises(cd.ConversionError, match=f"refers to '{name}'"):
        cd.convert(cd.Node("sklearn::Estimator", buffers={"skops": archive}), allow_pickle=True)
    assert list(tmp_path.iterdir()) == []


def test_the_stand_ins_keep_the_names_that_stored_archives_have():
    def load(name, *arguments):
        archive = archive_that_calls("crossdock_sklearn._parts", name, *arguments)
        members = {"0": cd.default_builder_context("a part")}
        return cd.convert(cd.Node("sklearn::Estimator", buffers={"skops": archive}, members=members))

    assert load("Part", "0") == "a part"
    assert load("Distribution", "uniform", (2,), {"scale": 4}, None).support() == (2, 6)
    with pytest.raises(cd.ConversionError, match="'describe' is no distribution"):
        load("Distribution", "describe", ([1],), {}, None)


def test_a_damaged_archive_is_an_error():
    with pytest.raises(cd.ConversionError, match="its estimator cannot be loaded"):
        cd.convert(cd.Node("sklearn::Estimator", buffers={"skops": b"no archive"}))


def test_a_table_comes_as_x_and_y():
    cd.put(FRAME.assign(late=np.where(Y, "yes", "no")), name="rows")
    with cd.for_sklearn():
        x, y = cd.get("rows", label="late", exclude="note", missing=0.5)
    assert (type(x), x.shape, y.tolist()) == (np.ndarray, (60, 2), Y.astype(int).tolist())
    assert LogisticRegression().fit(x, y).score(x, y) > 0.6
