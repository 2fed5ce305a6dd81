"""From an HDF5 dataset to a DistMatrix, block by block."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np
from mpi4py import MPI

import crossdock as cd
from crossdock_mpi import _datasets
from crossdock_mpi._errors import MissingFile, whole_number
from crossdock_mpi._exchange import Exchange
from crossdock_mpi._files import BLOCK_BYTES, Path, checked_names, explaining, find_dataset, open_file
from crossdock_mpi._layouts import ROOT, Layout, matrix_shape, number_dtype
from crossdock_mpi._matrix import DistMatrix, from_local
from crossdock_mpi._regions import NOTHING, Array, Piece, Region, Shape, leading, tile_shape, tiles
from crossdock_mpi._teams import batches, team_of

_LONG_ROW_BYTES = 1 << 16  # HDF5 fetches this much at a time, so skipping shorter rows saves nothing


class _Form(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    chunks: Shape | None


def read_hdf5(
    path: Path,
    dataset: str,
    distribution: str = "MC_MR",
    *,
    comm: MPI.Intracomm | None = None,
    grid: Shape | None = None,
    readers: Literal["all", "root"] = "all",
    block_bytes: int = BLOCK_BYTES,
    unpack: bool | None = None,
) -> DistMatrix:
    """Read a dataset of one or two axes. Collective.

    With `readers="root"` only rank 0 opens the file, and sends it on. Beyond its part, a reader holds one
    block: `block_bytes`, or one chunk of the dataset if that is larger. NetCDF's packed numbers are
    unpacked, with NaN for each gap, unless `unpack=False`.
    """
    team = team_of(comm)
    with team.step("read_hdf5") as step:  # before any rank opens the file, which another may be writing yet
        path, name = checked_names(path, dataset)
        if readers not in ("all", "root"):
            raise cd.ArgumentValueError(f"readers= takes 'all' or 'root', not {readers!r:.80}.")
        block_bytes = whole_number(block_bytes, "block_bytes=", 1)
        if not isinstance(unpack, bool | None):
            raise cd.ArgumentTypeError(f"unpack= takes True or False, not {unpack!r:.80}.")
        step.alike = {"dataset": name, "readers": readers, "block_bytes": block_bytes, "unpack": unpack}
        if readers == "all":  # or the ranks might mix parts of different files
            step.alike["path"] = os.path.abspath(path)

    action, what = f"read {name!r} from {path!r}", f"the dataset {name!r} of {path!r}"
    count = team.size if readers == "all" else 1
    with team.resources("read_hdf5") as files:
        with team.step("read_hdf5") as step:
            if team.rank < count:
                with _suggesting_root(team.rank), explaining(action):
                    source = find_dataset(files.enter_context(open_file(path, "r")), name)
                    step.offer = _form(source, what), None if unpack is False else cd.unpacker(source)
                    _datasets.refuse_mere_claim(source, what)
                    _datasets.require_sources(source, what)
                    _datasets.require_filters(source, what)
                step.alike = step.offer[0]._asdict()
        form, unpacker = step.offers[ROOT]

        with team.step("read_hdf5") as step:
            layout = Layout.checked(form.shape, distribution, grid, team.size)
            step.alike = layout._asdict()
            matrix, exchange = from_local(comm, layout, form.dtype), Exchange(team, form.dtype)
            cut = block_bytes // form.dtype.itemsize, form.chunks or (1, 1)
            buffer = np.empty(math.prod(tile_shape(form.shape, *cut)) * (team.rank < count), form.dtype)

        wanted = layout.regions()
        if count == team.size and _best_read_alone(wanted, form):
            with team.step("read_hdf5"), explaining(action):
                span = _span(wanted[team.rank], form)
                for tile in tiles(span.shape, *cut):
                    _read_own(source, span.cut(tile), matrix._piece, buffer)
            return _values(matrix, unpacker, bool(unpack))

        for turns in batches(batches(tiles(form.shape, *cut), count)):
            with team.step("read_hdf5") as step, exchange:
                for turn in turns:
                    held = turn + [NOTHING] * (team.size - len(turn))
                    block = Piece(held[team.rank], leading(buffer, held[team.rank].shape))
                    if block.values.size and step.postponed is None:
                        with step.postponing(), explaining(action):
                            _read(source, block)
                    exchange.move(block, held, matrix._piece, wanted)
    return _values(matrix, unpacker, bool(unpack))


def _values(stored: DistMatrix, unpacker: Callable[[Array, bool], Array] | None, floats: bool) -> DistMatrix:
    """Integers stay integers, unless any rank has a gap."""
    if unpacker is None:
        return stored
    team = team_of(stored.comm)
    with team.step("read_hdf5") as step:
        values = unpacker(stored.local, floats)
        step.offer = values.dtype.kind
    with team.step("read_hdf5"):
        if values.dtype.kind != "f" and "f" in step.offers:
            values = unpacker(stored.local, True)
    return from_local(stored.comm, stored._layout, values)


def _form(source: h5py.Dataset, what: str) -> _Form:
    shape = matrix_shape(source.shape or (), what)
    dtype = number_dtype(source.dtype, what).newbyteorder("=")
    return _Form(shape, dtype, matrix_shape(source.chunks, what) if source.chunks else None)


@contextlib.contextmanager
def _suggesting_root(rank: int) -> Iterator[None]:
    try:
        yield
    except MissingFile as error:
        if rank != ROOT:
            error.add_note('If only rank 0 can see the file, pass readers="root".')
        raise


def _span(part: Region, form: _Form) -> Region:
    """What a rank must read to get its part with no help."""
    if 0 in part.shape:
        return NOTHING
    whole = Region.whole(form.shape)
    return whole._replace(rows=part.rows) if form.shape[1] * form.dtype.itemsize >= _LONG_ROW_BYTES else whole


def _best_read_alone(parts: list[Region], form: _Form) -> bool:
    """Sending bytes costs more than reading them, but less than reading or inflating them many times."""
    if form.chunks is not None:
        return len(parts) == 1
    read = sum(math.prod(_span(part, form).shape) for part in parts)
    return read <= 2 * sum(math.prod(part.shape) for part in parts)


def _read_own(source: h5py.Dataset, region: Region, own: Piece, buffer: Array) -> None:
    values = own.within(region)
    if values.shape == region.shape and values.flags.c_contiguous:
        _read(source, Piece(region, values))
    elif values.size:
        block = Piece(region, leading(buffer, region.shape))
        _read(source, block)
        values[...] = block.within(own.region)


def _read(source: h5py.Dataset, block: Piece) -> None:
    """h5py's `read_direct` does the same, but its selections cost as much as a small block's bytes."""
    axes = [(axis.start, len(axis), axis.step) for axis in block.region[: source.ndim]]
    starts, lengths, steps = zip(*axes, strict=True)
    selection = source.id.get_space()
    selection.select_hyperslab(starts, lengths, steps)
    source.id.read(h5py.h5s.create_simple(lengths), selection, block.values)
