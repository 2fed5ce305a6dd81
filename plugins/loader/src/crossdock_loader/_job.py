"""From indices to a batch: fetch, transform, collate. It is the same in every kind of worker."""

from __future__ import annotations

import abc
import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import crossdock as cd
from crossdock_loader._buffers import Allocate
from crossdock_loader._collate import collate
from crossdock_loader._errors import SampleError, blame, check_function, several, stopped
from crossdock_loader._random import COLLATE, CURSOR, FETCH, TRANSFORM, Cursor
from crossdock_loader._sources.files import Files
from crossdock_loader._sources.stored import Rows
from crossdock_loader._task import Task


class Failure:
    """Stands for a sample, or a batch of them, whose fetch has raised."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class ImageTransform(abc.ABC):
    """The base of what `transforms` offers, which is known here without importing OpenCV."""

    @abc.abstractmethod
    def _for_loader(self, into_batch: bool) -> Callable[[int, Any], Any]:
        """This as a function of index and item. With `into_batch`, its image may be Unwritten."""


class Job:
    def __init__(
        self, source: Any, transform: Callable[..., Any] | None, collate_fn: Callable[..., Any] | None
    ) -> None:
        self.source, self.collate_fn = source, collate_fn
        self._transform = None if transform is None else _per_sample(transform, collate_fn is None)
        if collate_fn is not None:
            check_function("collate_fn=", collate_fn)
        # Whether any code of the user's runs, which may ask for random numbers.
        self.may_draw = not (isinstance(source, Rows) and transform is None and collate_fn is None)

    def make(self, task: Task, allocate: Allocate) -> Any:
        if not self.may_draw:
            return self.source.gather(task.indices, allocate)
        cursor = Cursor(task.seed, task.epoch, task.indices.tolist(), FETCH, task.draws)
        token = CURSOR.set(cursor)
        try:
            return self._make(task, cursor, allocate)
        finally:
            CURSOR.reset(token)

    def _make(self, task: Task, cursor: Cursor, allocate: Allocate) -> Any:
        # Each sample is made only when the one before it has been copied: they may be the same buffer.
        indices = cursor.indices
        samples = _read(self._fetched(task, indices), task, cursor)
        if self._transform is not None:
            samples = _transformed(samples, self._transform, cursor)
        try:
            if self.collate_fn is None:
                finish = collate(samples, indices, allocate)
            else:
                finish = functools.partial(_call, "collate_fn=", self.collate_fn, list(samples))
        except Exception as error:
            blame(error, self._name(indices[cursor.row]))
            raise
        cursor.step = COLLATE
        try:
            return finish()
        except Exception as error:
            blame(error, several(indices))
            raise

    def _fetched(self, task: Task, indices: list[int]) -> Any:
        """The samples, if the source gives them all at once. Otherwise the source."""
        getitems: Any = getattr(self.source, "__getitems__", None)
        if task.fetching is None and getitems is None:
            return self.source
        try:
            if task.fetching is None:
                fetched = _call("__getitems__", getitems, list(indices))
            elif type(fetched := task.fetching.result()) is Failure:
                raise fetched.error
            return _Fetched(fetched, len(indices))
        except Exception as error:
            searchable = task.fetching is None and not isinstance(error, SampleError)
            culprit = _culprit(getitems, indices, type(error), task) if searchable else None
            blame(error, several(indices) if culprit is None else self._name(culprit))
            raise

    def _name(self, index: int) -> str:
        return f"sample {index}" + (f" ({self.source._shown(index)})" if type(self.source) is Files else "")


class _Fetched:
    """Samples that were fetched together, as a source that is read in their order."""

    def __init__(self, fetched: Any, count: int) -> None:
        if hasattr(fetched, "keys") or not (hasattr(fetched, "__iter__") or hasattr(fetched, "__len__")):
            raise SampleError(f"__getitems__ must give a list of samples, not a {type(fetched).__name__}.")
        samples = list(fetched)
        if len(samples) != count:
            raise SampleError(f"__getitems__ gave {len(samples)} samples for {count} indices.")
        self._samples = iter(samples)

    def __getitem__(self, index: int) -> Any:
        if type(sample := next(self._samples)) is Failure:
            raise sample.error
        return sample


def _call(who: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except StopIteration as error:
        raise stopped(who) from error


def _read(source: Any, task: Task, cursor: Cursor) -> Iterator[Any]:
    for index in cursor.remaining:
        if task.cancelled:
            raise CancelledError
        try:
            sample = source[index]
        except StopIteration as error:
            raise stopped("the source") from error
        yield sample


def _transformed(
    samples: Iterator[Any], transform: Callable[[int, Any], Any], cursor: Cursor
) -> Iterator[Any]:
    for index, sample in zip(cursor.indices, samples, strict=True):
        cursor.step = TRANSFORM
        try:
            sample = transform(index, sample)
        except StopIteration as error:
            raise stopped("transform=") from error
        cursor.step = FETCH
        yield sample


def _culprit(getitems: Any, indices: list[int], failure: type, task: Task) -> int | None:
    """The first index that fails alone as its batch did."""
    for index in indices:
        if task.cancelled:
            break
        try:
            list(getitems([index]))
        except Exception as error:
            if type(error) is failure:
                return index
    return None


def _per_sample(transform: Callable[..., Any], into_batch: bool) -> Callable[[int, Any], Any]:
    if isinstance(transform, ImageTransform):
        return transform._for_loader(into_batch)
    check_function("transform=", transform)
    try:
        inspect.signature(transform).bind(0, None)
    except ValueError:  # a native function without a signature
        pass
    except TypeError:
        raise cd.ArgumentTypeError(
            "transform= is called with the index and the item. Pass `lambda index, item: transform(item)`."
        ) from None
    return transform
