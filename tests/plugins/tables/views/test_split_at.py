"""`at=` gives the times at which the later parts start."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

HOURS = pd.date_range("2013-11-02 20:00", periods=12, freq=dt.timedelta(hours=1), tz="America/New_York")
NAIVE = pd.date_range("2013-11-02 20:00", periods=12, freq=dt.timedelta(hours=1))


def rows_of(times, **how):
    table = pd.DataFrame({"t": times, "row": range(len(times))})[::-1]
    return [sorted(cd.get(part)["row"]) for part in cd.split(table, time="t", **how)]


@pytest.mark.parametrize(
    ("times", "at"),
    [
        (HOURS, "2013-11-03"),
        (HOURS, ["2013-11-03T04:00Z"]),
        (HOURS, [dt.date(2013, 11, 3)]),
        (HOURS, [np.datetime64("2013-11-02T23:30")]),
        (HOURS, HOURS[4:5]),
        (pd.Series(HOURS.to_pydatetime(), dtype=object), ["2013-11-03"]),
        (pd.arrays.ArrowExtensionArray(pa.array(HOURS)), ["2013-11-03"]),
        ([f"{each.isoformat()}+09:00" for each in NAIVE], ["2013-11-03"]),
        ([each.isoformat() for each in HOURS], ["2013-11-03T00:00-04:00"]),
        ([each.isoformat() for each in NAIVE], ["2013-11-03"]),
        (NAIVE, ["2013-11-03"]),
        ([dt.date(2024, 1, day) for day in range(1, 13)], ["2024-01-05"]),
        (pd.period_range("2024-01", periods=12, freq="M"), ["2024-05"]),
        (NAIVE - NAIVE[0], ["4h"]),
        (np.arange(12), [3.5]),
        ((np.arange(3, 15) / 10).astype("float32"), [0.7]),
        (np.arange(12, dtype="uint64") + np.uint64(2**63), 2**63 + 4),
        (pd.Categorical(list("zyxwvutsrqpo"), list("zyxwvutsrqpo"), ordered=True), ["v"]),
    ],
)
def test_a_time_is_read_as_the_column_has_it(store, times, at):
    assert rows_of(times, at=at) == [[0, 1, 2, 3], list(range(4, 12))]


def test_it_takes_several_times_and_every_kind_of_table(store, as_kind):
    table = as_kind(pd.DataFrame({"t": HOURS}))
    parts = cd.split(table, time="t", at=["2013-11-03", "2013-11-03 02:00"], names=["a", None, "c"])
    assert [len(cd.get(part)) for part in ("a", parts[1], "c")] == [4, 3, 5]


def test_a_gap_is_measured_back_from_the_given_time(store):
    assert rows_of([0, 1, 2, 3, 9], at=[4], gap=2) == [[0, 1], [4]]


@pytest.mark.parametrize(
    ("times", "how", "words"),
    [
        (HOURS, {}, "either shares"),
        (HOURS, {"at": ["2013-11-03"], "shares": [0.5, 0.5]}, "either shares"),
        (HOURS, {"at": []}, "at= is empty"),
        (HOURS, {"at": ["2014-01-01"]}, "leaves part 1 empty.*goes from 2013-11-02 20:00"),
        (HOURS, {"at": ["2013-11-03 03:00", "2013-11-03"]}, "must rise"),
        (HOURS, {"at": ["2013-11-03 01:00"]}, "twice. Give it an offset"),
        (HOURS, {"at": ["03/11/2013"]}, "ISO 8601"),
        (HOURS, {"at": [2013]}, "ISO 8601"),
        (HOURS, {"at": [None]}, "ISO 8601"),
        (NAIVE, {"at": ["2013-11-03T00:00Z"]}, "time= has none"),
        ([each.isoformat() for each in HOURS], {"at": ["2013-11-03"]}, "several zones or offsets"),
        (np.arange(12), {"at": ["4"]}, "takes numbers"),
        (np.arange(12), {"at": [np.nan]}, "takes numbers"),
        (np.arange(12), {"at": range(10**12)}, "fewer different values"),
    ],
)
def test_a_wrong_time_is_refused(store, times, how, words):
    with pytest.raises(cd.CrossdockError, match=words):
        rows_of(times, **how)


def test_it_needs_time(store):
    with pytest.raises(cd.ArgumentValueError, match="at= needs time="):
        cd.split(np.arange(5), at=[2])
