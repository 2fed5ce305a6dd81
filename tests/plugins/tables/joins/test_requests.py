"""One function serves the training table and a request, with the same numbers."""

import datetime as dt
import json
import re
import subprocess
import sys
import time
import uuid
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.processes import bytes_in

PLANES = pd.DataFrame({"plane": ["a", "b"], "seats": [55, 182], "span": np.float32([0.1, 33.3])})
HOURS = pd.date_range("2024-03-10", periods=6, freq="h", tz="America/New_York")  # the clocks change
WEATHER = pd.DataFrame({"at": HOURS, "temp": np.arange(6) / 7})
FLIGHTS = pd.DataFrame(
    {
        "plane": pd.Categorical(["a", "b", "x", None, "b", "a"]),
        "at": HOURS + pd.Timedelta("20min"),
        "miles": np.int16([1400, 1000, 30_000, 5, 6, 7]),
        "minutes": [227, np.nan, 3, 7, 9, 11],
    }
)


def features(rows):
    rows = cd.join(rows, "planes", on="plane")
    rows = cd.join(rows, "weather", asof="at", gap="30min", within="2h")
    local = pc.field("at").cast(pa.timestamp("us", "America/New_York"))
    added = {
        "speed": pc.field("miles") / pc.field("minutes"),
        "area": pc.field("span") * pc.field("span") + pc.field("temp"),
        "square": pc.field("miles") * pc.field("miles"),
        "is_big": pc.field("seats") > 100,
        "is_a": pc.starts_with(pc.field("plane"), "a"),
        "hour": pc.hour(local),
    }
    return cd.view(rows, add=added, columns=["seats", "span", "temp", *added])


@pytest.fixture
def tables():
    cd.put(PLANES, name="planes")
    cd.put(WEATHER, name="weather")


def test_one_function_gives_a_request_the_bits_of_its_training_row(tables, as_kind):
    table = features(as_kind(FLIGHTS))
    coding = cd.tabular.coding(table, missing=-1, dtype="float64", stack=True)
    x = coding.transform(cd.get(table))
    assert x[0].tolist()[3:] == [1400 / 227, -1, 1400**2, 0, 1, 0]
    # As JavaScript writes them: whole floats as integers, and times in UTC.
    sent = json.loads(re.sub(r"\.0\b", "", FLIGHTS.to_json(orient="records", date_format="iso")))
    assert type(sent[0]["minutes"]) is int
    for requests in (sent, FLIGHTS.to_dict("records"), pa.table(FLIGHTS).to_pylist()):
        assert coding.transform(features(requests)).tobytes() == x.tobytes()
        assert (
            np.concatenate([coding.transform(features(each)) for each in requests]).tobytes() == x.tobytes()
        )
    assert features([]) == []


def test_a_request_comes_back_as_plain_values_and_is_left_as_it_was(store, tables):
    request, listed = {"plane": "b", "other": [1]}, store.ls()
    joined = cd.join(request, "planes", on="plane", prefix="p_")
    assert json.dumps(joined) == json.dumps(request | {"p_seats": 182, "p_span": float(np.float32(33.3))})
    assert request == {"plane": "b", "other": [1]}
    assert [entry.id for entry in store.ls()] == [entry.id for entry in listed]


def test_the_keys_of_a_request_are_read_as_transform_reads_them(tables):
    for at in ("2024-03-10T03:00", "2024-03-10T07:00Z", "20240310T0900+02", HOURS[2].to_pydatetime()):
        assert cd.join({"at": at}, "weather", on="at")["temp"] == 2 / 7
    assert cd.join({"at": "2024-03-10T07:00:00.000000001Z"}, "weather", on="at")["temp"] is None
    assert cd.join({"span": 0.1}, "planes", on="span")["plane"] == "a"
    assert cd.join({"seats": 182.0}, "planes", on="seats")["plane"] == "b"
    key = uuid.UUID(int=7)
    right = pa.table({"id": pa.array([key.bytes], pa.uuid()), "n": [1]})
    assert [row["n"] for row in cd.join([{"id": key}, {"id": str(key)}], right, on="id")] == [1, 1]
    assert cd.join({"0": 7}, pd.DataFrame([[7, "x"]]), on=0) == {"0": 7, 1: "x"}


@pytest.mark.parametrize("how", ["on", "asof"])
def test_a_time_without_an_offset_is_refused_once_the_two_sides_have_had_other_zones(tables, how):
    cd.join(FLIGHTS, "weather", **{how: "at"})
    assert cd.join({"at": "2024-03-10T03:00"}, "weather", **{how: "at"})["temp"] == 2 / 7
    cd.put(FLIGHTS.assign(at=HOURS.tz_convert("America/Chicago")), name="western")
    cd.join("western", "weather", **{how: "at"})
    cd.put(WEATHER, name="weather")
    program = f"import crossdock as cd; cd.join({{'at': '2024-03-10T01:00'}}, 'weather', {how}='at')"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert re.search("no offset.*America/Chicago.*America/New_York", printed)
    assert cd.join({"at": "2024-03-10T01:00-06:00"}, "weather", **{how: "at"})["temp"] == 2 / 7


def test_keys_with_one_checksum_are_told_apart():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    requests = [{"word": "buckeroo"}, {"word": "plumless"}]
    for words, expected in [(["plumless", "buckeroo"], [1, 0]), (["plumless"], [None, 0])]:
        right = pa.table({"word": words, "n": range(len(words))})
        assert [row["n"] for row in cd.join(requests, right, on="word")] == expected


def test_a_request_sees_the_newest_version_at_once(tables):
    for seats in (1, 2, 3):
        cd.put(PLANES.assign(seats=seats), name="planes")
        assert cd.join({"plane": "a"}, "planes", on="plane")["seats"] == seats
    cd.delete("planes")
    with pytest.raises(cd.ObjectNotFound):
        cd.join({"plane": "a"}, "planes", on="plane")


def test_the_index_is_built_once_for_all_processes_and_goes_with_its_table(store):
    cd.put(pd.DataFrame({"key": np.arange(100_000)[::-1], "value": range(100_000)}), name="right")
    before = bytes_in(store.path)
    program = "import crossdock as cd; assert cd.join({'key': 0}, 'right', on='key')['value'] == 99_999"
    subprocess.run([sys.executable, "-c", program], check=True)
    built = bytes_in(store.path)
    assert cd.join({"id": 1}, "right", on={"id": "key"}, prefix="its_") == {"id": 1, "its_value": 99_998}
    assert before < built == bytes_in(store.path)
    cd.delete("right")
    deadline = time.monotonic() + 60
    while bytes_in(store.path) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert bytes_in(store.path) == 0


def test_times_in_an_expression_need_no_cast_where_their_zone_is_known_or_does_not_matter():
    at, later = pc.field("at"), pa.scalar(pd.Timedelta("1h"), pa.duration("s"))
    assert cd.view({"at": "2024-03-10T03:00"}, add={"h": pc.hour(at)})["h"] == 3
    assert cd.view({"at": HOURS[2]}, add={"h": pc.hour(at)})["h"] == 3
    assert cd.view({"at": None}, add={"h": pc.hour(at)})["h"] is None
    assert cd.view({"at": "2024-03-10"}, add={"n": pc.utf8_length(at)})["n"] == 10
    assert cd.view({"at": "2024-03-10T07:00Z"}, add={"at": at + later}) == {"at": "2024-03-10T08:00:00+00:00"}


NOON = dt.datetime.fromisoformat("2024-03-10T12:00Z")
LOCAL = pc.field("t").cast(pa.timestamp("us", "America/New_York"))
REFUSED = [
    (lambda: cd.view({"t": NOON}, add={"m": pc.month(pc.field("t"))}), "zone or the unit of 't'"),
    (lambda: cd.view({"t": "2024-03-10T03:00"}, add={"h": pc.hour(LOCAL)}), "expected a zone offset"),
    (lambda: cd.join({"plan": "a"}, "planes", on="plane"), "the key 'plane' is absent"),
    (lambda: cd.join({"plane": 1}, "planes", on="plane"), "'plane' takes text, not the int 1"),
    (lambda: cd.join({"seats": "55"}, "planes", on="seats"), "'seats' takes numbers, not the str '55'"),
    (lambda: cd.join({"seats": 10**400}, "planes", asof="seats"), "'seats' takes numbers, not the int 1000"),
    (lambda: cd.join({"at": "2024-03-10"}, WEATHER.assign(at=HOURS.tz_convert("UTC")), on="at"), "no offset"),
    (lambda: cd.join({"plane": ["a"]}, "planes", on="plane"), "'plane' takes text, not the list"),
    (lambda: cd.join([{"plane": "a"}, 5], "planes", on="plane"), "in row 1, a row is a dict"),
    (lambda: cd.join({"plane": "a", "seats": 1}, "planes", on="plane"), "have a column 'seats'"),
    (lambda: cd.join({"plane": "x"}, "planes", on="plane", how="inner"), "matches 'plane' = 'x'"),
    (lambda: cd.join({"plane": "a"}, "planes", on="plane", name="n"), "takes no name="),
    (lambda: cd.join({"plane": "a"}, FLIGHTS, on="plane"), "several rows with 'plane' = "),
    (lambda: cd.join({"at": "10/03/2024"}, "weather", asof="at"), "'at' holds '10/03/2024'"),
    (
        lambda: cd.join({"at": "2024-03-10T07:00Z"}, WEATHER.assign(at=HOURS.tz_localize(None)), asof="at"),
        "has none",
    ),
    (lambda: cd.view({"a": 1}, add={"c": pc.field("b") + 1}), "add['c'] cannot evaluate"),
    (lambda: cd.view([{"a": 1}, {}], add={"c": pc.field("a") + 1}), "No match for FieldRef.Name(a)"),
    (lambda: cd.view({"a": "1"}, add={"c": pc.field("a") + 1}), "add['c'] cannot evaluate"),
    (lambda: cd.view({"a": 1}, columns=["b"]), "the key 'b' is absent"),
    (lambda: cd.view({"a": 1}, columns=["a"], rows=[0]), "takes no rows="),
    (
        lambda: cd.view({"t": "2024-03-10T07:00Z"}, add={"h": pc.hour(pc.field("t"))}),
        "zone or the unit of 't'",
    ),
    (lambda: cd.view({"t": "2024-03-10"}, add={"n": pc.field("t").cast("int64")}), "zone or the unit of 't'"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_mistake_in_a_request_is_named(tables, call, message):
    with pytest.raises(cd.CrossdockError, match=re.escape(message)):
        call()
