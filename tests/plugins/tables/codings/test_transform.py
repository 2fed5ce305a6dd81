"""A request, as JSON gives it, becomes the very numbers that its row was in training."""

import datetime as dt
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pytz
from hypothesis import given
from hypothesis import strategies as st

import crossdock as cd
from crossdock_tables._codings.matrix import codes
from crossdock_tables._codings.serving import plain_rows, transform
from crossdock_tables._codings.times import PARTS

ROWS = 12


def table_of(seed, zone, extras):
    random = np.random.default_rng(seed)

    def gaps(values):
        return pd.Series(values).where(np.append(True, random.random(ROWS - 1) < 0.8))

    # Around the end of daylight saving time, with some times that are finer than a microsecond.
    nanoseconds = random.integers(0, 3 * 3600, ROWS) * 10**9 + random.choice([0, 0, 5000, 7], ROWS)
    times = pd.Series(pd.Timestamp("2013-11-03 04:30", tz="UTC") + pd.to_timedelta(nanoseconds))
    columns = {
        "double": gaps(random.normal(size=ROWS) * 10.0 ** random.integers(-3, 4, ROWS)),
        "single": gaps(random.normal(size=ROWS)).astype("float32"),
        "epoch": gaps(1.7e9 + np.append(0.5, random.integers(0, 50, ROWS - 1))),
        "whole": random.integers(-9, 9, ROWS).astype("int16"),
        "nullable": gaps(random.integers(0, 4, ROWS)).astype("Int32"),
        "flag": random.random(ROWS) < 0.5,
        "text": gaps(random.choice(list("aaabbcé"), ROWS)).astype(object),
        "kind": pd.Categorical(
            gaps(random.choice([30, 10, 20], ROWS)).astype("Int64").astype(object), [30, 10, 20, 0]
        ),
        "when": gaps(times.dt.tz_convert(zone)),
        "engine": gaps(random.choice([1.6, 1.8, 2.0, 3.3e10], ROWS)).astype("float32"),
        "y": random.integers(0, 2, ROWS),
    }
    vectors = {"vector": [random.normal(size=2).astype("float32") for _ in range(ROWS)]}
    tokens = {"tokens": [np.arange(at % 5, dtype="int32") for at in range(ROWS)]}
    return pd.DataFrame(columns | {"vector": vectors, "tokens": tokens}.get(extras, {}))


def as_json(table):
    """As a client would send it: the shortest digits of a float, a whole float as an integer, ISO 8601."""

    def plain(value):
        if isinstance(value, np.ndarray):
            return list(map(plain, value))
        if pd.isna(value):
            return None
        if isinstance(value, float | np.floating):
            short = float(str(value))
            return int(short) if short.is_integer() else short
        return (
            value.isoformat() if isinstance(value, pd.Timestamp) else getattr(value, "item", lambda: value)()
        )

    cells = {name: [plain(column.iloc[row]) for row in range(ROWS)] for name, column in table.items()}
    return json.loads(
        json.dumps([{name: cells[name][row] for name in reversed(cells)} for row in range(ROWS)])
    )


def bits(x, rows=slice(None)):
    if isinstance(x, dict):
        return {name: bits(each, rows) for name, each in x.items()}
    return x.dtype.name, x[rows].shape, x[rows].tolist() if x.dtype == object else x[rows].tobytes()


OPTIONS = st.fixed_dictionaries(
    {
        "missing": st.sampled_from([-1, -0.5, "nan", "mean", "median"]),
        "times": st.lists(st.sampled_from(list(PARTS)), min_size=1, unique=True),
    },
    optional={
        "scale": st.sampled_from([True, ["single", "epoch"]]),
        "rare": st.integers(1, 4),
        "unknown": st.sampled_from(["error", "missing", "other"]),
        "onehot": st.sampled_from([True, ["text"]]),
        "categorical": st.sampled_from([["whole", "engine"], ["nullable", "double"]]),
    },
)


@given(
    st.integers(0, 99),
    OPTIONS,
    st.sampled_from([None, "UTC", "America/New_York"]),
    st.sampled_from(["matrix", "matrix", "columns", "vector", "tokens", "inputs"]),
    st.sampled_from([None, "float64"]),
    st.booleans(),
)
def test_a_rows_json_gives_its_training_row_bit_for_bit(seed, options, zone, form, dtype, as_arrow):
    frame, stack = table_of(seed, zone, form), form not in ("columns", "tokens")
    if form == "tokens":
        options |= {"pad": -1, "length": 3}
    if form == "inputs":
        ids = ["kind", "text"] if options["missing"] in (-1, "mean", "median") else ["kind", "single"]
        options["inputs"] = {
            "dense": ["double", "single", "epoch", "whole", "nullable", "when", "text", "engine"],
            "ids": ids,
        }
    table = pa.Table.from_pandas(frame) if as_arrow else frame
    like = cd.tabular.coding(table, label="y", stack=stack, dtype=dtype, **options)
    ((x, _),) = batches = cd.convert(table, framework="numpy", label="y", like=like, batch_size=ROWS)
    coding, rows = cd.convert(batches.coding), as_json(frame)
    how = {"stack": stack, "dtype": dtype}
    assert bits(coding.transform(rows, **how)) == bits(coding.transform(table, **how)) == bits(x)
    for at in (0, 1 + seed % (ROWS - 1)):
        assert bits(coding.transform(rows[at], **how)) == bits(x, slice(at, at + 1))
        assert bits(coding.transform(pd.DataFrame([rows[at]]), **how)) == bits(x, slice(at, at + 1))
    assert bits(coding.transform(pd.DataFrame(rows), **how)) == bits(x)
    assert bits(coding.transform(pa.Table.from_pylist(rows), **how)) == bits(x)


TRAIN = pd.DataFrame(
    {
        "km": [1.0, 2.0, 6.0],
        "town": ["b", "a", "b"],
        "user": [7, 9, 7],
        "when": pd.date_range("2020-01-06 09:00", periods=3, tz="Asia/Tokyo"),
        "y": ["late", "early", "late"],
    }
)
ROW = {"km": 3, "town": "b", "user": 9, "when": "2020-01-07T01:30:00Z", "extra": object()}


@pytest.fixture
def coding():
    return cd.tabular.coding(TRAIN, label="y", scale=["km"], categorical="user", times=["weekday", "hour"])


def test_the_usual_request_takes_the_short_way_and_the_long_way_agrees(coding, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(transform, "prepare", None)
        short = coding.transform(ROW)
    monkeypatch.setattr(plain_rows, "transform", lambda *_: None)
    assert bits(short) == bits(coding.transform(ROW)) == bits(np.array([[0, 1, 1, 1, 10]], "float32"))


@pytest.mark.parametrize("onehot", [False, True])
def test_a_long_request_gives_the_rows_of_its_table(onehot):
    table = pd.concat([TRAIN[["km", "town"]]] * 100)
    coding = cd.tabular.coding(table, scale=True, onehot=onehot)
    assert bits(coding.transform(table.to_dict("records"))) == bits(coding.transform(table))


@pytest.mark.parametrize(
    "when",
    [
        "2020-01-07T10:30",
        "2020-01-06T20:30-05:00",
        "20200107T013000Z",
        "2020-W02-2 10",
        "2020-01-07 01:30:00 +0000",
        dt.datetime(2020, 1, 7, 10),
        pd.Timestamp("2020-01-07 01:00Z"),
    ],
)
def test_a_time_without_an_offset_is_in_the_training_zone(coding, when):
    assert coding.transform(ROW | {"when": when})[0, 3:].tolist() == [1, 10]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"km": ...}, "the key 'km' is absent"),
        ({"km": "3"}, "column 'km' takes numbers, not the str '3'"),
        ({"km": [3]}, "column 'km' takes one number, not a list. For several rows"),
        ({"km": None}, "column 'km' has missing values"),
        ({"km": 1e300}, r"column 'km' holds 1e\+300"),
        ({"km": -np.inf}, "column 'km' holds infinity"),
        ({"when": "1774052000047"}, "column 'when' holds '1774052000047'.*not a time"),
        ({"when": "2020-01-07+02:00"}, "column 'when' holds '2020-01-07.02:00'.*not a time"),
        ({"when": "2020-01-07T09.5"}, "column 'when' holds '2020-01-07T09.5'.*not a time"),
        ({"km": 10**400}, "column 'km' holds integers too large"),
        ({"when": "01/02/2024"}, "column 'when' holds '01/02/2024'.*not a time"),
        ({"when": 1_700_000_000}, "column 'when' holds 1700000000.*not a time"),
        ({"town": "z"}, "column 'town' has values that like= never saw: 'z'.* when the Coding is made"),
        ({"town": {"a": 1}}, "column 'town' takes one value"),
        ({"user": "9"}, "column 'user' takes numbers such as 7, not '9'"),
    ],
)
def test_a_bad_request_names_the_column_and_the_row(coding, change, message):
    bad = {name: value for name, value in (ROW | change).items() if value is not ...}
    with pytest.raises(cd.ConversionError, match=f"in row 2, {message}") as raised:
        coding.transform([ROW, ROW, bad, ROW])
    assert str(raised.value).count("in row") == 1
    with pytest.raises(cd.ConversionError, match=f"in row 0, {message}"):
        coding.transform(bad)


def test_only_a_request_is_told_where_missing_and_unknown_are_given(coding):
    for change in ({"km": [1.0, None, 2.0]}, {"town": ["a", "z", "b"]}):
        with pytest.raises(cd.ConversionError, match=r"first in row 1\. Pass .* when the Coding is made\.$"):
            coding.transform(TRAIN.assign(**change))
        with pytest.raises(cd.ConversionError, match=r"first in row 1\. Pass .*(those rows|with them)\.$"):
            cd.convert(TRAIN.assign(**change), framework="numpy", label="y", like=coding)


def test_an_error_gets_no_hint_for_what_a_request_says(coding):
    with pytest.raises(cd.ConversionError, match=r"not the str 'Pass missing='\.$"):
        coding.transform(ROW | {"km": "Pass missing="})


SINGLES, TENTHS = np.array([0.1, 0.2], "float32"), [Decimal("0.1"), Decimal("0.2")]
SEASONS = ["2020-01-01T00:00", "2020-07-01T00:00"]
FINE = ["2020-01-01T00:00:00.000000001", "2020-01-01T00:00:00.000000002"]
TWICE = ["2020-10-25T00:30Z", "2020-10-25T01:30Z"]  # both are 2:30 in Paris


@pytest.mark.parametrize(
    ("column", "sent"),
    [
        (SINGLES, [0.1, 0.2]),
        (SINGLES.astype("float16"), [0.1, 0.2]),
        (pd.Categorical(SINGLES), [0.1, 0.2]),
        (pa.array(SINGLES).dictionary_encode(), [0.1, 0.2]),
        (pa.array(TENTHS).dictionary_encode(), [0.1, 0.2]),
        (TENTHS, TENTHS),
        ([0.5, 1.2345678901234567e18], [0.5, 1234567890123456800]),
        (pd.Categorical(pd.to_datetime(FINE)), FINE),
        (pd.Categorical(pd.to_datetime(SEASONS).tz_localize(pytz.timezone("Europe/Paris"))), SEASONS),
        (pd.Categorical(pd.to_datetime(TWICE).tz_convert("Europe/Paris")), TWICE),
        (pd.Categorical(pd.to_datetime(SEASONS).date), ["2020-01-01", "2020-07-01"]),
        ([b"a", b"b"], ["a", "b"]),
    ],
)
def test_a_category_as_json_writes_it_is_not_other(column, sent):
    table = (pa.table if isinstance(column, pa.Array) else pd.DataFrame)({"a": column})
    coding = cd.convert(cd.tabular.coding(table, categorical="a", unknown="other"))
    assert coding.transform([{"a": value} for value in sent]).tolist() == [[0], [1]]


FRACTIONS = {
    "float16": SINGLES.astype("float16"),
    "float32": SINGLES,
    "float64": [0.1, 0.2],
    "float32 categories": pd.Categorical(SINGLES),
    "decimals": TENTHS,
    "decimal categories": pd.Categorical(TENTHS),
}


@pytest.mark.parametrize("trained", FRACTIONS)
def test_a_fraction_is_one_category_in_any_precision(trained):
    coding = cd.tabular.coding(pd.DataFrame({"a": FRACTIONS[trained]}), categorical="a", unknown="other")
    for later in FRACTIONS.values():
        table = pd.DataFrame({"a": later})
        assert coding.transform(table).tolist() == [[0], [1]]
        assert cd.convert(table, framework="numpy", like=coding, stack=True)[0].tolist() == [[0], [1]]
    assert coding.transform([{"a": SINGLES[1]}, {"a": 0.3}]).tolist() == [[1], [2]]


def test_padded_fractions_have_the_precision_of_training():
    coding = cd.tabular.coding(pd.DataFrame({"a": [SINGLES, SINGLES[:1]]}), pad=0.3)
    rows, expected = [{"a": [0.1, 0.2]}, {"a": [0.1]}], [SINGLES.tolist(), [SINGLES[0].item(), 0.3]]
    for sent in (rows, pd.DataFrame(rows), pa.Table.from_pylist(rows)):
        assert coding.transform(sent, dtype="float64")["a"].tolist() == expected


def test_requests_of_a_wrong_type_go_through_the_categories_only_once(monkeypatch):
    coding = cd.tabular.coding(pd.DataFrame({"user": range(1000)}), categorical="user")
    seen, sort_of = [], codes.sort_of
    monkeypatch.setattr(codes, "sort_of", lambda value: seen.append(value) or sort_of(value))
    for _ in range(5):
        with pytest.raises(cd.ConversionError, match="in row 1, column 'user' takes numbers"):
            coding.transform([{"user": 7}, {"user": "7"}])
    assert 1000 <= len(seen) < 1100


def test_an_unsigned_hash_keeps_all_its_bits():
    coding = cd.tabular.coding(pd.DataFrame({"hash": np.uint64([2**64 - 1, 7])}), missing=0)
    x = coding.transform([{"hash": 2**64 - 1}, {"hash": None}], stack=False)
    assert bits(x) == bits({"hash": np.uint64([2**64 - 1, 0])})


def test_an_id_that_became_a_float_is_not_taken_for_its_neighbour():
    ids = [2**60, 2**60 + 1]
    coding = cd.tabular.coding(pd.DataFrame({"id": ids}), categorical="id", unknown="other", missing=-1)
    rows = [{"id": ids[1]}, {"id": None}]
    assert coding.transform(rows).tolist() == [[1], [-1]]
    for rounded in (pd.DataFrame(rows), {"id": float(ids[1])}):
        with pytest.raises(cd.ConversionError, match=r"'id' takes numbers such as .* has lost digits"):
            coding.transform(rounded)
    uncoded = cd.tabular.coding(pd.DataFrame({"id": ids}), missing=-1)
    assert uncoded.transform(rows, stack=False)["id"].tolist() == [ids[1], -1]
    with pytest.raises(cd.ConversionError, match=r"'id' takes integers, .* has lost digits"):
        uncoded.transform(pd.DataFrame(rows), stack=False)


@pytest.mark.parametrize("unknown", ["error", "missing", "other"])
def test_empty_text_is_the_null_that_it_was_in_training_unless_it_is_a_category(unknown):
    for plans, code in ((["basic", None, "pro"], -1), (["basic", None, ""], 0)):
        coding = cd.tabular.coding(pd.DataFrame({"plan": plans}), missing=-1, unknown=unknown)
        assert coding.transform({"plan": ""}).tolist() == [[code]]
        assert coding.transform(pa.table({"plan": [""]})).tolist() == [[code]]


def test_empty_text_is_unknown_where_training_had_no_null():
    coding = cd.tabular.coding(pd.DataFrame({"plan": ["basic"]}), missing=-1, unknown="other")
    assert coding.transform({"plan": ""}).tolist() == [[1]]


@pytest.mark.parametrize("column", ["km", "town", "when", "vector", "ids", "place"])
@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"in": inner}])
def test_a_deeply_nested_value_is_refused_by_its_column(column, wrap):
    more = {"vector": [[1.0]] * 3, "ids": [[1], [], []], "place": [{"x": 1}] * 3}
    coding = cd.tabular.coding(TRAIN.assign(**more), label="y", times="hour", pad=0, stack=False)
    row, deep = ROW | {name: values[0] for name, values in more.items()}, 1
    assert coding.transform(row)["ids"].tolist() == [[1]]
    for _ in range(5000):
        deep = wrap(deep)
    with pytest.raises(cd.ConversionError, match=f"in row 1, column '{column}' holds .* over 32 levels deep"):
        coding.transform([row, row | {column: deep}])


@pytest.mark.parametrize("stack", [True, False])
@pytest.mark.parametrize("bad", [0, 333, 999])
def test_finding_a_bad_row_takes_few_passes(coding, monkeypatch, stack, bad):
    read, prepare = [], transform.prepare
    monkeypatch.setattr(
        transform, "prepare", lambda table, *rest: read.append(table.rows) or prepare(table, *rest)
    )
    rows = [ROW | {"km": "3"} if at in (bad, 999) else ROW for at in range(1000)]
    with pytest.raises(cd.ConversionError, match=f"in row {bad}, column 'km'"):
        coding.transform(rows, stack=stack)
    assert len(read) <= 12
    assert sum(read) <= 2001


def test_a_double_is_not_rounded_to_a_category():
    coding = cd.tabular.coding(pd.DataFrame({"a": [0.5, 2.0**53]}), categorical="a", unknown="other")
    assert coding.transform([{"a": 0.50000001}, {"a": 2**53 + 1}, {"a": 2**53}]).tolist() == [[2], [2], [1]]


def test_text_for_a_number_is_no_unknown_category():
    coding = cd.tabular.coding(TRAIN, features="user", categorical="user", unknown="other")
    assert coding.transform([{"user": 9.0}, {"user": 8}]).tolist() == [[1], [2]]
    with pytest.raises(cd.ConversionError, match="'user' takes numbers such as 7"):
        coding.transform({"user": "9"})


@pytest.mark.parametrize(
    "step", [{}, {"rare": 1}, {"unknown": "other"}, {"unknown": "missing", "missing": -1}]
)
@pytest.mark.parametrize(
    ("trained", "later", "sort"),
    [
        (["01067", "10115"], [10115, 10115], "text"),
        ([1067, 10115], ["10115", "10115"], "numbers"),
        (["a", "b"], [b"a", b"b"], "text"),
        ([False, True], ["True", "False"], "numbers"),
        (pd.date_range("2020", periods=2, tz="UTC"), pd.date_range("2020", periods=2), "times with a zone"),
        (pd.date_range("2020", periods=2).date, pd.date_range("2020", periods=2), "dates"),
    ],
)
def test_a_column_of_another_type_is_no_unknown_category(trained, later, sort, step):
    trained, later = (pd.DataFrame({"zip": pd.Categorical(each), "y": [0, 1]}) for each in (trained, later))
    coding = cd.tabular.coding(trained, label="y", **step)
    with pytest.raises(cd.ConversionError, match=f"'zip' takes {sort} such as .* in row 0"):
        cd.convert(later, framework="numpy", label="y", like=coding)
    with pytest.raises(cd.ConversionError, match=f"'zip' takes {sort} such as"):
        coding.transform(later)


def test_a_category_of_another_type_that_no_row_has_does_no_harm():
    coding = cd.tabular.coding(pd.DataFrame({"zip": ["a", "b"]}), stack=True, unknown="other")
    later = pd.DataFrame({"zip": pd.Categorical(["b", "c"], [5, "b", "c"])})
    assert coding.transform(later).tolist() == [[1], [2]]


def test_no_rows_and_what_is_no_rows(coding):
    with pytest.raises(TypeError, match="not this NoneType"):
        coding.transform(None)
    assert (coding.transform([]).shape, coding.transform(iter([ROW])).shape) == ((0, 5), (1, 5))
    with pytest.raises(cd.ConversionError, match="in row 0, a row is a dict"):
        coding.transform([[3, "b"]])
    with pytest.raises(cd.ConversionError, match="lacks the column 'km'"):
        coding.transform(TRAIN.drop(columns="km"))
    with pytest.raises(TypeError, match=r"row\.to_dict"):
        coding.transform(TRAIN.iloc[0, :1])
    with pytest.raises(TypeError, match="not this str"):
        coding.transform(json.dumps({"km": 3}))


def test_many_threads_share_one_coding(coding):
    def serve(km):
        return coding.transform(ROW | {"km": km if km % 50 else np.float64(km)})[0, 0]

    with ThreadPoolExecutor(8) as pool:
        served = list(pool.map(serve, range(2000)))
    assert served == ((np.arange(2000) - 3) / TRAIN.km.std(ddof=0)).astype("float32").tolist()


def test_a_coding_goes_through_its_categories_only_once():
    class Counted(str):
        hashed = 0

        def __hash__(self):
            Counted.hashed += 1
            return super().__hash__()

    coding = cd.tabular.Coding(features=["user"], categories={"user": list(map(Counted, range(1000)))})
    assert coding.transform({"user": "5"}).tolist() == [[5]]
    before = Counted.hashed
    assert coding.transform({"user": "7"}).tolist() == [[7]]
    assert Counted.hashed == before


def test_decode_gives_the_classes(coding):
    assert (coding.decode(np.array([1, 0])), coding.decode(1), coding.decode([[0.0]])) == (
        ["late", "early"],
        "late",
        [["early"]],
    )
    assert cd.tabular.coding(TRAIN, features="km", label=["y", "town"]).decode([[1, 0]]) == [["late", "a"]]
    for wrong in ([2], [-1], [0.7]):
        with pytest.raises(cd.ConversionError, match="not the code of one of the 2 classes"):
            coding.decode(wrong)
    with pytest.raises(ValueError, match="no classes"):
        cd.tabular.coding(TRAIN, features="km", label="user").decode([7])
