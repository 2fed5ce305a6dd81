"""What ranks and resuming promise in every framework, checked on a table whose label numbers its rows."""

import itertools
import json

import numpy as np
import pandas as pd


def numbered(rows):
    return pd.DataFrame({"x": np.arange(rows, dtype="f4") / 2, "y": np.arange(rows)})


def put_numbered(store, rows, chunk=7):
    """The same rows as "table" and as "stream"."""
    store.put(numbered(rows), name="table")
    with store.stream("stream") as writer:
        for start in range(0, rows, chunk):
            writer.write(numbered(rows)[start : start + chunk])


def _listed(tensor):
    return (tensor.asnumpy() if hasattr(tensor, "asnumpy") else np.asarray(tensor)).ravel().tolist()


def rows_of(batches, most=None):
    """The rows of one pass over (x, y) batches, or of its first batches. Each x must be that of its y."""
    rows = []
    for x, y in itertools.islice(batches, most):
        assert [2 * value for value in _listed(x)] == _listed(y)
        rows += _listed(y)
    return rows


def dealt(order, rest, rank, batch_size, world_size, remainder, drop_last):
    """The batches of a rank, worked out on plain lists."""
    if remainder == "pad":
        rest = rest + (order * world_size)[: -len(rest) % world_size]
    elif remainder == "drop":
        rest = rest[: len(rest) - len(rest) % world_size]
    mine = rest[rank::world_size]
    batches = [mine[at : at + batch_size] for at in range(0, len(mine), batch_size)]
    return [batch for batch in batches if len(batch) == batch_size or not drop_last]


def plain(state):
    return json.loads(json.dumps(state))


def check_ranks_share_the_rows(make, shuffle):
    """`make(**options)` gives batches of 50 rows."""
    for remainder, sizes in {"pad": [17] * 3, "drop": [16] * 3, "uneven": [17, 17, 16]}.items():
        how = {"batch_size": 4, "shuffle": shuffle, "world_size": 3, "remainder": remainder}
        shares = [rows_of(make(rank=rank, **how)) for rank in range(3)]
        assert list(map(len, shares)) == sizes
        assert len(set(itertools.chain(*shares))) == min(sum(sizes), 50)
        assert (shares[0] == sorted(shares[0])) == (not shuffle)


def check_resuming_on_other_ranks(make, shuffle):
    """Two ranks stop in their second epoch, and three go on with another batch size."""
    before = [make(batch_size=4, shuffle=shuffle, seed=5, rank=rank, world_size=2) for rank in range(2)]
    seen = []
    for batches in before:
        rows_of(batches)
        seen += rows_of(batches, 2)
    state = plain(before[0].state_dict())
    assert (state["epoch"], state["rows"], state) == (1, 16, before[1].state_dict())
    following = []
    for rank in range(3):
        batches = make(batch_size=5, shuffle=shuffle, rank=rank, world_size=3, remainder="uneven")
        batches.load_state_dict(state)
        seen += rows_of(batches)
        following.append(rows_of(batches))
    assert sorted(seen) == list(range(50))
    alone = make(batch_size=50, shuffle=shuffle, seed=5)
    alone.set_epoch(2)
    order = rows_of(alone)
    assert following == [order[rank::3] for rank in range(3)]


def check_a_loaded_position_outlasts_a_look(make, stop, read=lambda batches: batches):
    """A job has stopped after `stop` batches of its second epoch. `read(batches)` is what the loop reads."""
    unbroken, resumed = (make(batch_size=4, shuffle=True, seed=seed) for seed in (5, 6))
    rows_of(unbroken)
    rows_of(going := iter(unbroken), stop)
    state = plain(unbroken.state_dict())
    rest, following, loop = rows_of(going), rows_of(unbroken), read(resumed)
    for announces in (False, True):
        resumed.load_state_dict(state)
        assert rows_of(loop, 1) == rows_of(loop, 1) == rest[:4]
        if announces:
            resumed.set_epoch(1)
        assert [rows_of(loop), rows_of(loop)] == [rest, following]
    resumed.load_state_dict(state)
    assert [rows_of(loop, 5), rows_of(loop)] == [rest[:20], following]


def check_epochs_that_are_made_ahead(store, framework):
    """The table is large enough for a thread to shuffle it."""
    rows = 300_000
    how = {"label": "y", "stack": True, "batch_size": 20_000, "shuffle": True, "seed": 4}
    batches = store.get(store.put(numbered(rows)), framework=framework, **how)
    for epoch in range(2):
        found = rows_of(batches)
        assert found == np.random.default_rng([4, epoch]).permutation(rows).tolist()
