"""What a Coding learns and remembers. tests/integration holds the same numbers to scikit-learn's."""

import dataclasses
import datetime as dt
import decimal
import json
import pickle

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._codings.learning import statistics
from crossdock_tables._frames.columns import table as tables
from support.pieces import assembled
from support.processes import bytes_in

NAN = float("nan")
TRAIN = pd.DataFrame(
    {
        "mass": [1.0, NAN, 3.0, 8.0, NAN, 4.0],
        "user": [7, 9, 7, 7, 9, 30],
        "town": ["b", "a", "b", None, "a", "c"],
        "y": ["n", "p", "n", "p", "n", "p"],
    }
)
LATER = pd.DataFrame({"mass": [NAN, 2.0], "user": [9, 5], "town": ["c", "new"], "y": ["p", "p"]})


def get(table, **options):
    return cd.get(table if isinstance(table, str) else cd.put(table), framework="numpy", **options)


def x_of(table, **options):
    return get(table, label="y", **options)[0]


@pytest.mark.parametrize(("missing", "fill"), [("mean", 4), ("median", 3.5)])
def test_later_rows_are_filled_from_the_training_rows(as_kind, missing, fill):
    coding = cd.tabular.coding(as_kind(TRAIN), label="y", exclude="user", missing=missing, unknown="other")
    assert (coding.fills, coding.cardinalities) == ({"mass": fill}, {"town": 4})
    assert x_of(as_kind(TRAIN), like=coding)[3:5].tolist() == [[8, 3], [fill, 0]]
    assert x_of(as_kind(LATER), like=coding).tolist() == [[fill, 2], [2, 3]]
    cd.put(TRAIN, name="train")
    options = {"exclude": "user", "missing": missing, "unknown": "other"}
    assert x_of(LATER, like="train", **options).tolist() == [[fill, 2], [2, 3]]


@pytest.mark.parametrize(
    "carried", [lambda c: c, lambda c: cd.get(cd.put(c)), lambda c: pickle.loads(pickle.dumps(c))]
)
def test_a_coding_remembers_missing_and_unknown_and_those_beside_it_win(carried):
    coding = carried(cd.tabular.coding(TRAIN, label="y", exclude="user", missing=-1, unknown="missing"))
    assert x_of(LATER, like=coding).tolist() == [[-1, 2], [2, -1]]
    assert x_of(LATER, like=coding, missing=-5).tolist() == [[-5, 2], [2, -5]]
    assert x_of(LATER, like=coding, missing={"mass": 9}).tolist() == [[9, 2], [2, -1]]
    assert x_of(LATER, like=coding, unknown="other").tolist() == [[-1, 2], [2, 3]]
    with pytest.raises(cd.ConversionError, match=r"'town'.*'new'"):
        x_of(LATER, like=coding, unknown="error")
    with pytest.raises(ValueError, match="has not learned the median of 'mass'"):
        x_of(LATER, like=coding, missing="median")


def test_only_a_coding_that_the_first_release_would_misread_has_a_new_typename(store):
    def typename(**options):
        return store.node(store.put(cd.tabular.coding(TRAIN, label="y", **options))).typename

    assert typename() == "crossdock::Coding"
    assert {typename(missing=0), typename(unknown="missing"), typename(scale=True)} == {
        "crossdock::CodingWithSteps"
    }


def test_steps_beside_like_must_be_those_that_it_was_made_with():
    coding = cd.tabular.coding(TRAIN, label="y", missing="mean", scale=True)
    np.testing.assert_array_equal(
        x_of(TRAIN, like=coding, scale=True, missing="mean"), x_of(TRAIN, like=coding)
    )
    with pytest.raises(ValueError, match="made without rare="):
        x_of(TRAIN, like=coding, rare=2)


def test_an_edited_coding_is_followed():
    coding = cd.tabular.coding(TRAIN, label="y", features="town", missing=-1)
    assert x_of(TRAIN[:2], like=coding).tolist() == [[1], [0]]
    coding.categories["town"].reverse()
    assert x_of(TRAIN[:2], like=coding).tolist() == [[1], [2]]
    assert x_of(TRAIN[:2], like=dataclasses.replace(coding, categories={"town": ["b", "a"]})).tolist() == [
        [0],
        [1],
    ]


def test_scale_leaves_codes_and_labels_alone():
    x, y = get(TRAIN.assign(y=[10.0, 20] * 3), label="y", missing="mean", scale=True, categorical="user")
    assert x[:, 0].tolist() == pytest.approx((np.array([1, 4, 3, 8, 4, 4]) - 4) / np.sqrt(26 / 6))
    assert (x[:, 1:].tolist()[3:], y.tolist()[:2]) == ([[0, 3], [1, 0], [2, 2]], [10, 20])


def test_each_place_of_a_vector_is_filled_and_scaled_by_itself(as_kind):
    table = pd.DataFrame({"v": [[1.0, 10.0], [3.0, None], None, [2.0, 30.0]], "y": 0})
    coding = cd.tabular.coding(as_kind(table), label="y", missing="median", scale=True)
    assert (coding.fills, coding.scales["v"][0]) == ({"v": [2, 20]}, [2, 20])
    assert x_of(as_kind(table), like=coding)[2].tolist() == [0, 0]


def test_rare_and_unknown_values_are_other(as_kind):
    options = {"label": "y", "exclude": "mass", "rare": 2, "categorical": "user", "missing": -1}
    coding = cd.tabular.coding(as_kind(TRAIN), **options)
    assert (coding.categories, coding.cardinalities) == (
        {"user": [7, 9], "town": ["a", "b"]},
        {"user": 3, "town": 3},
    )
    assert coding.classes == ["n", "p"]
    assert x_of(as_kind(LATER), like=coding).tolist() == [[1, 2], [2, 2]]
    with pytest.raises(ValueError, match=r"does not keep its rare values.*unknown='error'"):
        x_of(LATER[:1], like=coding, unknown="error")
    strict = cd.tabular.coding(as_kind(TRAIN), unknown="error", **options)
    assert x_of(LATER[:1], like=strict).tolist() == [[1, 2]]  # "c" is rare, but known
    with pytest.raises(cd.ConversionError, match=r"'user'.*5, first in row 1"):
        x_of(LATER, like=strict)


def test_onehot_has_a_named_feature_for_each_code():
    coding = cd.tabular.coding(
        TRAIN, label="y", features=["town", "user"], onehot=True, rare=2, missing="nan"
    )
    assert coding.feature_names == ["town_a", "town_b", "town_(other)", "user"]
    np.testing.assert_array_equal(
        x_of(TRAIN, like=coding)[2:], [[0, 1, 0, 7], [NAN, NAN, NAN, 7], [1, 0, 0, 9], [0, 0, 1, 30]]
    )
    assert x_of(TRAIN, like=coding, missing=-1)[3].tolist() == [0, 0, 0, 7]
    with pytest.raises(ValueError, match="one-hot features for other"):
        x_of(TRAIN, like=cd.tabular.coding(TRAIN, features="town", onehot=True), unknown="other")


def test_a_dict_beside_like_allows_a_code_only_for_the_columns_that_it_names():
    coding = cd.tabular.coding(TRAIN, label="y", missing=0)
    assert x_of(TRAIN, like=coding, missing={"town": 1})[3:5].tolist() == [[8, 7, 1], [0, 9, 0]]
    with pytest.raises(cd.ConversionError, match="'town' has missing values"):
        x_of(TRAIN, like=coding, missing={"mass": 9})


def test_inputs_are_matrices_and_kept_columns_come_last(as_kind):
    table = as_kind(TRAIN.assign(id=np.arange(6) + 2**60, w=2.0))
    inputs = {"dense": ["mass", "town"], "ids": ["user", "town"]}
    x, _, weight, kept = get(
        table, label="y", weight="w", inputs=inputs, categorical="user", missing="mean", keep=["id", "town"]
    )
    assert [(name, each.dtype.name, each[3].tolist()) for name, each in x.items()] == [
        ("dense", "float32", [8, 3]),
        ("ids", "int64", [0, 3]),
    ]
    assert (weight[0], kept["id"].tolist()[1], kept["town"].tolist()[2:4]) == (2, 2**60 + 1, ["b", None])
    x, _, kept = get(table, label="y", missing=-1, keep="id", exclude="w")
    assert (x.shape, list(kept)) == ((6, 3), ["id"])


TIMES = pd.DataFrame(
    {
        "t": pd.to_datetime(["2013-03-10 06:30", "2013-03-10 07:30", None, "1969-12-31 12:00"], utc=True),
        "y": 0,
    }
)


def test_times_are_read_on_the_clock_of_the_training_column(as_kind):
    train = TIMES.assign(t=TIMES.t.dt.tz_convert("America/New_York"))
    coding = cd.tabular.coding(
        as_kind(train), label="y", times=["year", "month", "day", "weekday", "hour"], missing=-1
    )
    expected = [[2013, 3, 10, 6, 1], [2013, 3, 10, 6, 3], [-1] * 5, [1969, 12, 31, 2, 7]]
    assert coding.feature_names == ["t_year", "t_month", "t_day", "t_weekday", "t_hour"]
    for table in (train, TIMES, train.assign(t=train.t.dt.tz_localize(None))):
        assert x_of(as_kind(table), like=cd.get(cd.put(coding))).tolist() == expected
    plain = cd.tabular.coding(
        TIMES.assign(t=TIMES.t.dt.tz_localize(None)), label="y", times="hour", missing=-1
    )
    with pytest.raises(cd.ConversionError, match="'t' has a zone or offset"):
        x_of(TIMES, like=plain)


def test_dates_have_parts_and_a_part_takes_other_steps(as_kind):
    table = as_kind(pd.DataFrame({"d": [dt.date(1970, 1, 3), dt.date(1969, 12, 29)], "y": 0}))
    options = {"times": {"d": ["days", "weekday"]}, "categorical": "d_weekday", "onehot": True}
    assert cd.tabular.coding(table, label="y", **options).feature_names == [
        "d_days",
        "d_weekday_0",
        "d_weekday_5",
    ]
    assert x_of(table, **options).tolist() == [[2, 0, 1], [-3, 1, 0]]


TOKENS = [[1, 2, 3], [4], [], [5, 6]]


@pytest.fixture(params=["arrow", "chunks", "arrays", "partitions", "stream"])
def tokens(request, store):
    arrow = pa.table({"ids": pa.array(TOKENS, pa.list_(pa.int16())), "y": range(4)})
    if request.param == "partitions":
        return store.assemble([store.stage(arrow[:1]), store.stage(arrow[1:])])
    if request.param == "stream":
        with store.stream() as writer:
            writer.write(arrow[:1])
            writer.write(arrow[1:])
        return writer.id
    arrays = pd.DataFrame({"ids": [np.array(row, np.int16) for row in TOKENS], "y": range(4)})
    return store.put(
        {"arrow": arrow, "chunks": pa.concat_tables([arrow[:3], arrow[3:]]), "arrays": arrays}[request.param]
    )


def test_lists_are_padded_to_the_longest_of_each_batch_and_keep_their_dtype(tokens):
    batches = get(tokens, label="y", pad=-1, batch_size=2)
    found = [x["ids"] for x, _ in batches]
    assert [each.tolist() for each in found] == [[[1, 2, 3], [4, -1, -1]], [[-1, -1], [5, 6]]]
    assert {each.dtype.name for each in found} == {"int16"}
    ((x, _),) = get(tokens, label="y", data="ids", pad=0, length=2, batch_size=4)
    assert x.tolist() == [[1, 2], [4, 0], [0, 0], [5, 6]]
    for x, y in get(tokens, label="y", like=batches.coding, batch_size=3, shuffle=True, seed=1):
        assert [[token for token in row if token >= 0] for row in x["ids"].tolist()] == [
            TOKENS[row] for row in y
        ]


def test_arrow_lists_and_bytes_are_not_stored_again(store):
    rows = 2000
    table = pa.table({"ids": [list(range(n % 200)) for n in range(rows)], "y": range(rows)})
    files = pd.DataFrame({"file": [bytes([n % 256]) * 1000 for n in range(rows)], "y": range(rows)})
    table, files, before = store.put(table), store.put(files), bytes_in(store.path)
    held = get(table, label="y", pad=0, batch_size=8), get(files, label="y", data="file", batch_size=8)
    assert next(iter(held[1]))[0][3] == b"\3" * 1000
    assert bytes_in(store.path) - before < 60_000


UNCODED = [
    [b"\xff\xd8a", b"\xff\xd8b"],
    [{"bytes": b"a", "path": "p"}, {"bytes": b"b", "path": None}],
    [[1, 2], [3]],
    [dt.date(2020, 1, 2), None],
    [decimal.Decimal("1.10"), decimal.Decimal("2.25")],
    [pd.Timestamp("2020-01-01 00:00:00.000000001"), None],
]


@pytest.mark.parametrize("values", UNCODED, ids=lambda values: type(values[0]).__name__)
def test_a_column_with_no_numeric_meaning_comes_as_it_is(as_kind, values):
    table = as_kind(pd.DataFrame({"mass": [3.5, 5.0], "other": values}))
    assert get(table)["other"].tolist() == values
    assert [batch["other"].tolist() for batch in get(table, batch_size=1)] == [values[:1], values[1:]]


def test_files_never_become_codes(as_kind):
    table = as_kind(pd.DataFrame({"photo": [b"b" * 600, b"a" * 600], "tag": [b"b", b"a"], "y": 0}))
    assert x_of(table, data="tag").tolist() == [b"b", b"a"]
    assert x_of(table, features="tag").tolist() == [[1], [0]]
    with pytest.raises(cd.ConversionError, match="'photo' holds long bytes"):
        x_of(table)


def test_a_polars_categorical_is_coded_in_sorted_order_and_an_enum_as_declared():
    import polars as pl

    table = pl.DataFrame(
        {
            "c": pl.Series(["b", "c", "a"], dtype=pl.Categorical),
            "e": pl.Series(["b", "c", "a"], dtype=pl.Enum(["c", "a", "b"])),
        }
    )
    for each in (table, table.reverse(), table.to_arrow()):
        assert cd.tabular.coding(cd.put(each)).categories == {"c": ["a", "b", "c"], "e": ["c", "a", "b"]}
    assert get(table["c"]).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "town"}, "scale= names 'town'.*never codes"),
        ({"scale": ["mas"]}, "no feature. Did you mean 'mass'"),
        ({"scale": True, "dtype": "int32"}, "float dtype="),
        ({"onehot": "user"}, "name numbers in categorical="),
        ({"rare": 0}, "rare= takes a whole number from 1"),
        ({"times": "hour"}, "no feature holds timestamps"),
        ({"times": {"town": "hour"}}, "'town', which holds no timestamps"),
        ({"times": ["hours"]}, "Did you mean 'hour'"),
        ({"inputs": ["mass"]}, "inputs= takes a dict"),
        ({"inputs": {"a": ["nope"]}}, "inputs= names the column 'nope'"),
        ({"inputs": {"a": ["mass"]}, "features": ["mass"]}, "features= cannot be given with it"),
        ({"keep": "nope"}, "keep= names the column 'nope'"),
        ({"pad": 0, "length": 3}, "no feature holds lists"),
        ({"pad": 0}, "needs batch_size= or length="),
        ({"length": 3}, "length= needs pad="),
        ({"missing": {"y": "mean"}}, "cannot fill 'y' with its mean"),
    ],
)
def test_a_step_that_cannot_be_taken_names_the_cause(options, message):
    with pytest.raises(cd.CrossdockError, match=message):
        x_of(TRAIN, **{"missing": -1} | options)


def test_padding_and_scaling_refuse_what_they_would_change():
    two = pa.table({"a": pa.array([[1], []], pa.list_(pa.uint8())), "b": [[1, None], [2]], "y": [0, 1]})
    with pytest.raises(cd.ConversionError, match="dict by column"):
        x_of(two, pad=0, length=2)
    with pytest.raises(ValueError, match="uint8, so pad=-1 cannot"):
        x_of(two, data="a", pad=-1, length=2)
    with pytest.raises(cd.ConversionError, match=r"'b'.*hold nulls"):
        x_of(two, pad={"a": 0, "b": 0}, length=2)
    with pytest.raises(cd.ConversionError, match="'mass' holds infinity"):
        x_of(TRAIN.assign(mass=np.inf), missing=-1, scale=True)
    with pytest.raises(cd.ConversionError, match="'mass' is so often infinite"):
        x_of(TRAIN.assign(mass=[np.inf, -np.inf] * 3), missing="median")
    coding = cd.tabular.coding(TRAIN.dropna(), features="mass", scale=True)
    with pytest.raises(cd.ConversionError, match=r"1e\+300, which float32 cannot hold"):
        x_of(TRAIN.assign(mass=1e300), like=coding)


def test_a_stream_learns_only_once_it_has_ended(store):
    options = {"label": "y", "missing": "median", "scale": True, "rare": 2}
    with store.stream("s") as writer:
        writer.write(TRAIN[:2])
        with pytest.raises(cd.ConversionError, match="needs like="):
            get("s", **options)
        early = get("s", label="y", like=cd.tabular.coding(TRAIN, **options))
        writer.write(TRAIN[2:])
    for chunks in (early, get("s", **options)):
        np.testing.assert_allclose(
            np.concatenate([x for x, _ in chunks]), get(TRAIN, **options)[0], atol=1e-6
        )


def messy(rows):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "wide": np.where(
                random.random(rows) < 0.2,
                NAN,
                random.normal(size=rows) * 10.0 ** random.integers(-5, 5, rows),
            ),
            "few": random.integers(-2, 3, rows),
            "late": np.where(np.arange(rows) < rows // 2, NAN, 1.7e9 + random.integers(0, 9, rows)),
            "count": pd.array([None, *range(rows - 1)], "Int32"),
            "text": random.choice([*"aaaaabbbc", None], rows),
            "kind": pd.Categorical(random.choice(list("xyz"), rows), list("zyxw")),
            "when": pd.date_range("2020", periods=rows, freq="7min", tz="Europe/Prague"),
            "y": random.choice(["n", "p"], rows),
        }
    )


@pytest.mark.parametrize("stack", [True, False])
@pytest.mark.parametrize("rows", [300, 301])
@pytest.mark.parametrize("partitions", [False, True])
def test_a_table_in_blocks_gives_what_it_gives_whole(store, as_kind, monkeypatch, stack, rows, partitions):
    table = messy(rows)
    options = {"label": "y", "missing": "median", "scale": ["wide", "late"], "rare": 40, "times": "hour"}
    whole = cd.tabular.coding(as_kind(table), **options)
    expected = get(as_kind(table), label="y", like=whole, stack=stack)
    for module, name, value in (
        (tables, "WHOLE_BYTES", 1000),
        (tables, "BLOCK_BYTES", 3000),
        (statistics, "_AT_ONCE", 2),
    ):
        monkeypatch.setattr(module, name, value)
    parts = [store.stage(as_kind(table)[start:stop]) for start, stop in ((0, 100), (100, 100), (100, rows))]
    name = store.assemble(parts) if partitions else store.put(as_kind(table))
    learned = cd.tabular.coding(name, **options)
    assert dataclasses.replace(learned, scales=whole.scales) == whole
    assert learned.fills["wide"] == table.wide.median()
    np.testing.assert_allclose(list(learned.scales.values()), list(whole.scales.values()), rtol=1e-9)
    np.testing.assert_equal(get(name, label="y", like=whole, stack=stack), expected)


def test_an_error_in_a_later_block_names_the_row_and_stores_nothing(store, monkeypatch):
    monkeypatch.setattr(tables, "WHOLE_BYTES", 1000)
    monkeypatch.setattr(tables, "BLOCK_BYTES", 80_000)
    table = store.put(pd.DataFrame({"a": np.where(np.arange(50_000) == 41_234, NAN, 1), "y": 0}))
    before = bytes_in(store.path)
    with pytest.raises(cd.ConversionError, match=r"'a' has missing values.*first in row 41234"):
        x_of(table)
    assert bytes_in(store.path) == before


def test_a_coding_shows_what_it_learned_as_text():
    table = TRAIN.assign(town=TRAIN.town.replace("a", "<b>a"))
    html = cd.tabular.coding(table, label="y", missing="median", scale="mass", rare=2)._repr_html_()
    for shown in (
        "nulls are the median, 3.5",
        "scaled by mean 3.83333",
        "other is 2, with 1 rare",
        "&lt;b&gt;a",
    ):
        assert shown in html


@pytest.mark.parametrize("length", [None, 3, 40])
@pytest.mark.parametrize("kind", [pa.list_(pa.int32()), pa.large_list(pa.float64())])
@pytest.mark.parametrize("chunks", [1, 3])
def test_shuffled_lists_are_padded_with_nothing_of_their_neighbours(chunks, kind, length):
    lists = [[row] * (row * 7 % 9) for row in range(60)]
    pieces = [pa.array([[-5], *lists[at : at + 60 // chunks]], kind)[1:] for at in range(0, 60, 60 // chunks)]
    table = cd.put(pa.table({"ids": pa.chunked_array(pieces), "row": range(60)}))
    options = {"pad": -1, "batch_size": 4, "shuffle": True, "seed": 0} | (
        {"length": length} if length else {}
    )
    seen = []
    for batch in cd.get(table, framework="numpy", **options):
        chosen = [lists[row] for row in batch["row"]]
        width = length or max(map(len, chosen))
        assert batch["ids"].tolist() == [(items + [-1] * width)[:width] for items in chosen]
        assert batch["ids"].flags.carray
        seen += batch["row"].tolist()
    assert sorted(seen) == list(range(60))


def test_lists_are_padded_in_another_dtype_whatever_the_rows_beside_a_view_hold():
    table = cd.put(pa.table({"ids": [[1.0], [np.inf, np.nan], [2.0, 3.0, 4.0], [5.0]]}))
    how = {"data": "ids", "pad": -1, "dtype": "int16", "batch_size": 2}
    [(x,)] = cd.get(cd.view(table, rows=[0, 2]), framework="numpy", **how)
    assert (x.dtype, x.tolist()) == (np.int16, [[1, -1, -1], [2, 3, 4]])


def test_a_time_in_a_zone_of_dateutil_has_parts():
    table = pd.DataFrame(
        {"t": pd.date_range("2020-01-01 09:00", periods=2, tz=dateutil.tz.tzoffset(None, 7200))}
    )
    batches = cd.convert(table, framework="numpy", times="hour", stack=True, batch_size=2)
    assert [x.tolist() for (x,) in batches] == [[[9], [9]]]
    assert batches.coding.transform({"t": "2020-07-01T10:00Z"}).tolist() == [[12]]


def test_missing_for_a_time_beside_like_wins_over_what_was_said_of_its_parts():
    table = pd.DataFrame({"t": pd.to_datetime(["2020-01-02 03:00", None])})
    like = cd.tabular.coding(table, times=["day", "hour"], missing={"t_day": -1, "t_hour": -2})
    for missing, filled in (
        ({"t": -7}, [-7, -7]),
        ({"t": -7, "t_day": -8}, [-8, -7]),
        ({"t_day": 0}, [0, -2]),
    ):
        (x,) = cd.convert(table, framework="numpy", like=like, missing=missing, stack=True)
        assert x.tolist() == [[2, 3], filled]


@pytest.mark.parametrize(("stray", "kind"), [(-1, "int64"), (-2, "int64"), (-100, "int8"), (9, "uint8")])
def test_a_class_label_that_has_no_name_is_missing(stray, kind):
    def table(names, labels):
        noted = {"info": {"features": {"y": {"_type": "ClassLabel", "names": names}}}}
        return pa.table(
            {"x": [0, 0], "y": pa.array(labels, kind)}, metadata={"huggingface": json.dumps(noted)}
        )

    like = cd.tabular.coding(table(["cat", "dog"], [0, 1]), label="y", missing={"y": -1})
    _, y = cd.convert(table(["dog", "cat"], [0, stray]), framework="numpy", label="y", like=like)
    assert y.tolist() == [1, -1]


def test_padded_vectors_keep_their_fractions_after_a_partition_of_whole_numbers():
    table = assembled([pd.DataFrame({"steps": [rows]}) for rows in ([[1, 2]], [[0.5, 1.5], [3, 4]])])
    (x,) = cd.get(table, framework="numpy", data="steps", pad=0, length=2)
    assert x.tolist() == [[[1, 2], [0, 0]], [[0.5, 1.5], [3, 4]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": "day"}, "times= makes the feature 't_day', but a column has that name"),
        ({"times": {"tt": "day"}}, "times= names 'tt', which is no feature. Did you mean 't'"),
        ({"times": {"z": "day"}}, "times= names 'z', which holds no timestamps"),
        ({"times": ["day", "day"]}, "each once"),
        ({"pad": {"absent": 0}}, "pad= names 'absent', which is no feature"),
        ({"pad": {"z": 0}}, "pad= names 'z', which holds no lists"),
        ({"pad": "0"}, "pad= takes the number to fill with"),
        ({"pad": 0, "stack": True}, "with pad= the input is a dict of columns"),
        ({"pad": 0, "inputs": {"a": "z"}}, "inputs= cannot be given with it"),
        ({"inputs": {"a": [], "b": "t_day"}}, "an input with no columns"),
        ({"features": "z", "scale": True}, "'z' holds complex numbers, from which no step learns"),
    ],
)
def test_a_step_that_does_not_suit_the_table_is_named(options, message):
    table = pd.DataFrame({"t": pd.date_range("2020", periods=2), "t_day": [1, 2], "z": [1j, 2]})
    with pytest.raises(cd.CrossdockError, match=message):
        cd.tabular.coding(table, **options)
