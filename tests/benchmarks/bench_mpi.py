"""Reading 1 GiB of HDF5 on two ranks, beside one h5py read of the whole. The file is in the page cache."""

import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time

import h5py
import numpy as np
from measure import MIB, Median, duration, report, seconds

ROWS, COLUMNS, RANKS, ROUNDS = 131_072, 1024, 2, 5
CASES = [(name, readers) for name in ("MC_MR", "VC_STAR") for readers in ("all", "root")]


def values(rows, columns):
    return np.add.outer(rows * float(COLUMNS), columns)


def check(matrix):
    for first in range(0, len(matrix.local), 4096):
        rows = slice(first, first + 4096)
        assert np.array_equal(matrix.local[rows], values(matrix.row_indices[rows], matrix.column_indices))


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def warm_seconds(work):
    """On a virtual machine, memory that has lain unused is several times slower to touch again."""
    work()
    return seconds(work)


def job(path):
    from mpi4py import MPI

    from crossdock_mpi import read_hdf5, write_hdf5

    comm = MPI.COMM_WORLD

    def plain():
        with h5py.File(path) as file:
            return file["x"][...]

    def alone():
        """The other rank sleeps, since a rank that waits in MPI would take a core from h5py."""
        taken = warm_seconds(plain) if comm.rank == 0 else 0
        request = comm.Ibarrier()
        while not request.Test():
            time.sleep(0.01)
        return taken

    def together(name, readers):
        return comm.allreduce(warm_seconds(lambda: read_hdf5(path, "x", name, readers=readers)), MPI.MAX)

    before = peak_bytes()
    matrix = read_hdf5(path, "x")
    write_hdf5(matrix, f"{path}.copy", "x")
    extra = comm.allreduce(peak_bytes() - before - matrix.local.nbytes, MPI.MAX)
    del matrix
    check(read_hdf5(f"{path}.copy", "x"))
    if comm.rank == 0:
        os.unlink(f"{path}.copy")  # or it would be written to the disk during the timings
    for name, readers in CASES:
        check(read_hdf5(path, "x", name, readers=readers))

    rounds = [[alone(), *(together(*case) for case in CASES)] for _ in range(ROUNDS + 1)]
    theirs, *ours = map(Median, zip(*rounds[1:], strict=True))
    if comm.rank == 0:
        for (name, readers), taken in zip(CASES, ours, strict=True):
            report(
                f'`read_hdf5` of 1 GiB on {RANKS} ranks, {name}, `readers="{readers}"`, over one h5py read',
                taken / theirs,
                "x",
                f"{duration(taken)} and {duration(theirs)}",
                at_most=1.5,
            )
        work = "peak memory of a rank beyond its part, in reading and writing 1 GiB of HDF5"
        report(work, extra / MIB, " MiB", f"the larger of {RANKS} ranks, with MPI's and HDF5's own buffers")


def main():
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-") as folder:
        path = f"{folder}/matrix.h5"
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("x", (ROWS, COLUMNS), np.float64)
            for first in range(0, ROWS, 512):
                dataset[first : first + 512] = values(np.arange(first, first + 512), np.arange(COLUMNS))
        with open(path) as written:
            os.fsync(written)
        command = [mpiexec, "-hosts", "127.0.0.1", "-n", str(RANKS), sys.executable, __file__, path]
        subprocess.run(command, check=True, env=os.environ | {"UCX_TLS": "self,sm", "FI_PROVIDER": "shm"})


if __name__ == "__main__":
    job(sys.argv[1]) if sys.argv[1:] else main()
