"""Values with state_dict() and load_state_dict(), with no framework."""

import numpy as np
import pytest

import crossdock as cd


class Meter:
    """Its load_state_dict takes any dict, and fails only after it has changed something."""

    def __init__(self, total=0, **more):
        vars(self).update(total=total, **more)

    def state_dict(self):
        return {name: value for name, value in vars(self).items() if not callable(value)}

    def load_state_dict(self, state):
        vars(self).update(state)
        if self.total < 0:
            raise ValueError("a total is never negative")


class Model:
    """A type with a resolver that takes into= itself."""

    bias = None


def resolve_model(node, resolvers, *, into=None):
    if node.meta["bias"] is None:
        raise cd.ConversionError("it has no bias.")
    into.bias = node.meta["bias"]
    return into


def test_a_stateful_value_is_stored_as_its_state():
    got = cd.get(cd.put({"meter": Meter(3, seen=np.arange(4)), "step": 1}))
    assert (got["meter"]["total"], got["meter"]["seen"].tolist(), got["step"]) == (3, [0, 1, 2, 3], 1)


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize("others", [0, 2000], ids=["few", "packed"])
def test_into_loads_targets_by_their_keys(allow_pickle, others):
    plain, first, second = dict.fromkeys(map(str, range(others)), 1), Meter(), Meter()
    stored = cd.put({"a": Meter(3), "in": {7: Meter(4), "c": Meter(5)}} | plain, allow_pickle=allow_pickle)
    got = cd.get(stored, into={"a": first, "in": {7: second}}, allow_pickle=allow_pickle)
    assert (first.total, second.total, len(got)) == (3, 4, others + 2)
    assert (got["a"], got["in"][7]) == (first, second)


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize("others", [0, 2000], ids=["few", "packed"])
def test_into_loads_one_target(allow_pickle, others):
    source, target = Meter(3, **{f"n{at}": at for at in range(others)}), Meter()
    assert cd.convert(source, into=target, allow_pickle=allow_pickle) is target
    assert vars(target) == vars(source)


def test_allow_pickle_keeps_the_whole_value_where_it_can():
    stored = cd.put([Meter(3), Meter(4, report=lambda: None)], allow_pickle=True)
    whole, state = cd.get(stored, allow_pickle=True)
    assert (type(whole), whole.total, state) == (Meter, 3, {"total": 4})


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("negative", r"into\['negative'\] was not loaded: ValueError: a total is never negative"),
        ("step", r"into\['step'\] is a Meter, which cannot load the stored int. .* state_dict"),
        ("nested", r"the state of into\['nested'\] is under 'meter'"),
        ("stpe", "Did you mean 'step'"),
    ],
)
def test_if_one_target_does_not_fit_none_is_changed(key, message):
    stored = cd.put({"good": Meter(3), "negative": Meter(-1), "step": 9, "nested": {"meter": Meter(4)}})
    into = {"good": Meter(1), key: Meter(2)}
    with pytest.raises(cd.ConversionError, match=message):
        cd.get(stored, into=into)
    assert [vars(target) for target in into.values()] == [{"total": 1}, {"total": 2}]


def test_a_member_with_an_into_of_its_own_is_loaded_beside_them():
    def checkpoint(bias):
        return cd.put({"model": cd.Node("toy::Model", {"bias": bias}), "meter": Meter(3), "step": 1})

    into = {"model": Model(), "meter": Meter()}
    with cd.resolver_context({"toy::Model": resolve_model}):
        with pytest.raises(cd.ConversionError, match="it has no bias"):
            cd.get(checkpoint(None), into=into)
        assert into["meter"].total == 0
        assert cd.get(checkpoint(0.5), into=into) == into | {"step": 1}
    assert (into["model"].bias, into["meter"].total) == (0.5, 3)


def test_a_resolver_that_takes_into_keeps_a_stateful_target():
    target = Meter()
    with cd.resolver_context({"toy::Model": resolve_model}):
        cd.get(cd.put({"model": cd.Node("toy::Model", {"bias": 0.5})}), into=target)
    assert vars(target) == {"total": 0, "bias": 0.5}


def test_what_cannot_be_loaded_again_is_refused():
    class Report:
        def state_dict(self):
            return {}

    for value in (Report(), Meter):
        with pytest.raises(cd.ConversionError, match="cannot be stored exactly"):
            cd.put(value)
