"""The frameworks "pandas" and "arrow"."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock.testing import PluginConformance

BOATS = pd.DataFrame(
    {
        "length": [4.5, None, 8.0, 6.0],
        "port": ["Oslo", "Kiel", None, "Oslo"],
        "hull": pd.Categorical(["wood", "steel", "wood", "wood"], ["wood", "steel", "foam"]),
        "crew": [1, 2, 3, 4],
        "sold": ["no", "yes", "yes", "no"],
    }
)


def as_lists(frame):
    return {name: [None if pd.isna(each) else each for each in frame[name]] for name in frame}


def in_pieces(store, table):
    return store.assemble([store.stage(table[:1]), store.stage(table[1:])])


SHAPES = {
    "stored": lambda store, table: store.put(table),
    "partitions": in_pieces,
    "view": lambda store, table: store.view(in_pieces(store, table), rows=[0, 1, 2, 3]),
}


class TestConformance(PluginConformance):
    framework = "pandas"

    def to_xy(self, dataset):
        X, y = dataset
        return X.apply(lambda each: each.cat.codes if each.dtype == "category" else each), y.to_numpy()


@pytest.mark.parametrize("shape", SHAPES)
def test_any_table_comes_as_either_librarys(store, as_kind, shape):
    table = SHAPES[shape](store, as_kind(BOATS))
    with cd.for_pandas():
        frame = cd.get(table)
    with cd.for_arrow():
        arrow = cd.get(table)
    assert (type(frame), type(arrow)) == (pd.DataFrame, pa.Table)
    assert as_lists(frame) == arrow.to_pydict() == as_lists(BOATS)
    assert list(frame["hull"].cat.categories) == ["wood", "steel", "foam"]


def test_a_column_comes_as_one_and_a_tensor_stays(store):
    value = {"s": pd.Series([1, 2]), "a": pa.array([3, None]), "t": np.ones(2)}
    got = cd.get(store.put(value), framework="pandas")
    assert (got["a"].tolist(), got["a"].name, type(got["t"])) == ([3, pd.NA], None, np.ndarray)
    assert cd.get(store.put(value), framework="arrow")["s"] == pa.chunked_array([[1, 2]])


def test_a_stream_comes_chunk_by_chunk_but_its_x_and_y_whole(store, as_kind):
    with store.stream("s") as writer:
        writer.write(as_kind(BOATS[:2]))
        writer.write(as_kind(BOATS[2:]))
    assert as_lists(pd.concat(cd.get("s", framework="pandas"))) == as_lists(BOATS)
    assert [(type(chunk), len(chunk)) for chunk in cd.get("s", framework="arrow")] == [(pa.Table, 2)] * 2
    X, y = cd.get("s", framework="pandas", label="crew", exclude="sold")
    assert (as_lists(X), y.tolist()) == (as_lists(BOATS[["length", "port", "hull"]]), [1, 2, 3, 4])


AWKWARD = {
    "id": pa.array([2**63 - 1, None]),
    "byte": pa.array([255, None], pa.uint8()),
    "flag": pa.array([True, None]),
    "ids": pa.array([[2**53 + 1, None], None]),
    "record": pa.array([{"id": 2**53 + 1}, {"id": None}]),
    "price": pa.array([decimal.Decimal("0.10"), None]),
    "day": pa.array([datetime.date(1, 1, 1), None]),
    "when": pa.array([10**18 + 1, None], pa.timestamp("ns", "Europe/Oslo")),
    "twice": pa.DictionaryArray.from_arrays([0, 1], ["a", "a"]),
    "null word": pa.DictionaryArray.from_arrays([0, 1], ["a", None]),
    "clock": pa.array([1, None], pa.time64("ns")),
    "far": pa.array([10**8, None], pa.date32()),
    "visit": pa.array([{"at": 1}, None], pa.struct({"at": pa.timestamp("ns")})),
    "nothing": pa.nulls(2),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_no_value_changes_on_its_way_to_pandas(store, name):
    column = AWKWARD[name]
    frame = cd.get(store.put(pa.table({"n": [1, 2], name: column})), framework="pandas")
    assert list(frame) == ["n", name]
    assert pa.array(frame[name], column.type) == column


def test_a_frame_that_went_through_arrow_comes_back(store):
    frame = pd.DataFrame(
        {0: pd.array([1, 2], "Int8"), 1: [0.5, 1.5], 2: pd.period_range("2020", periods=2, freq="D")},
        index=pd.Index(["a", "b"], name="key"),
    )
    pd.testing.assert_frame_equal(cd.get(store.put(pa.table(frame)), framework="pandas"), frame)


@pytest.mark.parametrize("convert", [False, True])
def test_every_column_can_be_edited_and_the_edit_goes_nowhere_else(store, convert):
    numbers = pa.array(np.arange(20_000))
    columns = {
        "a": numbers,
        "same": numbers,
        "hull": numbers.cast(pa.string()).dictionary_encode(),
        "when": numbers.cast(pa.timestamp("ns", "UTC")),
        "naive": numbers.cast(pa.timestamp("ns")),
        "gaps": pa.array([1, 2, None, 4] * 5000),
    }
    for names in [list(columns), *([name] for name in columns)]:
        table = pa.table({name: columns[name] for name in names})
        stored = store.put(table)
        frame = cd.convert(table, framework="pandas") if convert else cd.get(stored, framework="pandas")
        for at in range(len(names)):
            assert frame.iat[0, at] != frame.iat[1, at]
            frame.iat[0, at] = frame.iat[1, at]
        assert cd.get(stored) == table
    assert numbers[0].as_py() == 0


def test_the_numbers_of_an_arrow_table_are_not_copied(store):
    node = store.node(store.put(pa.table({"a": np.arange(9.0), "b": list("abcdefghi")})))
    frame = cd.extend.resolvers_for("pandas").bound(store, False)(node)
    assert any(np.shares_memory(frame["a"].to_numpy(), np.asarray(data)) for data in node.buffers.values())


def test_x_has_the_numbers_of_every_framework_and_categories_stay_categories(store, as_kind):
    store.put(as_kind(BOATS), name="boats")
    X, y = cd.get("boats", framework="pandas", label="sold")
    assert as_lists(X) == as_lists(BOATS.drop(columns="sold"))
    assert [list(X[name].cat.categories) for name in ("port", "hull")] == [
        ["Kiel", "Oslo"],
        ["wood", "steel", "foam"],
    ]
    assert (y.name, y.tolist()) == ("sold", [0, 1, 1, 0])
    steps = {"label": "sold", "scale": True, "missing": "median", "onehot": ["port"]}
    X, _ = cd.get("boats", framework="pandas", **steps)
    assert list(X) == ["length", "port_Kiel", "port_Oslo", "port_(other)", "hull", "crew"]
    assert list(X["hull"].cat.categories) == ["wood", "steel", "foam", "(other)"]
    expected, _ = cd.get("boats", framework="numpy", **steps)
    np.testing.assert_array_equal(X.assign(hull=X["hull"].cat.codes), expected)


def test_later_rows_and_requests_get_the_columns_of_training(store):
    coding = cd.tabular.coding(BOATS, label="sold", missing="nan", unknown="other")
    later = BOATS[:1].drop(columns="sold").assign(port="Lund")
    (X,) = cd.get(store.put(later), framework="pandas", like=coding)
    assert list(X["port"].cat.categories) == ["Kiel", "Oslo", "(other)"]
    assert X["port"].tolist() == ["(other)"]
    pd.testing.assert_frame_equal(coding.transform(later.iloc[0].to_dict(), framework="pandas"), X)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(["(other)", "b"], ["(other)", "((other))"]), ([-1, 7], [-1, -2]), ([True, False], ["True", "(other)"])],
)
def test_other_is_of_the_kind_of_the_categories_and_is_none_of_them(values, expected):
    (X,) = cd.convert(pd.DataFrame({"a": pd.Categorical(values[:1] + values)}), framework="pandas", rare=2)
    assert X["a"].tolist() == expected[:1] + expected


def test_a_column_of_tensors_comes_as_arrays_and_like_leaves_a_tensor_of_a_dict_alone(store):
    table = pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2))})
    assert cd.get(store.put(table), framework="pandas")["v"][1].tolist() == [0, 1]
    got = cd.get(store.put({"t": table, "w": np.ones(3)}), framework="pandas", like=cd.tabular.coding(table))
    assert (list(got["t"][0]), got["w"].tolist()) == (["v_0", "v_1"], [1, 1, 1])


@pytest.mark.parametrize("horizon", [1, 2])
def test_the_rows_of_a_window_lie_side_by_side(store, horizon):
    table = pd.DataFrame({"v": [1.0, 2, 3, 4], "shop": list("abba")})
    X, y = cd.get(store.view(table, window=2, horizon=horizon), framework="pandas", label="v")
    assert X.iloc[0].to_dict() == {"v@-1": 1, "shop@-1": "a", "v@-0": 2, "shop@-0": "b"}
    assert y.iloc[0].tolist() == (3 if horizon == 1 else [3, 4])


def test_several_labels_weights_and_kept_columns(store):
    options = {"label": ["crew", "sold"], "weight": "crew", "keep": "port", "features": ["length"]}
    X, y, weight, kept = cd.get(store.put(BOATS), framework="pandas", **options)
    assert (list(X), list(y), weight.tolist()) == (["length"], ["crew", "sold"], [1, 2, 3, 4])
    assert as_lists(kept) == as_lists(BOATS[["port"]])


def test_an_option_that_they_lack_is_refused(store):
    with pytest.raises(TypeError, match="unknown option 'label'"):
        cd.get(store.put(BOATS), framework="arrow", label="sold")
    with pytest.raises(TypeError, match="unknown option 'batch_size'"):
        cd.get(store.put(BOATS), framework="pandas", batch_size=2)


@pytest.mark.parametrize("index", [range(8), list("abcdefgh")])
def test_x_and_y_pair_with_the_rows_of_a_plain_get_by_their_index(store, index):
    frame = pd.DataFrame({"x": np.arange(8.0), "y": np.arange(8) * 10}, index=index)
    whole = store.assemble([cd.put(frame[:3]), cd.put(frame[3:])])
    for source in (cd.put(frame), whole, cd.split(whole, [0.5, 0.5])[1], cd.view(frame, rows=[6, 1])):
        X, y, kept = cd.get(source, framework="pandas", label="y", keep="x", features=["x"])
        paired = cd.get(source).assign(got_x=X["x"], got_y=y, kept=kept["x"])
        assert paired[["got_x", "got_y", "kept"]].values.tolist() == paired[["x", "y", "x"]].values.tolist()
