"""The plugin's errors. As in the core, each is also the builtin that a caller would catch."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import crossdock as cd


class RanksDisagree(cd.CrossdockError, ValueError):
    """The ranks did not all make the same call."""


class RankFailed(cd.CrossdockError, RuntimeError):
    """Stands in for an error of another rank that pickle could not carry."""


class FileError(cd.CrossdockError, OSError):
    """An HDF5 file cannot be read or written."""


class MissingFile(FileError, FileNotFoundError):
    """There is no such file or directory."""


class MissingDataset(cd.CrossdockError, KeyError):
    """An HDF5 file has no such dataset."""


def whole_number(value: Any, what: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise cd.ArgumentTypeError(f"{what} is a whole number, not {value!r:.80}.")
    if value < least:
        raise cd.ArgumentValueError(f"{what} is at least {least}, not {value}.")
    return operator.index(value)


def pair(value: Any, what: str, least: int = 0) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise cd.ArgumentTypeError(f"{what} is a pair (rows, columns), not {value!r:.80}.")
    rows, columns = (whole_number(length, f"each length of {what}", least) for length in value)
    return rows, columns
