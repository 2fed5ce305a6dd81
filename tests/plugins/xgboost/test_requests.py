"""The matrix of a request has its categories' names wherever they matter."""

import numpy as np
import pandas as pd
import pytest
import xgboost

import crossdock as cd

TRIPS = pd.DataFrame({"line": list("abc") * 20, "km": np.arange(60.0) % 7, "y": [0.0, 5.0, 9.0] * 20})


def test_a_request_is_recoded_or_refused_as_a_table_is(store):
    matrix = cd.get(cd.put(TRIPS), framework="xgboost", label="y")
    booster, rows = xgboost.train({"nthread": 1}, matrix, 5), TRIPS[1:3].to_dict("records")
    expected = booster.predict(matrix)[1:3].tolist()
    for coding in (matrix.coding, cd.tabular.coding(TRIPS[1:3], label="y")):
        assert booster.predict(coding.transform(rows, framework="xgboost")).tolist() == expected
    request = matrix.coding.transform(rows, framework="xgboost")
    assert request.get_categories(export_to_arrow=True).to_arrow()[0][1].to_pylist() == ["a", "b", "c"]
    request = matrix.coding.transform(rows, framework="xgboost")
    request.set_base_margin([100, 100])
    assert (booster.predict(request) > 90).all()
    with pytest.raises(cd.ConversionError, match="other steps"):
        booster.predict(cd.tabular.coding(TRIPS, label="y", scale=True).transform(rows, framework="xgboost"))


def test_a_request_has_the_names_and_kinds_of_its_own_coding(store):
    for features, kinds in ((["line", "km"], ["c", "float"]), (["km", "line"], ["float", "c"])) * 2:
        coding = cd.tabular.coding(TRIPS, label="y", features=features)
        request = coding.transform({"line": "b", "km": 1}, framework="xgboost")
        assert (request.feature_names, request.feature_types, request.feature_names) == (
            features,
            kinds,
            features,
        )
        request = coding.transform({"line": "b", "km": 1}, framework="xgboost")
        request.feature_names = ["a", "b"]
        assert request.feature_names == ["a", "b"]
