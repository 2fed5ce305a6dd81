"""What would keep a dataset from being read."""

from __future__ import annotations

import contextlib
import errno
import math
import os

import h5py

from crossdock_mpi._errors import FileError

_MOST_UNWRITTEN_BYTES = 1 << 30


def refuse_mere_claim(source: h5py.Dataset, what: str) -> None:
    """HDF5 stores nothing for what was never written, so a tiny file can have any shape."""
    if source.nbytes <= _MOST_UNWRITTEN_BYTES or source.is_virtual or source.external:
        return
    share = float(source.id.get_storage_size() > 0)
    if source.chunks is not None:
        share = source.id.get_num_chunks() * math.prod(source.chunks) / source.size
    if share < 0.001:
        raise FileError(
            errno.EFBIG,
            f"{what} claims a size of {source.nbytes:,} bytes, of which less than a thousandth was ever "
            f"written. The limit for such a dataset is {_MOST_UNWRITTEN_BYTES:,}.",
        )


def require_sources(source: h5py.Dataset, what: str) -> None:
    """HDF5 gives the fill value for the part of a virtual dataset that it cannot find."""
    folder = os.path.dirname(source.file.filename)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", folder).split(os.pathsep)
    parts = source.virtual_sources() if source.is_virtual else ()
    for path, name in dict.fromkeys((each.file_name, each.dset_name) for each in parts):
        ends = (source.file.filename,) if path == "." else (path, os.path.basename(path))
        tried = (os.path.join(top, end) for end in ends for top in (*filter(None, prefixes), folder, ""))
        if "%" not in path + name and not any(_has(each, name) for each in filter(os.path.isfile, tried)):
            raise FileError(errno.EIO, f"{what} has its values in {name!r} of {path!r}, which is missing.")


def _has(path: str, name: str) -> bool:
    with h5py.File(path, "r") as file:
        return name in file


def require_filters(source: h5py.Dataset, what: str) -> None:
    """HDF5's own words for a missing filter are about a folder that it cannot open."""
    plist = source.id.get_create_plist()
    for number, *_, title in (plist.get_filter(at) for at in range(plist.get_nfilters())):
        if not h5py.h5z.filter_avail(number):
            with contextlib.suppress(ImportError):
                import hdf5plugin  # noqa: F401 - which registers its filters
        if not h5py.h5z.filter_avail(number) and not _can_be_read(source):
            raise FileError(
                errno.EIO,
                f"{what} is compressed with the filter {number} {title.decode(errors='replace')!r:.60}, "
                "which h5py lacks. The package hdf5plugin has Blosc, Zstandard, LZ4 and others.",
            )


def _can_be_read(source: h5py.Dataset) -> bool:
    """A writer that lacked an optional filter has skipped it."""
    try:
        source[(slice(1),) * source.ndim]
    except OSError:
        return False
    return True
