"""Dispatch, contexts and options."""

import asyncio
import sys
import threading
from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.sameness import assert_same


@dataclass
class Point:
    xy: object
    units: str = "m"


class Point3(Point):
    pass


def build_point(value, builders, *, scale=1):
    return cd.Node("geo::Point", members={"xy": builders(value.xy * scale)})


def resolve_point(node, resolvers, *, units="m"):
    return Point(resolvers.default(node.members["xy"]), units)


def tuple_as_list(node, resolvers):
    return [resolvers(member) for member in node.members.values()]


@pytest.fixture
def geo():
    with cd.builder_context({Point: build_point}), cd.resolver_context({"geo::Point": resolve_point}):
        yield


def test_a_resolver_applies_inside_its_context_and_is_gone_after(store):
    oid = store.put((1, (2, 3)))
    with cd.resolver_context({"crossdock::Tuple": tuple_as_list}):
        assert store.get(oid) == [1, [2, 3]]
    assert store.get(oid) == (1, (2, 3))
    with cd.resolver_context() as resolvers:
        assert store.get(oid) == (1, (2, 3))
        resolvers.register("crossdock::Tuple", tuple_as_list)
        assert store.get(oid) == [1, [2, 3]]
    assert store.get(oid) == (1, (2, 3))


def test_contexts_nest_and_an_exception_restores_the_last():
    with cd.resolver_context({"crossdock::Tuple": tuple_as_list}):
        with pytest.raises(ZeroDivisionError), cd.resolver_context({"crossdock::Scalar": lambda node, _: 0}):
            _ = 1 / cd.convert((5,)).pop()
        assert cd.convert((5,)) == [5]
        assert cd.convert((5,), framework="default") == (5,)


def test_a_resolver_reaches_the_default_one(store):
    def through_a_context(node, resolvers):
        with cd.resolver_context(base=cd.default_resolver_context) as defaults:
            assert (defaults.store, defaults.framework) == (store, "default")
            return defaults(node).tolist()

    with cd.resolver_context({"crossdock::Tensor": through_a_context}) as resolvers:
        assert store.get(store.put([np.arange(2)])) == [[0, 1]]
        resolvers.register("crossdock::List", lambda node, resolvers: ("default", resolvers.default(node)))
        assert_same(store.get(store.put([np.arange(2)])), ("default", [np.arange(2)]))
        resolvers.register("crossdock::List", lambda node, resolvers: ("fallback", resolvers.fallback(node)))
        assert store.get(store.put([np.arange(2)])) == ("fallback", [[0, 1]])


def test_a_long_container_still_passes_through_the_converters_of_the_context(store):
    rows = [(at, [b"x"]) for at in range(1000)]
    assert store.node(store.put(rows)).typename == "crossdock::Packed"
    with cd.resolver_context({"crossdock::Tuple": tuple_as_list}):
        assert store.get(store.put(rows)) == [list(row) for row in rows]
    with cd.builder_context({bytes: lambda value, builders: builders(value.decode())}):
        assert store.get(store.put(rows)) == [(at, ["x"]) for at in range(1000)]


def test_a_large_dict_is_not_unpacked_for_a_resolver_that_only_adds_into():
    def resolve_dict(node, resolvers, *, into=None):
        return into, len(node.members)

    vocabulary = {str(at): at for at in range(1000)}
    with cd.resolver_context({"crossdock::Dict": resolve_dict}):
        assert cd.convert(vocabulary) == vocabulary
        assert cd.convert(vocabulary, into="model") == ("model", 1000)


def test_a_users_type_travels_anywhere_in_a_value(store, geo):
    frame = pd.DataFrame({"where": [Point(1), None]})
    got = store.get(store.put({"a": [Point(2)], "frame": frame}))
    assert (got["a"], got["frame"]["where"].tolist()) == ([Point(2)], [Point(1), None])


def test_a_subclass_needs_a_builder_that_asks_for_it(geo):
    with pytest.raises(cd.ConversionError, match=r"Point3 \(a subclass of .*Point\) cannot be stored"):
        cd.convert(Point3(1))
    with cd.builder_context() as builders:
        builders.register(Point, build_point, subclasses=True)
        assert cd.convert(Point3(1)) == Point(1)


def test_options_reach_the_members_that_declare_them(store, geo):
    oid = store.put({"a": (Point(1), np.ones(1)), "b": [[], Point(2)]}, scale=10)
    got = store.get(oid, units="km")
    assert (got["a"][0], got["b"]) == (Point(10, "km"), [[], Point(20, "km")])


@pytest.mark.parametrize("value", [Point(1), [1, {"a": Point(1)}]])
def test_an_option_that_nobody_takes_lists_those_that_exist(store, geo, value):
    with pytest.raises(
        TypeError, match=r"unknown option 'unit'.*Did you mean 'units'\? Its options are: units\."
    ):
        store.get(store.put(value), unit="km")
    with pytest.raises(TypeError, match=r"unknown option 'size'.*Its options are: scale\."):
        store.put(value, size=2)


@pytest.mark.parametrize("value", [(), list(range(2000)), np.ones(1), pd.DataFrame({"y": [1]})], ids=type)
def test_an_option_of_a_framework_is_refused_outside_it(value):
    with pytest.raises(TypeError, match=r"unknown option 'label'.*no options here"):
        cd.convert(value, label="y")


def test_a_get_inside_a_resolver_checks_its_own_options(store):
    def resolve(node, resolvers, *, k):
        return resolvers.store.get("other", k=k)

    store.put(np.ones(1), name="other")
    with (
        cd.resolver_context({"crossdock::Scalar": resolve}),
        pytest.raises(TypeError, match="unknown option 'k'"),
    ):
        store.get(store.put([1]), k=5)


class Units(TypedDict, total=False):
    units: str


def unpacking(node, resolvers, **options: Unpack[Units]):
    return options


def unpacking_later(node, resolvers: "Unknown", **options: "Unpack[Units]"):  # noqa: F821
    return options


@pytest.mark.parametrize("resolver", [unpacking, unpacking_later])
def test_options_can_be_declared_by_a_typed_dict(resolver):
    with cd.resolver_context({"crossdock::Scalar": resolver}):
        assert cd.convert([1], units="km") == [{"units": "km"}]
        with pytest.raises(TypeError, match="Its options are: units"):
            cd.convert([1], unit="km")


def test_a_resolver_with_any_options_takes_those_that_it_does_not_pass_on(geo):
    with cd.resolver_context({"crossdock::Scalar": lambda node, resolvers, **options: options}):
        assert cd.convert([1], anything=2) == [{"anything": 2}]
    with cd.resolver_context({"crossdock::List": lambda node, resolvers, **o: resolvers.fallback(node, **o)}):
        assert cd.convert(([Point(1)], [1]), units="km") == ([Point(1, "km")], [1])
        with pytest.raises(TypeError, match="unknown option 'unit'"):
            cd.convert(([Point(1)], [1]), unit="km")


def test_converters_reach_the_store_but_not_under_convert(store):
    seen = []

    def build(value, builders):
        seen.append(builders.store)
        return cd.Node("geo::Point")

    with (
        cd.builder_context({Point: build}),
        cd.resolver_context({"geo::Point": lambda n, r: (r.store, n.handle)}),
    ):
        oid = store.put(Point(1))
        assert store.get(oid) == (store, store.node(oid).handle)
        assert cd.convert(Point(1)) == (None, None)
    assert seen == [store, None]


def test_convert_gives_an_array_to_the_converters_of_the_context_and_otherwise_views_it():
    array = np.arange(4.0)
    view = cd.convert(array)
    assert (view is array, np.shares_memory(view, array), view.tolist()) == (False, True, [0, 1, 2, 3])
    assert view.base is array  # and not the buffer of a Node
    with cd.resolver_context({"crossdock::Tensor": lambda node, resolvers: -resolvers.default(node)}):
        assert cd.convert(array).tolist() == [0, -1, -2, -3]
    with cd.builder_context({np.ndarray: lambda value, builders: builders(value.tolist())}):
        assert cd.convert(array) == [0, 1, 2, 3]


def test_a_task_inherits_a_context_and_a_thread_does_if_python_says_so():
    async def convert_later(go):
        await go.wait()
        return cd.convert((1,))

    async def main():
        go = asyncio.Event()
        outside = asyncio.create_task(convert_later(go))
        with cd.resolver_context({"crossdock::Tuple": tuple_as_list}):
            inside = asyncio.create_task(convert_later(go))
            in_thread = []
            thread = threading.Thread(target=lambda: in_thread.append(cd.convert((1,))))
            thread.start()
            thread.join()
        go.set()
        return await outside, await inside, in_thread[0]

    inherits = getattr(sys.flags, "thread_inherit_context", False)  # as on free-threaded Python 3.14
    assert asyncio.run(main()) == ((1,), [1], [1] if inherits else (1,))


def test_what_is_lazy_keeps_its_own_context(store):
    def lazily(node, resolvers):
        return ((resolvers(member), resolvers.store) for member in node.members.values())

    with cd.resolver_context({"crossdock::List": lazily, "crossdock::Tuple": tuple_as_list}):
        items = store.get(store.put([(1,)], name="x"))
    store.delete("x")
    assert list(items) == [([1], store)]


def test_a_builder_that_returns_no_node_is_named():
    with cd.builder_context({Point: lambda value, builders: {}}), pytest.raises(cd.ConversionError) as raised:
        cd.convert([Point(1)])
    assert str(raised.value).startswith("value[0]: the builder for ")
    assert "Point returned a dict" in str(raised.value)


def test_a_typename_without_a_resolver_is_named(store):
    store.put({"p": cd.Node("geo::Point")}, name="map")
    with pytest.raises(cd.ConversionError, match=r"'map'\['p'\]: there is no resolver for 'geo::Point'"):
        store.get("map")


def test_a_node_reads_the_same_stored_or_not(store):
    node = cd.Node(
        "t::T", {"shape": (1, 2), "x": np.float64(0.5)}, {"a": np.arange(4, dtype="<i2")[::2], "b": b""}
    )
    for each in (node, store.node(store.put(node))):
        assert_same(each.meta, {"shape": [1, 2], "x": 0.5})
        assert {name: bytes(data) for name, data in each.buffers.items()} == {"a": b"\0\0\2\0", "b": b""}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"meta": {"x": float("nan")}}, "not strict JSON"),
        ({"meta": {"x": {1: 2}}}, "not strict JSON"),
        ({"meta": {"x": np.int64(1)}}, "not strict JSON"),
        ({"buffers": {"b": "text"}}, "buffer 'b' of a t::T is unusable"),
        ({"buffers": {"b": np.array([None])}}, "Python objects"),
        ({"members": {"m": np.ones(1)}}, r"member 'm' of a t::T is a numpy.ndarray.*builders\(value\)"),
    ],
)
def test_a_node_refuses_what_it_could_not_keep(parts, message):
    with pytest.raises(cd.ConversionError, match=message):
        cd.Node("t::T", **parts)
