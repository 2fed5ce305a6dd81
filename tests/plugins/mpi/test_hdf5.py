import contextlib
import errno
import itertools
import math
import os
import resource
import tracemalloc
from unittest import mock

import h5py
import hdf5plugin
import numpy as np
import pytest

import crossdock as cd
from crossdock_mpi import DistMatrix, read_hdf5, write_hdf5
from support.matrices import assert_holds, counting, on_ranks

READERS = ["all", "root"]
MIB = 1 << 20


def contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]} if hasattr(item, "dtype") else {}))
    return {name: values.tolist() for name, values in found.items()}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "100% ünï $(x).h5"
    with h5py.File(path, "w") as file:
        file["prime"] = counting((13, 7))
        file["few"] = counting((2, 3), np.int16)
        file["group/vector"] = counting((11,), np.uint8)
    return path


@pytest.fixture
def varied(path):
    with h5py.File(path, "a") as file:
        file["empty"] = np.zeros((0, 4))
        file["long rows"] = counting((5, 8209))
        file["big-endian"] = counting((5, 3), ">f4")
        file["flags"] = counting((5, 3)) % 3 == 0
        file["complex"] = counting((5, 3)) * 1j
        file.create_dataset(
            "enum", data=counting((5, 3), "u1") % 2, dtype=h5py.enum_dtype({"no": 0, "yes": 1})
        )
        file.create_dataset("gzip", data=counting((13, 7)), chunks=(3, 2), compression="gzip")
        file.create_dataset("by column", data=counting((13, 7)), chunks=(13, 1))
        file.create_dataset("growing", data=counting((5,)), chunks=(64,), maxshape=(None,))
        file.create_dataset("unwritten", (4, 3), float, fillvalue=7)
    return path


@pytest.fixture
def odd(path):
    with h5py.File(path, "a") as file:
        file["cube"], file["scalar"], file["text"] = np.ones((2, 2, 2)), 1, ["a", "b"]
        file["null"], file["dangling"] = h5py.Empty("f"), h5py.ExternalLink("gone.h5", "/x")
    path.with_name("notes.txt").write_text("not HDF5\n" * 100)
    return path


@pytest.fixture
def damaged(path):
    """Its second chunk cannot be inflated, and over a hundred follow."""
    with h5py.File(path, "a") as file:
        dataset = file.create_dataset("x", data=counting((150, 4)), chunks=(1, 4), compression="gzip")
        dataset.id.write_direct_chunk((1, 0), b"not deflate")
    return path


def test_1_to_80_comes_back_the_same_in_every_distribution(comm, distributions, tmp_path):
    whole, path = counting((8, 10)), tmp_path / "matrix.h5"
    for written in distributions:
        matrix = DistMatrix.scatter(whole, written)
        write_hdf5(matrix, path, written)
        assert contents(path)[written] == whole.tolist()
        for name, readers in itertools.product(distributions, READERS):
            back = read_hdf5(path, written, name, readers=readers)
            assert back.norm() == pytest.approx(math.sqrt(80 * 81 * 161 / 6), rel=1e-15)
            back.local -= matrix.redistribute(name).local
            assert back.norm() == 0


def test_any_dataset_of_numbers_is_read_as_h5py_reads_it(comm, distributions, varied):
    with h5py.File(varied) as file:
        datasets = {name: file[name][()] for name in contents(varied)}
    for (dataset, whole), name, readers in itertools.product(datasets.items(), distributions, READERS):
        native = whole.astype(whole.dtype.newbyteorder("="))
        matrix = read_hdf5(varied, dataset, name, readers=readers, block_bytes=whole.nbytes // 3 + 1)
        assert_holds(matrix, native[:, None] if whole.ndim == 1 else native)
        assert matrix.dtype.metadata is None


def test_blocks_of_any_size_give_the_same_matrix(comm, path):
    whole = counting((13, 7))
    for size, readers in itertools.product([1, 24, 56, 200, 10**12], READERS):
        matrix = read_hdf5(path, "prime", readers=readers, block_bytes=size)
        assert_holds(matrix, whole)
        write_hdf5(matrix, path, f"{size} {readers}", block_bytes=size)
        assert contents(path)[f"{size} {readers}"] == whole.tolist()
        comm.Barrier()


def test_any_dtype_and_shape_is_written(comm, tmp_path):
    path = tmp_path / "matrix.h5"
    for shape, dtype in itertools.product([(13, 7), (2, 1), (0, 3), (3, 0)], ["?", "u8", ">i2", "f2", "c8"]):
        write_hdf5(DistMatrix.scatter(whole := counting(shape, dtype), "VR_STAR"), path, "x")
        with h5py.File(path) as file:
            np.testing.assert_array_equal(file["x"][()], whole, strict=True)


@on_ranks(2, 3)
def test_no_rank_holds_more_than_its_part_a_block_and_the_messages(comm, tmp_path):
    path, matrix = tmp_path / "large.h5", DistMatrix((2003, 1999))
    matrix.local += np.add.outer(matrix.row_indices * 1999, matrix.column_indices)
    tracemalloc.start()
    try:
        write_hdf5(matrix, path, "x", block_bytes=2 * MIB)
        assert tracemalloc.get_traced_memory()[1] < 6.2 * MIB
        for readers in READERS:
            tracemalloc.reset_peak()
            back = read_hdf5(path, "x", readers=readers, block_bytes=2 * MIB)
            assert tracemalloc.get_traced_memory()[1] - back.local.nbytes < 6.2 * MIB
            assert np.array_equal(back.local, matrix.local)
            del back
    finally:
        tracemalloc.stop()


@on_ranks(3)
def test_only_the_root_needs_to_see_the_file(comm, path):
    seen = path if comm.rank == 0 else path.parent / "elsewhere" / path.name
    matrix = read_hdf5(seen, "prime", readers="root")
    write_hdf5(matrix, seen, "copy")
    assert contents(path)["copy"] == counting((13, 7)).tolist()
    with (
        contextlib.chdir(path.parent if comm.rank == 0 else "/"),
        pytest.raises(FileNotFoundError, match='pass readers="root"'),
    ):
        read_hdf5(f"/proc/self/cwd/{path.name}", "prime")  # one path, as on hosts with their own disks


@on_ranks(2)
def test_ranks_do_not_mix_parts_of_different_files(comm, tmp_path):
    (folder := tmp_path / str(comm.rank)).mkdir()
    with h5py.File(folder / "own.h5", "w") as file:
        file["x"], file["y"] = np.full((3, 2), comm.rank), np.ones((3 + comm.rank, 2))
    with contextlib.chdir(folder):
        with pytest.raises(ValueError, match=r"same path .*/0/own.h5' and rank 1 has .*/1/own.h5'"):
            read_hdf5("own.h5", "x")
        with pytest.raises(ValueError, match=r"same shape .* rank 1 has \(4, 2\)"):
            read_hdf5("/proc/self/cwd/own.h5", "y")  # one path, as for copies on two hosts


@on_ranks(1, 3)
def test_one_rank_can_rewrite_the_file_between_reads_with_no_barrier(comm, path):
    for number in range(10):
        if comm.rank == 0:
            with h5py.File(path, "w") as file:
                file["x"] = [number]
        assert read_hdf5(path, "x").norm() == number


def test_what_cannot_be_read_raises_on_every_rank(comm, odd):
    for readers, (kind, message, path, dataset) in itertools.product(
        READERS,
        [
            (FileNotFoundError, "absent.h5': No such file", odd.with_name("absent.h5"), "x"),
            (OSError, "notes.txt': it is not an HDF5 file", odd.with_name("notes.txt"), "x"),
            (OSError, "Is a directory", odd.parent, "x"),
            (KeyError, "no dataset 'Prime' .* Did you mean 'prime'.*'group/vector'", odd, "Prime"),
            (KeyError, "no dataset 'prime/x'", odd, "prime/x"),
            (KeyError, "is a group, not a dataset", odd, "group"),
            (KeyError, "link to '/x' in 'gone.h5', which is missing", odd, "dangling"),
            (ValueError, r"'cube' .* shape \(2, 2, 2\)", odd, "cube"),
            (ValueError, r"'scalar' .* shape \(\)", odd, "scalar"),
            (ValueError, r"'null' .* shape \(\)", odd, "null"),
            (TypeError, "'text' .* dtype object", odd, "text"),
            (ValueError, "not the name of a dataset", odd, "prime\0x"),
            (TypeError, "text or a Path", 3, "x"),
        ],
    ):
        with pytest.raises(kind, match=message) as caught:
            read_hdf5(path, dataset, readers=readers)
        assert isinstance(caught.value, cd.CrossdockError)
    for options in [{"readers": "any"}, {"block_bytes": 0}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            read_hdf5(odd, "prime", **options)
    write_hdf5(read_hdf5(odd, "prime"), odd, "again")  # no rank has left the file open


def test_a_block_that_one_rank_cannot_read_raises_on_all(comm, damaged):
    for readers in READERS:
        with pytest.raises(OSError, match=r"cannot read 'x' from .*(filter|inflate)"):
            read_hdf5(damaged, "x", readers=readers, block_bytes=1)
        assert_holds(read_hdf5(damaged, "prime"), counting((13, 7)))


@on_ranks(1, 3)
def test_writing_replaces_one_dataset_and_keeps_the_rest(comm, path):
    before = contents(path)
    for name in ("prime", "/group/new/deep"):
        write_hdf5(DistMatrix.scatter([[1, 2]]), path, name)
    assert contents(path) == before | {"prime": [[1, 2]], "group/new/deep": [[1, 2]]}


@on_ranks(1, 3)
def test_what_cannot_be_written_raises_on_every_rank_and_loses_nothing(comm, path):
    before, matrix, notes = contents(path), DistMatrix((3, 3)), path.with_name("notes.txt")
    if comm.rank == 0:
        notes.write_text("keep me")
    for kind, message, target, dataset in [
        (FileNotFoundError, "No such file", path.parent / "absent" / "x.h5", "x"),
        (OSError, "not an HDF5 file", notes, "x"),
        (ValueError, "'group' .* is no dataset", path, "group"),
        (ValueError, "'prime' .* is no group", path, "prime/x"),
        (ValueError, "not the name of a dataset", path, "/"),
    ]:
        with pytest.raises(kind, match=message):
            write_hdf5(matrix, target, dataset)
    with h5py.File(path), pytest.raises(OSError, match="open"):
        write_hdf5(matrix, path, "x")
    with pytest.raises(TypeError, match="takes a DistMatrix first"):
        write_hdf5(path, matrix, "x")
    assert (contents(path), notes.read_text()) == (before, "keep me")


@on_ranks(1)
def test_a_dataset_behind_a_link_to_another_file_is_not_lost(comm, path):
    before = contents(path)
    with h5py.File(index := path.with_name("index.h5"), "w") as file:
        file["linked"] = h5py.ExternalLink(str(path), "/group")
    with pytest.raises(ValueError, match=r"is a link\. Write to"):
        write_hdf5(read_hdf5(index, "linked/vector"), index, "linked/vector")
    assert contents(path) == before


@on_ranks(1)
def test_an_empty_temporary_file_is_written_to(comm, tmp_path):
    (path := tmp_path / "empty").touch()
    write_hdf5(DistMatrix.scatter([[1, 2]]), path, "x")
    assert contents(path) == {"x": [[1, 2]]}


@contextlib.contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def failing_disk():
    """The first blocks are written, and a later one is not."""
    write = h5py.Dataset.__setitem__

    def at_first(dataset, where, values):
        if where[0].start > 20:
            raise OSError(errno.EIO, "the disk failed")
        write(dataset, where, values)

    return mock.patch.object(h5py.Dataset, "__setitem__", at_first)


@on_ranks(1, 3)
def test_a_write_that_fails_midway_leaves_the_old_dataset_and_no_new_file(comm, path):
    before, matrix = contents(path), DistMatrix((200, 200))
    for trouble, message in [(little_room, "File too large"), (failing_disk, "the disk failed")]:
        for target in (path, path.with_name("new.h5")):
            with trouble(), pytest.raises(OSError, match=f"cannot write 'prime' .*{message}"):
                write_hdf5(matrix, target, "prime", block_bytes=4000)
        assert (contents(path), os.listdir(path.parent)) == (before, [path.name])


def test_a_job_that_is_killed_while_writing_leaves_the_file_as_it_was(mpiexec, path):
    code = """if True:
        import os, pathlib, sys, h5py
        from crossdock_mpi import DistMatrix, write_hdf5

        write = h5py.Dataset.__setitem__
        def dying(dataset, where, values):
            if where[0].start > 100:
                # MPICH removes the job's shared memory only at an orderly end.
                for line in pathlib.Path("/proc/self/maps").read_text().splitlines():
                    if "/mpich_shm_" in line:
                        pathlib.Path(line.split()[5]).unlink(missing_ok=True)
                os.kill(os.getpid(), 9)
            write(dataset, where, values)
        h5py.Dataset.__setitem__ = dying
        write_hdf5(DistMatrix((200, 2000)), sys.argv[1], "prime", block_bytes=100_000)
    """
    before, size = contents(path), path.stat().st_size
    assert mpiexec(2, "-c", code, path).returncode != 0
    assert path.stat().st_size > size + MIB
    assert contents(path) == before


@on_ranks(3)
def test_packed_numbers_and_gaps_give_their_values(comm, tmp_path):
    if comm.rank == 0:
        with h5py.File(tmp_path / "t.nc", "w") as file:
            stored = np.array([[2, 4], [-9, 6]], ">i2")
            file.create_dataset("packed", data=stored).attrs.update(scale_factor=[0.5], _FillValue=-9)
            file.create_dataset("gap", data=stored).attrs.update(_FillValue=-9)
            file.create_dataset("labels", data=stored).attrs.update(scale_factor=1, _FillValue=-1)
    for readers in ("all", "root"):
        for name, options, expected in [
            ("packed", {}, np.array([[1, 2], [np.nan, 3]])),
            ("packed", {"unpack": False}, np.int16([[2, 4], [-9, 6]])),
            ("gap", {}, np.float32([[2, 4], [np.nan, 6]])),
            ("labels", {}, np.int16([[2, 4], [-9, 6]])),
            ("labels", {"unpack": True}, np.float32([[2, 4], [-9, 6]])),
        ]:
            matrix = read_hdf5(tmp_path / "t.nc", name, "VC_STAR", readers=readers, **options)
            np.testing.assert_array_equal(matrix.gather(None), expected, strict=True)


@on_ranks(2)
def test_a_virtual_dataset_whose_source_is_missing_gives_no_zeros(comm, tmp_path):
    if comm.rank == 0:
        with h5py.File(tmp_path / "source.h5", "w") as source, h5py.File(tmp_path / "t.h5", "w") as file:
            source["x"] = file["x"] = [3, 4]
            for name, where in {"other": "source.h5", "own": ".", "lost": "gone.h5"}.items():
                layout = h5py.VirtualLayout((2,), "i8")
                layout[:] = h5py.VirtualSource(where, "x", (2,))
                file.create_virtual_dataset(name, layout)
    assert [read_hdf5(tmp_path / "t.h5", name).norm() for name in ("other", "own")] == [5, 5]
    with pytest.raises(OSError, match=r"'x' of 'gone\.h5', which is missing"):
        read_hdf5(tmp_path / "t.h5", "lost")


@on_ranks(2)
def test_a_mere_claim_and_a_missing_filter_are_named(comm, tmp_path):
    if comm.rank == 0:
        with h5py.File(tmp_path / "t.h5", "w") as file:
            file.create_dataset("claim", (10**6, 10**6), "f8", chunks=(2, 2))
            packed = file.create_dataset("packed", (4,), "u1", compression=400, allow_unknown_filter=True)
            packed.id.write_direct_chunk((0,), b"abcd")
    for name, message in [("claim", "size of 8,000,000,000,000 bytes"), ("packed", "filter 400.*hdf5plugin")]:
        with pytest.raises(cd.CrossdockError, match=message):
            read_hdf5(tmp_path / "t.h5", name)


def test_blosc_is_read_where_hdf5plugin_is_installed(mpiexec, tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        assert file.create_dataset("x", data=np.ones(400), **hdf5plugin.Blosc()).id.get_storage_size() < 400
    code = "import sys, crossdock_mpi; assert crossdock_mpi.read_hdf5(sys.argv[1], 'x').norm() == 20"
    done = mpiexec(2, "-c", code, path)
    assert done.returncode == 0, done.stderr
