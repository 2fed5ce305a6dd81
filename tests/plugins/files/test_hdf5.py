"""HDF5 as NetCDF, pandas and instruments write it."""

import os

import h5py
import numpy as np
import pytest

import crossdock as cd
import crossdock_files as files
from support.processes import run


def with_attributes(path, values, dtype, **attributes):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.array(values, dtype)).attrs.update(attributes)
    return path


def test_netcdf_gives_what_its_own_library_does(tmp_path, load):
    code = """
        import warnings
        with warnings.catch_warnings(action="ignore"):
            import netCDF4
        os.chdir(sys.argv[1])
        with netCDF4.Dataset("t.nc", "w") as file:
            file.createDimension("at", 3)
            packed = file.createVariable("packed", "i2", ["at"], fill_value=-32767)
            packed.setncatts({"scale_factor": 0.01, "add_offset": 273.15})
            packed[:] = np.ma.masked_equal([273.15, 283.15, 270], 270)
            file.createVariable("filled", "f4", ["at"], fill_value=1e20)[:2] = [1, 2]
            file.createVariable("unwritten", "f4", ["at"])[:1] = 5
            file.createVariable("count", "i2", ["at"])[:2] = [5, 6]
            flagged = file.createVariable("flagged", "i2", ["at"])
            flagged[:] = [0, 100, 250]
            flagged.valid_range = np.int16([0, 100])
            values = {name: each[:] * np.float32(1) for name, each in file.variables.items()}
            np.savez("theirs", **{name: each.astype("f8" if name == "packed" else "f4").filled(np.nan)
                                  for name, each in values.items()})
    """
    run(code, tmp_path)
    theirs = files.read(tmp_path / "theirs.npz")
    np.testing.assert_allclose(theirs["packed"], [273.15, 283.15, np.nan])
    for options in ({"unpack": True}, {}):
        ours = load(tmp_path / "t.nc", dataset="/", **options)
        assert ours.keys() == theirs.keys()
        for name, values in theirs.items():
            np.testing.assert_array_equal(ours[name], values, strict=True)
    assert load(tmp_path / "t.nc", dataset="packed", unpack=False).tolist() == [0, 1000, -32767]


def test_each_file_has_its_own_packing(tmp_path, load):
    for at, scale in enumerate([0.5, 2]):
        with_attributes(tmp_path / f"{at}.h5", [[2], [4]], ">i2", scale_factor=np.float32(scale))
    expected = np.float32([[1], [2], [4], [8]])
    np.testing.assert_array_equal(load(tmp_path, block_size=4), expected, strict=True)
    np.testing.assert_array_equal(np.concatenate(list(files.read(tmp_path, stream=True))), expected)


@pytest.mark.parametrize(
    ("values", "dtype", "attributes", "expected"),
    [
        (
            [-1, -2],
            "i1",
            {"_Unsigned": "true", "_FillValue": np.int8(-1), "scale_factor": 2.0},
            [np.nan, 508],
        ),
        ([1, -9, -8], "f8", {"missing_value": [-9, -8]}, [1, np.nan, np.nan]),
        ([1e20, np.inf], "f4", {"missing_value": 1e20, "_FillValue": 1e300}, [np.nan, np.inf]),
        ([241, 1], "u1", {"missing_value": -9999, "add_offset": 1.0}, [242, 2]),
        ([-2], "i1", {"_Unsigned": "true"}, [254]),
        ([1, 7], "f4", {"valid_max": np.float32(5), "valid_min": 2.0}, [1, np.nan]),
        (-9, "i2", {"_FillValue": -9}, np.nan),
        (3, "i2", {"scale_factor": 0.5}, 1.5),
    ],
)
def test_packings(tmp_path, values, dtype, attributes, expected):
    found = files.read(with_attributes(tmp_path / "t.h5", values, dtype, **attributes))
    np.testing.assert_array_equal(found, expected)


def test_integers_stay_integers_unless_one_of_the_files_has_a_gap(tmp_path, load):
    path = with_attributes(tmp_path / "t.h5", [1, 2], "i4", _FillValue=-1, scale_factor=1.0)
    assert (load(path).dtype, load(path, unpack=True).dtype) == (np.int32, np.float64)
    with_attributes(tmp_path / "u.h5", [3, -1], "i4", _FillValue=-1)
    np.testing.assert_array_equal(load(tmp_path / "*.h5", block_size=4), [1, 2, 3, np.nan])
    np.testing.assert_array_equal(load(tmp_path / "*.h5", dataset="/")["x"], [1, 2, 3, np.nan])
    assert load(tmp_path / "*.h5", unpack=False).tolist() == [1, 2, 3, -1]
    with pytest.raises(cd.ConversionError, match=r"t\.h5': 'x' has integers that a float would change"):
        files.read(with_attributes(path, [2**53 + 1], "i8", _FillValue=-1), unpack=True)
    with pytest.raises(cd.ConversionError, match="scale_factor is not one number"):
        files.read(with_attributes(path, [1], "i2", scale_factor="0.1"))


def test_the_inner_arrays_of_pandas_are_not_taken_for_its_frame(tmp_path):
    code = """
        import warnings, pandas as pd
        warnings.filterwarnings("ignore", "serializing objects with pickle")  # PyTables, of pandas' labels
        for format in ("fixed", "table"):
            pd.DataFrame({"x": [0.5], "n": [7]}).to_hdf(f"{sys.argv[1]}/{format}.h5", key="df", format=format)
    """
    run(code, tmp_path)
    for name in ("fixed.h5", "table.h5"):
        for dataset in (None, "/", "df"):
            with pytest.raises(cd.ConversionError, match=r"df' was written by pandas.*read_hdf"):
                files.read(tmp_path / name, dataset=dataset)
    assert files.read(tmp_path / "fixed.h5", dataset="df/block0_values").tolist() == [[0.5]]


def test_blosc_and_zstandard_need_no_import(tmp_path):
    code = """
        import h5py, hdf5plugin
        with h5py.File(sys.argv[1], "w") as file:
            for codec in (hdf5plugin.Blosc, hdf5plugin.Zstd):
                made = file.create_dataset(codec.__name__, data=np.arange(999), **codec())
                assert made.id.get_storage_size() < made.nbytes
    """
    run(code, path := tmp_path / "t.h5")
    code = """
        import crossdock_files as files
        print([int(x.sum()) for x in files.read(sys.argv[1], dataset="/").values()])
    """
    assert run(code, path) == "[498501, 498501]"


def test_an_unknown_filter_is_named(tmp_path, load):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        made = file.create_dataset("x", (4,), "u1", chunks=(4,), compression=400, allow_unknown_filter=True)
        made.id.write_direct_chunk((0,), b"abcd")
    with pytest.raises(cd.ConversionError, match="compressed with the filter 400"):
        load(path)


def test_a_virtual_dataset_whose_source_is_missing_gives_no_zeros(tmp_path):
    files.write(np.arange(3), source := tmp_path / "source.h5")
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource("source.h5", "data", (3,))
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    assert files.read(path).tolist() == [0, 1, 2]
    files.write({"renamed": np.arange(3)}, source)
    with pytest.raises(cd.ConversionError, match=r"'data' of 'source\.h5', which is missing"):
        files.read(path)
    source.unlink()
    with pytest.raises(cd.ConversionError, match=r"'source\.h5', which is missing"):
        files.read(path)


def as_lists(path):
    return {name: array.tolist() for name, array in files.read(path, dataset="/").items()}


@pytest.mark.parametrize("name", ["t.h5", "t.h5.gz"])
def test_writing_a_dataset_keeps_the_others(folder, fill, name):
    fill({"other.csv": {"n": [1]}})
    files.write([1], path := f"{folder}/{name}", dataset="x")
    files.write({"a": [2], "b": ["text"]}, path, dataset="group")
    files.write({"a": [3]}, path, dataset="/group/")
    files.write(iter([np.ones(1), np.ones(1)]), path, dataset="in/deep", compression="gzip")
    files.write([4], path, dataset="x")
    assert as_lists(path) == {"x": [4], "group/a": [3], "group/b": ["text"], "in/deep": [1, 1]}
    files.write([5], path)
    assert as_lists(path) == {"data": [5]}


def test_attributes_links_and_permissions_stay_and_the_file_does_not_grow(tmp_path):
    path = with_attributes(tmp_path / "t.h5", [2], "i2", scale_factor=0.5)
    with h5py.File(path, "a") as file:
        file.attrs["title"], file["alias"] = "sea", h5py.SoftLink("/x")
    path.chmod(0o640)
    for _ in range(4):
        files.write(np.zeros(100_000), path, dataset="y")
    with h5py.File(path) as file:
        assert (file.attrs["title"], file["alias"].attrs["scale_factor"]) == ("sea", 0.5)
    assert (path.stat().st_mode & 0o777, path.stat().st_size < 900_000) == (0o640, True)
    assert os.listdir(tmp_path) == ["t.h5"]


@pytest.mark.parametrize(
    ("value", "dataset", "message"),
    [
        ([1], "group", "'group' is a group, whose datasets would be lost"),
        ([1], "x/y", "'x' is no group"),
        ([1], "outside/y", "'outside' is no group of this file"),
        ([1], "axis", "an axis of other datasets"),
        (iter([np.ones(1), np.ones((1, 2))]), "x", "chunks differ"),
    ],
)
def test_a_dataset_that_cannot_be_added_leaves_every_file_as_it_was(tmp_path, value, dataset, message):
    files.write([1], other := tmp_path / "other.h5")
    files.write({"x": [1], "axis": [0], "group": {"a": [2]}}, path := tmp_path / "t.h5")
    with h5py.File(path, "a") as file:
        file["outside"] = h5py.ExternalLink(str(other), "/")
        file["x"].dims[0].attach_scale(file["axis"])
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(cd.ConversionError, match=message):
        files.write(value, path, dataset=dataset)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_dataset_is_added_to_an_empty_file_but_not_to_a_foreign_one(saved):
    files.write([1], path := saved("", "t.h5"), dataset="x")
    assert as_lists(path) == {"x": [1]}
    with pytest.raises(cd.ConversionError, match="it is no HDF5 file"):
        files.write([1], saved("notes", "t.h5"), dataset="x")


def test_processes_that_add_datasets_at_once_lose_none(tmp_path):
    code = """
        import h5py, crossdock_files as files
        def add(name):
            for at in range(10):
                files.write([at], sys.argv[1], dataset=f"{name}/{at}")
            os._exit(0)
        print([os.waitpid(child, 0)[1] for child in [os.fork() or add(name) for name in "abc"]])
    """
    assert run(code, path := tmp_path / "t.h5", env={"OPENBLAS_NUM_THREADS": "1"}) == "[0, 0, 0]"
    assert len(as_lists(path)) == 30
