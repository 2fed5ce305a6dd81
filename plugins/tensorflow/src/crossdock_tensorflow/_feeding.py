"""Samples as a tf.data pipeline whose graph holds no data.

tf.data copies every tensor that a pipeline captures, so the rows come from a generator. A call into Python
costs more than gathering a batch, so each call gathers a block of many batches, which tf.data then cuts up.
"""

from __future__ import annotations

import itertools
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

import crossdock as cd
from crossdock.tabular import Coding, Samples, SampleStream, map_fields
from crossdock_tensorflow._fields import sorted_fields
from crossdock_tensorflow._tensors import Array, dtype_for, to_tensor

_BLOCK_BYTES = 16 << 20
_TEXT_OVERHEAD = 64  # of a Python string and TensorFlow's copy of it


def without_nulls(array: Array) -> Array:
    """TensorFlow has no null text. The core lets one through only if `missing=` asks to fill it."""
    return (
        np.where(np.equal(array, np.array(None)), b"", array.astype(object))
        if array.dtype == object
        else array
    )


class _Feed:
    """The blocks of one epoch after another."""

    def __init__(self, epoch_blocks: Callable[[int], Iterator[Any]]) -> None:
        self._epoch_blocks = epoch_blocks
        self._epochs = itertools.count()

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`, whose order depends on it and on `seed=` alone."""
        if operator.index(epoch) < 0:
            raise cd.ArgumentValueError(f"epochs count from 0, not from {epoch}.")
        self._epochs = itertools.count(operator.index(epoch))

    def blocks(self) -> Iterator[Any]:
        for block in self._epoch_blocks(next(self._epochs)):
            yield map_fields(lambda array: to_tensor(without_nulls(array)), block)


def _row_bytes(samples: Samples) -> int:
    probe = np.unique(np.linspace(0, len(samples) - 1, min(len(samples), 16), dtype=np.intp))
    total = 0
    for _, array in sorted_fields(samples.take(probe)):
        total += array.nbytes
        if array.dtype == object:
            total += sum(len(text or "") + _TEXT_OVERHEAD for text in array.flat)
    return max(total // max(len(probe), 1), np.dtype(np.intp).itemsize)


def _generated(like: Samples, feed: _Feed, size: int | None = None) -> Any:
    empty = like.take([])
    specs = [tf.TensorSpec((size, *a.shape[1:]), dtype_for(a, name)) for name, a in sorted_fields(empty)]
    signature = tf.nest.pack_sequence_as(empty, specs)
    return tf.data.Dataset.from_generator(feed.blocks, output_signature=signature)


def _blocks(samples: Samples, edges: Sequence[int], shuffle: bool) -> tuple[Any, _Feed]:
    def blocks(epoch: int) -> Iterator[Any]:
        order = samples.order(epoch) if shuffle else None
        for start, stop in itertools.pairwise(edges):
            yield samples.take(np.arange(start, stop) if order is None else order[start:stop])

    feed = _Feed(blocks)
    return _generated(samples, feed).prefetch(1), feed


def _finished(dataset: Any, length: int | None, feed: _Feed, coding: Coding | None, *, batched: bool) -> Any:
    # An iterator's end waits for the autotuner to wake, which can take as long as the epoch did.
    options = tf.data.Options()
    options.autotune.enabled = False
    if length is not None:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(length))
    dataset = dataset.with_options(options)
    dataset.coding, dataset.set_epoch = coding, feed.set_epoch
    dataset._crossdock_batched = batched  # for when it is put again
    return dataset


def feed(samples: Samples, *, shuffle: bool, fixed_size: bool) -> Any:
    """Single rows, or batches if the samples have a batch size. With `fixed_size` it is in their shape."""
    size = samples.batch_size
    length = len(samples) if size is None else samples.batch_count
    unit = size or 1
    rows, step = min(len(samples), length * unit), unit * max(_BLOCK_BYTES // (_row_bytes(samples) * unit), 1)
    blocks, source = _blocks(samples, [*range(0, rows, step), rows], shuffle)
    elements = blocks.unbatch() if size is None else blocks.rebatch(size, drop_remainder=fixed_size)
    dataset = _finished(elements, length, source, samples.coding, batched=size is not None)
    dataset._repr_html_ = samples._repr_html_
    return dataset


def feed_uneven(samples: Samples, sizes: Sequence[int]) -> Any:
    """Batches of the given sizes."""
    batches, source = _blocks(samples, [0, *itertools.accumulate(sizes)], shuffle=False)
    return _finished(batches, len(sizes), source, samples.coding, batched=True)


def feed_stream(stream: SampleStream, *, fixed_size: bool) -> Any:
    """Rows or batches. Nothing is fetched ahead: an iterator could not end while it waits for the writer."""
    first, size = stream.first(), stream.batch_size
    if first is None:
        raise cd.ConversionError("the stream has no rows, and a tf.data Dataset needs their types.")

    def blocks(epoch: int) -> Iterator[Any]:
        yield from stream.batches(epoch)
        if (made := reference()) is not None:
            made.coding = stream.coding

    feed = _Feed(blocks)
    elements = _generated(first, feed, size if fixed_size else None)
    dataset = _finished(
        elements if size else elements.unbatch(), None, feed, stream.coding, batched=bool(size)
    )
    reference = weakref.ref(dataset)  # TensorFlow keeps the generator for as long as the dataset lives
    return dataset
