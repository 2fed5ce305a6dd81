"""Which datasets a file has, and whether each can give its values."""

from __future__ import annotations

import contextlib
import math
import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import Any

import h5py

from crossdock_files import _limits
from crossdock_files._errors import shown
from crossdock_files._files import File

_SMALL_BYTES = 1 << 16
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def names_below(file: File, top: Any) -> list[str]:
    """Every path to a dataset. h5py's own walk leaves out the second name of one, and soft links."""
    seen, repeats = set(), 0

    def walk(group: Any, prefix: str, above: set[Any]) -> Iterator[str]:
        nonlocal repeats
        if len(above) > _limits.GROUP_DEPTH:
            raise file.error(f"its groups are nested deeper than the limit of {_limits.GROUP_DEPTH}.")
        repeats += len(group) if group in seen else 0
        seen.add(group)
        if repeats > _limits.REPEATED_NAMES:
            raise file.error(
                f"links to its groups repeat more names than the limit of {_limits.REPEATED_NAMES:,}. Choose "
                "a part of it with dataset=."
            )
        for name in group:
            item = group.get(name)  # None for a broken link
            if isinstance(item, h5py.Dataset) and not _is_bare_dimension(item):
                yield prefix + name
            elif isinstance(item, h5py.Group) and item not in (inside := above | {group}):
                yield from walk(item, f"{prefix}{name}/", inside)

    return list(walk(top, "", set()))


def _is_bare_dimension(source: Any) -> bool:
    """NetCDF keeps the length of an axis as a dataset that has no values."""
    return "NAME" in source.attrs and _BARE_DIMENSION in str(source.attrs["NAME"])


def refuse_pandas(file: File, root: Any, names: list[str]) -> None:
    """Its arrays are blocks of columns, integers for times and pickles for text."""
    for key in dict.fromkeys(map(posixpath.dirname, names)):
        if "pandas_type" in root[key or "/"].attrs:
            raise file.error(
                f"{key!r} was written by pandas' to_hdf, in a layout of its own that can hold pickles. If "
                "you trust the file, read it with pandas.read_hdf, and put or write the frame."
            )


def check(file: File, source: Any, name: str) -> None:
    if source.shape is None:
        raise file.error(f"{name!r} has no shape and no values.")
    if source.is_virtual:
        _check_sources(file, source, name)
    if missing_filter(source):
        with contextlib.suppress(ImportError):
            import hdf5plugin  # noqa: F401 - importing it registers Blosc, Zstandard and the like


def missing_filter(source: Any) -> str | None:
    settings = source.id.get_create_plist()
    for number, _, _, title in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(number):
            return f"{number} {shown(title.partition(b';')[0])}" if title else str(number)
    return None


def check_sizes(file: File, sources: Iterable[Any]) -> None:
    """HDF5 stores nothing for what was never written, so a tiny file can have any shape."""
    total = 0
    for source in sources:
        claimed = math.prod(source.shape or ()) * source.dtype.itemsize
        if claimed < _SMALL_BYTES or source.is_virtual or source.external:
            continue
        if source.chunks is None:
            written = min(source.id.get_storage_size(), os.path.getsize(file.path))
        else:
            written = source.id.get_num_chunks() * math.prod(source.chunks) * source.dtype.itemsize
        total += claimed * (written < claimed * _limits.WRITTEN_SHARE)
        if total > _limits.UNWRITTEN_BYTES:
            raise file.error(
                f"{source.name!r} claims a size of {claimed:,} bytes, in the shape {source.shape}, but only "
                f"{written:,} were ever written. Datasets that are so empty may claim "
                f"{_limits.UNWRITTEN_BYTES:,} bytes together."
            )


def _check_sources(file: File, source: Any, name: str) -> None:
    """HDF5 gives the fill value for all that lies in a file, or a dataset, that it cannot find."""
    folder = os.path.dirname(source.file.filename)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", folder).split(os.pathsep)
    for path, inner in dict.fromkeys((each.file_name, each.dset_name) for each in source.virtual_sources()):
        if "%" in path + inner:  # a pattern, for as many sources as there are
            continue
        ends = (source.file.filename,) if path == "." else (path, os.path.basename(path))
        tried = (os.path.join(top, end) for end in ends for top in (*filter(None, prefixes), folder, ""))
        if not any(_has(each, inner) for each in filter(os.path.isfile, tried)):
            raise file.error(
                f"{name!r} is a virtual dataset, with values in {inner!r} of {path!r}, which is missing."
            )


def _has(path: str, name: str) -> bool:
    with h5py.File(path, "r") as root:
        return name in root
