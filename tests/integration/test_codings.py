"""A Coding's numbers are scikit-learn's and pandas' on real tables, and are the same in every framework."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import xgboost
from PIL import Image
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import crossdock as cd
from crossdock_loader import Loader, transforms
from support import flights

NUMBERS = ["temp", "wind_dir", "wind_gust", "pressure", "year", "seconds", "nothing"]


@pytest.fixture(scope="module")
def weather():
    """A year of hours at three airports, with gaps. `year` is constant, and `seconds` is near 1.7e9."""
    table = flights.read("weather.csv")
    when = pd.to_datetime(table.time_hour, utc=True).dt.tz_convert("America/New_York")
    return table.assign(
        when=when.where(table.index % 97 > 0), seconds=1.7e9 + table.wind_dir / 100, nothing=np.nan
    )


@pytest.fixture(scope="module")
def trips():
    return flights.read(nrows=30_000, usecols=["carrier", "dest", "tailnum", "flight", "dep_delay"])


def x_of(table, coding, **options):
    return cd.convert(table, framework="numpy", like=coding, stack=True, **options)[0]


@pytest.mark.parametrize("missing", ["mean", "median", -1, "nan"])
@pytest.mark.parametrize("scale", [False, True])
def test_filling_and_scaling_are_scikit_learns(weather, missing, scale):
    train, later = weather[NUMBERS][:20_000], weather[NUMBERS][20_000:]
    strategy = {"strategy": "constant", "fill_value": -1} if missing == -1 else {"strategy": missing}
    if missing == "nan":  # scikit-learn warns of a column with no value
        train, later = train.drop(columns="nothing"), later.drop(columns="nothing")
    steps = [SimpleImputer(**strategy, keep_empty_features=True)] if missing != "nan" else []
    theirs = make_pipeline(*steps, StandardScaler(with_mean=scale, with_std=scale)).fit(train)
    coding = cd.tabular.coding(train, missing=missing, scale=scale)
    for table in (train, later):
        exact = x_of(table, coding, dtype="float64")
        # Near 1.7e9 a float64 has 7 decimals, in which two sums of 20,000 values differ.
        np.testing.assert_allclose(exact, theirs.transform(table), rtol=1e-12, atol=2e-6)
        np.testing.assert_array_equal(x_of(table, coding), exact.astype("float32"), strict=True)


def test_codes_are_those_of_an_ordinal_encoder(trips):
    train, later = (part[["carrier", "dest", "flight"]] for part in (trips[:5000], trips[5000:]))
    theirs = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1).fit(train)
    coding = cd.tabular.coding(train, categorical="flight", unknown="missing", missing=-1)
    assert (x_of(later, coding) == -1).any()
    np.testing.assert_array_equal(x_of(later, coding), theirs.transform(later))


def test_rare_values_and_onehot_are_those_of_a_one_hot_encoder(trips):
    train, later = (
        part[["carrier", "dest"]]
        for part in (trips[:5000], trips[5000:].assign(dest=trips.dest.replace("ORD", "new")))
    )
    theirs = OneHotEncoder(min_frequency=20, handle_unknown="infrequent_if_exist", sparse_output=False).fit(
        train
    )
    coding = cd.tabular.coding(train, rare=20, onehot=True)
    assert list(coding.rare.values()) == list(map(len, theirs.infrequent_categories_))
    assert coding.feature_names == [
        name.replace("infrequent_sklearn", "(other)") for name in theirs.get_feature_names_out()
    ]
    np.testing.assert_array_equal(x_of(later, coding), theirs.transform(later))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_the_parts_of_times_are_pandas_through_both_changes_of_daylight_saving(weather, unit):
    parts, when = ["year", "month", "day", "weekday", "hour"], weather.when.dt.as_unit(unit)
    coding = cd.tabular.coding(when.to_frame(), times=[*parts, "days"], missing="nan")
    days = (when.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    expected = np.column_stack(
        [*(getattr(when.dt, part.replace("weekday", "day_of_week")) for part in parts), days]
    )
    for table in (when.to_frame(), pa.table({"when": when.dt.tz_convert("UTC")})):
        np.testing.assert_allclose(x_of(table, coding, dtype="float64"), expected, rtol=1e-15)
    rows = [{"when": text} for text in weather.time_hour[1::97]]
    np.testing.assert_allclose(
        np.concatenate([coding.transform(row, dtype="float64") for row in rows]), expected[1::97], rtol=1e-15
    )


@pytest.fixture
def learned(store, weather):
    table = weather[["temp", "wind_gust", "origin", "wind_dir", "when"]][::50].assign(wet=weather.precip > 0)
    store.put(table, name="weather")
    options = {"missing": "median", "scale": True, "rare": 8, "categorical": "wind_dir", "times": ["hour"]}
    return cd.tabular.coding("weather", label="wet", onehot=["origin"], **options), table


def test_every_framework_gets_the_same_learned_numbers(learned):
    coding, table = learned
    expected, how = x_of(table, coding), {"label": "wet", "like": coding}
    in_batches = {"stack": True, "batch_size": 100, **how}
    for batches in (
        cd.get("weather", framework="torch", **in_batches),
        cd.get("weather", framework="torch", device="cpu", **in_batches),
        cd.get("weather", framework="tensorflow", **in_batches),
        Loader("weather", **in_batches),
    ):
        np.testing.assert_array_equal(
            np.concatenate([np.asarray(x) for x, _ in batches]), expected, strict=True
        )
        assert batches.coding == coding
    matrix = cd.get("weather", framework="xgboost", **how)
    np.testing.assert_array_equal(matrix.get_data().toarray(), expected)
    assert (matrix.feature_names, matrix.feature_types.count("c")) == (coding.feature_names, 1)
    row = {"temp": 40, "wind_gust": None, "origin": "JFK", "wind_dir": 5, "when": "2013-06-01T12:00Z"}
    for framework in ("torch", "tensorflow"):
        served = coding.transform(row, framework=framework)
        assert type(served).__module__.startswith(framework)
        np.testing.assert_array_equal(served.numpy(), coding.transform(row), strict=True)


def test_xgboost_has_other_as_a_category_and_serves_requests(learned):
    coding, table = learned
    train = cd.get("weather", framework="xgboost", label="wet", like=coding)
    names = dict(train.get_categories(export_to_arrow=True).to_arrow())["wind_dir"].to_pylist()
    assert (names[-1], len(names)) == ("(other)", coding.cardinalities["wind_dir"])
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, train, 5)
    with cd.for_xgboost():
        served = coding.transform(table.to_dict("records"))
    np.testing.assert_array_equal(booster.predict(served), booster.predict(train))
    with pytest.raises(cd.ConversionError, match="one matrix of numbers"):
        cd.get(
            "weather",
            framework="xgboost",
            like=cd.tabular.coding("weather", inputs={"a": ["temp"]}, missing=0),
        )


def test_x_and_y_feed_an_estimator(learned):
    x, y = cd.get("weather", framework="numpy", label="wet", like=learned[0], label_dtype="int64")
    assert xgboost.XGBClassifier(n_estimators=30, n_jobs=1).fit(x, y).score(x, y) > max(
        y.mean(), 1 - y.mean()
    )


@pytest.mark.parametrize("length", [None, 2])
def test_every_framework_pads_alike(store, length):
    store.put(pa.table({"ids": [[1, 2, 3], [4], [5], [6, 7]], "y": range(4)}), name="text")
    how = {"label": "y", "pad": 0, "length": length, "batch_size": 2}
    for batches in (
        cd.get("text", framework="torch", **how),
        cd.get("text", framework="torch", device="cpu", **how),
        cd.get("text", framework="torch", device="cpu", resident=False, **how),
        cd.get("text", framework="tensorflow", **how),
        Loader("text", **how),
    ):
        first = [[1, 2], [4, 0]] if length else [[1, 2, 3], [4, 0, 0]]
        assert [np.asarray(x["ids"]).tolist() for x, _ in batches] == [first, [[5, 0], [6, 7]]]


@pytest.mark.parametrize("as_struct", [False, True])
def test_a_column_of_jpeg_files_feeds_decode(store, as_struct):
    files = [io.BytesIO() for _ in range(4)]
    for number, file in enumerate(files):
        Image.new("RGB", (8, 6), (60 * number,) * 3).save(file, "JPEG")
    photos = [{"bytes": file.getvalue(), "path": None} if as_struct else file.getvalue() for file in files]
    store.put(pa.table({"photo": photos, "y": range(4)}), name="photos")
    decode = transforms.Compose([transforms.Decode()])
    ((x, y),) = Loader("photos", 4, data="photo", label="y", transform=decode, framework="torch")
    assert (x.shape, x.dtype, y.tolist()) == ((4, 6, 8, 3), torch.uint8, [0, 1, 2, 3])
    assert x[:, 0, 0, 0].tolist() == [0, 60, 120, 180]
    with pytest.raises(cd.ConversionError, match="'photo'"):
        cd.get("photos", framework="xgboost", data="photo", label="y")
