"""What the round trips of generated values share."""

import datetime as dt
from collections import OrderedDict

from hypothesis import strategies as st

from support.sameness import assert_same

ZONES = (
    st.none()
    | st.timezones()
    | st.builds(dt.timezone, st.timedeltas(-dt.timedelta(hours=23), dt.timedelta(hours=23)))
)
TEXT = st.text(st.characters() | st.characters(categories=["Cs"]))
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    TEXT,
    st.binary(),
    st.dates(),
    st.times(timezones=ZONES),
    st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=ZONES),
    st.timedeltas(),
    st.decimals().filter(lambda number: not number.is_snan()),
    st.uuids(),
)
KEYS = st.recursive(
    SCALARS, lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=2), max_leaves=4
)


def containers(inner):
    lists, dicts = st.lists(inner, max_size=4), st.dictionaries(KEYS | TEXT, inner, max_size=4)
    return lists | lists.map(tuple) | dicts | dicts.map(OrderedDict) | st.sets(KEYS, max_size=3)


PLAIN = st.recursive(SCALARS | st.binary().map(bytearray), containers, max_leaves=12)


def steps(length):
    return st.builds(
        slice, st.integers(0, length), st.none() | st.integers(0, length), st.sampled_from([1, 2, -1])
    )


def assert_comes_back(store, value):
    store.put(value, name="x")
    for _ in range(3):  # the last goes by a plan
        assert_same(store.get("x"), value)
