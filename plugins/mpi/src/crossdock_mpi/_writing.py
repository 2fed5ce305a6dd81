"""From a DistMatrix to an HDF5 dataset, block by block."""

from __future__ import annotations

import contextlib
import errno
import math
import os
from collections.abc import Iterator

import h5py
import numpy as np

import crossdock as cd
from crossdock_mpi._errors import whole_number
from crossdock_mpi._exchange import Exchange
from crossdock_mpi._files import BLOCK_BYTES, Path, checked_names, explaining, open_file
from crossdock_mpi._layouts import ROOT
from crossdock_mpi._matrix import DistMatrix, description
from crossdock_mpi._regions import NOTHING, Piece, leading, tile_shape, tiles
from crossdock_mpi._teams import batches, team_of

_METADATA_BYTES = 1 << 16


def write_hdf5(matrix: DistMatrix, path: Path, dataset: str, *, block_bytes: int = BLOCK_BYTES) -> None:
    """Add the matrix to a new or existing file, replacing a dataset of that name once it is whole.

    Collective. Only rank 0 opens the file, and beyond its part it holds one block of `block_bytes`.
    """
    if not isinstance(matrix, DistMatrix):
        raise cd.ArgumentTypeError(f"write_hdf5 takes a DistMatrix first, not a {type(matrix).__name__}.")
    team = team_of(matrix.comm)
    with team.step("write_hdf5") as step:
        path, name = checked_names(path, dataset)
        most = whole_number(block_bytes, "block_bytes=", 1) // matrix.dtype.itemsize
        step.alike = description(matrix) | {"dataset": name, "block_bytes": block_bytes}
        is_root = team.rank == ROOT
        exchange = Exchange(team, matrix.dtype)
        buffer = np.empty(math.prod(tile_shape(matrix.shape, most)) if is_root else 0, matrix.dtype)

    action = f"write {name!r} to {path!r}"
    held = matrix._layout.sources()
    with team.resources("write_hdf5") as files:
        with team.step("write_hdf5"), explaining(action):
            if is_root:
                target = files.enter_context(_new_dataset(path, name, matrix))
        for blocks in batches(tiles(matrix.shape, most)):
            with team.step("write_hdf5") as step, exchange:
                for region in blocks:
                    wanted = [region] + [NOTHING] * (team.size - 1)
                    block = Piece(wanted[team.rank], leading(buffer, wanted[team.rank].shape))
                    exchange.move(matrix._piece, held, block, wanted)
                    if is_root and step.postponed is None:
                        with step.postponing(), explaining(action):
                            target[region.slices] = block.values
        with explaining(action):
            files.close()


@contextlib.contextmanager
def _new_dataset(path: str, name: str, matrix: DistMatrix) -> Iterator[h5py.Dataset]:
    """A dataset that has no name until the block ends, so that a part of one is never seen."""
    is_new = not os.path.lexists(path)
    file = open_file(path, "x" if is_new else "a")
    try:
        _check_name(file, name)
        file.flush()  # a new file is now valid, even if the job is killed
        _check_room(path, math.prod(matrix.shape) * matrix.dtype.itemsize + _METADATA_BYTES)
        target = file.create_dataset(None, matrix.shape, matrix.dtype)
        yield target
        if file.get(name, getlink=True) is not None:
            del file[name]
        file[name] = target
        file.close()
    except BaseException:
        with contextlib.suppress(Exception):
            file.close()
        if is_new:
            os.unlink(path)
        raise


def _check_name(file: h5py.File, name: str) -> None:
    *groups, last = name.split("/")
    parent = file
    for group in groups:
        if parent.get(group, getlink=True) is None:
            return
        parent = parent.get(group)
        if not isinstance(parent, h5py.Group):
            raise cd.ArgumentValueError(
                f"{group!r} in {file.filename!r} is no group, so it cannot hold {name!r}."
            )
        if parent.file != file:
            raise cd.ArgumentValueError(
                f"{group!r} in {file.filename!r} is a link. Write to {parent.file.filename!r}."
            )
    if not isinstance(parent.get(last), h5py.Dataset | None):
        raise cd.ArgumentValueError(
            f"{name!r} in {file.filename!r} is no dataset, so it is not replaced. Choose another name."
        )


def _check_room(path: str, nbytes: int) -> None:
    """When the disk fills up under HDF5, the whole file can become unreadable. So ask the system first."""
    if not hasattr(os, "posix_fallocate"):
        return
    with open(path, "r+b") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            os.posix_fallocate(file.fileno(), size, nbytes)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
        finally:
            file.truncate(size)
