"""A chunk of a stream is coded with what the earlier ones have shown, at a cost that they do not raise."""

import pickle

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from crossdock_tables._codings import coding as codings
from crossdock_tables._codings import growing
from support.pieces import streamed
from support.sameness import assert_same


def users(chunk):
    names = [f"u{chunk}-{row}" for row in range(5)]
    return pd.DataFrame({"user": [*names, "u0-0"], "y": [*names, "u0-0"]})


@pytest.mark.parametrize("label", ["y", ["y"]])
def test_the_values_of_earlier_chunks_are_not_gone_through_again(monkeypatch, label):
    worked = []

    def counted(function):
        return lambda coding: worked.append(len(coding.categories["user"])) or function(coding)

    monkeypatch.setattr(codings, "copied", counted(codings.copied))
    monkeypatch.setattr(growing, "copied", counted(growing.copied))
    streamed(map(users, range(20)))
    ((x, y),) = batches = cd.get("stream", framework="numpy", label=label, batch_size=120)
    expected = [code for chunk in range(20) for code in [*range(5 * chunk, 5 * chunk + 5), 0]]
    assert x.ravel().tolist() == y.ravel().tolist() == expected
    assert sum(worked) <= 6 * 100  # the notes see it at each doubling; once for each chunk would be 1,050
    assert batches.coding.transform({"user": "u19-4"}).tolist() == [[99]]


def test_the_coding_of_a_stream_stays_as_it_was_when_it_was_asked_for(store):
    with store.stream("stream") as writer:
        writer.write(users(0))
        batches = cd.get("stream", framework="numpy", label="y")
        next(reading := iter(batches))
        early = batches.coding
        writer.write(users(1))
        next(reading)
    assert (len(early.categories["user"]), len(early.classes)) == (5, 5)
    late = pickle.loads(pickle.dumps(batches)).coding
    assert late == batches.coding == cd.tabular.coding("stream", label="y")
    assert late.decode([9]) == ["u1-4"]


def test_a_whole_chunk_of_a_column_of_fractions_holds_no_integers():
    frame = pd.DataFrame({"at": [0.5, 1_700_000_030, None]})
    streamed([frame[:1], frame[1:]])
    for like in ({}, {"like": cd.tabular.coding(frame)}):
        _, (x,) = cd.get("stream", framework="numpy", stack=True, missing=0, **like)
        assert_same(x, np.float32([[1_700_000_030], [0]]))
