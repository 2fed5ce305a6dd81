"""Streams and partitions as torch Datasets."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

import crossdock as cd
from support.pieces import ASSEMBLED, PIECES, STREAMED, assembled, streamed
from support.spreading import spread


def get(name, **options):
    return cd.get(name, framework="torch", **options)


def joined(batches):
    return tuple(torch.cat(field).tolist() for field in zip(*batches, strict=True))


def test_a_stream_is_an_iterable_dataset_of_rows_or_batches():
    rows = get(streamed(), label="label")
    assert isinstance(rows, IterableDataset)
    assert joined(DataLoader(rows, batch_size=2)) == STREAMED
    assert joined(get("stream", label="label", batch_size=2, device="cpu")) == STREAMED
    assert rows.coding.classes == ["no", "yes", "maybe"]
    assert [len(y) for _, y in get("stream", label="label", batch_size=2)] == [2, 2, 1]
    assert [(row["row"].item(), row["town"]) for row in get("stream")][3] == (3, "a")
    assert [row.tolist() for row in get(streamed([np.eye(2), np.ones((1, 2))]))] == [[1, 0], [0, 1], [1, 1]]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize(("start", "size"), [("fork", None), ("fork", 2), ("spawn", 2)])
def test_workers_give_each_row_of_a_live_bounded_stream_once(start, size):
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(streamed, PIECES * 4, limit=1)
        dataset = get("stream", label="label", batch_size=size, timeout=60)
        loader = DataLoader(dataset, None if size else 1, num_workers=2, multiprocessing_context=start)
        assert joined(loader) == (STREAMED[0] * 4, STREAMED[1] * 4)
        writing.result()


def test_partitions_are_one_dataset_with_one_coding():
    assert joined(DataLoader(get(assembled(), label="label"), batch_size=2)) == ASSEMBLED
    assert joined(get(assembled(), label="label", batch_size=2, device="cpu")) == ASSEMBLED
    blocks = get(assembled([np.ones((2, 1)), np.zeros((2, 2))], grid=(1, 2)))
    assert (len(blocks), blocks[1].tolist()) == (2, [1, 0, 0])


def test_a_host_gets_its_own_partitions_only_if_it_asks(memory_path):
    oid, (_, store) = spread(memory_path, PIECES, [0, 1])
    with cd.for_torch():
        with pytest.raises(cd.ConversionError, match="local=True"):
            store.get(oid, label="label")
        assert joined(store.get(oid, label="label", local=True, batch_size=9)) == tuple(
            f[3:] for f in ASSEMBLED
        )
