"""Streams and partitions as tf.data Datasets."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import crossdock as cd
from support.pieces import ASSEMBLED, PIECES, STREAMED, assembled, streamed
from support.spreading import spread


def get(name, **options):
    return cd.get(name, framework="tensorflow", **options)


def joined(batches):
    return tuple(np.concatenate(field).tolist() for field in zip(*batches.as_numpy_iterator(), strict=True))


def test_a_live_stream_is_a_dataset_whose_coding_is_whole_after_a_pass():
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(streamed, limit=1)
        dataset = get("stream", stack=True, batch_size=2, timeout=60)
        assert dataset.coding.classes == ["no", "yes"]
        assert joined(dataset) == STREAMED
        writing.result()
    assert dataset.coding.classes == ["no", "yes", "maybe"]


def test_a_stream_gives_rows_by_default_and_can_be_replayed():
    dataset = get(streamed())
    for _ in range(2):
        assert list(dataset.as_numpy_iterator())[3] == ({"row": 3.0, "town": b"a"}, 2)
    arrays = get(streamed([np.eye(3, dtype="i2")]), batch_size=2, drop_last=True)
    assert arrays.element_spec == tf.TensorSpec((2, 3), tf.int16)
    assert len(list(arrays)) == 1


def test_a_failed_writer_is_not_an_end(store):
    with pytest.raises(KeyError), store.stream("stream") as writer:  # noqa: PT012
        writer.write(PIECES[0])
        raise KeyError("gone")
    with pytest.raises(tf.errors.OpError, match="failed after 1 chunks"):
        list(get("stream"))
    with pytest.raises(cd.ConversionError, match="no rows"):
        get(streamed([]))


def test_partitions_are_one_dataset_with_one_coding(memory_path):
    assert joined(get(assembled(), stack=True, batch_size=2)) == ASSEMBLED
    rows = get(assembled([np.ones((2, 1)), np.zeros((2, 2))], grid=(1, 2)))
    assert [row.numpy().tolist() for row in rows] == [[1, 0, 0]] * 2
    oid, (_, store) = spread(memory_path, PIECES, [0, 1])
    mine = store.get(oid, framework="tensorflow", stack=True, local=True, batch_size=9)
    assert joined(mine) == tuple(field[3:] for field in ASSEMBLED)
