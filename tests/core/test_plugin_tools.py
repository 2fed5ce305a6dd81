"""What the core offers plugins beside dispatch."""

import collections

import numpy as np
import pytest

import crossdock as cd
from support.processes import run


class Model(dict):
    """A target that is itself a dict."""


def pair(into, stored):
    return cd.pair_into(
        into, stored, state_type=lambda value: isinstance(value, Model) and dict, expected="a Model"
    )


def test_a_member_opens_alike_as_a_node_and_as_a_handle(store):
    linked = store.handle(store.put(np.arange(3)))
    node = store.node(
        store.put(cd.Node("geo::Pair", members={"own": cd.Node("geo::Empty"), "linked": linked}))
    )
    assert isinstance(node.members["linked"], cd.Handle)
    assert [member.open().typename for member in node.members.values()] == ["geo::Empty", "crossdock::Tensor"]


def test_a_member_opens_read_only_if_asked(store):
    (member,) = store.node(store.put([np.arange(3)])).members.values()
    assert [member.open(readonly=flag).buffers["data"].readonly for flag in (False, True)] == [False, True]


def test_targets_take_the_places_of_their_states():
    first, second = Model(), Model()
    stored = {"step": 7, "a": {"w": 1}, "in": {"b": {"w": 2}}}
    result, pairs = pair({"a": first, "in": {"b": second}}, stored)
    assert stored == {"step": 7, "a": {"w": 1}, "in": {"b": {"w": 2}}}
    assert (result["step"], result["a"] is first, result["in"]["b"] is second) == (7, True, True)
    assert [(where, id(target), state) for where, target, state in pairs] == [
        ("into['a']", id(first), {"w": 1}),
        ("into['in']['b']", id(second), {"w": 2}),
    ]


@pytest.mark.parametrize(
    ("into", "message"),
    [
        ({"a": 3}, r"into\['a'\] is a int. It takes a Model, or a dict"),
        ({"b": Model()}, r"into has the key 'b', but those stored are \['a', 'step'\]"),
        ({"stpe": Model()}, "Did you mean 'step'"),
        ({"step": Model()}, r"into\['step'\] is a Model, which cannot load the stored int"),
        ({"step": {"a": Model()}}, r"into\['step'\] is a dict, which cannot load the stored int"),
    ],
)
def test_a_target_without_a_fitting_state_is_named(into, message):
    with pytest.raises(cd.ConversionError, match=message):
        pair(into, {"a": {}, "step": 7})


@pytest.mark.parametrize(
    "wrap", [list, tuple, lambda both: [both[0], [both[1]]], lambda both: dict(enumerate(both))]
)
def test_several_members_are_not_loaded_into_one_target(store, wrap):
    def load(node, resolvers, *, into):
        into.append(node.meta["number"])
        return into

    states, target = [cd.Node("geo::State", {"number": number}) for number in (1, 2)], []
    with cd.resolver_context({"geo::State": load}):
        with pytest.raises(cd.ConversionError, match="2 of its members would each be loaded"):
            store.get(store.put(wrap(states)), into=target)
        assert target == []
        store.get(store.put(wrap([states[0], "a note"])), into=target)
    assert target == [1]


def test_fields_are_named_by_their_subscripts():
    found = cd.tabular.named_fields(({"x": 1, 0: [2]}, 3), "sample")
    assert list(found) == [("sample[0]['x']", 1), ("sample[0][0][0]", 2), ("sample[1]", 3)]


def test_text_for_messages_is_short_and_quoted():
    assert cd.shortlist(iter(["a\n", 1, 2, 3]), 2) == "'a\\n', 1 and 2 more"
    assert cd.shortlist([]) == "none"
    assert cd.did_you_mean("lable", ["weight", "label"]) == " Did you mean 'label'?"
    assert cd.did_you_mean("LABEL", ["LABEL", "label"]) == " Did you mean 'label'?"
    assert len(cd.shortlist(["x" * 10_000])) == 200
    assert cd.did_you_mean("size", ["weight", "label"]) == ""
    assert cd.did_you_mean("target", ["rare", "label"]) == ""


def test_each_member_has_a_key_of_its_own_which_is_the_same_in_every_process(store):
    oid = store.put({"a": {"b": 1}, 'a"]["b': 2, "a/b": 3, "\ud800": 4})
    root = store.node(oid)
    nodes = [root, *root.members.values(), root.members["a"].members["b"]]
    keys = [node.handle.key for node in nodes]
    assert (keys[0], len(set(keys)), {node.handle.id for node in nodes}) == (oid, 6, {oid})
    assert run("print(cd.connect().node(sys.argv[1]).members['a'].members['b'].handle.key)", oid) == keys[-1]
    assert store.node(store.put({"a": {"b": 1}})).members["a"].handle.key != keys[1]


class Shape:
    pass


class Circle(Shape):
    pass


def decline(value, builders):
    return NotImplemented


def test_a_declined_value_goes_to_an_outer_context_and_then_to_its_bases():
    def build_empty(array, builders):
        return NotImplemented if array.size else builders("empty")

    with cd.builder_context({np.ndarray: build_empty, Circle: decline}) as builders:
        builders.register(Shape, lambda value, builders: builders("a shape"), subclasses=True)
        empty, full, circle = cd.convert([np.ones(0), np.ones(1), Circle()])
    assert (empty, full.tolist(), circle) == ("empty", [1], "a shape")


def test_a_value_that_all_decline_is_refused_or_pickled():
    with cd.builder_context({Circle: decline}) as builders:
        builders.register_container(decline)
        with pytest.raises(cd.ConversionError, match=r"value\[0\]: a .*Circle cannot be stored exactly"):
            cd.put([Circle()])
        assert type(cd.convert(Circle(), allow_pickle=True)) is Circle


Pair = collections.namedtuple("Pair", "left right")


def build_named(value, builders):
    return builders(value._asdict()) if hasattr(value, "_asdict") else NotImplemented


def test_a_container_builder_gets_what_no_class_claims():
    with cd.builder_context() as builders:
        builders.register_container(decline)
        builders.register_container(build_named)
        assert cd.convert([Pair(1, Pair(2, (3,)))]) == [{"left": 1, "right": {"left": 2, "right": (3,)}}]
        with pytest.raises(cd.ConversionError, match=r"value\['right'\]\[0\]: a .*Circle cannot"):
            cd.convert(Pair(1, [Circle()]))
    with pytest.raises(cd.ConversionError, match="a subclass of tuple"):
        cd.convert(Pair(1, 2))


def test_a_container_is_still_pickled_where_that_is_allowed_and_works():
    local = collections.namedtuple("Local", "inner")
    with cd.builder_context() as builders:
        builders.register_container(build_named)
        got = cd.convert(local(Pair(1, 2)), allow_pickle=True)
    assert (type(got), type(got["inner"])) == (dict, Pair)


def test_a_container_builder_that_returns_no_node_is_an_error():
    with cd.builder_context() as builders:
        builders.register_container(lambda value, builders: value._asdict())
        with pytest.raises(cd.ConversionError, match=r"returned a dict, not a crossdock\.Node"):
            cd.convert(Pair(1, 2))
