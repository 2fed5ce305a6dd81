"""What the core offers plugins beside dispatch."""

import numpy as np
import pytest

import crossdock as cd


class Model(dict):
    """A target that is itself a dict."""


def pair(into, stored):
    return cd.pair_into(into, stored, lambda value: dict if isinstance(value, Model) else None, "a Model")


def test_a_member_opens_alike_as_a_node_and_as_a_handle(store):
    linked = store.handle(store.put(np.arange(3)))
    node = store.node(
        store.put(cd.Node("geo::Pair", members={"own": cd.Node("geo::Empty"), "linked": linked}))
    )
    assert isinstance(node.members["linked"], cd.Handle)
    assert [member.open().typename for member in node.members.values()] == ["geo::Empty", "crossdock::Tensor"]


def test_targets_take_the_places_of_their_states():
    first, second = Model(), Model()
    result, pairs = pair({"a": first, "in": {"b": second}}, {"step": 7, "a": {"w": 1}, "in": {"b": {"w": 2}}})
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
        ({"step": Model()}, r"into\['step'\] is a Model, which cannot load the stored int"),
        ({"step": {"a": Model()}}, r"into\['step'\] is a dict, which cannot load the stored int"),
    ],
)
def test_a_target_without_a_fitting_state_is_named(into, message):
    with pytest.raises(cd.ConversionError, match=message):
        pair(into, {"a": {}, "step": 7})


def test_fields_are_named_by_their_subscripts():
    found = cd.tabular.named_fields(({"x": 1, 0: [2]}, 3), "sample")
    assert list(found) == [("sample[0]['x']", 1), ("sample[0][0][0]", 2), ("sample[1]", 3)]


def test_text_for_messages_is_short_and_quoted():
    assert cd.shortlist(iter(["a\n", 1, 2, 3]), 2) == "'a\\n', 1 and 2 more"
    assert cd.shortlist([]) == "none"
    assert cd.did_you_mean("lable", ["weight", "label"]) == " Did you mean 'label'?"
    assert cd.did_you_mean("size", ["weight", "label"]) == ""
