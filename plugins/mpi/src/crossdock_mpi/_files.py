"""Opening HDF5 files and finding datasets, with errors that name them."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import h5py

import crossdock as cd
from crossdock_mpi._errors import FileError, MissingDataset, MissingFile

Path: TypeAlias = str | os.PathLike[str]

BLOCK_BYTES = 4 << 20
_MOST_NAMES = 20


def checked_names(path: Any, dataset: Any) -> tuple[str, str]:
    if not isinstance(path, str | os.PathLike):
        raise cd.ArgumentTypeError(f"the path of an HDF5 file is text or a Path, not {path!r:.80}.")
    if not isinstance(dataset, str):
        raise cd.ArgumentTypeError(f"the name of a dataset is text, not {dataset!r:.80}.")
    text = os.path.expanduser(os.fsdecode(path))
    # HDF5 would cut either short at a NUL, and use another file or dataset.
    if not text or "\0" in text:
        raise cd.ArgumentValueError(f"{text!r} is not the path of a file.")
    if re.match(r"\w+://", text):
        raise cd.ArgumentValueError(f"{cd.shown_url(text)!r} is a URL. Download the file first.")
    name = "/".join(part for part in dataset.split("/") if part not in ("", "."))
    if not name or "\0" in name:
        raise cd.ArgumentValueError(f"{dataset!r} is not the name of a dataset.")
    return text, name


@contextlib.contextmanager
def explaining(action: str) -> Iterator[None]:
    """h5py's errors seldom name the file, and come in several classes."""
    try:
        yield
    except cd.CrossdockError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError) as error:
        number = getattr(error, "errno", None) or errno.EIO
        if number == errno.EAGAIN:
            reason = "another process has it open"
        elif "file signature not found" in str(error):
            reason = "it is not an HDF5 file"
        else:
            reason = str(error) if number == errno.EIO else os.strerror(number)
        kind = MissingFile if number == errno.ENOENT else FileError
        raise kind(number, f"cannot {action}: {reason}.") from error


def open_file(path: str, mode: str) -> h5py.File:
    # Blocks are made of whole chunks, so a chunk cache would only take memory.
    return h5py.File(path, mode, rdcc_nbytes=0)


def find_dataset(file: h5py.File, name: str) -> h5py.Dataset:
    found = file.get(name)
    if isinstance(found, h5py.Dataset):
        return found
    names: list[str] = []

    def note(known: str, item: object) -> bool | None:
        if isinstance(item, h5py.Dataset):
            names.append(known)
        return len(names) > _MOST_NAMES or None

    file.visititems(note)
    if found is not None:
        problem = f"{name!r} in {file.filename!r} is a {type(found).__name__.lower()}, not a dataset."
    elif isinstance(link := file.get(name, getlink=True), h5py.SoftLink | h5py.ExternalLink):
        where = f" in {link.filename!r}" if isinstance(link, h5py.ExternalLink) else ""
        problem = f"{name!r} in {file.filename!r} is a link to {link.path!r}{where}, which is missing."
    else:
        problem = f"there is no dataset {name!r} in {file.filename!r}."
    listed = ", ".join(map(repr, names[:_MOST_NAMES])) + " and more" * (len(names) > _MOST_NAMES)
    raise MissingDataset(f"{problem}{cd.did_you_mean(name, names)} Datasets there: {listed or 'none'}.")
