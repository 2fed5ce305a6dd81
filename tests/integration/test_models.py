"""Models that are made of the parts of several frameworks."""

import numpy as np
import pytest
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crossdock as cd


def test_a_pipeline_may_end_in_xgboost():
    x = np.random.default_rng(0).random((40, 2))
    model = make_pipeline(StandardScaler(), xgboost.XGBClassifier(n_estimators=2)).fit(x, x[:, 0] > 0.5)
    assert cd.get(cd.put(model)).predict_proba(x).tolist() == model.predict_proba(x).tolist()


def test_the_sklearn_plugin_leaves_a_subclass_of_an_xgboost_estimator_alone():
    with pytest.raises(cd.ConversionError, match=r"a subclass of xgboost\.sklearn\.XGBClassifier"):
        cd.put(type("Mine", (xgboost.XGBClassifier,), {})())
