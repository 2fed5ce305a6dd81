"""A damaged file is an error that names the object, and never a crash.

Files are taken apart and forged here from docs/format.md alone, so these tests also check that page.
"""

import os
import struct

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse

import crossdock as cd
from crossdock._store import system
from support.forgery import ObjectFile
from support.processes import files_in, run

ROUNDS = int(os.environ.get("TEST_FUZZ_ROUNDS", "20"))


@pytest.fixture
def victim(store):
    store.put("sound", name="other")
    return ObjectFile(store, store.put(np.arange(100_000), name="victim"))


def assert_corrupt(store, message):
    with pytest.raises(cd.CorruptObject, match=f"'victim': .*({message})"):
        store.get("victim")
    assert len(store.verify()) == 1
    store.gc()
    store.delete("victim")
    assert [entry.name for entry in store.ls()] == ["other"]
    assert len(files_in(store.path)) == 2


@pytest.mark.parametrize("size", [0, 10, 70, 500, 800_000])
def test_a_truncated_file(store, victim, size):
    os.truncate(victim.path, size)
    with pytest.warns(RuntimeWarning, match=f"{victim.id} is not listed"):
        assert [entry.name for entry in store.ls()] == ["other"]
    assert_corrupt(store, "truncated|header is damaged")


def test_any_changed_byte_of_a_small_file_is_noticed(store):
    file = ObjectFile(store, store.put({"a": np.arange(3)}, name="victim"))
    content = file.path.read_bytes()
    padding = range(file.manifest_end, len(content) - len(file.data))
    for at in set(range(len(content))) - set(padding):
        file.path.write_bytes(content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :])
        with pytest.raises(cd.CorruptObject, match="'victim'"):
            store.get("victim")


def test_a_newer_format_is_named_and_left_alone(store, victim):
    victim.write(version=2)
    assert store.gc() == 0
    assert_corrupt(store, "format version 2, and this crossdock reads version 1. Upgrade")


def test_a_newer_ledger_is_named(store):
    with open(f"{store.path}/ledger", "r+b") as ledger:
        ledger.seek(8)
        ledger.write(struct.pack("<I", 2))
    with pytest.raises(cd.StoreError, match=r"format version 2.*Upgrade"):
        cd.connect()


def test_a_lost_ledger_is_rebuilt(store, victim):
    os.unlink(f"{store.path}/ledger")
    with pytest.raises(cd.StoreFull, match="192,576 are free"):
        cd.connect(limit=999_488).put(np.arange(100_000))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"buffers": {"data": [64, 800_000]}}, "outside the file"),
        ({"buffers": {"data": [-64, 800_000]}}, "outside the file"),
        ({"buffers": {"data": [8, 8]}}, "misaligned"),
        ({"buffers": {"data": [0.0, 800_000]}}, "manifest is malformed"),
        ({"meta": {"dtype": "<i8", "shape": [100_001], "order": "C"}}, "shape does not fit"),
        ({"meta": {"dtype": "<i8", "shape": [-1, -100_000], "order": "C"}}, "not a length"),
        ({"meta": {"dtype": "|O", "shape": [100_000], "order": "C"}}, "not a dtype"),
        ({"meta": {"dtype": "object", "shape": [100_000], "order": "C"}}, "cannot be read from bytes"),
        ({"members": {"m": {"object": "../../ledger", "path": []}}}, "not an id"),
        ({"type": 3}, "lacks its typename"),
    ],
)
def test_a_manifest_that_points_astray(store, victim, edit, message):
    victim.manifest |= edit
    victim.write()
    assert_corrupt(store, message)


@pytest.mark.parametrize("levels", [300, 100_000])
def test_a_manifest_that_nests_too_deeply(store, victim, levels):
    victim.write(
        text=b'{"type":"crossdock::List","members":{"0":' * levels + b'{"type":"t"}' + b"}}" * levels
    )
    assert_corrupt(store, "nests deeper than the limit of 128|RecursionError")


def test_a_manifest_over_the_limit_is_not_read(store, victim):
    victim.write(manifest_size=300 << 20)
    assert_corrupt(store, "over the limit of 268,435,456")


def test_an_object_that_refers_to_itself(store, victim):
    victim.manifest = {"type": "crossdock::List", "members": {"0": {"object": victim.id, "path": []}}}
    victim.write()
    with pytest.raises(cd.ConversionError, match=r"'victim'.*refers to itself"):
        store.get("victim")


def test_unknown_keys_are_ignored(store, victim):
    victim.manifest["later"] = victim.manifest["meta"]["later"] = [1]
    victim.write()
    assert store.get("victim")[-1] == 99_999


def test_a_manifest_names_no_code(store, victim):
    victim.manifest = {"type": "antigravity::Fly"}
    victim.write()
    code = """
        try:
            cd.get("victim")
        except cd.ConversionError as error:
            print("no resolver for 'antigravity::Fly'" in str(error), "antigravity" in sys.modules)
    """
    assert run(code) == "True False"


def test_verify_finds_changed_data_on_a_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "file_system", lambda path: "ext4")  # the temporary directory may be a tmpfs
    store = cd.connect(tmp_path)
    with open(f"{store.path}/objects/{store.put(np.arange(100_000), name='victim')}", "r+b") as file:
        file.seek(-9, os.SEEK_END)
        file.write(b"x")
    assert [str(error) for error in store.verify()] == [
        f"'victim' ({store.ls()[0].id}): its data is damaged."
    ]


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
def test_verify_reads_every_offset(store, value, find):
    file = ObjectFile(
        store, store.put(cd.Node("test::Wrapper", members={"inner": cd.default_builder_context(value)}))
    )
    assert store.verify() == []
    start = find(file.manifest["members"]["inner"])[0] + 4000
    file.data[start : start + 4] = struct.pack("<i", 1 << 30)
    file.write()
    (error,) = store.verify()
    assert "is malformed" in str(error)


def test_no_mutation_of_a_valid_file_crashes_a_reader():
    output = run("from support import fuzzing; fuzzing.main(int(sys.argv[1]))", ROUNDS, quiet=False)
    outcomes = dict(line.split() for line in output.splitlines())
    assert outcomes.keys() <= {"value", "CorruptObject", "ConversionError", "ObjectNotFound"}
    assert int(outcomes["CorruptObject"]) > 100 * ROUNDS
    assert int(outcomes["value"]) > 10 * ROUNDS
