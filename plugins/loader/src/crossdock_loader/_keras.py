"""Making a Loader one of Keras's own datasets, since `fit` takes no other iterable with a length."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Iterator
from typing import Any

import crossdock as cd


class _Reading:
    """One pass of Keras over a loader."""

    def __init__(self, *, in_epoch: bool = False) -> None:
        self.lock = threading.Lock()  # tf.data asks from a thread of its own
        self.in_epoch = in_epoch
        self.batches: Iterator[Any] | None = None
        self.is_trial = False
        self.count = 0


class _AsPyDataset:
    """Keras asks for each number of a batch once in a pass, in an order of its own, and gets the next batch.

    So the loader's order holds, and its workers can be ahead. Keras asks for `num_batches` before each pass.
    Before its first epoch it tries two batches for their shapes, which must not move the loader on.
    """

    workers, use_multiprocessing, max_queue_size = 1, False, 1
    _epochs: cd.tabular.Epochs
    _reading: _Reading

    def on_epoch_begin(self) -> None:
        self._reading.in_epoch = True

    def on_epoch_end(self) -> None:
        self._reading.in_epoch = False

    @property
    def num_batches(self: Any) -> int:
        self._reading = _Reading(in_epoch=self._reading.in_epoch)
        return len(self)

    def __getitem__(self: Any, index: int) -> Any:
        reading = self._reading
        with reading.lock:
            if reading.batches is None or (reading.is_trial and index == 0):
                reading.is_trial, reading.count = not reading.in_epoch, 0
                reading.batches = self._trial() if reading.is_trial else iter(self)
            if reading.is_trial and index != reading.count:
                raise cd.ArgumentTypeError("a Loader has no batches by number. Iterate over it.")
            if (batch := next(reading.batches, None)) is None:
                raise cd.ArgumentValueError(
                    f"Keras counts on {len(self)} batches, but this pass has ended after {reading.count}. "
                    "It can resume only at the start of an epoch: call set_epoch() with the next one."
                )
            reading.count += 1
            if reading.count == len(self):
                next(reading.batches, None)  # which ends the epoch
                reading.batches = None
        batch = cd.tabular.map_fields(_unlisted, batch)
        return batch if isinstance(batch, tuple | dict) else (batch,)

    def _trial(self: Any) -> Any:
        epochs, self._epochs = self._epochs, copy.copy(self._epochs)
        try:
            return iter(self)
        finally:
            self._epochs = epochs

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state: Any = self.__getstate__()
        return object.__new__, (type(self).__bases__[0],), state | {"_reading": None}


def _unlisted(field: Any) -> Any:
    """Keras would take the list of a text field for as many fields."""
    if type(field) is list and field and all(isinstance(each, str | bytes) for each in field):
        import tensorflow as tf

        return tf.constant(field)
    return cd.tabular.map_fields(_unlisted, tuple(field)) if isinstance(field, list) else field


@functools.cache
def _class_for(cls: type) -> type:
    import keras

    names = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    return type(cls.__name__, (cls, _AsPyDataset, keras.utils.PyDataset), names)


def offer_to_keras(loader: Any) -> None:
    if not isinstance(loader, _AsPyDataset):
        cls: type = type(loader)
        loader.__class__ = _class_for(cls)
    loader._reading = _Reading()
