"""Samples as a tf.data pipeline whose graph holds no data.

tf.data copies every tensor that a pipeline captures, so the rows come from a generator. A call into Python
costs more than gathering a batch, so each call gathers a block of many batches, which tf.data then cuts up.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

import crossdock as cd
from crossdock.tabular import Coding, Samples, SampleStream, map_fields, named_fields
from crossdock_tensorflow._exiting import awaited_at_exit
from crossdock_tensorflow._tensors import Array, dtype_for, to_tensor

_BLOCK_BYTES = 16 << 20
_MOST_LOOKS = 100  # more are a loop that trains on next(iter(dataset))
_TEXT_OVERHEAD = 64  # of a Python string and TensorFlow's copy of it


def without_nulls(array: Array) -> Array:
    """TensorFlow has no null text. The core lets one through only if `missing=` asks to fill it."""
    return (
        np.where(np.equal(array, np.array(None)), b"", array.astype(object))
        if array.dtype == object
        else array
    )


def _does_keras_shard() -> bool:
    """Its distribution ignores a dataset's options. Only the user's own thread can see it."""
    distribution = keras.distribution.distribution()
    return bool(getattr(distribution, "auto_shard_dataset", False) and distribution.num_data_shards > 1)


class _Feed(cd.tabular.Epochs):
    """The blocks of one epoch after another. Only whole epochs are counted.

    tf.data reads ahead, so it reports back which block has been asked for.
    """

    def __init__(self, rows: Any, blocks_of: Callable[[Any], Iterator[Any]], **options: Any) -> None:
        super().__init__(rows, **options)
        self._blocks_of, self._epoch = blocks_of, 0
        self._is_under_way, self._is_sharded_by_keras = False, _does_keras_shard()
        self._looks = 0  # at its first batch, that a loaded epoch will still outlast

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._looks = self._looks if self._epoch == epoch else 0
        self._epoch, self._is_under_way = int(epoch), False

    def __crossdock_next_epoch__(self) -> int:
        return self._epoch + self._is_under_way

    def state_dict(self) -> dict[str, Any]:
        """The start of the next epoch."""
        if self._is_under_way:
            raise cd.ArgumentValueError(
                f"this tf.data Dataset is in the middle of epoch {self._epoch}, and cannot tell how far. "
                "Take its state between epochs, or after set_epoch(). A Loader has a state at every batch."
            )
        return super().state_dict() | {"epoch": self._epoch}

    def load_state_dict(self, state: Any) -> None:
        if isinstance(state, Mapping) and (state.get("rows") or state.get("batches")):
            raise cd.ArgumentValueError(
                "the state is from the middle of an epoch, but a tf.data Dataset resumes only at the start "
                "of one. Call set_epoch(), or use a Loader."
            )
        super().load_state_dict(state)
        self._epoch, self._is_under_way, self._looks = int(state["epoch"]), False, _MOST_LOOKS

    def check(self) -> None:
        """Raise what the next pass would raise inside tf.data, which wraps it in an error of its own."""
        self._is_sharded_by_keras = _does_keras_shard()
        copy.copy(self)._begin()

    def _begin(self) -> Any:
        if self._looks:
            self._looks -= 1
            super().set_epoch(self._epoch)
        this = self.begin()
        if this.world_size > 1 and self._is_sharded_by_keras:
            raise cd.ArgumentValueError(
                "Keras would share this rank's rows out again. Give the distribution "
                "auto_shard_dataset=False."
            )
        return this

    def _reach(self, epoch: Any, number: Any, is_last: Any) -> None:
        if number or is_last or not self._looks:
            self._epoch, self._is_under_way, self._looks = int(epoch) + int(is_last), not is_last, 0

    def _numbered(self) -> Iterator[tuple[Any, Any]]:
        """Each block, after what `_reach` is told once it has been received."""
        this = self._begin()
        for number, (is_last, block) in enumerate(self._blocks_of(this)):
            yield np.array([this.epoch, number, is_last], np.int64), _tensors(block)

    def fetched_ahead(self, signature: Any) -> Any:
        """`blocks_of` gives `(is_last, block)`."""

        def received(place: Any, block: Any) -> Any:
            with tf.control_dependencies([tf.numpy_function(lambda at: self._reach(*at), [place], [])]):
                return tf.nest.map_structure(tf.identity, block)

        signature = tf.TensorSpec((3,), tf.int64), signature
        blocks = _generated(self._numbered, signature)
        return blocks.prefetch(1).map(tf.autograph.experimental.do_not_convert(received))

    def on_demand(self) -> Iterator[Any]:
        """`blocks_of` gives blocks."""
        this = self._begin()
        blocks = map(_tensors, self._blocks_of(this))
        self._reach(this.epoch, 0, False)
        yield from itertools.islice(blocks, 1)
        self._reach(this.epoch, 1, False)
        yield from blocks
        self._reach(this.epoch, 1, True)


def _generated(begin: Callable[[], Iterator[Any]], signature: Any) -> Any:
    return tf.data.Dataset.from_generator(lambda: awaited_at_exit(begin()), output_signature=signature)


def _tensors(block: Any) -> Any:
    return map_fields(lambda array: to_tensor(without_nulls(array)), block)


def _probe(samples: Samples) -> Any:
    return samples.take(np.unique(np.linspace(0, len(samples) - 1, min(len(samples), 16), dtype=np.intp)))


def _row_bytes(samples: Samples) -> int:
    total = 0
    for _, array in named_fields(_probe(samples)):
        total += array.nbytes
        if array.dtype == object:
            total += sum(len(text or "") + _TEXT_OVERHEAD for text in array.flat)
    return max(total // max(min(len(samples), 16), 1), np.dtype(np.intp).itemsize)


def _signature(samples: Samples, size: int | None = None) -> Any:
    """An object that is not text fails now, and not in the middle of an epoch."""
    coding, in_place, probe = samples.coding, named_fields(samples.in_place), named_fields(_probe(samples))
    is_ragged = coding is not None and coding.pad and "length" not in coding.steps

    def spec(empty: Array) -> Any:
        (where, whole), (_, some) = next(in_place), next(probe)
        dtype = dtype_for(without_nulls(some) if whole is None else whole, f"element{where}")
        shape = [None if is_ragged and not length else length for length in empty.shape[1:]]
        return tf.TensorSpec((size, *shape), dtype)

    return map_fields(spec, samples.take([]), pack=_sortable)


def _sortable(fields: Any) -> Any:
    try:
        sorted(fields if isinstance(fields, dict) else ())
    except TypeError:
        raise cd.ConversionError(
            f"tf.data sorts the keys of a dict, and cannot sort {list(fields)!r:.200}. "
            "Rename the columns to text, or pass stack=True."
        ) from None
    return fields


@functools.cache
def _checking(cls: type) -> type:
    """With a check in `__iter__`, and in `rebatch`, with which Keras begins to shard."""

    def checked(name: str) -> Callable[..., Any]:
        def call(dataset: Any, *arguments: Any, **options: Any) -> Any:
            dataset._crossdock_check()
            return getattr(cls, name)(dataset, *arguments, **options)

        return call

    return type(cls.__name__, (cls,), {name: checked(name) for name in ("__iter__", "rebatch")})


def _finished(
    dataset: Any,
    length: int | None,
    feed: _Feed,
    coding: Coding | None,
    *,
    batched: bool,
    local: bool = False,
) -> Any:
    # An iterator's end waits for the autotuner to wake, which can take as long as the epoch did.
    options = tf.data.Options()
    options.autotune.enabled = False
    if local or feed.state_dict()["world_size"] > 1:  # or tf.distribute would share these rows out again
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    if length is not None:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(length))
    dataset = dataset.with_options(options)
    dataset.__class__ = _checking(cast(type, type(dataset)))
    dataset._crossdock_check = feed.check
    dataset.coding, dataset.set_epoch = coding, feed.set_epoch
    dataset.state_dict, dataset.load_state_dict = feed.state_dict, feed.load_state_dict
    dataset.__crossdock_next_epoch__ = feed.__crossdock_next_epoch__
    dataset.__crossdock_follows__ = feed.__crossdock_follows__
    dataset._crossdock_batched = batched  # for when it is put again
    return dataset


def feed(samples: Samples, *, fixed_size: bool, local: bool) -> Any:
    """Single rows, or batches if the samples have a batch size. With `fixed_size` it is in their shape."""
    size, coding = samples.batch_size, samples.coding
    is_padded = size is not None and coding is not None and bool(coding.pad)  # each batch by itself
    signature = _signature(samples, size if is_padded and fixed_size else None)
    together = 1 if is_padded else max(_BLOCK_BYTES // (_row_bytes(samples) * (size or 1)), 1)

    def blocks(this: Any) -> Iterator[Any]:
        batches, left, most = this.indices(), count, 1
        while left:  # the first and last batches come alone, so that asking for a block marks how far it is
            some = list(itertools.islice(batches, max(min(most, left - 1), 1)))
            left, most = left - len(some), together if size else 1
            yield not left, samples.take(np.concatenate(some))

    source = _Feed(samples, blocks, **{} if size else {"batch_size": together, "rank": 0})
    count = source.batch_count
    elements = source.fetched_ahead(signature)
    if not is_padded:
        elements = elements.unbatch() if size is None else elements.rebatch(size, drop_remainder=fixed_size)
    length = len(samples) if size is None else count
    dataset = _finished(elements, length, source, coding, batched=size is not None, local=local)
    dataset._repr_html_ = samples._repr_html_
    return dataset


def feed_uneven(samples: Samples, sizes: Sequence[int], *, local: bool) -> Any:
    """Batches of the given sizes."""
    spans = list(itertools.pairwise([0, *itertools.accumulate(sizes)]))
    source = _Feed(samples, lambda _: ((s == spans[-1], samples.take(np.arange(*s))) for s in spans))
    batches = source.fetched_ahead(_signature(samples))
    return _finished(batches, len(sizes), source, samples.coding, batched=True, local=local)


def feed_stream(stream: SampleStream, *, fixed_size: bool) -> Any:
    """Rows or batches. Nothing is fetched ahead: an iterator could not end while it waits for the writer."""
    first, size = stream.first(), stream.batch_size
    if first is None:
        raise cd.ConversionError("the stream has no rows, and a tf.data Dataset needs their types.")

    def blocks(this: Any) -> Iterator[Any]:
        yield from this.arrays()
        if (made := reference()) is not None:
            made.coding = stream.coding

    feed, signature = _Feed(stream, blocks), _signature(first, size if fixed_size else None)
    with contextlib.suppress(cd.ArgumentValueError):
        feed.check()  # which settles the rank, as the length of a table does: the options depend on it
    elements = _generated(feed.on_demand, signature)
    dataset = _finished(
        elements if size else elements.unbatch(), None, feed, stream.coding, batched=bool(size)
    )
    reference = weakref.ref(dataset)  # TensorFlow keeps the generator for as long as the dataset lives
    return dataset
