"""A small value that stands for a vast one is refused before it is expanded."""

import collections
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from crossdock._kernel import buffers
from crossdock._types.numpy.buffers import EndToEnd
from crossdock._types.python import extent
from support.corpus import objects
from support.processes import files_in
from support.sameness import assert_same

MIB = 1 << 20
TOO_MUCH = r"shared parts.*more than 100,000,000 values|more than 1,000,000 separate parts.*shared"


def doubled(levels, pair=lambda inner: [inner, inner]):
    value = 1
    for _ in range(levels):
        value = pair(value)
    return value


def with_attribute(value):
    ordered = collections.OrderedDict()
    ordered.note = value
    return ordered


def frozen(levels):
    return doubled(levels, lambda inner: frozenset([(0, inner), (1, inner)]))


@pytest.fixture
def little_memory():
    """The test may allocate 30 MiB, which no expansion stays within."""
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * MIB


REPEATING = {
    "lists": lambda: doubled(40),
    "too many parts": lambda: doubled(21),
    "dicts": lambda: doubled(40, lambda inner: {"a": inner, 2: inner}),
    "at two depths": lambda: doubled(30, lambda inner: (inner, [inner], inner)),
    "long lists": lambda: doubled(4, lambda inner: [inner] * 1000),
    "in a long list": lambda: [doubled(40), *range(1000)],
    "a long list in short ones": lambda: [[list(range(1000))] * 900] * 900,
    "in records": lambda: [{"x": doubled(40)}] * 1000,
    "wide records": lambda: [dict.fromkeys(map(str, range(20_000)))] * 20_000,
    "in a column": lambda: pd.Series(objects(doubled(40))),
    "in a set": lambda: frozen(30),
    "in a key": lambda: {frozen(30): 1},
    "in the key of a record": lambda: [{frozen(30): 1}] * 1000,
    "in an attribute": lambda: with_attribute(doubled(40)),
    "text": lambda: ["x" * MIB] * 30_000,
    "text in short lists": lambda: [["x" * MIB] * 900] * 900,
    "text in a column": lambda: objects(*["x" * MIB, None] * 50_000),
    "broadcast objects": lambda: np.broadcast_to(objects("x"), (10**6, 10**6)),
}


@pytest.mark.parametrize("kind", REPEATING)
def test_what_repeats_too_much_is_refused_unexpanded(store, little_memory, kind):
    with pytest.raises(cd.ConversionError, match=TOO_MUCH):
        store.put(REPEATING[kind]())
    assert files_in(store.path) == []


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"rows": [*rows, *range(1000)]}])
def test_the_limit_counts_repeats_alone(store, monkeypatch, wrap):
    monkeypatch.setattr(extent, "MAX_REPEATS", 100)
    for value in (wrap([[0] * 10] * 11), wrap([[0] * 10 for _ in range(100)])):
        assert store.get(store.put(value)) == value
    with pytest.raises(cd.ConversionError, match="repeat more than 100 values"):
        store.put(wrap([[0] * 10] * 12))


def test_pickle_keeps_the_sharing(store):
    got = store.get(store.put(doubled(40), allow_pickle=True), allow_pickle=True)
    for _ in range(39):
        assert got[0] is got[1]
        got = got[0]
    assert got == [1, 1]


def test_records_that_refer_to_their_list_are_refused(store, little_memory):
    records = [{"id": at} for at in range(20_000)]
    for record in records:
        record["all"] = records
    with pytest.raises(cd.ConversionError, match="contains itself"):
        store.put(records)


@pytest.mark.parametrize("length", [1, 1000])
def test_a_loop_in_a_dict_that_is_pickled_anyway_is_kept(store, length):
    looping = {slice: []}
    looping[slice].append(looping)
    got = store.get(store.put([looping] * length, allow_pickle=True), allow_pickle=True)[0]
    assert got[slice][0] is got


VAST = np.broadcast_to(1.0, (10**6, 10**6))
VIEWS = {
    "array": lambda: VAST,
    "one long row": lambda: np.broadcast_to(1.0, (1, 1, 10**12)),
    "windows": lambda: np.lib.stride_tricks.sliding_window_view(np.ones(10**6), 500_000),
    "masked": lambda: np.ma.MaskedArray(VAST),
    "frame": lambda: pd.DataFrame(np.broadcast_to(1.0, (10**11, 3)), copy=False),
    "memoryview": lambda: memoryview(VAST),
    "buffer of a Node": lambda: cd.Node("test::Raw", buffers={"data": VAST}),
    "stacked objects": lambda: objects(VAST, VAST),
    "ragged objects": lambda: objects(*[np.ones(10**6), np.ones(1)] * 1000),
}


@pytest.mark.parametrize("kind", VIEWS)
def test_a_view_that_has_no_room_is_refused_uncopied(little_memory, kind):
    with pytest.raises(cd.StoreFull, match=r"is full: [\d,]{13,} bytes are needed"):
        cd.connect(limit="64MiB").put(VIEWS[kind]())


@pytest.mark.parametrize("step", [1, 8, 50, 1000])
def test_any_range_of_a_view_or_of_many_arrays_has_the_right_bytes(monkeypatch, step):
    monkeypatch.setattr(buffers, "STEP", step)
    view = np.arange(120, dtype="u2").reshape(2, 3, 4, 5)[::-1, :, 1:].transpose(0, 2, 3, 1)
    arrays = [view[0], view[0, :0], view[1, 0], view.copy(), view[:0], view[1, 1, ::2], view, view[:0]]
    for buffer, whole in (
        (buffers.array_buffer(view), view.tobytes()),
        (EndToEnd(arrays), b"".join(array.tobytes() for array in arrays)),
    ):
        assert buffer.nbytes == len(whole)
        for start in range(0, len(whole), 7):
            for stop in range(len(whole), start, -53):
                assert b"".join(buffer.parts(start, stop)) == whole[start:stop]


def test_a_view_with_long_rows_is_stored_without_a_whole_copy(store):
    view = np.broadcast_to(np.arange(2 * MIB)[::-1], (2, 2, 2 * MIB))
    tracemalloc.start()
    oid = store.put(view)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.nbytes / 2
    assert_same(store.get(oid), view)
