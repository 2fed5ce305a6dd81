"""A small file cannot ask for memory or time without a bound."""

import gzip
import json
import re
import struct
import zipfile

import h5py
import numpy as np
import pytest

import crossdock as cd
import crossdock_files as files
from crossdock_files._formats.csv.dialect import Dialect
from support.processes import run

MIB = 1 << 20
CAPPED = """
    import json, resource
    import h5py, pandas, pyarrow as pa, scipy.io, sklearn.datasets, crossdock_files as files
    os.chdir(sys.argv[1])
    pa.set_cpu_count(2)
    with open("/proc/self/status") as status:
        used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (used + (512 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    def outcome(work):
        try:
            work()
        except cd.ConversionError as error:
            return str(error)
    ways = [files.read, files.ingest]
    print(json.dumps({name: [outcome(lambda: way(name)) for way in ways] for name in os.listdir()}))
"""


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write_hdf5_claims(folder):
    for name, dtype, chunks in [("text", h5py.string_dtype(), (4,)), ("flat", "f4", None)]:
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file.create_dataset("x", (10**11,), dtype, chunks=chunks)
    with h5py.File(folder / "deep.h5", "w") as file:
        file["g/" * 2000 + "x"] = 1
    with h5py.File(folder / "diamonds.h5", "w") as file:  # 2 ** 60 paths lead to one dataset
        group = file
        for _ in range(60):
            group["right"] = group = group.create_group("left")
        group["x"] = 1
    return {
        "text.h5": "claims a size of 800,000,000,000 bytes",
        "flat.h5": "claims a size of 400,000,000,000 bytes",
        "deep.h5": "deeper than the limit of 100",
        "diamonds.h5": "more names than the limit of 10,000",
    }


def write_npz_claim(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "|u1", "fortran_order": False, "shape": (2**31,)}
        )
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 2**31 + 128)
    path.write_bytes(content)
    return {path.name: "claims a size of 2,147,483,776 bytes"}


def test_what_is_past_a_limit_is_refused_within_little_memory(tmp_path):
    def huge(start, filler):
        return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 2000

    long = "longer than the limit of 67,108,864 bytes"
    cases = {
        "line.csv": (huge(b"a,b\n1,", b"x"), f"line 2: the line is {long}"),
        "line.svm": (huge(b"1", b" 7:1"), f"line 1: the line is {long}"),
        "line.mtx": (
            huge(b"%%MatrixMarket matrix array real general\n1 1\n", b"1"),
            f"line 3: the line is {long}",
        ),
        "line.jsonl": (huge(b'{"a":1}\n{"a":"', b"x"), f"line 2: the line is {long}"),
        "item.json": (huge(b'[\n{"a":"', b"x"), f"line 2: the JSON object is {long}"),
        "quote.csv": (
            huge(b'a,b\n1,"x\n', b"2,some\n"),
            f"line 2: a quote opens here, and its record is {long}",
        ),
        "wide.csv": (b"c," * 99_999 + b"c\n", "100,000 columns, and the limit is 65,536"),
        "keys.jsonl": (lines({f"k{at}": 1} for at in range(9000)), "9,000 different keys"),
        "inner.jsonl": (
            lines({f"u{at % 99}": {f"i{at % 98}": 1}} for at in range(9000)),
            "9,099 different keys",
        ),
        "listed.jsonl": (lines([{"a": [{f"k{at}": 1} for at in range(9000)]}]), "9,001 different keys"),
        "deep.jsonl": (b'{"k":' * 10**5 + b"1" + b"}" * 10**5, "line 1: .* deeper than the limit of 63"),
        "lists.json": (b'[{"k":' + b"[" * 63 + b"]" * 63 + b"}]", "line 1: .* deeper than the limit of 63"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    expected = {name: message for name, (_, message) in cases.items()}
    expected |= write_hdf5_claims(tmp_path) | write_npz_claim(tmp_path / "claim.npz")
    found = json.loads(run(CAPPED, tmp_path, env={"ARROW_DEFAULT_MEMORY_POOL": "system"}))
    assert found.keys() == expected.keys()
    for name, messages in found.items():
        assert all(re.search(f"{name}'.*{expected[name]}", message or "") for message in messages), messages


def test_keys_that_add_up_over_blocks_or_files_are_refused(saved):
    paths = [saved(lines({f"k{part}.{at}": 1} for at in range(500)), f"{part}.jsonl") for part in range(20)]
    with pytest.raises(cd.ConversionError, match="different keys"):
        files.read(paths)


def test_claims_that_add_up_over_a_group_are_refused(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        for at in range(300):
            file.create_dataset(f"x{at}", (4 * MIB,), "u1", fillvalue=7)
    assert files.read(path, dataset="x0")[-1] == 7
    with pytest.raises(cd.ConversionError, match="may claim 1,073,741,824 bytes together"):
        files.read(path, dataset="/")


def test_columns_leave_out_what_is_past_a_limit(saved):
    path = saved(lines({"id": at, "by_user": {f"u{at}": 1}} for at in range(9000)), "t.jsonl")
    assert files.read(path, columns=["id"])["id"].to_pylist() == list(range(9000))
    path = saved("v," * 69_999 + "v\n" + "1," * 69_999 + "2\n")
    assert files.read(path, columns=["v", "v_70000"]).to_pydict() == {"v": [1], "v_70000": [2]}


def test_the_deepest_json_can_be_stored(saved, load):
    text = '{"k":' * 63 + "1" + "}" * 63
    assert load(saved(text, "t.jsonl")).to_pylist() == [json.loads(text)]


@pytest.mark.parametrize(("name", "start", "end"), [("t.csv", "n,a\n1,", "\n"), ("t.json", '[{"a":"', '"}]')])
def test_block_size_raises_the_limit_of_a_line(saved, monkeypatch, name, start, end):
    monkeypatch.setattr("crossdock_files._limits.LINE_BYTES", 1000)
    path = saved(start + "x" * 5000 + end, name)
    with pytest.raises(cd.ConversionError, match="limit of 1,000 bytes, which a larger block_size= raises"):
        files.read(path, block_size=100)
    assert files.read(path, block_size=6000)["a"].to_pylist() == ["x" * 5000]


def test_an_unclosed_quote_is_searched_for_in_linear_work(saved, monkeypatch):
    searched, search = [], Dialect._quotes
    monkeypatch.setattr(
        Dialect, "_quotes", lambda self, block: searched.append(len(block.data)) or search(self, block)
    )
    path = saved('a,b\n1,"x\n' + '2,""\n' * 20_000)
    with pytest.raises(cd.ConversionError, match="line 2: a quote opens here and never closes"):
        files.read(path, block_size=100)
    assert 1 <= sum(searched) / path.stat().st_size < 4


def test_a_claim_of_endless_empty_rows_takes_no_time(tmp_path, saved):
    np.save(tmp_path / "t.npy", np.empty((10**17, 0)))
    saved(f"%%MatrixMarket matrix array real general\n{10**17} 0\n", "t.mtx")
    for name in ("t.npy", "t.mtx"):
        assert [block.shape for block in files.read(tmp_path / name, stream=True)] == [(10**17, 0)]
    path = saved(f"%%MatrixMarket matrix coordinate real general\n{10**12} 2 1\n1 1 5\n", "t.mtx")
    with pytest.raises(cd.ConversionError, match="claims 1,000,000,000,000 rows for 1 entries"):
        list(files.read(path, stream=True))


def test_what_memory_cannot_hold_is_named_and_is_still_a_memory_error(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("x", (2**60,), "u1", external=[(str(tmp_path / "raw"), 0, h5py.h5f.UNLIMITED)])
    with pytest.raises(cd.ConversionError, match=r"t\.h5': .* too large for memory") as caught:
        files.read(path)
    assert isinstance(caught.value, MemoryError)
