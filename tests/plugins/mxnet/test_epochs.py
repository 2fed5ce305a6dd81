"""Ranks share out an epoch of NDArrays, and other ranks resume it."""

import functools

import numpy as np
import pytest

from support import epochs


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize("name", ["table", "stream"])
def test_ranks_share_an_epoch_and_others_resume_it(store, name, shuffle):
    epochs.put_numbered(store, 50)
    make = functools.partial(store.get, name, framework="mxnet", label="y")
    epochs.check_ranks_share_the_rows(make, shuffle)
    epochs.check_resuming_on_other_ranks(make, shuffle)


def test_a_loaded_position_outlasts_a_look_and_a_group_needs_a_rank(store, monkeypatch):
    epochs.put_numbered(store, 50)
    make = functools.partial(store.get, "table", framework="mxnet", label="y")
    epochs.check_a_loaded_position_outlasts_a_look(make, 3)
    unsaid, auto = make(batch_size=4), make(batch_size=4, shuffle=True, rank="auto")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert epochs.rows_of(auto) == epochs.rows_of(make(batch_size=4, shuffle=True, rank=1, world_size=2))
    with pytest.raises(ValueError, match="rank='auto'"):
        epochs.rows_of(unsaid)
    assert len(list(make())) == 50


def test_a_tensor_comes_in_batches_of_the_dtype(get):
    batches = [batch.asnumpy() for batch in get(np.arange(5, dtype="u2"), batch_size=3, dtype="float32")]
    assert [(batch.dtype, batch.tolist()) for batch in batches] == [("f4", [0, 1, 2]), ("f4", [3, 4])]


def test_one_row_of_a_view_does_not_copy_the_others(store):
    view = store.view(store.put(epochs.numbered(50)), rows=[7, 3, 9])
    rows = store.get(view, framework="mxnet", label="y")
    assert [(x.asnumpy().tolist(), y) for x, y in (rows[1], rows[-1])] == [([1.5], 3), ([4.5], 9)]
    assert "arrays" not in vars(rows._samples)


def test_epochs_that_are_made_ahead_keep_their_order(store):
    epochs.check_epochs_that_are_made_ahead(store, "mxnet")
