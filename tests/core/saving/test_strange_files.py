"""A file that is cut, damaged or forged is refused, and runs no code."""

import os
import pickle
import random
import shutil
import struct

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse

import crossdock as cd
from support.forgery import ObjectFile
from support.processes import run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "value.crossdock"


def assert_corrupt(path, message=""):
    with pytest.raises(cd.CorruptObject, match=rf"value\.crossdock'.*{message}"):
        cd.load(path)


@pytest.mark.parametrize("length", [10, 300_000])
def test_any_cut_and_any_changed_bit_is_found(path, length):
    cd.save({"x": np.arange(length), "note": "text"}, path)
    size, chance = path.stat().st_size, random.Random(0)
    places = sorted({*range(min(size, 450)), *chance.choices(range(size), k=40), size - 1})
    with open(path, "r+b", buffering=0) as file:
        for place in places:
            byte = os.pread(file.fileno(), 1, place)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 1 << chance.randrange(8)]), place)
            assert_corrupt(path)
            os.pwrite(file.fileno(), byte, place)
        assert cd.load(path)["note"] == "text"
        for place in [size + 1, *reversed(places)]:
            file.truncate(place)
            assert_corrupt(path, "(truncated|its header is damaged)")


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_file_from_a_stranger_runs_no_code(path):
    trap = Trap(path.with_name("sprung"))
    path.write_bytes(pickle.dumps(trap))
    assert_corrupt(path, "crossdock.save did not write it")
    for value in (trap, {"deep": [np.array([trap])]}):
        cd.save(value, path, allow_pickle=True)
        with pytest.raises(cd.ConversionError, match="unpickling can run any code"):
            cd.load(path)
    cd.save(cd.Node("this::Module"), path)
    code = """
        try:
            cd.load(sys.argv[1])
        except cd.ConversionError as error:
            print("no resolver for 'this::Module'" in str(error), "this" in sys.modules)
    """
    assert (run(code, path), os.path.exists(trap.path)) == ("True False", False)


def test_a_file_cannot_reach_into_a_store(store, path):
    secret = store.handle(store.put("secret"))
    shutil.copy(f"{store.path}/objects/{store.put(cd.Node('crossdock::List', members={'0': secret}))}", path)
    assert_corrupt(path, f"refers to the object {secret.id}, which it does not hold")
    with store.stream() as writer:
        writer.write(b"secret")
    shutil.copy(f"{store.path}/objects/{writer.id}", path)
    with pytest.raises(cd.ConversionError, match="only in the store that it was written to"):
        cd.load(path)


@pytest.mark.parametrize(
    ("value", "find"),
    [
        (pa.array(["ab"] * 50_000), lambda entry: entry["buffers"]["0"]),
        (
            scipy.sparse.eye(50_000, format="csr"),
            lambda entry: entry["members"]["indices"]["buffers"]["data"],
        ),
    ],
)
def test_a_forged_offset_is_found_at_any_size_even_under_a_lazy_resolver(path, value, find):
    cd.save(cd.Node("test::Lazy", members={"inner": cd.default_builder_context(value)}), path)
    file = ObjectFile(path=path)
    with cd.resolver_context({"test::Lazy": lambda node, resolvers: "later"}):
        file.write()
        assert cd.load(path) == "later"
        start = find(file.manifest["members"]["inner"])[0] + 4000
        file.data[start : start + 4] = struct.pack("<i", 1 << 30)
        file.write()
        assert_corrupt(path, "is malformed")


def test_a_buffer_outside_the_file_is_refused(path):
    cd.save(np.arange(100_000), path)
    file = ObjectFile(path=path)
    file.manifest["buffers"]["data"][0] = 64
    file.write()
    assert_corrupt(path, "outside the file")
