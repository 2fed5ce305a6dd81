"""Many small dicts come back exactly, without a Python call for each."""

import datetime as dt
import functools
import sys
from collections import Counter, OrderedDict

import numpy as np
import pytest

import crossdock as cd
from support.sameness import assert_same

ODD = [
    None,
    True,
    1,
    1.0,
    -0.0,
    float("nan"),
    2**63,
    "\ud800",
    b"\0",
    (),
    [],
    {},
    {1},
    np.int8(1),
    dt.date.min,
]

RECORDS = {
    "flat": lambda at: {"id": at, "name": f"n{at}", "score": at / 3},
    "empty": lambda at: {},
    "every class in one field": lambda at: {"x": ODD[at % len(ODD)]},
    "equal numbers": lambda at: {"x": [1, True, 1.0][at % 3], "wide": 2**63 * (at == 7)},
    "equal keys": lambda at: {[1, True, 1.0][at % 3]: at},
    "equal text keys": lambda at: {"a" if at != 700 else np.str_("a"): at},
    "keys in two orders": lambda at: {"a": 1, "b": 2} if at % 2 else {"b": 2, "a": 1},
    "keys that line up": lambda at: [{"a": 1}, {"b": 2, "a": 3}, {"b": 4}][at % 3],
    "usual and rare keys": lambda at: {f"k{at * (at % 3 == 0)}": at} if at % 10 else {},
    "keys of its own": lambda at: {f"w{at}": at, f"v{at}": [at]},
    "nested": lambda at: {"user": {"id": at, "tags": ["a", None][: at % 3]}, "at": (at, [0.5] * (at % 300))},
    "among others": lambda at: [{"a": at}, OrderedDict(a=at), None, [at], (at,)][at % 5],
    "deep": lambda at: {"a": functools.reduce(lambda inner, _: [inner], range(30), at)},
}


@pytest.mark.parametrize("kind", RECORDS)
def test_records_come_back_exactly(store, kind):
    records = list(map(RECORDS[kind], range(1500)))
    oid = store.put(records)
    assert_same(store.get(oid), records)
    assert (store.node(oid).typename, store.verify()) == ("crossdock::Records", [])


@pytest.mark.parametrize("cls", [tuple, dict, OrderedDict, Counter])
def test_any_container_of_records_keeps_its_class(store, cls):
    records = list(map(RECORDS["flat"], range(1000)))
    value = cls(records if cls is tuple else dict(enumerate(records)))
    assert_same(store.get(store.put(value)), value)


def test_an_items_has_only_layouts_that_the_first_release_can_verify(store):
    def layouts(node):
        own = {node.meta["layout"]} if node.typename == "crossdock::Items" else set()
        return own.union(*map(layouts, node.members.values()))

    records = [make(at) for make in RECORDS.values() for at in range(300)]
    assert layouts(store.node(store.put(records))) <= {"numbers", "bytes", "json", "inline"}


def test_records_that_were_one_are_apart_after_a_get(store):
    got = store.get(store.put([{"tags": []}] * 1000))
    got[0]["tags"].append(1)
    got[1]["new"] = 2
    assert got[:3] == [{"tags": [1]}, {"tags": [], "new": 2}, {"tags": []}]


def test_a_record_that_is_not_plain_is_stored_or_named(store):
    records = [{"x": at} for at in range(1000)] + [{"x": np.arange(3)}]
    assert_same(store.get(store.put(records)), records)
    with pytest.raises(cd.ConversionError, match=r"value\[1001\]\['x'\]: a slice"):
        store.put([*records, {"x": slice(1)}])


def test_a_contexts_own_resolver_sees_the_values_of_records(store):
    oid = store.put([{"x": b"raw"}] * 1000)
    with cd.resolver_context({"crossdock::Bytes": lambda node, resolvers: "mine"}):
        assert store.get(oid) == [{"x": "mine"}] * 1000


@pytest.mark.parametrize("kind", ["flat", "keys in two orders", "nested"])
def test_more_records_take_no_more_python_calls(store, kind):
    def calls(count):
        records, events = list(map(RECORDS[kind], range(count))), []
        sys.setprofile(lambda frame, event, _: event == "call" and events.append(None))
        try:
            store.get(store.put(records))
        finally:
            sys.setprofile(None)
        return len(events)

    calls(1000)  # which imports
    assert calls(3000) < calls(1000) + 500
