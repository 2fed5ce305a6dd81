"""One call gives a framework every kind of rows and every option."""

import pickle
import re
import types
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.numbered import FRAME, ROWS, X, Y
from support.processes import is_mapped, run
from support.sameness import assert_same


class Tensor:
    """A stranger's tensor."""

    def __init__(self, array):
        self.array, self.dtype = array, array.dtype

    def __array__(self, dtype=None, copy=None):
        return self.array


def plugin(name, to_tensor, **more):
    def crossdock_register_resolvers(resolvers):
        cd.tabular.register(resolvers, to_tensor, **more)

    hooks = types.SimpleNamespace(crossdock_register_resolvers=cd.hookimpl(crossdock_register_resolvers))
    cd.register_plugin(hooks, name)
    return name


@pytest.fixture(autouse=True)
def no_plugin_stays(monkeypatch):
    from crossdock._kernel.active import registry

    for name in ("_loaded", "_frameworks"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))


@pytest.fixture
def get(store):
    name = plugin("stranger", Tensor)
    return lambda value, **options: store.get(
        value if isinstance(value, str) else store.put(value), framework=name, **options
    )


def test_numpy_gives_x_and_y_that_view_the_store(store):
    store.put(FRAME, name="t")
    with cd.for_numpy():
        x, y = cd.get("t", label="y")
    assert_same(x, X)
    assert_same(y, Y)
    big = store.put(pd.DataFrame(np.ones((100_000, 3))).assign(y=1))
    assert all(is_mapped(each.ctypes.data) for each in cd.get(big, framework="numpy", label="y"))
    assert "numpy" not in [each.name for each in cd.plugins()]


def test_a_users_plugin_named_numpy_replaces_the_built_in_one(store):
    table = store.put(FRAME)
    assert type(cd.get(table, framework="numpy", label="y")[0]) is np.ndarray
    plugin("numpy", Tensor)
    assert type(cd.get(table, framework="numpy", label="y")[0]) is Tensor


def test_every_kind_of_rows_comes_as_the_frameworks_tensors(store, get):
    dataset = store.publish(cd.tabular.build_dataset((X, {"y": Y}), cd.default_builder_context))
    frames = store.assemble([store.stage(FRAME[:9]), store.stage(FRAME[9:])])
    tensors = store.assemble([store.stage(X[:9]), store.stage(X[9:])])
    for got, expected in [
        (get(X), X),
        (get(tensors), X),
        (get(dataset)[1]["y"], Y),
        (get(FRAME.y), Y),
        (get(pa.chunked_array([Y[:3], Y[3:]])), Y),
        (get(FRAME, label="y")[0], X),
        (get(pa.Table.from_pandas(FRAME), label="y")[0], X),
        (get(frames, label="y")[0], X),
    ]:
        assert (got.array.dtype, got.array.tolist()) == (expected.dtype, expected.tolist())
    assert get(FRAME)["text"].tolist() == FRAME.text.tolist()
    assert get(np.array(["a"])).tolist() == ["a"]


def test_batches_have_a_length_a_coding_and_epochs(get):
    batches = get(FRAME, label="y", batch_size=8, shuffle=True, seed=0, scale=["a"])
    assert isinstance(batches, cd.tabular.Batches)
    assert (len(batches), list(batches.coding.scales)) == (7, ["a"])
    first, second = ([row for _, y in batches for row in y.array] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(ROWS))
    assert first != second
    batches.set_epoch(0)
    assert [row for _, y in pickle.loads(pickle.dumps(batches)) for row in y.array] == first


def test_a_stream_comes_chunk_by_chunk_or_in_batches(store, get):
    with store.stream("s") as writer:
        writer.write(FRAME[:20])
        writer.write(FRAME[20:])
    assert [len(y.array) for _, y in get("s", label="y")] == [20, 30]
    assert [len(y.array) for _, y in get("s", label="y", batch_size=16)] == [16, 16, 16, 2]


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_an_integer_that_the_framework_changes_is_an_error(store, dtype):
    name = plugin("narrow", lambda array: array.astype(dtype))
    assert cd.convert(np.array([5, -7]), framework=name).tolist() == [5, -7]
    with pytest.raises(cd.ConversionError, match=f"integer {2**40 + 5} into"):
        cd.convert(np.array([1, 2**40 + 5, 2**41]), framework=name)
    with pytest.raises(cd.ConversionError, match=f"integer {2**40 + 5} into"):
        list(cd.convert(FRAME.assign(id=2**40 + 5), framework=name, label="y", keep="id", batch_size=4))


class OnDevice:
    """A tensor whose values the host cannot read."""

    def __init__(self, array):
        self.dtype = f"device.{'float32' if array.dtype == np.float64 else array.dtype}"

    def __array__(self, dtype=None, copy=None):
        raise TypeError("it is on a device")


def single_precision(array):
    with np.errstate(over="ignore"):
        return array.astype(
            {"float64": "float32", "complex128": "complex64"}.get(array.dtype.name, array.dtype)
        )


@pytest.mark.parametrize("to_tensor", [single_precision, lambda a: single_precision(a).tolist(), OnDevice])
@pytest.mark.parametrize("number", [0.1, 1_700_000_000.25, 1e300])
def test_a_double_that_the_framework_changes_is_an_error(store, to_tensor, number):
    name, table = plugin("single", to_tensor), pd.DataFrame({"at": [0.5, number]})
    for get in (
        lambda: cd.convert(table.to_numpy(), framework=name),
        lambda: cd.convert(table, framework=name),
        lambda: list(cd.convert(table, framework=name, stack=True, dtype="float64", batch_size=1)),
        lambda: cd.tabular.coding(table).transform({"at": number}, framework=name, dtype="float64"),
    ):
        with pytest.raises(cd.ConversionError, match=rf"number {re.escape(str(number))} into .* dtype="):
            get()


def test_a_framework_may_narrow_what_stays_the_same_and_what_was_asked_for(store):
    name, values = plugin("single", single_precision), np.array([0.5, np.nan, -np.inf, 2.0**100])
    assert_same(cd.convert(values, framework=name), values.astype("float32"))
    got = cd.convert(pd.DataFrame({"at": [0.1]}), framework=name, dtype="float32")
    assert_same(got, {"at": np.float32([0.1])})
    with pytest.raises(cd.ConversionError, match="makes complex64 of complex128"):
        cd.convert(np.array([0.1j]), framework=name)


def test_a_resolver_that_has_its_own_default_for_nulls_can_be_registered(store):
    def resolve(node, resolvers, **options):
        return cd.tabular.samples(node, resolvers, default_missing="nan", stack=True, **options).arrays

    name = plugin("trees", None, dataset=resolve, stream=resolve)
    (x,) = cd.convert(pd.DataFrame({"mass": [1.0, None, 3.0]}), framework=name, scale=True)
    assert_same(x, np.float32([[-1], [np.nan], [1]]))


def test_a_tensor_in_a_container_is_never_batched(get):
    batches, tensor = get((FRAME, X), label="y", batch_size=8, dtype="float64")
    assert (len(batches), tensor.array.dtype) == (7, np.float32)
    with pytest.raises(TypeError, match="unknown option 'batch_size'"):
        get((X, Y), batch_size=8)
    with pytest.raises(ValueError, match="dtype= needs batch_size="):
        get(X, dtype="float64")


def test_an_option_goes_to_every_member_that_declares_it(store):
    def resolve_point(node, resolvers, *, scale=False):
        return node.meta["x"] * (10 if scale else 1)

    with cd.for_numpy(), cd.resolver_context({"geo::Point": resolve_point}):
        both = store.put({"table": FRAME, "inner": [cd.Node("geo::Point", {"x": 2})]})
        got = cd.get(both, label="y", scale=True)
    assert got["inner"] == [20]
    assert got["table"][0][:, 0].std() == pytest.approx(1)


def declared(node, resolvers, **options: Unpack[cd.tabular.DatasetOptions]):
    return cd.tabular.samples(node, resolvers, **options)


def declared_for_a_matrix(node, resolvers, **options: Unpack[cd.tabular.Options]):
    return cd.tabular.samples(node, resolvers, stack=True, **options)


@pytest.mark.parametrize("resolver", [declared, declared_for_a_matrix])
def test_a_resolver_that_declares_the_options_gets_every_one(store, resolver):
    table, how = store.put(FRAME), {"label": "y", "scale": True, "inputs": {"one": ["a"]}, "keep": "text"}
    with cd.resolver_context({"crossdock::DataFrame": resolver}):
        got = cd.get(table, **how).arrays
        with pytest.raises(TypeError, match="unknown option 'scales'"):
            cd.get(table, scales=True)
    assert_same(got, cd.get(table, framework="numpy", **how))
    assert got[0]["one"].std() == pytest.approx(1)


def test_a_resolver_that_declares_the_options_gets_the_checks_of_ranks(store, monkeypatch):
    table, how = store.put(FRAME), {"label": "y", "batch_size": 8}
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with cd.resolver_context({"crossdock::DataFrame": declared}):
        assert cd.get(table, rank="auto", **how).order().tolist() == list(range(1, ROWS, 2))
        with pytest.raises(cd.ArgumentValueError, match="every rank would get all rows"):
            next(cd.get(table, **how).batches())
        with pytest.raises(cd.ArgumentValueError, match="finds world_size= itself"):
            cd.get(table, rank="auto", world_size=2, **how)


def test_a_resolver_sees_plain_ranks_and_ranks_share_no_seed_that_it_draws(store):
    def resolve(node, resolvers, **options):
        assert (options["rank"], options["world_size"]) == (1, 2)
        return cd.tabular.samples(node, resolvers, **{"seed": 7} | options).order().tolist()

    name = plugin("drawing", Tensor, dataset=resolve)
    how = {"framework": name, "label": "y", "batch_size": 8, "shuffle": True, "rank": 1, "world_size": 2}
    table = store.put(FRAME)
    assert cd.get(table, **how) == cd.get(table, seed=0, **how) != cd.get(table, seed=7, **how)


def test_numpy_needs_no_store_and_no_posix():
    code = """
    import sys
    sys.modules["fcntl"] = None
    import pandas as pd, crossdock as cd
    table = pd.DataFrame({"a": [1.0, 3.0], "y": [0, 1]})
    batches = cd.convert(table, framework="numpy", label="y", scale=True, batch_size=2)
    print(next(iter(batches))[0].tolist(), batches.coding.transform({"a": 5}).tolist())
    """
    assert run(code, prelude="") == "[[-1.0], [1.0]] [[3.0]]"
