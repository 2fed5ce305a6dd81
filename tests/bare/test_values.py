"""The core alone does all that needs no table."""

import collections
import datetime as dt
import decimal
import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import crossdock as cd
from crossdock.testing import PluginConformance
from support.processes import files_in, is_mapped, run

GRID = np.arange(60_000.0).reshape(300, 200)
VALUES = {
    "array": GRID[:20],
    "columns first": np.asfortranarray(GRID[:20]),
    "text": np.array(["é", "word"]),
    "objects": np.array(["é", None, 1], object),
    "only strings": np.array(["é", "word"] * 1000, object),
    "times": np.array(["2020-01-01", "NaT"], "M8[s]"),
    "structured": np.array([(1, 2.5)], [("n", "i4"), ("x", "f8")]),
    "masked": np.ma.array([1, 2], mask=[False, True]),
    "scalars": [None, True, 2**70, 0.1, "é", b"x", np.float32(1), decimal.Decimal("1.10")],
    "dates": (dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, tzinfo=dt.UTC), dt.timedelta(1)),
    "nested": {"weights": collections.OrderedDict(w=GRID[:2]), 1: [{"a"}, (np.ones(2),)]},
    "long list": [f"word {at}" for at in range(5000)],
    "records": [{"n": at, "word": f"w{at}", "x": [at / 2]} for at in range(2000)],
}


@pytest.mark.parametrize("name", VALUES)
def test_a_value_comes_back_from_a_store_a_file_and_a_conversion(store, tmp_path, name):
    value = VALUES[name]
    cd.save(value, tmp_path / "saved")
    for got in (store.get(store.put(value)), cd.load(tmp_path / "saved"), cd.convert(value)):
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            assert repr(got) == repr(value)
    assert store.verify() == []


def test_another_process_shares_an_array(store):
    store.put(GRID, name="grid")
    run("cd.put(cd.get('grid').T * 2, name='doubled')")
    doubled = store.get("doubled")
    assert is_mapped(doubled.ctypes.data)
    np.testing.assert_array_equal(doubled, GRID.T * 2)


def test_a_stream_of_arrays(store):
    with store.stream("rows") as writer:
        writer.write(np.arange(2))
        writer.write(np.arange(3))
    assert run("print([chunk.tolist() for chunk in cd.get('rows')])") == "[[0, 1], [0, 1, 2]]"


def test_partitions_of_a_tensor_are_joined_saved_and_deleted(store, tmp_path):
    blocks = [store.stage(block) for half in np.vsplit(GRID, 2) for block in np.hsplit(half, 2)]
    store.assemble(blocks, grid=(2, 2), name="whole")
    np.testing.assert_array_equal(store.get("whole"), GRID)
    cd.save(store.handle("whole"), tmp_path / "saved")
    np.testing.assert_array_equal(cd.load(tmp_path / "saved"), GRID)
    del blocks
    store.delete("whole")
    store.gc()
    assert files_in(store.path) == []


def test_the_command_line(store, tmp_path):
    def cli(*words):
        command = [sys.executable, "-W", "error", "-m", "crossdock", *words]
        return subprocess.check_output(command, text=True)

    cd.save(GRID, tmp_path / "saved")
    cli("put", tmp_path / "saved", "--name", "grid")
    assert "300 x 200" in cli("ls")
    assert json.loads(cli("info", "grid", "--json"))["shape"] == [300, 200]
    assert json.loads(cli("verify", "--json"))["damaged"] == []
    assert json.loads(cli("plugins", "--json")) == {"plugins": []}
    cli("rm", "grid")
    cli("gc")
    assert files_in(store.path) == []


@dataclass
class Box:
    array: np.ndarray


class Boxes:
    @cd.hookimpl
    def crossdock_register_builders(self, builders):
        builders.register(Box, lambda value, builders: builders(value.array))

    @cd.hookimpl
    def crossdock_register_resolvers(self, resolvers):
        resolvers.register("crossdock::Tensor", lambda node, resolvers: Box(resolvers.default(node)))


class TestAPluginForTensors(PluginConformance):
    framework = "boxes"

    def setup_method(self):
        cd.register_plugin(Boxes(), "boxes")

    def to_array(self, value):
        return value.array

    def native_values(self):
        return [Box(GRID)]
