"""A stream gives a model each row once, with codes that never change their meaning."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import streamed


def rows(name="stream", **options):
    with cd.resolver_context({"crossdock::Stream": cd.tabular.stream}):
        return cd.get(name, timeout=60, **options)


def words(*values):
    return pd.DataFrame(
        {"text": pd.Series(values, dtype=object), "category": pd.Categorical(values), "y": "k"}
    )


@settings(max_examples=40)
@given(st.lists(st.integers(0, 7), max_size=5), st.integers(1, 5), st.integers(1, 3), st.booleans())
def test_workers_share_out_the_batches_of_the_whole(lengths, size, workers, drop_last):
    whole = np.arange(sum(lengths))
    streamed(np.split(whole, np.cumsum(lengths))[:-1])
    expected = [whole[at : at + size].tolist() for at in range(0, len(whole), size)]
    expected = [batch for batch in expected if len(batch) == size or not drop_last]
    for worker in range(workers):
        batches = rows(batch_size=size, drop_last=drop_last).batches(worker=worker, workers=workers)
        assert [batch.tolist() for batch in batches] == expected[worker::workers]
        mine = [row for chunk in rows().batches(worker=worker, workers=workers) for row in chunk]
        assert mine == whole[worker::workers].tolist()


def test_shuffling_stays_within_a_chunk_and_depends_on_seed_and_epoch():
    streamed([np.arange(50), np.arange(50, 100)])
    first, again, later = (
        np.concatenate(list(rows(batch_size=8, shuffle=True, seed=1).batches(epoch))).tolist()
        for epoch in (0, 0, 1)
    )
    assert first == again != later
    assert first[:50] != sorted(first[:50]) == list(range(50))


def test_new_values_get_new_codes_and_old_ones_keep_theirs():
    streamed([words("m", "d"), words(None), words("a", "m")])
    stream = rows(label="y", missing=-1, batch_size=5)
    ((x, y),) = stream.batches()
    assert (x.tolist(), y.tolist()) == ([[1, 1], [0, 0], [-1, -1], [2, 2], [1, 1]], [0] * 5)
    assert stream.coding == rows(label="y").coding == cd.tabular.coding("stream", label="y")
    assert stream.coding.categories == {"text": ["d", "m", "a"], "category": ["d", "m", "a"]}
    streamed([words("a", "d")], "test")
    assert next(rows("test", label="y", like="stream").batches())[0].tolist() == [[2, 2], [0, 0]]


def test_the_coding_does_not_wait_for_the_end(store):
    with store.stream("stream") as writer:
        stream = rows(label="y")
        writer.write(words("b"))
        assert stream.coding.categories["text"] == ["b"]
        assert stream.first().arrays[0].shape == (1, 2)
        writer.write(words("a"))
        assert stream.coding.categories["text"] == ["b", "a"]


def test_with_like_a_new_value_is_an_error_that_names_its_chunk():
    streamed([words("a"), words("b")])
    with pytest.raises(cd.ConversionError, match=r"chunk 1: column 'text'.*'b'"):
        list(rows(label="y", like=cd.tabular.coding(words("a"), label="y")).batches())


def test_a_column_has_one_dtype_whichever_chunks_have_nulls():
    streamed([pa.table({"n": [1]}), pa.table({"n": pa.array([None], pa.int64())})])
    assert [batch["n"].dtype for batch in rows(missing="nan").batches()] == [np.float64] * 2


@pytest.mark.parametrize(
    ("later", "message"), [("x", "held numbers in an earlier chunk"), (1.5, "dtypes and shapes")]
)
def test_objects_that_change_their_kind_are_refused(later, message):
    streamed([pd.DataFrame({"o": pd.array([value], object)}, dtype=object) for value in (0, later)])
    with pytest.raises(cd.ConversionError, match=message):
        list(rows().batches())


def test_workers_of_one_reader_keep_in_step_with_a_bounded_writer():
    chunks = [words(*[f"w{number}"] * (1 + number % 2 * 20)) for number in range(12)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(streamed, chunks, limit=1)
        stream = rows(label="y", batch_size=4)
        shares = pool.map(lambda w: [x[:, 0] for x, _ in stream.batches(worker=w, workers=2)], range(2))
        codes = np.concatenate([batch for share in shares for batch in share])
        writing.result()
    assert np.bincount(codes.astype(int)).tolist() == [1, 21] * 6
    assert stream.coding.categories["text"] == [f"w{number}" for number in range(12)]
    assert rows(label="y").coding == stream.coding  # as the parent of a loader's workers asks
    with pytest.raises(cd.ConversionError, match="pass like="):
        _ = rows(label="text").coding
    assert rows(label="y", like=stream.coding).coding == stream.coding
    with pytest.raises(cd.ConversionError, match="would use it up"):
        cd.tabular.coding("stream", label="y")


def test_parallel_streams_are_coded_alike(store):
    streamed([words("a", "b")], "one")
    streamed([words("b"), words("c")], "two")
    store.assemble(["one", "two"], name="both")
    batches = rows("both", label="y")[1].batches()
    assert next(batches)[0].tolist() == [[1, 1]]
    with pytest.raises(cd.ConversionError, match=r"stream o\w+, chunk 1: .*'c'.*parallel streams follow"):
        next(batches)


@pytest.mark.parametrize(
    ("chunk", "message"), [(b"x", "bytes has no rows"), (np.ones(1), "label= is for tables")]
)
def test_options_that_do_not_suit_the_chunks_are_refused(chunk, message):
    streamed([chunk])
    with pytest.raises(cd.ConversionError, match=message):
        list(rows(label="y").batches())
