"""Padded lists and windows are the same in any pieces, through any views, and filled on either side."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd


def padded(lists, fill, length=None, pad_side="right", pad_multiple=1):
    width = length or -(-max(map(len, lists)) // pad_multiple) * pad_multiple
    cut = [each[:width] for each in lists]
    rows = [[each, [fill] * (width - len(each))] for each in cut]
    return [sum(row[::-1] if pad_side == "left" else row, []) for row in rows]  # noqa: RUF017


def table(lists, first=0, kind=None):
    ids = pa.array(lists, kind or pa.list_(pa.int32()))
    return pa.table({"ids": ids, "tags": ids, "row": first + np.arange(len(lists))})


WAYS = st.sampled_from([{}, {"length": 4}, {"pad_multiple": 4}, {"length": 9000, "pad_multiple": 8}])


@settings(max_examples=60)
@given(
    pieces=st.lists(st.lists(st.lists(st.integers(0, 99), max_size=7), max_size=9), min_size=1, max_size=4),
    way=WAYS,
    side=st.sampled_from(["left", "right"]),
    form=st.sampled_from(["chunks", "concat", "views", "list views"]),
    batch_size=st.integers(1, 8),
    dtype=st.sampled_from([None, "int8"]),
)
def test_lists_and_a_label_of_lists_are_padded_as_asked(pieces, way, side, form, batch_size, dtype):
    lists, way = list(itertools.chain([[5]], *pieces)), way | {"pad_side": side}
    kind = pa.list_view(pa.int32()) if form == "list views" else None
    edges = itertools.pairwise([0, *itertools.accumulate(map(len, pieces), initial=1)])
    tables = [table(lists[start:stop], start, kind) for start, stop in edges]
    if form == "views":
        source = cd.concat([cd.view(cd.put(each), rows=slice(None, None, -1)) for each in tables])
    else:
        source = cd.concat(tables) if form == "concat" else cd.put(pa.concat_tables(tables))
    how = {"label": "tags", "pad": {"ids": -1, "tags": -100}, "dtype": dtype, "shuffle": True, "seed": 0}
    batches = list(cd.get(source, framework="numpy", batch_size=batch_size, **how | way))
    assert sum(len(y) for _, y in batches) == len(lists)
    for x, y in batches:
        own = [lists[row] for row in x["row"].tolist()]
        assert (x["ids"].tolist(), y.tolist()) == (padded(own, -1, **way), padded(own, -100, **way))


def test_a_coding_remembers_the_side_and_the_multiple():
    lists, way = [[1], [2, 3, 4], [], [5, 6]], {"pad_side": "left", "pad_multiple": 2}
    coding = cd.get(cd.put(cd.tabular.coding(table(lists), data="ids", pad=0, **way)))
    assert coding.transform([{"ids": each} for each in lists]).tolist() == padded(lists, 0, **way)
    with cd.connect().stream("flow") as writer:  # one batch of several chunks
        for each in lists:
            writer.write(table([each]))
    ((x,),) = cd.get("flow", framework="numpy", like=coding, batch_size=4)
    assert x.tolist() == padded(lists, 0, **way)
    with pytest.raises(cd.ArgumentValueError, match="made with pad_side='left'"):
        cd.get("flow", framework="numpy", like=coding, batch_size=4, pad_side="right")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad": 0, "pad_side": "start"}, "'left' or 'right'"),
        ({"pad": 0, "pad_multiple": 0}, "pad_multiple= takes a whole number"),
        ({"pad_side": "left"}, "pad_side= needs pad="),
        ({"pad": 0, "length": 10, "pad_multiple": 8}, "must be a multiple of pad_multiple=8"),
    ],
)
def test_padding_that_cannot_be_is_refused(options, message):
    with pytest.raises(cd.ArgumentValueError, match=message):
        cd.tabular.coding(table([[1], [2, 3]]), data="ids", **options)


@settings(max_examples=60)
@given(
    sizes=st.lists(st.integers(0, 12), min_size=2, max_size=5),
    window=st.integers(1, 8),
    step=st.integers(1, 5),
    skipped=st.integers(0, 3),
    tail=st.sampled_from([(), (3,), (5000,)]),
    dtype=st.sampled_from([None, "int32"]),
)
def test_windows_reach_across_pieces(sizes, window, step, skipped, tail, dtype):
    whole = np.arange((sum(sizes) + 11) * np.prod(tail, dtype=int)).reshape(-1, *tail)
    pieces = cd.concat(np.split(whole, np.cumsum(sizes)))
    windows = cd.view(cd.view(pieces, rows=slice(skipped, None)), window=window, step=step)
    expected = np.array([whole[at : at + window] for at in range(skipped, len(whole) - window + 1, step)])
    for source, rows in [(windows, expected), (cd.concat([expected[:1], windows]), [expected[0], *expected])]:
        how = {"batch_size": 3, "shuffle": True, "seed": 1, "dtype": dtype}
        samples = cd.tabular.samples(source, cd.default_resolver_context, **how)
        found = list(samples.batches())
        assert all(batch.flags.carray and batch.dtype == (dtype or "int64") for batch in found)
        assert np.array_equal(np.concatenate(found), np.array(rows)[samples.order()])
        assert np.array_equal(samples.take([-1, 0]), [rows[-1], rows[0]])
        with pytest.raises(IndexError):
            samples.take([len(rows)])
