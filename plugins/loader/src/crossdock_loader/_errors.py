"""The loader's errors, and its checks of arguments."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

import crossdock as cd


class WorkerError(cd.CrossdockError, RuntimeError):
    """A worker process died or cannot be started, or the loader was closed during an epoch."""

    def __str__(self) -> str:
        """It may hold a worker's traceback, whose lines stay lines."""
        return "\n".join(str(cd.CrossdockError(line)) for line in str(self.args[-1]).split("\n"))


class SampleError(cd.ConversionError):
    """A sample that the loader itself finds unusable. Its message gets the index on the way out."""


class StoppedError(SampleError, RuntimeError):
    """A StopIteration from a user's code. Python too makes that a RuntimeError in a coroutine."""


class IndexOutOfRange(cd.CrossdockError, IndexError):
    """A sampler gave an index that the source does not have."""


def blame(error: BaseException, subject: str) -> None:
    """Make `error` name the sample that it is about. The message of a user's own error is left alone."""
    if isinstance(error, SampleError):
        error.args = (f"{subject}: {error.args[0]}",)
    if isinstance(error, StoppedError) or not isinstance(error, SampleError):  # from a user's code
        error.add_note(f"Raised while loading {subject}.")


def stopped(who: str) -> StoppedError:
    """In place of a StopIteration, which a generator would turn into an error that names nothing."""
    return StoppedError(f"{who} raised StopIteration, as next() does on an iterator that has ended.")


def several(indices: Sequence[int]) -> str:
    return f"the batch of the samples {cd.shortlist(indices, 16)}"


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise cd.ArgumentTypeError(f"{name} takes a whole number, not {value!r:.80}.")
    if int(value) < least:
        raise cd.ArgumentValueError(f"{name} takes a whole number from {least} up, not {value}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise cd.ArgumentTypeError(f"{name} takes True or False, not {value!r:.80}.")
    return bool(value)


def choice(name: str, value: Any, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise cd.ArgumentValueError(f"{name} takes {' or '.join(map(repr, choices))}, not {value!r:.80}.")
    return value


def check_function(name: str, value: Any) -> None:
    if not callable(value):
        raise cd.ArgumentTypeError(f"{name} takes a function, not {value!r:.80}.")
