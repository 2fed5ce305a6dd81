"""A pipeline of image operations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Array
from crossdock_loader._errors import blame, whole
from crossdock_loader._job import ImageTransform
from crossdock_loader._opencv import pause_threads
from crossdock_loader._random import CURSOR, TRANSFORM, Cursor, rng
from crossdock_loader.transforms._operation import Operation, as_image, on_image
from crossdock_loader.transforms._values import Finish, Normalize, ToChw, ToFloat


class Compose(ImageTransform):
    """Applies `operations`, and any functions of one image among them, in order.

    The image of a tuple is its first member, and that of a dict is its member `key`. The rest is kept.
    `ToChw` takes effect after the operations that directly follow it. You can call a Compose yourself, with
    a `seed=`.
    """

    def __init__(self, operations: Iterable[Callable[[Any], Any]], *, key: Hashable = None) -> None:
        if not isinstance(operations, Iterable):
            raise cd.ArgumentTypeError(f"Compose takes a list of operations, not {operations!r:.80}.")
        self._operations, self._key = list(operations), key
        self._steps = _channels_moved_late(self._operations)
        channels_first = bool(self._steps) and type(self._steps[-1]) is ToChw
        if channels_first:
            self._steps.pop()
        last: list[Any] = []
        while self._steps and type(self._steps[-1]) in (ToFloat, Normalize):
            last.insert(0, self._steps.pop())
        self._finish = Finish(last, channels_first) if last or channels_first else None

    def __call__(self, item: Any, *, seed: int | None = None) -> Any:
        """Transform one item. Without `seed`, it draws from `rng()`."""
        if seed is None:
            return self._for_loader(False)(0, item)
        token = CURSOR.set(Cursor(whole("seed=", seed, 0), 0, [0], TRANSFORM))
        try:
            return self._for_loader(False)(0, item)
        finally:
            CURSOR.reset(token)

    def stack(self, images: Iterable[Any]) -> Array:
        """Transform these images on as many threads as OpenCV has, and give them as one array."""

        def one(at: int, image: Any, seed: int) -> Any:
            try:
                return self(image, seed=seed)
            except Exception as error:
                blame(error, f"image {at} of the batch")
                raise

        listed = list(images)
        seeds = rng().integers(2**63, size=len(listed)).tolist()  # here, since no thread sees a loader's seed
        threads, resume = max(1, cv2.getNumThreads()), pause_threads()
        try:
            with ThreadPoolExecutor(threads) as pool:
                return np.stack(list(pool.map(one, range(len(listed)), listed, seeds)))
        finally:
            resume()

    def __repr__(self) -> str:
        return f"Compose({self._operations!r}{'' if self._key is None else f', key={self._key!r}'})"

    def _for_loader(self, into_batch: bool) -> Callable[[int, Any], Any]:
        return functools.partial(on_image, functools.partial(self._transform, into_batch), self._key)

    def _transform(self, into_batch: bool, item: Any) -> Any:
        for step in self._steps:
            item = step(item)
        if self._finish is None:
            return item
        unwritten = self._finish(as_image(item, "Compose"))
        if into_batch:
            return unwritten
        unwritten.write(image := np.empty(unwritten.shape, unwritten.dtype))
        return image


def _channels_moved_late(operations: list[Any]) -> list[Any]:
    """The steps, with ToChw after the operations that follow it: they all take channels last."""
    steps: list[Any] = []
    for operation in operations:
        if isinstance(operation, type) or not callable(operation):
            hint = f" Write {operation.__name__}()." if isinstance(operation, type) else ""
            raise cd.ArgumentTypeError(
                f"Compose takes operations and functions, not {operation!r:.80}.{hint}"
            )
        nested = type(operation) is Compose and operation._key is None
        for step in _channels_moved_late(operation._operations) if nested else [operation]:
            if not isinstance(step, Operation) or ToChw not in map(type, steps):
                steps.append(step)
            elif type(steps[-1]) is ToChw and type(step) is not ToChw:
                steps.insert(-1, step)
            else:
                raise cd.ArgumentValueError(
                    f"{type(step).__name__} takes channels last. Put it before ToChw."
                )
    return steps
