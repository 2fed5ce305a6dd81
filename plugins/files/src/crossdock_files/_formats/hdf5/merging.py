"""Adding datasets to a file that has others."""

from __future__ import annotations

import os
import shutil
import tempfile
from typing import Any

import h5py

from crossdock_files._files import File
from crossdock_files._formats.hdf5.datasets import names_below


def keep_others(old: File, draft: str) -> None:
    """Make `draft` a copy of `old` that has the datasets of `draft` too, in place of those of their names."""
    with tempfile.TemporaryDirectory(prefix=".crossdock-", dir=os.path.dirname(draft)) as folder:
        if not h5py.is_hdf5(old.path):
            raise old.error("it is no HDF5 file, so no dataset can be added to it. Remove it first.")
        # While it is open, HDF5 keeps out other writers, whose work a copy would catch half done.
        with old.reading("HDF5"), h5py.File(old.path, "r"):
            shutil.copyfile(old.path, copy := os.path.join(folder, "copy"))
        os.chmod(copy, 0o600)
        with h5py.File(draft, "r") as new, h5py.File(copy, "r+") as root:
            for name in names_below(old, new):
                *groups, last = name.split("/")
                parent = _vacated(old, root, groups, last)
                parent.copy(new[name], last)
        os.replace(copy, draft)


def _vacated(old: File, root: Any, groups: list[str], last: str) -> Any:
    """The group for the dataset `last`, without its old one."""
    parent, name = root, "/".join([*groups, last])
    for group in groups:
        link = parent.get(group, getlink=True)
        if link is None:
            parent = parent.create_group(group)
        elif not isinstance(parent := parent.get(group), h5py.Group) or parent.file != root:
            raise old.error(
                f"{group!r} is no group of this file, so it cannot hold {name!r}. Choose another dataset=."
            )
    there = parent.get(last)
    if not isinstance(there, h5py.Dataset | None):
        raise old.error(f"{name!r} is a group, whose datasets would be lost. Choose another dataset=.")
    if there is not None and "REFERENCE_LIST" in there.attrs:
        raise old.error(
            f"{name!r} is an axis of other datasets, which would lose it. Choose another dataset=."
        )
    if parent.get(last, getlink=True) is not None:
        del parent[last]
    return parent
