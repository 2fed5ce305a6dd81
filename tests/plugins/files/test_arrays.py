"""npy, npz, safetensors and HDF5."""

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from scipy import sparse

import crossdock as cd
import crossdock_files as files
from support.sameness import assert_same

GRID = np.arange(60.0).reshape(12, 5)
ARRAYS = {
    "matrix": GRID,
    "fortran": np.asfortranarray(GRID),
    "strided": GRID[::-2, 1::2],
    "big-endian": GRID.astype(">i4"),
    "scalar": np.array(7, np.uint8),
    "no rows": np.zeros((0, 3), np.float32),
    "no columns": np.zeros((3, 0)),
    "bool": GRID > 9,
}
RECORDS = np.array([(1, [2.5, 3], b"ab")] * 9, [("n", "i2"), ("größe 長", "f4", (2,)), ("s", "S2")])


@pytest.mark.parametrize("suffix", ["npy", "npy.gz", "h5"])
@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_one_array(tmp_path, load, suffix, array):
    files.write(array, path := tmp_path / f"a.{suffix}")
    assert_same(load(path, block_size=100), array)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("suffix", ["npy", "h5"])
def test_records(tmp_path, load, suffix):
    files.write(RECORDS, path := tmp_path / f"a.{suffix}")
    assert_same(load(path, block_size=30), RECORDS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_archives(tmp_path, load, save):
    arrays = {**ARRAYS, "text": np.array(["a", "é"]), "days": np.arange(3).astype("M8[D]")}
    save(path := tmp_path / "a.npz", **arrays)
    got = load(path, block_size=100)
    assert list(got) == list(arrays)
    for name, array in arrays.items():
        assert_same(got[name], array)
    assert_same(load(path, dataset="fortran"), GRID)


def test_the_libraries_read_what_is_written(tmp_path):
    arrays = {**ARRAYS, "file": GRID}
    for suffix in ("npz", "safetensors", "h5"):
        files.write(arrays, tmp_path / f"a.{suffix}")
    tensors = safetensors.numpy.load_file(tmp_path / "a.safetensors")
    with np.load(tmp_path / "a.npz") as archive, h5py.File(tmp_path / "a.h5") as root:
        for name, array in arrays.items():
            assert_same(archive[name], array)
            assert_same(root[name][...], array)
            assert_same(tensors[name], array.astype(array.dtype.name))


def test_safetensors_of_every_width(tmp_path, load):
    kinds = [np.uint8, np.float64, ml_dtypes.bfloat16, np.int32, ml_dtypes.float8_e4m3fn, np.float16, bool]
    arrays = {f"t{at}": GRID[: at % 3, :3].astype(kind) for at, kind in enumerate(kinds * 2)}
    safetensors.numpy.save_file(arrays, path := tmp_path / "m.safetensors")
    got = load(path)
    assert got.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_same(got[name], array)
    assert_same(load(path, dataset="t2"), arrays["t2"])


def test_shards_of_a_model_become_one_dict(tmp_path, load):
    files.write({"layer": {"w": GRID}}, tmp_path / "m-1.safetensors")
    files.write({"bias": GRID[0]}, tmp_path / "m-2.safetensors")
    assert {name: array.shape for name, array in load(tmp_path).items()} == {"layer.w": (12, 5), "bias": (5,)}
    files.write({"bias": GRID[1]}, tmp_path / "m-3.safetensors")
    with pytest.raises(cd.ConversionError, match="'bias' is also in"):
        load(tmp_path)


@pytest.mark.parametrize("suffix", ["npy", "h5"])
def test_several_files_become_partitions(tmp_path, store, suffix):
    files.write(GRID[:5], tmp_path / f"1.{suffix}")
    files.write(GRID[5:], tmp_path / f"2.{suffix}")
    oid = files.ingest(tmp_path)
    assert cd.Partitions(store.node(oid)).shapes == [(5, 5), (7, 5)]
    assert_same(store.get(oid), GRID)
    assert_same(files.read(tmp_path), GRID)
    files.write(GRID.astype(np.float32), tmp_path / f"3.{suffix}")
    with pytest.raises(cd.ConversionError, match=f"3.{suffix}.*float32.*cannot be joined"):
        files.read(tmp_path)


def test_archives_with_the_same_names_are_joined(tmp_path, load):
    files.write({"x": GRID[:5], "y": GRID[:5, 0]}, tmp_path / "1.npz")
    files.write({"x": GRID[5:], "y": GRID[5:, 0]}, tmp_path / "2.npz", compression="deflate")
    got = load(tmp_path)
    assert_same(got["x"], GRID)
    assert_same(got["y"], GRID[:, 0])
    chunks = list(files.read(tmp_path, stream=True, block_size=200))
    assert [(len(chunk["x"]), len(chunk["y"])) for chunk in chunks] == [(5, 5), (5, 5), (2, 2)]


@pytest.mark.parametrize("suffix", ["npy", "h5"])
def test_a_stream_in_and_out(tmp_path, load, suffix):
    files.write(GRID, path := tmp_path / f"a.{suffix}")
    assert [len(chunk) for chunk in load(path, stream=True, block_size=200)] == [5, 5, 2]
    files.write(load(path, stream=True, block_size=200), copy := tmp_path / f"copy.{suffix}")
    assert_same(files.read(copy), GRID)


def test_hdf5_groups_text_and_choices(tmp_path, load):
    with h5py.File(path := tmp_path / "a.hdf5", "w") as root:
        root.create_dataset("train/x", data=GRID, chunks=(5, 2), compression="gzip")
        root["train/names"] = ["é", "b"]
        root["train/loop"] = root["train"]
        root["alias"] = h5py.SoftLink("/train/x")
        root["title"] = "digits"
        root.create_dataset("vectors", (2,), np.dtype(("i4", (3,))))[1] = [1, 2, 3]
    assert_same(load(path, dataset="/train/x", block_size=50), GRID)
    assert load(path, dataset="train/names").tolist() == ["é", "b"]
    assert load(path, dataset="title").tolist() == "digits"
    assert load(path, dataset="vectors").tolist() == [[0, 0, 0], [1, 2, 3]]
    assert list(load(path, dataset="train")) == ["names", "x"]
    assert list(load(path, dataset="/")) == ["alias", "title", "train/names", "train/x", "vectors"]
    with pytest.raises(cd.ConversionError, match=r"5 datasets: 'alias'.*dataset="):
        load(path)
    with pytest.raises(cd.ConversionError, match=r"no dataset 'train/X'. Did you mean 'train/x'"):
        load(path, dataset="train/X")


def test_a_sparse_matrix_in_an_archive(tmp_path, load):
    files.write(sparse.csc_matrix(GRID), path := tmp_path / "a.npz")
    assert sparse.load_npz(path).format == load(path).format == "csc"
    assert_same(load(path).toarray(), GRID)


def test_nothing_is_unpickled(tmp_path, load):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", fine=GRID, objects=np.array([{}]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(cd.ConversionError, match="pickled"):
            load(tmp_path / name)
    assert_same(load(tmp_path / "a.npz", dataset="fine"), GRID)


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "h5"])
def test_a_file_cut_short_is_named(tmp_path, load, suffix):
    files.write(GRID if suffix == "npy" else {"x": GRID}, path := tmp_path / f"a.{suffix}")
    for size in (path.stat().st_size - 9, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(cd.ConversionError, match=f"a.{suffix}': cannot be read as"):
            load(path)


def test_a_changed_byte_in_an_archive_is_noticed(tmp_path, load, store):
    files.write({"x": np.zeros(10_000)}, path := tmp_path / "a.npz")
    content = bytearray(path.read_bytes())
    content[40_000] = 1
    path.write_bytes(content)
    with pytest.raises(cd.ConversionError, match="CRC"):
        load(path, dataset="x")
    assert store.ls() == []


@pytest.mark.parametrize("suffix", ["npy", "safetensors"])
def test_what_was_read_does_not_depend_on_the_file(tmp_path, load, suffix):
    files.write(GRID if suffix == "npy" else {"x": GRID}, path := tmp_path / f"a.{suffix}")
    got = load(path) if suffix == "npy" else load(path)["x"]
    path.write_bytes(b"")
    got += 1
    assert_same(got, GRID + 1)
