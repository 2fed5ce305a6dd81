"""What cannot come back exactly is refused at the put, or goes by pickle if that is allowed."""

import collections
import datetime as dt
import enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.corpus import corpus, objects
from support.processes import files_in, is_mapped, run
from support.sameness import assert_same

Pair = collections.namedtuple("Pair", "a b")
Colour = enum.IntEnum("Colour", "RED")


class Zone(dt.tzinfo):
    def utcoffset(self, _):
        return dt.timedelta()


class Array(np.ndarray):
    pass


class Frame(pd.DataFrame):
    pass


class Float(np.float64):
    pass


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [0, slice(1)]}, r"value\['a'\]\[1\]: a slice"),
        ([*range(2000), slice(1)], r"value\[2000\]: a slice"),
        (pd.DataFrame({"c": [1, [slice(1)]]}), r"value\['c'\]\[1\]: a slice"),
        (pd.Series([1], index=objects(slice(1))), r"value\.index\[0\]: a slice"),
        (Pair(1, 2), r"Pair \(a subclass of tuple\)"),
        (Colour.RED, r"Colour \(a subclass of int\)"),
        (collections.defaultdict(list), r"defaultdict \(a subclass of dict\)"),
        (np.ones(1).view(Array), r"Array \(a subclass of numpy.ndarray\)"),
        (Frame({"a": [1]}), r"Frame \(a subclass of pandas.*DataFrame\)"),
        (Float(1), "Float"),
        ({Colour.RED: 1}, "a dict with a .*Colour among its keys"),
        ({Colour.RED}, "a set with a .*Colour in it"),
        (dt.datetime(2020, 1, 1, tzinfo=Zone()), "the time zone"),
        (np.ones(1, np.dtype("i4", metadata={"k": 1})), "with metadata"),
    ],
)
def test_a_refusal_names_the_type_its_place_and_both_ways_out(store, value, message):
    with pytest.raises(
        cd.ConversionError, match=f"{message}.* cannot be stored exactly.*builder.*allow_pickle=True"
    ):
        store.put(value)
    assert files_in(store.path) == []


def nested(levels):
    value = 1
    for _ in range(levels):
        value = [value]
    return value


def looping(kind):
    inner = [0] * (2000 if kind == "long" else 1)
    value = objects(inner) if kind == "array" else inner
    inner += [value, value]
    return value


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize(
    "make", [*(lambda k=k: looping(k) for k in ("short", "long", "array")), lambda: nested(65)]
)
def test_loops_and_deep_nesting_are_refused(store, make, allow_pickle):
    with pytest.raises(cd.ConversionError, match="contains itself, or nests deeper than 64 levels"):
        store.put(make(), allow_pickle=allow_pickle)


def test_nesting_up_to_the_limits_comes_back(store):
    assert store.get(store.put(nested(64))) == nested(64)
    node = cd.default_builder_context(1)
    for _ in range(128):
        node = cd.Node("crossdock::List", members={"0": node})
    assert store.get(store.put(node)) == nested(128)
    with pytest.raises(cd.ConversionError, match="128 levels"):
        store.put(cd.Node("crossdock::List", members={"0": node}))


def test_too_many_parts_are_refused(store, monkeypatch):
    monkeypatch.setattr("crossdock._kernel.builders.MAX_NODES", 1000)
    value = []
    for _ in range(12):
        value = [value, value]
    with pytest.raises(cd.ConversionError, match="more than 1,000 separate parts"):
        store.put(value)


def test_pickle_carries_only_what_needs_it_and_copies_no_array(store):
    weights = np.arange(100_000).astype("M8[s]")
    space = collections.UserDict(weights=weights, tied=weights, column=pa.array([1]))
    oid = store.put({"plain": np.ones(1), "space": space, "keys": {dt.UTC: 1}}, allow_pickle=True)
    typenames = [member.typename for member in store.node(oid).members.values()]
    assert typenames == ["crossdock::Tensor", "crossdock::Pickle", "crossdock::Pickle"]
    got = store.get(oid, allow_pickle=True)
    assert_same(got["space"].data, space.data)
    assert is_mapped(got["space"]["weights"].ctypes.data)
    assert got["space"]["tied"] is got["space"]["weights"]
    assert cd.connect(allow_pickle=True).get(oid)["keys"] == {dt.UTC: 1}


class Bomb:
    def __reduce__(self):
        return print, ("ran",)


def test_nothing_is_unpickled_unless_the_reader_allows_it(store):
    store.put(pd.Series([Bomb()]), name="x", allow_pickle=True)
    code = """
        for call in (lambda: cd.get("x"), lambda: cd.connect(allow_pickle=True).get("x", allow_pickle=False)):
            try:
                call()
            except cd.ConversionError as error:
                print("allow_pickle=True" in str(error))
        print(cd.connect(allow_pickle=True).verify())
        cd.get("x", allow_pickle=True)
    """
    assert run(code).split() == ["True", "True", "[]", "ran"]


def test_what_pickle_cannot_carry_either(store):
    with pytest.raises(
        cd.ConversionError, match=r"value\[0\]: a generator has no builder, and cannot be pickled"
    ):
        store.put([(at for at in ())], allow_pickle=True)


@pytest.mark.parametrize(
    ("package", "value", "hint"),
    [
        ("ml_dtypes", "numpy: bfloat16", "pip install -U ml_dtypes"),
        ("scipy", "scipy: empty", "pip install scipy"),
    ],
)
def test_a_missing_optional_package_is_named(store, package, value, hint):
    store.put(corpus()[value], name="x")
    code = f"""
        sys.modules["{package}"] = None
        try:
            cd.get("x")
        except cd.ConversionError as error:
            print(error, cd.connect().verify())
    """
    assert run(code).endswith(f"{hint} []")


class Piece:
    def __init__(self, is_whole):
        self.is_whole = is_whole


class Slice(Piece):
    pass


def test_a_check_refuses_a_value_alone_and_deep_inside_a_pickle(store):
    def check(piece, builders):
        if not piece.is_whole:
            raise cd.ConversionError("it is only a piece.")

    with cd.builder_context() as builders:
        builders.register_check(Piece, check)
        for value, allow_pickle in [
            (Slice(False), False),
            (Slice(False), True),
            (Piece([Slice(False)]), True),
        ]:
            with pytest.raises(cd.ConversionError, match=r"^(value: )?it is only a piece\.$"):
                store.put(value, allow_pickle=allow_pickle)
        whole = store.put(Piece([Slice(True)]), allow_pickle=True)
    assert store.get(whole, allow_pickle=True).is_whole[0].is_whole is True
