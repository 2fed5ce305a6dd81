"""The conformance suite passes a sound plugin, and catches each kind of unsound one."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pytest

import crossdock as cd
from crossdock.testing import PluginConformance, crossdock_store  # noqa: F401


@dataclass
class Box:
    array: np.ndarray


def table(node, resolvers, **options: Unpack[cd.tabular.DatasetOptions]):
    samples = cd.tabular.samples(node, resolvers, **options)
    return samples.arrays if samples.batch_size is None else list(samples.batches())


def stream(node, resolvers, **options: Unpack[cd.tabular.DatasetOptions]):
    return list(cd.tabular.stream(node, resolvers, **options).batches())


def tensor(node, resolvers):
    return Box(resolvers.default(node))


def box(value, builders):
    return builders(value.array)


def register(table=table, tensor=tensor, box=box, stream=stream):
    class Hooks:
        @cd.hookimpl
        def crossdock_register_builders(self, builders):
            builders.register(Box, box)

        @cd.hookimpl
        def crossdock_register_resolvers(self, resolvers):
            resolvers.register("crossdock::Tensor", tensor)
            resolvers.register("crossdock::Stream", stream)
            for typename in (*cd.tabular.TABLES, "crossdock::GlobalDataFrame"):
                resolvers.register(typename, table)

    cd.register_plugin(Hooks(), "boxes")


class TestSoundPlugin(PluginConformance):
    framework = "boxes"

    def setup_method(self):
        register()

    def to_array(self, value):
        return value.array

    def to_xy(self, dataset):
        return dataset

    def native_values(self):
        return [Box(np.arange(3, dtype="i1"))]


def altering(change, resolver=table):
    """A table resolver that changes what a sound one gives."""
    return lambda node, resolvers, **options: change(resolver(node, resolvers, **options))


def through(dtype, array):
    with np.errstate(all="ignore"):
        return array.astype(dtype).astype(array.dtype)


def ignoring(*names):
    return lambda n, r, **options: table(n, r, **{k: v for k, v in options.items() if k not in names})


def remembering(resolver):
    """It hands out the same arrays at every get, so that a write is seen by the next."""
    found = {}
    return lambda node, *args, **options: found.setdefault(node.handle, resolver(node, *args, **options))


def mapping_for_writing(node, resolvers):
    file = Path(resolvers.store.path, "objects", node.handle.id)
    offset = file.read_bytes().index(bytes(node.buffers["data"]))
    file.chmod(0o600)
    return Box(np.memmap(file, "f4", "r+", offset, tuple(node.meta["shape"])))


def first_partition(node, resolvers, **options):
    return table(node.members.get("0", node), resolvers, **options)


def unseeded(node, resolvers, *, seed=None, **options):
    return table(node, resolvers, **options, **({} if seed is None else {"seed": next(SEEDS)}))


SEEDS = itertools.count()


@pytest.mark.parametrize(
    ("fault", "test"),
    [
        ({"tensor": lambda n, r: Box(r.default(n).astype("f2").astype("f4"))}, "tensor_values_are_exact"),
        ({"tensor": lambda n, r, **ignored: tensor(n, r)}, "tensor_refuses_an_unknown"),
        ({"table": lambda n, r, *, like=None, **rest: table(n, r, **rest)}, "table_is_coded_like"),
        ({"box": lambda value, builders: builders(value.array.astype(float))}, "builder_values_come_back"),
        ({"tensor": lambda n, r: Box(r.default(n).astype("i4"))}, "tensor_integers"),
        ({"tensor": lambda n, r: Box(r.default(n).astype("f4"))}, "tensor_integers"),
        ({"tensor": lambda n, r: Box(through("f4", r.default(n)))}, "tensor_doubles"),
        ({"tensor": remembering(tensor)}, "tensor_writes"),
        ({"tensor": mapping_for_writing}, "tensor_writes"),
        ({"table": remembering(table)}, "table_writes"),
        ({"table": altering(lambda xy: (through("f2", xy[0]), xy[1]))}, "table_features_keep"),
        (
            {"table": altering(lambda xy: (xy[0], through("i4", xy[1]) if xy[1].dtype == int else xy[1]))},
            "table_labels",
        ),
        ({"table": altering(lambda xy: (xy[0], xy[1].astype("f4")))}, "table_labels"),
        ({"table": altering(lambda xy: (xy[0], abs(xy[1])))}, "table_labels"),
        ({"table": altering(lambda batches: batches[:2])}, "table_batches"),
        ({"table": altering(lambda batches: [(x, np.sort(y)) for x, y in batches])}, "table_batches"),
        ({"table": ignoring("batch_size")}, "table_batches"),
        ({"table": ignoring("drop_last")}, "table_batches"),
        ({"table": ignoring("shuffle", "seed")}, "table_batches"),
        ({"table": unseeded}, "table_batches"),
        ({"table": first_partition}, "table_partitions"),
        ({"stream": altering(lambda batches: batches[:1], stream)}, "table_partitions_and_streams"),
        ({"stream": altering(lambda batches: batches[::-1], stream)}, "table_partitions_and_streams"),
    ],
)
def test_a_fault_is_caught(fault, test):
    register(**fault)
    (name,) = (name for name in dir(TestSoundPlugin) if name.startswith(f"test_{test}"))
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        getattr(TestSoundPlugin(), name)()


class TestPluginWithoutBatches(TestSoundPlugin):
    """It takes no option for batches and no stream, which is no fault."""

    def setup_method(self):
        def whole(node, resolvers, **options: Unpack[cd.tabular.Options]):
            return table(node, resolvers, **options)

        register(table=whole, stream=lambda node, resolvers: resolvers.fallback(node))


def test_a_plugin_may_refuse_streams():
    refused = []

    def refuse(node, resolvers, **options):
        refused.append(node.typename)
        raise cd.ConversionError("this framework takes no stream")

    register(stream=refuse)
    TestSoundPlugin().test_table_partitions_and_streams_give_all_their_rows_unless_refused()
    assert refused == ["crossdock::Stream"] * 2  # in batches, and whole


def test_a_plugin_may_refuse_batches_but_not_crash_on_them():
    def failing(error):
        def resolve(node, resolvers, *, batch_size=None, **options):
            if batch_size:
                raise error
            return table(node, resolvers, **options)

        register(table=resolve)
        TestSoundPlugin().test_table_batches_hold_each_row_once_unless_refused()

    failing(cd.ConversionError("this framework takes no batches"))
    with pytest.raises(ValueError, match="cannot reshape"):
        failing(ValueError("cannot reshape"))


def test_batches_of_another_form_need_to_batches():
    register(table=altering(lambda batches: [{"x": x, "y": y} for x, y in batches[:2]]))

    class Reading(TestSoundPlugin):
        def to_batches(self, dataset):
            return [(batch["x"], batch["y"]) for batch in dataset]

    for suite, outcome in ((TestSoundPlugin(), pytest.skip.Exception), (Reading(), AssertionError)):
        with pytest.raises(outcome):
            suite.test_table_batches_hold_each_row_once_unless_refused()


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("to_xY", "to_xy"),
        ("toarray", "to_array"),
        ("native_value", "native_values"),
        ("table_option", "table_options"),
    ],
)
def test_a_misspelt_method_fails_and_is_named(name, meant):
    suite = type("Suite", (PluginConformance,), {name: print, "to_numpy": print})
    with pytest.raises(pytest.fail.Exception, match=rf"^Suite defines {name}, [^?]* mean {meant}\?$"):
        suite().test_it_has_no_misspelt_method()
    type("Both", (suite,), {meant: print})().test_it_has_no_misspelt_method()


def test_only_the_checks_that_can_run_are_collected():
    class Base(PluginConformance):
        pass

    class Tables(Base):
        def to_xy(self, dataset):
            return dataset

    def kinds(suite):
        return {
            name.split("_")[1] for name in dir(suite) if name.startswith("test_") and getattr(suite, name)
        }

    assert (kinds(Base), kinds(Tables)) == ({"it", "plain"}, {"it", "plain", "table"})


def test_the_fixture_is_an_empty_default_store(crossdock_store, memory_path):  # noqa: F811
    assert not crossdock_store.path.startswith(memory_path)  # where every test here has its store anyway
    assert (crossdock_store.ls(), os.environ["CROSSDOCK_STORE"]) == ([], crossdock_store.path)
    assert crossdock_store.exists(cd.put(1))
