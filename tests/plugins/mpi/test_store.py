"""Puts and gets. Ranks with stores of their own stand for ranks on several hosts."""

import itertools
import os
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI

import crossdock as cd
from crossdock_mpi import DistMatrix, _storing, raise_together
from support.matrices import assert_holds, counting, on_ranks
from support.processes import files_in, is_mapped, run

SHAPES = [(8, 10), (13, 7), (2, 3), (0, 3), (3, 0)]


def once(comm, work):
    with raise_together():
        result = work() if comm.rank == 0 else None
    return comm.bcast(result)


def host_store(host, **options):
    return cd.connect(f"{os.environ['CROSSDOCK_STORE']}-{host}", **options)


def test_a_stored_tensor_comes_in_any_distribution(comm, distributions):
    for whole in [*map(counting, SHAPES), counting((7, 5), ">i2").T, counting((5,), bool)]:
        once(comm, lambda whole=whole: cd.put(whole, name="x"))
        for name in distributions:
            with cd.for_mpi():
                matrix = cd.get("x", distribution=name)
            assert matrix.distribution == name
            assert_holds(matrix, whole[:, None] if whole.ndim == 1 else whole)
    assert cd.get("x", framework="mpi").distribution == "MC_MR"


@on_ranks(3)
def test_a_view_comes_as_its_copy(comm):
    whole = counting((8, 5))
    once(comm, lambda: cd.view(whole, rows=[7, 0, 3, 3], name="x"))
    assert_holds(cd.get("x", framework="mpi"), whole[[7, 0, 3, 3]])


@on_ranks(3)
def test_whole_rows_are_not_copied_and_writes_to_them_are_private(comm):
    whole = counting((1001, 300))
    once(comm, lambda: cd.put(whole, name="x"))
    rows = cd.get("x", framework="mpi", distribution="VC_STAR")
    assert is_mapped(rows.local.ctypes.data)
    rows.local *= -1
    assert_holds(rows.redistribute("STAR_VC"), -whole)
    columns = cd.get("x", framework="mpi", distribution="STAR_VC")
    assert columns.local.flags.c_contiguous
    assert_holds(columns, whole)


@on_ranks(3)
def test_members_of_containers_and_unstored_arrays_are_distributed(comm):
    x, y = counting((5, 4)), counting((5, 1), int)
    once(comm, lambda: cd.put({"x": x, "y": y[:, 0], "title": "a"}, name="parts"))
    parts = cd.get("parts", framework="mpi", distribution="VC_STAR")
    assert_holds(parts["x"], x)
    assert_holds(parts["y"], y)
    assert parts["title"] == "a"
    assert_holds(cd.convert(x, framework="mpi", grid=(3, 1)), x)


@on_ranks(3)
def test_a_stream_gives_a_matrix_for_each_chunk(comm):
    chunks = [counting((5, 4)), counting((2, 4))]

    def write():
        with cd.connect().stream("x") as writer:
            for chunk in chunks:
                writer.write(chunk)

    once(comm, write)
    stream = cd.get("x", framework="mpi", distribution="VC_STAR")
    for matrix, chunk in zip([*stream, *stream], chunks * 2, strict=True):
        assert np.array_equal(matrix.local, chunk[comm.rank :: 3])
    alone = cd.get("x", framework="mpi", comm=MPI.COMM_SELF)
    assert [matrix.local.tolist() for matrix in alone] == [chunk.tolist() for chunk in chunks]


@on_ranks(2)
def test_objects_that_are_no_tensors_come_as_usual(comm):
    frame, masked = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), np.ma.masked_equal([1, 2], 2)
    once(comm, lambda: cd.put((frame, masked, np.float32(2), [1, 2, 3]), name="x"))
    found = cd.get("x", framework="mpi")
    pd.testing.assert_frame_equal(found[0], frame)
    assert (found[1].tolist(), *found[2:]) == ([1, None], 2, [1, 2, 3])


def test_a_put_gives_all_ranks_the_id_of_one_tensor(comm, distributions):
    for shape, name in itertools.product(SHAPES, distributions):
        object_id = cd.put(DistMatrix.scatter(whole := counting(shape, np.float32), name), name="x")
        assert isinstance(object_id, cd.ObjectID)
        assert set(comm.allgather(object_id)) == {object_id}
        assert [(entry.id, entry.typename) for entry in cd.ls()] == [(object_id, "crossdock::Tensor")]
        np.testing.assert_array_equal(cd.get("x"), whole, strict=True)
    comm.Barrier()
    once(comm, lambda: cd.delete("x"))
    assert files_in(cd.connect().path) == []


def test_one_job_puts_and_a_job_of_another_size_and_a_plain_process_get(mpiexec):
    put = """if True:
        import numpy as np, crossdock as cd, crossdock_mpi
        cd.put(crossdock_mpi.DistMatrix.scatter(np.arange(91).reshape(13, 7), "STAR_VR"), name="x")
    """
    get = """if True:
        import numpy as np, crossdock as cd
        with cd.for_mpi():
            matrix = cd.get("x", distribution="VC_STAR")
        assert np.array_equal(matrix.local, np.arange(91).reshape(13, 7)[matrix.comm.rank :: 2])
    """
    for ranks, code in [(3, put), (2, get)]:
        done = mpiexec(ranks, "-c", code)
        assert (done.returncode, done.stderr) == (0, "")
    plain = "x = cd.get('x'); print(x.tolist(), {'mpi4py', 'crossdock_mpi'} & set(sys.modules))"
    assert run(plain) == f"{np.arange(91).reshape(13, 7).tolist()} set()"


def test_assembled_partitions_come_as_one_matrix(comm, distributions):
    store, whole = cd.connect(), counting((13, 7), np.int32)
    tiles = [tile for band in np.vsplit(whole, [1, 1, 9]) for tile in np.hsplit(band, [5])]
    for parts, grid, expected in [
        (np.vsplit(whole, [4, 6]), None, whole),
        (tiles, (4, 2), whole),
        (np.split(whole[:, 0], [3]), None, whole[:, :1]),
    ]:
        once(comm, lambda p=parts, g=grid: store.assemble([store.put(x) for x in p], grid=g, name="x"))
        for name in distributions:
            assert_holds(store.get("x", framework="mpi", distribution=name), expected)


@on_ranks(2, 3, 4)
def test_a_put_on_several_hosts_is_one_object_in_all_their_stores(comm, distributions):
    store = host_store(comm.rank % 2)
    for shape, (first, second) in itertools.product(SHAPES, itertools.pairwise(distributions * 2)):
        if shape != (13, 7) and first != "MC_MR":
            continue
        matrix = DistMatrix.scatter(whole := counting(shape, np.int16), first)
        with mock.patch.object(_storing, "PARTITION_BYTES", 30):
            object_id = store.put(matrix, name="x")
        assert set(comm.allgather(object_id)) == {object_id}
        assert [(entry.id, entry.typename) for entry in store.ls()] == [
            (object_id, "crossdock::GlobalTensor")
        ]
        assert_holds(store.get("x", framework="mpi", distribution=second), whole)
    comm.Barrier()
    if comm.rank < 2:
        store.delete("x")
        assert files_in(store.path) == []


@on_ranks(4)
def test_a_smaller_job_gets_it_if_it_has_a_rank_on_each_host(comm):
    store, whole = host_store(comm.rank % 2), counting((13, 7))
    store.put(DistMatrix.scatter(whole), name="x")
    assert len(cd.Partitions(store.node("x")).local) == 2
    across, within = comm.Split(comm.rank // 3), comm.Split(comm.rank % 2)
    if across.size == 3:
        assert_holds(store.get("x", framework="mpi", comm=across), whole)
    with pytest.raises(KeyError, match="'x': no rank has 2 of its 4 partitions"):
        store.get("x", framework="mpi", comm=within)
    with pytest.raises(cd.CrossdockError, match="partition"):
        store.get("x")
    across.Free()
    within.Free()


@on_ranks(2, 3, 4)
def test_a_full_store_fails_the_put_on_every_rank_and_keeps_the_old_object(comm):
    for host in ("shared", comm.rank):
        store = host_store(host, limit="200KiB" if host in ("shared", 1) else None)
        old = store.put(DistMatrix.scatter(whole := counting((5, 3))), name="x")
        before = files_in(store.path)
        with pytest.raises(cd.StoreFull):
            store.put(DistMatrix((1000, 200)), name="x")
        comm.Barrier()
        assert ([entry.id for entry in store.ls()], files_in(store.path)) == ([old], before)
        assert_holds(store.get("x", framework="mpi"), whole)


@on_ranks(3)
def test_ranks_that_find_different_objects_or_none_all_raise(comm):
    cd.put(np.full((3, 3), comm.rank), name=f"x{comm.rank}")
    with pytest.raises(ValueError, match="must get the same one"):
        cd.get(f"x{comm.rank}", framework="mpi")
    with pytest.raises(cd.ObjectNotFound, match="no object named 'absent'"), raise_together():
        cd.get("absent" if comm.rank == 2 else "x0", framework="mpi")
    with pytest.raises(ValueError, match="same name"):
        cd.put(DistMatrix((2, 2)), name=f"y{comm.rank}")
    assert cd.ls("y*") == []


@on_ranks(3)
def test_what_is_no_matrix_is_refused_with_the_remedy(comm):
    for value, cause in [(np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"), (np.array(["a"]), "dtype <U1")]:
        once(comm, lambda value=value: cd.put(value, name="x"))
        with pytest.raises(cd.ConversionError, match=f"'x': it has {cause}.*framework=\"default\""):
            cd.get("x", framework="mpi")
    for allow_pickle in (False, True):
        with pytest.raises(cd.CrossdockError, match="DistMatrix"):
            cd.put([DistMatrix((2, 2))], allow_pickle=allow_pickle)
    with pytest.raises(cd.ConversionError, match=r"A\.local"):
        cd.convert(DistMatrix((2, 2)))
