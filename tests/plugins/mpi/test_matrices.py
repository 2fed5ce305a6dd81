import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from mpi4py import MPI

import crossdock as cd
from crossdock_mpi import DistMatrix
from support.matrices import assert_holds, counting, on_ranks

SHAPES = [(8, 10), (13, 7), (2, 5), (1, 1), (0, 3), (3, 0)]
DTYPES = ["?", "i1", "u2", ">i4", "u8", "f2", "f4", "g", "c8", "c16"]


@on_ranks(4)
def test_four_ranks_hold_the_elements_that_elemental_gives_them(comm):
    owners = {
        "MC_MR": ["02020", "13131", "02020", "13131", "02020"],
        "VC_STAR": ["00000", "11111", "22222", "33333", "00000"],
        "VR_STAR": ["00000", "22222", "11111", "33333", "00000"],
        "STAR_VC": ["01230"] * 5,
        "STAR_VR": ["02130"] * 5,
        "STAR_STAR": [str(comm.rank) * 5] * 5,
        "CIRC_CIRC": ["00000"] * 5,
    }
    whole = counting((5, 5))
    for name, picture in owners.items():
        matrix = DistMatrix.scatter(whole, name)
        mine = np.array([list(row) for row in picture]) == str(comm.rank)
        assert matrix.local.ravel().tolist() == whole[mine].tolist(), name
        assert (matrix.distribution, matrix.grid) == (name, (2, 2))
        assert_holds(matrix, whole)


def test_any_distribution_becomes_any_other(comm, distributions):
    for shape, first in itertools.product(SHAPES, distributions):
        whole = counting(shape)
        matrix = DistMatrix.scatter(whole if comm.rank == 0 else None, first)
        for second in distributions:
            result = matrix.redistribute(second)
            assert result.distribution == second
            assert_holds(result, whole)
            assert not np.shares_memory(result.local, matrix.local)


def test_the_grid_can_be_chosen_and_changed(comm):
    whole = counting((7, 5))
    tall = DistMatrix.scatter(whole, grid=(comm.size, 1))
    assert np.array_equal(tall.local, whole[comm.rank :: comm.size])
    assert tall.redistribute("VR_STAR").grid == (comm.size, 1)
    assert np.array_equal(
        tall.redistribute("MC_MR", grid=(1, comm.size)).local, whole[:, comm.rank :: comm.size]
    )


def test_gather_gives_the_whole_to_one_rank_or_to_all(comm, distributions):
    for shape, name in itertools.product(SHAPES, distributions):
        matrix = DistMatrix.scatter(whole := counting(shape), name)
        for result, is_mine in [
            (matrix.gather(), comm.rank == 0),
            (matrix.gather(comm.size - 1), comm.rank == comm.size - 1),
            (matrix.gather(root=None), True),
        ]:
            assert np.array_equal(result, whole) if is_mine else result is None


def test_every_kind_of_number_and_order_is_kept(comm):
    for dtype in DTYPES:
        whole = counting((10, 7), dtype)[::-2].T
        matrix = DistMatrix.scatter(whole, "VC_STAR")
        matrix.local = np.asfortranarray(matrix.local)
        assert_holds(matrix.redistribute("STAR_VR"), whole)
        assert matrix.norm() == pytest.approx(np.linalg.norm(whole.astype(complex)), rel=1e-14)
    assert_holds(DistMatrix.scatter([2**63 - 1, -1, 3]), np.array([[2**63 - 1], [-1], [3]]))


def test_a_new_matrix_is_zero_and_can_be_filled_by_its_indices(comm):
    matrix = DistMatrix((5, 4), dtype=np.int32)
    assert_holds(matrix, np.zeros((5, 4), np.int32))
    matrix.local += np.add.outer(4 * matrix.row_indices, matrix.column_indices + 1)
    assert np.array_equal(matrix.gather(None), counting((5, 4)))
    assert repr(matrix).startswith("<DistMatrix 5 x 4 int32, MC_MR on a ")
    assert matrix.comm is comm


def test_the_norm_counts_each_element_once_and_is_the_same_on_all_ranks(comm, distributions):
    whole = np.random.default_rng(0).normal(size=(401, 307)) * (1 + 2j)
    for name in distributions:
        norm = DistMatrix.scatter(whole, name).norm()
        assert norm == pytest.approx(np.linalg.norm(whole), rel=1e-13)
        assert set(comm.allgather(norm)) == {norm}


def test_the_norm_neither_overflows_nor_underflows(comm):
    for values, expected in [
        ([3e200, 4e200, 0, 0, 1], 5e200),
        ([3e-200, 0, 4e-200], 5e-200),
        (np.array([30_000, 40_000], np.float16), 50_000),
        (np.array([-(2**63), 0], np.int64), 2.0**63),
        (np.array([90, 120], np.int8), 150),
        ([0, 0], 0),
        ([], 0),
        ([1, -np.inf], np.inf),
        ([np.inf, np.nan, 1], np.nan),
    ]:
        norm = DistMatrix.scatter(values, "VC_STAR").norm()
        assert norm == pytest.approx(expected, rel=1e-15, abs=0, nan_ok=True), values


def test_padding_adds_zero_columns(comm, distributions):
    for shape, name, more in itertools.product(SHAPES, distributions, [0, 5]):
        matrix = DistMatrix.scatter(whole := counting(shape, np.int16), name)
        padded = matrix.pad_columns(shape[1] + more)
        assert_holds(padded, np.pad(whole, [(0, 0), (0, more)]))
        assert (padded.distribution, matrix.shape) == (name, shape)


@on_ranks(4)
def test_elements_go_straight_to_their_rank_in_small_messages(comm):
    sent = []

    class Recording(MPI.Intracomm):
        def Isend(self, buffer, to):
            sent.append((to, buffer.nbytes))
            return super().Isend(buffer, to)

    recording = Recording(comm.Dup())
    for shape in [(2003, 1999), (4, 1_000_003)]:  # the second has rows that are longer than a message
        matrix = DistMatrix(shape, "VC_STAR", comm=recording)
        matrix.local += np.add.outer(matrix.row_indices * shape[1], matrix.column_indices)
        sent.clear()
        tracemalloc.start()
        result = matrix.redistribute("STAR_VC")
        extra = tracemalloc.get_traced_memory()[1] - result.local.nbytes
        tracemalloc.stop()
        assert np.array_equal(
            result.local, np.add.outer(result.row_indices * shape[1], result.column_indices)
        )
        for peer in set(range(4)) - {comm.rank}:
            sizes = [size for to, size in sent if to == peer]
            assert sum(sizes) == matrix.local[:, peer::4].nbytes
            assert len(sizes) > 1
            assert max(sizes) <= 1 << 20
        assert extra < 4.1 * 2**20
    recording.Free()


@on_ranks(3, 4)
def test_communicators_work_side_by_side_and_keep_the_callers_messages(comm):
    half = comm.Split(comm.rank % 2)
    waiting = half.irecv(source=MPI.ANY_SOURCE, tag=MPI.ANY_TAG)
    whole = counting((5, 3 + comm.rank % 2))
    assert_holds(DistMatrix.scatter(whole, comm=half).redistribute("VC_STAR"), whole)
    half.send("mine", (half.rank + 1) % half.size)
    assert waiting.wait() == "mine"
    half.Free()
    with pytest.raises(TypeError, match="freed"):
        DistMatrix((1, 1), comm=half)


@on_ranks(1)
def test_a_freed_communicator_takes_the_plugins_duplicate_along(comm):
    for _ in range(2100):  # MPICH has room for 2,048 at a time
        own = comm.Dup()
        assert DistMatrix((1, 1), comm=own).comm is own
        own.Free()


@on_ranks(1, 3)
def test_bad_arguments_are_named(comm):
    matrix = DistMatrix((4, 6))
    for kind, message, call in [
        (ValueError, "no distribution 'MC_STAR'.*'VC_STAR'", lambda: matrix.redistribute("MC_STAR")),
        (ValueError, "takes 4 ranks", lambda: DistMatrix((1, 1), grid=(2, 2))),
        (ValueError, "at least 1, not -1", lambda: DistMatrix((1, 1), grid=(-1, -comm.size))),
        (ValueError, "at least 0, not -1", lambda: DistMatrix((-1, 1))),
        (TypeError, "a pair", lambda: DistMatrix(np.ones((2, 2)))),
        (TypeError, "whole number, not 1.5", lambda: DistMatrix((1.5, 1))),
        (TypeError, "dtype object", lambda: DistMatrix((1, 1), dtype=object)),
        (TypeError, "not a numpy dtype", lambda: DistMatrix((1, 1), dtype="real")),
        (TypeError, "intracommunicator", lambda: DistMatrix((1, 1), comm=0)),
        (TypeError, "rank 0 .* not None", lambda: DistMatrix.scatter(None)),
        (TypeError, "mask would be lost", lambda: DistMatrix.scatter(np.ma.masked_equal([1, 2], 2))),
        (ValueError, r"shape \(2, 2, 2\)", lambda: DistMatrix.scatter(np.ones((2, 2, 2)))),
        (ValueError, "root=3 is no rank", lambda: matrix.gather(3)),
        (ValueError, "6 columns, so it cannot be padded to 2", lambda: matrix.pad_columns(2)),
        (ValueError, r"not \(9, 9\)", lambda: setattr(matrix, "local", np.ones((9, 9)))),
        (TypeError, r"Use \.local", lambda: np.asarray(matrix)),
        (TypeError, "only a part", lambda: pickle.dumps(matrix)),
        (TypeError, "for a copy", lambda: copy.deepcopy(matrix)),
    ]:
        with pytest.raises(kind, match=message) as caught:
            call()
        assert isinstance(caught.value, cd.CrossdockError)
