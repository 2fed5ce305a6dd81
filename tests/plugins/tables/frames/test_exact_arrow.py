"""Python values reach Arrow unchanged, or an error names their column, whichever way they take."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

NOON = dt.datetime(2020, 1, 1, 12)
AWARE = NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=2)))


def directly(values):
    return cd.tabular.arrow_column(values, "odd")


def added(values):
    return cd.get(cd.view(pa.table({"n": range(len(values))}), add={"odd": values}))["odd"]


def exported(values):
    frame = pd.DataFrame({"odd": pd.Series(values, dtype=object)})
    return cd.tabular.to_arrow(cd.connect().stage(frame), cd.default_resolver_context)["odd"]


WAYS = pytest.mark.parametrize("way", [directly, added, exported])
NESTS = pytest.mark.parametrize(
    "nest", [lambda v: v, lambda v: [v], lambda v: {"k": [v]}], ids=["plain", "list", "dict"]
)


@WAYS
@NESTS
def test_values_that_one_type_would_change_are_refused(way, nest):
    for values in [
        ["a", b"b"],
        [1, "a"],
        [0.5, True],
        [NOON.date(), NOON],
        [NOON, AWARE],
        [AWARE, NOON],
        [AWARE.timetz()],
        [2**53 + 1, 0.5],
        [2**70, 1],
        [1j, 2j],
        [np.float16(1.5), 2049],
        [uuid.UUID(int=1), bytes(16)],
        [np.datetime64(1, "10s")],
        [pd.Timestamp(1), dt.datetime(3000, 1, 1)],
    ]:
        with pytest.raises(cd.ConversionError, match=r"column 'odd' (holds|has no Arrow type)"):
            way(list(map(nest, values)))


@WAYS
@NESTS
def test_times_keep_their_nanoseconds_and_zones(way, nest):
    for values in [
        [NOON, None, pd.Timestamp(1001)],
        [pd.Timestamp(1001, tz="Asia/Tokyo"), None],
        [dt.timedelta(1), pd.Timedelta(1001)],
        [AWARE],
        [Decimal("0.10"), None],
    ]:
        found = way(nested := list(map(nest, values))).to_pylist()
        assert found == nested
    assert way([AWARE])[0].as_py().utcoffset() == AWARE.utcoffset()


@pytest.mark.parametrize(
    "values",
    [
        [pd.Timestamp(np.datetime64("20000-01-01", "s"))],
        [pd.Timedelta(np.timedelta64(2**60, "s"))],
        [pd.DateOffset(day=3)],
        np.array([1], "M8[10s]"),
        np.array([2**40], "M8[D]"),
        pd.Categorical([NOON.date(), NOON], pd.Index([NOON.date(), NOON], object)),
        "text",
    ],
    ids=range(7),
)
def test_what_arrow_would_wrap_around_or_cut_is_refused(values):
    with pytest.raises(cd.ConversionError, match="column 'odd'"):
        directly(values)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(cd.ConversionError, match="column 'odd' nests deeper"):
        directly(loop)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (iter([1, None]), [1, None]),
        ([NOON.date(), pd.NaT], [NOON.date(), None]),
        ([pd.NaT, AWARE], [None, AWARE]),
        ([{"k": [1, pd.NA]}], [{"k": [1, None]}]),
        (np.array([1], ">i4"), [1]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (np.ma.array(["a", 2], object, mask=[0, 1]), ["a", None]),
        (np.array(["a\0b"]), ["a\0b"]),
        (pd.Series(["a", np.nan], dtype=object), ["a", None]),
        (pd.Series([0.5, np.nan]), [0.5, None]),
        (pd.Categorical.from_codes([0, -1], pd.Index([pd.Timestamp(1)], object)), [pd.Timestamp(1), None]),
    ],
    ids=range(11),
)
def test_the_forms_of_a_column(values, expected):
    assert directly(values).to_pylist() == expected
