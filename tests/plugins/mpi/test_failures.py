"""What goes wrong on one rank is an error on all, and the job can go on."""

import threading

import numpy as np
import pytest

import crossdock as cd
from crossdock_mpi import DistMatrix, raise_together
from support.matrices import on_ranks
from support.processes import run


def assert_in_step():
    with raise_together():
        assert DistMatrix.scatter([[3, 4]]).norm() == 5


def fail_on(rank, comm, error):
    if comm.rank == rank:
        raise error


def test_an_error_reaches_every_rank_as_itself(comm):
    last = comm.size - 1
    for error in [ZeroDivisionError("no rows"), KeyboardInterrupt(), SystemExit(3), OSError(28, "full")]:
        with pytest.raises(type(error)) as caught, raise_together():
            fail_on(last, comm, error)
        assert caught.value.args == error.args
        assert getattr(caught.value, "__notes__", []) == [f"Raised on rank {last}."] * (comm.rank != last)
    assert_in_step()


@on_ranks(2, 3, 4)
def test_an_error_that_pickle_cannot_carry_arrives_as_text(comm):
    error = ValueError("stuck")
    error.lock = threading.Lock()
    with pytest.raises(RuntimeError if comm.rank else ValueError, match="stuck"), raise_together():
        fail_on(0, comm, error)
    assert_in_step()


@on_ranks(2, 3, 4)
def test_ranks_that_wait_in_a_collective_call_learn_of_the_failure(comm):
    matrix = DistMatrix((3, 3))

    def plain():
        fail_on(1, comm, LookupError("early"))
        matrix.redistribute("VC_STAR")

    def nested():
        fail_on(1, comm, LookupError("early"))
        with raise_together():
            matrix.gather()

    def inner():
        with raise_together():
            plain()
        matrix.norm()

    def swallowing():
        fail_on(1, comm, LookupError("early"))
        for _ in range(2):
            with pytest.raises(LookupError):
                matrix.norm()

    for work in (plain, nested, inner, swallowing):
        with pytest.raises(LookupError, match="early"), raise_together():
            work()
        assert_in_step()


@on_ranks(2, 3, 4)
def test_an_error_that_all_ranks_catch_does_not_end_the_block(comm):
    with raise_together():
        with pytest.raises(ValueError, match="no distribution 'typo'"):
            DistMatrix((2, 2), "typo" if comm.rank == 1 else "MC_MR")
        assert_in_step()


@on_ranks(2, 3, 4)
def test_a_rank_that_runs_out_of_memory_fails_all(comm):
    with pytest.raises(MemoryError):
        DistMatrix((2**29, 2**29), "CIRC_CIRC")
    assert_in_step()


@on_ranks(2, 3, 4)
def test_ranks_that_differ_are_told_how(comm):
    odd = comm.rank == 1
    matrix, mixed = DistMatrix((4, 4)), DistMatrix((4, 4))
    if odd:
        mixed.local = mixed.local.astype(np.int64)
    for message, call in [
        (r"same shape .* \(4, 4\) and rank 1 has \(5, 4\)", lambda: DistMatrix((4 + odd, 4))),
        ("same new distribution", lambda: matrix.redistribute("VC_STAR" if odd else "VR_STAR")),
        ("same root", lambda: matrix.gather(comm.rank)),
        ("same width", lambda: matrix.pad_columns(5 + odd)),
        ("same dtype", mixed.gather),
        ("rank 0 reached gather while rank 1 reached norm", matrix.norm if odd else matrix.gather),
    ]:
        with pytest.raises(cd.CrossdockError, match=message):
            call()
    with (
        pytest.raises(ValueError, match="rank 0 reached gather while rank 1 reached the end"),
        raise_together(),
    ):
        comm.rank or matrix.gather()
    assert_in_step()


def test_an_uncaught_error_ends_the_job(mpiexec, tmp_path):
    code = "import crossdock_mpi; crossdock_mpi.read_hdf5('absent.h5', 'x', readers='root')"
    done = mpiexec(3, "-c", code, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("cannot read 'x' from 'absent.h5': No such file") == 3


def test_a_missing_mpi_library_is_named_with_the_remedy(tmp_path):
    code = """
        try:
            cd.use("mpi")
        except cd.PluginError as error:
            print(error)
    """
    assert "pip install mpich" in run(code, env={"MPI4PY_LIBMPI": str(tmp_path / "libmpi.so")})
