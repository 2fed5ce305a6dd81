"""The conformance suite passes a sound plugin, and catches each kind of unsound one."""

import os
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pytest

import crossdock as cd
from crossdock.testing import PluginConformance, crossdock_store  # noqa: F401


@dataclass
class Box:
    array: np.ndarray


def table(node, resolvers, **options: Unpack[cd.tabular.Options]):
    return cd.tabular.samples(node, resolvers, **options).arrays


def tensor(node, resolvers):
    return Box(resolvers.default(node))


def box(value, builders):
    return builders(value.array)


def register(table=table, tensor=tensor, box=box):
    class Hooks:
        @cd.hookimpl
        def crossdock_register_builders(self, builders):
            builders.register(Box, box)

        @cd.hookimpl
        def crossdock_register_resolvers(self, resolvers):
            resolvers.register("crossdock::Tensor", tensor)
            for typename in cd.tabular.TABLES:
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


@pytest.mark.parametrize(
    ("fault", "test"),
    [
        ({"tensor": lambda n, r: Box(r.default(n).astype("f2").astype("f4"))}, "tensor_values_are_exact"),
        ({"tensor": lambda n, r, **ignored: tensor(n, r)}, "tensor_refuses_an_unknown"),
        ({"table": lambda n, r, *, like=None, **rest: table(n, r, **rest)}, "table_is_coded_like"),
        ({"box": lambda value, builders: builders(value.array.astype(float))}, "builder_values_come_back"),
    ],
)
def test_a_fault_is_caught(fault, test):
    register(**fault)
    (name,) = (name for name in dir(TestSoundPlugin) if name.startswith(f"test_{test}"))
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        getattr(TestSoundPlugin(), name)()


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
