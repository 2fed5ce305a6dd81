"""Streams and partitions as gluon batches and Datasets."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crossdock as cd
from support.pieces import ASSEMBLED, PIECES, STREAMED, assembled, streamed
from support.spreading import spread


def get(name, **options):
    return cd.get(name, framework="mxnet", **options)


def joined(batches):
    return tuple(
        [row for part in field for row in part.asnumpy().tolist()] for field in zip(*batches, strict=True)
    )


def test_a_stream_is_an_iterable_of_batches():
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(streamed, limit=1)
        batches = get("stream", label="label", batch_size=2, timeout=60)
        assert joined(batches) == STREAMED
        writing.result()
    assert batches.coding.classes == ["no", "yes", "maybe"]
    assert [chunk.shape for chunk in get(streamed([np.eye(2), np.ones((1, 2))]))] == [(2, 2), (1, 2)]
    with pytest.raises(cd.ConversionError, match="int16"):
        list(get(streamed([np.ones(2, "i2")])))


def test_partitions_are_one_dataset_with_one_coding(memory_path):
    assert joined([get(assembled(), label="label")[:]]) == ASSEMBLED
    assert get(assembled([np.ones((2, 1)), np.zeros((2, 2))], grid=(1, 2)))[1].asnumpy().tolist() == [1, 0, 0]
    oid, (_, store) = spread(memory_path, PIECES, [0, 1])
    mine = store.get(oid, framework="mxnet", label="label", local=True, batch_size=9)
    assert joined(mine) == tuple(field[3:] for field in ASSEMBLED)
