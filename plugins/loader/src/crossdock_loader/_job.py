"""From indices to a batch: fetch, transform, collate. It is the same in every kind of worker."""

from __future__ import annotations

import abc
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from crossdock_loader._buffers import Allocate
from crossdock_loader._collate import begin_batch
from crossdock_loader._errors import ArgumentTypeError, SampleError, blame, check_function, several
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
        self.source, self._collate_fn = source, collate_fn
        self._transform = None if transform is None else _per_sample(transform, collate_fn is None)
        if collate_fn is not None:
            check_function("collate_fn=", collate_fn)

    def make(self, task: Task, allocate: Allocate) -> Any:
        if isinstance(self.source, Rows) and self._transform is None and self._collate_fn is None:
            return self.source.gather(task.indices, allocate)
        indices: list[int] = task.indices.tolist()
        cursor = Cursor(task.seed, task.epoch, (FETCH, indices[0]))
        token = CURSOR.set(cursor)
        try:
            return self._make(task, indices, cursor, allocate)
        finally:
            CURSOR.reset(token)

    def _make(self, task: Task, indices: list[int], cursor: Cursor, allocate: Allocate) -> Any:
        fetched = self._fetch_together(task, indices)
        source, transform, collate_fn = self.source, self._transform, self._collate_fn
        batch, samples = None, []
        for row, index in enumerate(indices):
            if task.cancelled:
                raise CancelledError
            try:
                if fetched is None:
                    cursor.at = FETCH, index
                    sample = source[index]
                elif type(sample := fetched[row]) is Failure:
                    raise sample.error
                if transform is not None:
                    cursor.at = TRANSFORM, index
                    sample = transform(index, sample)
                if collate_fn is not None:
                    samples.append(sample)
                    continue
                if batch is None:
                    batch = begin_batch(sample, indices, allocate)
                batch.put(row, sample)
            except Exception as error:
                blame(error, self._name(index))
                raise
        cursor.at = COLLATE, indices[0]
        try:
            if collate_fn is not None:
                return collate_fn(samples)
            assert batch is not None
            return batch.result()
        except Exception as error:
            blame(error, several(indices))
            raise

    def _fetch_together(self, task: Task, indices: list[int]) -> Sequence[Any] | None:
        """The samples, if the source gives them all at once."""
        getitems = getattr(self.source, "__getitems__", None)
        if task.fetching is None and getitems is None:
            return None
        try:
            if task.fetching is not None:
                fetched = task.fetching.result()
                if type(fetched) is Failure:
                    raise fetched.error
            elif getitems is not None:
                fetched = getitems(list(indices))
            return _one_each(fetched, len(indices))
        except Exception as error:
            searchable = task.fetching is None and not isinstance(error, SampleError)
            culprit = _culprit(getitems, indices, type(error), task) if searchable else None
            blame(error, several(indices) if culprit is None else self._name(culprit))
            raise

    def _name(self, index: int) -> str:
        return f"sample {index}" + (f" ({self.source._shown(index)})" if type(self.source) is Files else "")


def _one_each(fetched: Any, count: int) -> Sequence[Any]:
    if hasattr(fetched, "keys") or not (hasattr(fetched, "__iter__") or hasattr(fetched, "__len__")):
        raise SampleError(f"__getitems__ must give a list of samples, not a {type(fetched).__name__}.")
    samples = fetched if type(fetched) is list else list(fetched)
    if len(samples) != count:
        raise SampleError(f"__getitems__ gave {len(samples)} samples for {count} indices.")
    return samples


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
        raise ArgumentTypeError(
            "transform= is called with the index and the item. Pass `lambda index, item: transform(item)`."
        ) from None
    return transform
