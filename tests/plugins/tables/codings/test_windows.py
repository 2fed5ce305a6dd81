"""The numbers of windows: each row is coded as in its table, and a request gives those of training."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.processes import is_mapped

_RANDOM = np.random.default_rng(0)
WEATHER = pd.DataFrame(
    {
        "site": np.tile(["b", "a"], 30),
        "time": pd.Timestamp("2013-03-09 12:00", tz="America/New_York")
        + pd.to_timedelta(np.arange(60) // 2, "h"),
        "temp": _RANDOM.normal(10, 5, 60),
        "wind": np.where(_RANDOM.random(60) < 0.2, np.nan, _RANDOM.random(60)).astype("float32"),
        "sky": _RANDOM.choice(["clear", "rain", "snow"], 60),
    }
)
HOW = {"window": 4, "group": "site", "time": "time", "every": "1h"}
STEPS = {"missing": "median", "scale": True, "times": ["hour"]}
NUMPY = {"framework": "numpy"}


def rows_of(length, step=1):
    """Of each window, as rows of WEATHER."""
    return np.array(
        [np.arange(site, 60, 2)[at : at + length] for site in (0, 1) for at in range(0, 31 - length, step)]
    )


def as_json(frame):
    return json.loads(
        json.dumps(frame.astype({"time": str}).astype(object).where(frame.notna(), None).to_dict("records"))
    )


def test_x_is_coded_row_by_row_and_y_is_the_unscaled_label_of_the_next_rows(store, as_kind):
    table = cd.connect().stage(as_kind(WEATHER))
    (each,) = cd.get(table, **NUMPY, **STEPS, stack=True)
    windows, rows = cd.view(table, **HOW, horizon=2), rows_of(6)
    x, y, kept = cd.get(windows, **NUMPY, **STEPS, label="temp", keep=["sky"], features=list(WEATHER))
    assert (x.shape, y.shape) == ((50, 4, 5), (50, 2))
    np.testing.assert_allclose(x, each[rows[:, :4]], rtol=1e-6, atol=1e-7)
    assert y.tolist() == WEATHER["temp"].to_numpy("float32")[rows[:, 4:]].tolist()
    assert kept["sky"].tolist() == WEATHER["sky"][rows[:, 3]].tolist()
    assert cd.tabular.coding(windows, label="temp", **STEPS).features == list(WEATHER)


def test_without_a_horizon_y_is_the_label_of_the_last_row_and_no_feature(store):
    last = rows_of(4, 4)[:, -1]
    table = WEATHER.assign(sky=WEATHER["sky"].where(WEATHER.index.isin(last)), weight=np.arange(60))
    windows = cd.view(table, **HOW)
    options = {"label": "sky", "weight": "weight", "exclude": ["time", "wind"]}
    coding, (x, y, weight) = cd.tabular.coding(windows, **options), cd.get(windows, **NUMPY, **options)
    assert (coding.features, x.shape) == (["site", "temp"], (14, 4, 2))
    assert (coding.decode(y), weight.tolist()) == (table["sky"][last].tolist(), last.tolist())
    with pytest.raises(cd.ConversionError, match="among the features"):
        cd.get(windows, **NUMPY, label="temp", features=["temp", "wind"])


def test_dates_that_only_order_the_rows_are_no_feature(store):
    for table in (WEATHER, WEATHER.astype({"time": str})):
        windows = cd.view(table, **HOW, horizon=1)
        assert cd.tabular.coding(windows, label="temp").features == ["site", "temp", "wind", "sky"]


def test_columns_and_drawn_rows_mean_what_they_do_for_x(store):
    windows = cd.view(WEATHER.assign(w=1.0 * (WEATHER.index == 10)), **HOW, horizon=1)
    x, y = cd.get(windows, **NUMPY, label="temp", columns=["site", "temp"])
    drawn = cd.get(
        windows, **NUMPY, label="temp", columns=["site", "temp"], batch_size=2, sample=pc.field("w")
    )
    assert x.shape == (52, 4, 2)
    assert next(iter(drawn))[1].tolist() == y[[2, 2]].tolist()


def test_a_label_is_filled_as_a_feature_but_never_as_y(store):
    table = WEATHER.assign(temp=WEATHER["temp"].mask(WEATHER.index == 0))
    options = {"label": "temp", "features": ["temp"], "missing": {"temp": "mean"}}
    x, _ = cd.get(cd.view(table, **HOW, horizon=1), **NUMPY, **options)
    assert x[0, 0, 0] == np.float32(table["temp"].mean())
    with pytest.raises(
        cd.ConversionError, match=r"'temp' has missing values.*in row 59 of the source. Drop those rows"
    ):
        cd.get(cd.view(table[::-1], window=4, horizon=1, group="site"), **NUMPY, **options)


def test_every_form_of_x_has_the_axis_of_the_window(store):
    table = WEATHER.assign(
        vector=list(np.arange(120.0).reshape(60, 2)), ids=[[1] * (n % 3) for n in range(60)]
    )
    windows, rows = cd.view(table, **HOW, horizon=1), rows_of(5)[:, :4]
    got = cd.get(windows, **NUMPY, features=["sky", "temp"])
    assert {name: each.tolist() for name, each in got.items()} == {
        name: table[name].to_numpy()[rows].tolist() for name in ("sky", "temp")
    }
    x, y = cd.get(windows, **NUMPY, label=["temp", "sky"], inputs={"a": ["temp", "vector"], "b": ["site"]})
    assert (x["a"].shape, x["b"].shape, x["b"].dtype, y.shape) == (
        (52, 4, 3),
        (52, 4, 1),
        "int64",
        (52, 1, 2),
    )
    assert cd.get(windows, **NUMPY, data="vector")[0].tolist() == np.stack(table["vector"])[rows].tolist()
    (ids,) = cd.get(windows, **NUMPY, data="ids", pad=0, length=2)
    assert ids.sum(axis=2).tolist() == (rows % 3).tolist()


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
def test_batches_are_the_same_windows_in_any_process(store, shuffle):
    windows, options = cd.view(WEATHER, **HOW, horizon=2), {**NUMPY, **STEPS, "label": "temp"}
    x, y = cd.get(windows, **options)
    batches = pickle.loads(pickle.dumps(cd.get(windows, **options, batch_size=7, shuffle=shuffle, seed=0)))
    got = [(a.tobytes(), b.tobytes()) for batch in batches for a, b in zip(*batch, strict=True)]
    assert sorted(got) == sorted((a.tobytes(), b.tobytes()) for a, b in zip(x, y, strict=True))


def test_the_overlapping_windows_of_one_series_view_one_matrix(store):
    table = pd.DataFrame({"a": np.arange(20_000.0), "b": 1.0})
    x, y = cd.get(cd.view(table, window=100, horizon=10), **NUMPY, label="a")
    assert (x.shape, x[5, -1].tolist(), y[5, 0]) == ((19_891, 100, 2), [104, 1], 105)
    assert is_mapped(x.ctypes.data)
    assert np.shares_memory(x[0], x[1])
    assert not x.flags.writeable


def test_chosen_windows_learn_from_their_own_rows_alone(store):
    first = cd.view(cd.view(WEATHER, **HOW, horizon=1), rows=[0, 1, 1])
    scales = cd.tabular.coding(first, features=["temp"], scale=True).scales
    assert scales["temp"][0] == pytest.approx(WEATHER["temp"][0:12:2].mean())


def test_held_out_windows_learn_only_from_the_training_part(store):
    table = cd.connect().stage(WEATHER)
    parts = cd.split(table, time="time", at=["2013-03-10 08:00"])
    train, valid, whole = (cd.view(each, **HOW, horizon=1) for each in (*parts, table))
    options = {**NUMPY, **STEPS, "label": "temp"}
    coding = cd.tabular.coding(train, label="temp", **STEPS)
    assert coding.scales["temp"][0] == pytest.approx(WEATHER["temp"][:38].mean())
    x, y = cd.get(valid, **NUMPY, label="temp", like=coding)
    assert sorted(y.ravel()) == sorted(WEATHER["temp"].to_numpy("float32")[38:])
    for like in (train, parts[0]):
        np.testing.assert_allclose(cd.get(valid, **options, like=like)[0], x, rtol=1e-6)
    for like in (None, table, whole, cd.tabular.coding(whole, label="temp", **STEPS)):
        with pytest.raises(cd.ConversionError, match="holds out"):
            cd.get(valid, **options, like=like)


def test_a_coding_of_windows_is_for_such_windows(store):
    coding = cd.tabular.coding(cd.view(WEATHER, **HOW, horizon=1), label="temp", **STEPS)
    stored = store.put(coding)
    assert store.node(stored).typename == "crossdock::CodingOfWindows"
    assert store.get(stored) == pickle.loads(pickle.dumps(coding)) == coding
    for other in (
        cd.put(WEATHER),
        cd.view(WEATHER, **HOW),
        cd.view(WEATHER, **HOW | {"window": 5}, horizon=1),
    ):
        with pytest.raises(cd.ConversionError, match=r"view\(table, window=4, horizon=1, group=\['site'\]"):
            cd.get(other, **NUMPY, label="temp", like=stored)
    assert cd.get(cd.view(WEATHER, **HOW), **NUMPY, like=stored)[0].shape == (14, 4, 5)


def test_a_coding_of_rows_codes_windows_too(store):
    windows, coding = cd.view(WEATHER, **HOW), cd.tabular.coding(WEATHER, **STEPS)
    batches = cd.get(windows, **NUMPY, like=coding, batch_size=99)
    assert next(iter(batches))[0].tolist() == coding.transform(WEATHER)[rows_of(4, 4)].tolist()
    assert batches.coding.transform(WEATHER).shape == (2, 4, 5)


@pytest.fixture
def trained(store):
    windows = cd.view(WEATHER, **HOW, horizon=1)
    coding = cd.tabular.coding(windows, label="temp", **STEPS, onehot=["sky"])
    return store.get(store.put(coding)), cd.get(windows, **NUMPY, label="temp", like=coding)[0]


@pytest.mark.parametrize("form", [as_json, pa.table, lambda frame: frame], ids=["dicts", "arrow", "pandas"])
def test_transform_gives_the_newest_window_of_each_group_bit_for_bit(trained, form):
    coding, x = trained
    assert coding.transform(form(WEATHER[:58])).tobytes() == x[[25, 51]].tobytes()
    assert coding.transform(form(WEATHER[:58][::-1])).tobytes() == x[[51, 25]].tobytes()
    in_utc = WEATHER.assign(
        time=WEATHER["time"].dt.tz_convert("UTC"), sky=WEATHER["sky"].mask(WEATHER.index == 0, "?")
    )
    assert coding.transform(form(in_utc[:40:2].drop(4))).tobytes() == x[[16]].tobytes()


@pytest.mark.parametrize("form", [as_json, lambda frame: frame], ids=["dicts", "pandas"])
@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (WEATHER[:7], "needs 4 rows, and there are only 3 where 'site' is 'a'"),
        (WEATHER[:0], "there are none"),
        (WEATHER[:20].drop(16), "where 'site' is 'b' have a gap from"),
        (pd.concat([WEATHER[:20], WEATHER[19:20]]), "two rows have the time .* where 'site' is 'a'"),
        (WEATHER.assign(site=[None, *WEATHER["site"][1:]]), "'site' has a null in row 0"),
        (WEATHER.assign(time="yesterday"), "ISO 8601"),
        (WEATHER.drop(columns="site"), "'site'"),
    ],
    ids=range(7),
)
def test_a_request_without_a_whole_window_is_refused(trained, form, rows, words):
    with pytest.raises(cd.ConversionError, match=words):
        trained[0].transform(form(rows))


def test_an_error_names_the_row_of_the_request(trained):
    rows = as_json(WEATHER)
    rows[57]["temp"] = "warm"
    with pytest.raises(cd.ConversionError, match="in row 57, column 'temp'"):
        trained[0].transform(rows)


def test_decode_gives_a_boolean_label_back(store, as_kind):
    coding = store.get(
        store.put(
            cd.tabular.coding(as_kind(pd.DataFrame({"km": [1, 2], "late": [True, False]})), label="late")
        )
    )
    assert repr(coding.decode(np.array([1.0, 0.0]))) == "[True, False]"
    with pytest.raises(cd.ConversionError, match=r"0.7 is not the code"):
        coding.decode([0.7])


def test_a_stored_copy_never_gives_the_horizon_as_input(store, as_kind, tmp_path):
    windows = cd.view(as_kind(WEATHER), **HOW, horizon=1, columns=["temp", "wind"])
    cd.save(windows, tmp_path / "windows.crossdock")
    with pytest.raises(cd.ConversionError, match="x would hold the future"):
        cd.load(tmp_path / "windows.crossdock", **NUMPY, label="temp", missing=0)
    for copy in (cd.put(windows), cd.view(cd.put(windows), rows=[0])):
        with pytest.raises(cd.ConversionError, match="x would hold the future"):
            cd.get(copy, **NUMPY, label="temp", missing=0)
