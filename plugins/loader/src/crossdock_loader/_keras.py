"""Making a Loader one of Keras's own datasets, since `fit` takes no other iterable with a length."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._task import Task

_PROBES = 8


class _Reading:
    """One pass of Keras over a loader."""

    def __init__(self, *, in_epoch: bool = False, by_keras: bool = False) -> None:
        self.lock = threading.Lock()  # tf.data asks from a thread of its own
        self.in_epoch, self.is_for_shapes = in_epoch, by_keras and not in_epoch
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
        self._reading.in_epoch, self._reading.is_for_shapes = True, False

    def on_epoch_end(self) -> None:
        self._reading.in_epoch = False

    @property
    def num_batches(self: Any) -> int:
        import keras

        distribution = keras.distribution.distribution()
        if getattr(distribution, "auto_shard_dataset", False) and distribution.num_data_shards > 1:
            raise cd.ArgumentValueError(
                "Keras would share out a Loader's batches by number, and they have none. Give the "
                "distribution auto_shard_dataset=False, and the Loader rank='auto'."
            )
        self._reading = _Reading(in_epoch=self._reading.in_epoch, by_keras=True)
        return len(self)

    def __getitem__(self: Any, index: int) -> Any:
        reading = self._reading
        with reading.lock:
            if reading.batches is None or (reading.is_trial and index == 0):
                reading.is_trial, reading.count = not reading.in_epoch, 0
                reading.batches = self._pass(copy.copy(self._epochs)) if reading.is_trial else iter(self)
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
        batch = _for_keras(batch)
        return _with_open_shapes(batch, self._probes()) if reading.is_for_shapes and index == 1 else batch

    def _probes(self: Any) -> Iterator[Any]:
        """Batches that show which lengths vary. Keras fixes those in which its two batches agree."""
        source, is_padded = self._job.source, self.coding is not None and bool(self.coding.pad)
        if is_padded and not self._job.may_draw:  # no rows are padded to no length
            yield _for_keras(source.whole.take([]))
        elif is_padded or self._job.collate_fn is not None:
            spread = np.unique(np.linspace(0, len(source) - 1, _PROBES, dtype=np.intp))
            tasks = (Task(0, 0, np.full(self.batch_size, index)) for index in spread)
            yield from map(_for_keras, self._batches(tasks))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state: Any = self.__getstate__()
        return object.__new__, (type(self).__bases__[0],), state | {"_reading": None}


def _for_keras(batch: Any) -> Any:
    batch = cd.tabular.map_fields(_unlisted, batch)
    return batch if isinstance(batch, tuple | dict) else (batch,)


def _with_open_shapes(batch: Any, probes: Iterator[Any]) -> Any:
    """`batch` with a TensorSpec for each field that has another shape in a probe."""
    import tensorflow as tf

    def opened(field: Any, other: Any) -> Any:
        if not isinstance(field, tf.Tensor | tf.TensorSpec) or field.shape[1:] == other.shape[1:]:
            return field
        lengths = zip(field.shape, other.shape, strict=True)
        return tf.TensorSpec([ours if ours == theirs else None for ours, theirs in lengths], field.dtype)

    return functools.reduce(functools.partial(tf.nest.map_structure, opened), probes, batch)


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
