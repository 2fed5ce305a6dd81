"""`sample=` and `shuffle="length"`: what an epoch holds, on any ranks and workers, and after any resume."""

import collections
import itertools
import json
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from crossdock_tables._batches import mixing
from crossdock_tables._batches.draws import Mixed, Sources, alias_table
from support.draws import JOBS, KINDS, sources, table
from support.epochs import dealt


def get(source, **options):
    how = {"framework": "numpy", "label": "y", "features": ["row", "ids"], "pad": -1, "seed": 3}
    return cd.get(source, **how | {"batch_size": 1000} | options)


def rows_of(batches):
    return [x["row"].tolist() for x, _ in batches]


def epoch_of(batches):
    return np.array([row for batch in rows_of(batches) for row in batch], int)


def assert_in_every_prefix(groups, shares):
    counts = (np.asarray(groups)[:, None] == np.arange(len(shares))).cumsum(axis=0)
    assert np.abs(counts - np.arange(1, len(groups) + 1)[:, None] * np.asarray(shares)).max() < 1 + 1e-6


def assert_over_the_run(groups, shares):
    """A source is rounded up or down in each epoch, and those roundings cancel."""
    counts = np.bincount(groups, minlength=len(shares))
    assert np.abs(counts - len(groups) * np.asarray(shares)).max() < 4


def assert_dealt_like_cards(drawn, rows):
    deals = [drawn[at : at + len(rows)].tolist() for at in range(0, len(drawn), len(rows))]
    assert all(len(set(deal)) == len(deal) and set(deal) <= set(rows) for deal in deals)


@pytest.mark.parametrize("kind", [*KINDS, "odd shares"])
@settings(max_examples=10)
@given(
    sizes=st.tuples(st.integers(30, 60), st.integers(1, 30), st.integers(1, 30)),
    draws=st.none() | st.integers(60, 200) | st.integers(1, 9),
    epoch=st.integers(0, 2),
    jobs=st.lists(JOBS, min_size=3, max_size=4),
)
def test_jobs_of_any_shape_go_on_from_each_other_in_every_kind_of_draw(kind, sizes, draws, epoch, jobs):
    source, how = sources(*sizes), KINDS.get(kind, {"sample": [0.9 - np.pi / 10, 0.1, np.pi / 10]})
    how, jobs = how | ({} if kind == "length" else {"draws": draws}), [dict(job) for job in jobs]
    if kind == "length":  # whose steps must stay equal
        step = 12
        jobs = [job | {"batch_size": step // job["world_size"]} for job in jobs]
    alone = get(source, **how, batch_size=12)
    epochs = [epoch_of(alone) for _ in range(epoch + 1)]
    order, all_drawn = epochs[-1].tolist(), np.concatenate(epochs)
    assert len(order) == (how.get("draws") or sum(sizes))

    labels, origins = cd.get(source)["y"].to_numpy(), np.arange(3).repeat(sizes)
    if kind in ("balanced", "shares", "odd shares"):
        groups = np.unique(labels, return_inverse=True)[1] if kind == "balanced" else origins
        count = groups.max() + 1
        shares = [1 / count] * count if kind == "balanced" else how["sample"]
        assert_in_every_prefix(groups[order], shares)
        assert kind != "balanced" or np.ptp(np.bincount(groups[all_drawn], minlength=count)) <= 1
        for group in range(count):
            assert_dealt_like_cards(all_drawn[groups[all_drawn] == group], np.flatnonzero(groups == group))
    elif kind == "weights":
        assert (all_drawn % 3).all()
    elif kind == "length":
        assert sorted(order) == list(range(sum(sizes)))

    state, done = None, 0
    for number, job in enumerate(jobs, 1):
        workers, steps = job.pop("workers"), job.pop("steps")
        for rank in range(job["world_size"]):
            batches = get(source, **how | job, rank=rank, seed=3 if state is None else None)
            batches.set_epoch(epoch) if state is None else batches.load_state_dict(state)
            copies = [pickle.loads(pickle.dumps(batches)) for _ in range(workers)]
            shares = [rows_of(each.begin(at, workers).arrays()) for at, each in enumerate(copies)]
            expected = dealt(order, order[done:], rank, **job)
            assert shares == [expected[at::workers] for at in range(workers)]
            steps = len(expected) if number == len(jobs) else steps
            assert rows_of(itertools.islice(batches, steps)) == expected[:steps]
        if done + steps * job["batch_size"] * job["world_size"] >= len(order):
            break
        state = json.loads(json.dumps(batches.state_dict()))
        done += steps * job["batch_size"] * job["world_size"]
        assert (state["epoch"], state["rows"]) == (epoch, done)


@pytest.mark.parametrize("kind", ["uniform", "balanced", "shares", "weights"])
def test_a_long_epoch_is_the_same_from_any_position_and_differs_by_seed_and_epoch(kind):
    source, how = sources(40_000, 7, 300), KINDS[kind] | {"draws": 100_003, "features": ["row"], "pad": None}
    how |= {"stack": False}
    batches = get(source, **how)
    first, second = epoch_of(batches), epoch_of(batches)
    for other in (second, epoch_of(get(source, **how, seed=4))):
        assert (first != other).mean() > 0.5
    for start in (1, 32_767, 65_539, 100_002):
        resumed = get(source, **how, batch_size=777)
        resumed.load_state_dict(
            batches.state_dict() | {"epoch": 1, "rows": start, "batches": -(-start // 1000)}
        )
        assert np.array_equal(epoch_of(resumed), second[start:])


@pytest.mark.parametrize("kind", ["uniform", "balanced", "shares", "weights"])
def test_an_epoch_too_long_to_list_starts_and_resumes(kind):
    batches = get(sources(5, 6, 7), **KINDS[kind], draws=10**15, batch_size=10)
    assert len(batches) == 10**14
    batches.load_state_dict(batches.state_dict() | {"epoch": 9, "rows": 10**15 - 20, "batches": 10**14 - 2})
    assert len(epoch_of(batches)) == 20


def test_uniform_draws_are_independent():
    drawn = epoch_of(get(cd.put(table([0] * 10)), sample="uniform", draws=50_000))
    pairs = np.bincount(drawn[:-1] * 10 + drawn[1:], minlength=100)
    assert 60 < ((pairs - 500) ** 2 / 500).sum() < 140  # chi-squared, with 99 degrees of freedom


@pytest.mark.parametrize(
    "weights",
    [
        [1],
        [0, 0, 5],
        [3] * 7,
        [0.1] * 10,
        [1e308, 1e308, 0],
        [5e-324, 0],
        [1, 1, 1, 0, 2],
        np.arange(1000) ** 9.0,
    ],
)
def test_the_alias_table_gives_each_row_its_weight(weights):
    weights = np.array(weights, float)
    cells, expected = alias_table(weights), weights / weights.max()
    own = cells["own"].astype(float).clip(0, 1)
    found = own + np.bincount(cells["other"], 1 - own, len(weights))
    np.testing.assert_allclose(found, expected / expected.sum() * len(weights), rtol=1e-6)


@pytest.mark.parametrize("library", [pa.table, pd.DataFrame])
def test_rows_come_in_proportion_to_an_expression_over_any_columns_of_a_view(library):
    columns = {"row": np.arange(6), "kind": list("aabbcc"), "cost": [1.0, 2, 3, 0, 4, 9], "y": [0] * 6}
    view = cd.view(cd.put(library(columns)), rows=[4, 3, 2, 1, 0])
    weight = pc.if_else(pc.field("kind") == "a", pc.field("cost") * 2, pc.field("cost"))
    how = {"features": ["row"], "pad": None, "stack": False, "draws": 130_000}
    drawn = epoch_of(get(view, sample=weight, **how))
    np.testing.assert_allclose(np.bincount(drawn), [20_000, 40_000, 30_000, 0, 40_000], rtol=0.02)
    assert set(epoch_of(get(view, sample=pc.field("kind") == "b", **how))) == {2, 3}


def test_two_long_sets_of_values_are_not_taken_for_each_other():
    source = cd.put(table([0] * 100))
    for odd in (50, 51):
        chosen = pc.field("row").isin([*range(-30, 0), odd, *range(100, 130)])
        assert set(epoch_of(get(source, sample=chosen))) == {odd}


SHARES = [
    [0.7, 0.3],
    [1 / 3] * 3,
    [0.7, 0.1, 0.1, 0.1],
    [0.5] + [0.01] * 50,
    [0.999] + [0.0002] * 5,
    [0.5, 0.25 - np.pi / 1e5, 0.25, np.pi / 1e5],
    *(np.random.default_rng(count).dirichlet([1.5] * count).tolist() for count in (2, 3, 5, 12, 40)),
]


@pytest.mark.parametrize("shares", SHARES)
def test_shares_hold_to_within_one_row_in_every_prefix(shares):
    assert_in_every_prefix(Mixed(140_001, Sources([50] * len(shares), shares, 0), 5)[:] // 50, shares)


@settings(max_examples=40)
@given(
    parts=st.lists(st.integers(1, 4) | st.floats(0.5, 40), min_size=1, max_size=25),
    draws=st.integers(1, 400),
    epoch=st.integers(0, 10**6),
    seed=st.integers(0, 9),
)
def test_any_shares_hold_across_the_cuts_of_short_blocks_and_over_epochs(parts, draws, epoch, seed):
    shares = (np.array(parts) / sum(parts)).tolist()
    with mock.patch.multiple(mixing, _BLOCK=1, _ROWS_BY_SOURCE=1):
        decks = Sources([500] * len(shares), shares, seed)
    for each in (epoch, epoch + 1):
        assert_in_every_prefix(Mixed(draws, decks, each)[:] // 500, shares)
    short = [Mixed(draws % 5 + 1, decks, epoch + each)[:] // 500 for each in range(20)]
    assert_over_the_run(np.concatenate(short), shares)


@pytest.mark.parametrize("shares", [[0.97, 0.02, 0.01], [0.9 - np.pi / 100, 0.1, np.pi / 100]])
@pytest.mark.parametrize("draws", [1, 7])
def test_a_source_with_less_than_a_row_of_each_epoch_has_its_share_of_the_run(shares, draws):
    batches = get(sources(4, 4, 4), sample=shares, draws=draws, features=["row"], pad=None, stack=False)
    drawn = np.concatenate([epoch_of(batches) for _ in range(700 // draws)])
    assert_over_the_run(drawn // 4, shares)
    for source in range(3):
        assert_dealt_like_cards(drawn[drawn // 4 == source], range(4 * source, 4 * source + 4))


@pytest.mark.parametrize(
    ("sample", "ranks", "expected"),
    [
        ("balanced", 2, 0.5),
        ([1, 0, 1], 2, 0.5),
        ([3, 0, 1], 4, 0.25),
        ([np.pi / 5, 0.75 - np.pi / 5, 0.25], 4, 0.25),
    ],
)
def test_no_rank_is_dealt_one_class_or_source_alone(sample, ranks, expected):
    source = cd.concat([table([0] * 40), table([0] * 10, 40), table([1] * 5, 50)])
    for rank in range(ranks):
        drawn = epoch_of(get(source, sample=sample, draws=8000, rank=rank, world_size=ranks))
        assert abs((drawn >= 50).mean() - expected) < 0.125


def test_a_source_with_no_share_gives_no_row_and_tensors_mix_too():
    source = cd.concat([cd.put(np.zeros((size, 2)) + at) for at, size in enumerate([3, 4, 0, 5])])
    (batch,) = cd.get(source, framework="numpy", sample=[0.25, 0, 0, 0.75], batch_size=20)
    assert collections.Counter(batch[:, 0].tolist()) == {0: 3, 3: 9}


def test_epochs_shorter_than_the_classes_reach_them_all():
    batches = get(cd.put(table(np.arange(60) // 2)), sample="balanced", draws=7)
    drawn = np.concatenate([epoch_of(batches) for _ in range(60)])
    assert set(np.bincount(drawn)) == {7}


def test_a_part_balances_the_classes_that_it_has():
    frame = pd.DataFrame({"row": np.arange(40), "y": ["a"] * 25 + ["b"] * 5 + ["c"] * 10})
    train, _ = cd.split(cd.put(frame), [30, 10], time="row")
    ((_, y),) = get(train, sample="balanced", features=["row"], pad=None)
    assert np.bincount(y).tolist() == [15, 15]


@pytest.mark.parametrize("dtype", ["bool", "float16", "float64", "uint8"])
def test_a_label_of_several_columns_or_of_whole_floats_has_classes(dtype):
    y = np.array([[0, 0]] * 9 + [[0, 1], [1, 0]], dtype)
    frame = pd.DataFrame({"row": np.arange(11), "a": y[:, 0], "b": y[:, 1]})
    how = {"features": ["row"], "pad": None, "sample": "balanced", "draws": 30, "label_dtype": dtype}
    ((_, found),) = get(cd.put(frame), label=["a", "b"], **how)
    assert np.unique(found, axis=0, return_counts=True)[1].tolist() == [10, 10, 10]


def test_batches_by_length_have_little_padding_and_come_in_any_order():
    lengths = np.random.default_rng(0).lognormal(3, 0.8, 10_007).astype(int)
    part, _ = cd.split(cd.put(table([0] * len(lengths), lengths=lengths)), [0.9, 0.1])
    batches = get(part, shuffle="length", batch_size=32)
    first, second = ([x for x, _ in batches] for _ in range(2))
    assert sum((x["ids"] < 0).sum() for x in first) < 0.1 * sum(x["ids"].size for x in first)
    widths = [x["ids"].shape[1] for x in first]
    assert abs(np.corrcoef(np.argsort(widths), np.arange(len(widths)))[0, 1]) < 0.2
    assert len({frozenset(x["row"].tolist()) for x in first + second}) > 1.9 * len(first)


def test_drop_last_by_length_does_not_always_drop_the_longest():
    batches = get(
        cd.put(table([0] * 10, lengths=np.arange(10))), shuffle="length", batch_size=4, drop_last=True
    )
    assert {row for _ in range(5) for row in epoch_of(batches)} == set(range(10))


@pytest.mark.parametrize(
    ("saved", "loaded"),
    [
        *itertools.permutations([*KINDS.values(), {"shuffle": True}], 2),
        ({"sample": [2, 1, 1]}, {"sample": [1, 2, 1]}),
        ({"sample": pc.field("row")}, {"sample": pc.field("weight")}),
        ({"sample": "balanced"}, {"sample": "balanced", "draws": 7}),
        ({"shuffle": "length"}, {"shuffle": "length", "batch_size": 3}),
    ],
)
def test_a_position_in_another_order_is_refused(saved, loaded):
    source = sources(4, 4, 4)
    next(iter(batches := get(source, **{"batch_size": 2} | saved)))
    with pytest.raises(cd.ArgumentValueError, match="middle of an epoch with"):
        get(source, **{"batch_size": 2} | loaded).load_state_dict(batches.state_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": "balance"}, "Did you mean 'balanced'"),
        ({"sample": "uniform", "shuffle": True}, "shuffle=True cannot"),
        ({"sample": "uniform", "batch_size": None}, "needs batch_size="),
        ({"draws": 5}, "needs sample="),
        ({"sample": "uniform", "draws": 0}, "draws= takes a whole number"),
        ({"sample": "uniform", "draws": 10**30}, "at most"),
        ({"sample": 0.5}, "a list of shares"),
        ({"sample": {"a": 1}}, "a list of shares"),
        ({"sample": [0.5, 0.5]}, "2 shares, but the concat has 3"),
        ({"sample": [0.7, 0.2, 0]}, "add up to 0.9"),
        ({"sample": [1.5, -0.5, 0]}, "0 or more"),
        ({"sample": [np.nan, 1, 0]}, "0 or more"),
        ({"sample": [10**7, 1, 0]}, "at least 1e-06"),
        ({"sample": [1, 1, 1]}, "source 2 of the concat has no rows"),
        ({"sample": pc.field("wieght")}, "wieght"),
        ({"sample": pc.field("ids")}, "a weight is a number"),
        ({"sample": pc.field("row") - 2}, "gives -2.0 in row 0"),
        ({"sample": pc.sqrt(pc.field("row") - 1.0)}, "a null or NaN in row 0"),
        ({"sample": pc.field("row") * 0}, "no row a weight above 0"),
        ({"sample": "balanced", "label": None}, "needs a label"),
        ({"sample": "balanced", "label": None, "keep": ["y"]}, "needs a label"),
        ({"sample": "balanced", "label": "ids", "features": ["row"], "pad": {"ids": 0}}, "padded lists"),
        ({"shuffle": "length", "features": ["row"], "pad": None}, "column of lists"),
    ],
)
def test_what_cannot_be_drawn_is_refused_by_the_get(options, message):
    with pytest.raises(cd.CrossdockError, match=message):
        get(sources(4, 4, 0), **options)


def test_sources_that_have_no_such_draw_say_why():
    concat = sources(4, 4, 4)
    for made in (cd.view(concat, rows=slice(1, None)), cd.split(concat, [0.5, 0.5])[0], cd.put(table([0]))):
        with pytest.raises(cd.ConversionError, match="concat last"):
            get(made, sample=[1, 1, 1])
    with pytest.raises(cd.ConversionError, match=r"holds 0\.5"):
        get(cd.put(table([1, 0.5])), sample="balanced")
    with pytest.raises(cd.ConversionError, match="needs the columns of a table"):
        cd.get(cd.put(np.zeros(4)), framework="numpy", batch_size=2, sample=pc.field("w"))
    empty = cd.put(np.zeros(0))
    assert list(cd.get(empty, framework="numpy", batch_size=2, sample="uniform")) == []
    with pytest.raises(cd.ConversionError, match="no rows"):
        cd.get(empty, framework="numpy", batch_size=2, sample="uniform", draws=2)
    with cd.connect().stream("flow") as writer:
        writer.write(table([0, 1]))
    for how in KINDS.values():
        with pytest.raises(cd.ConversionError, match="chunk after chunk"):
            get("flow", **how)


def test_windows_of_a_table_are_drawn_by_their_last_input_row():
    frame = pd.DataFrame({"row": np.arange(9), "y": [0, 0, 0, 0, 1, 0, 0, 0, 0]})
    windows, how = cd.view(cd.put(frame), window=3, step=1), {"features": ["row"], "pad": None, "draws": 8}
    ((x, _),) = get(windows, sample=pc.field("row") == 5, **how)
    assert x[:, :, 0].tolist() == [[3, 4, 5]] * 8
    ((_, y),) = get(windows, sample="balanced", **how)
    assert y.sum() == 4


@pytest.mark.parametrize("kind", ["uniform", "balanced", "weights", "length"])
def test_joined_columns_are_drawn_from_like_any_others(kind):
    right = cd.put(table([0, 1, 1, 1, 0]))
    joined = cd.join(cd.put(pa.table({"row": [4, 2, 2, 7, 1]})), right, on="row", how="inner")
    copy, how = cd.put(cd.get(joined)), KINDS[kind] | {"batch_size": 2}
    assert listed_fields(get(joined, **how)) == listed_fields(get(copy, **how)) != []


def listed_fields(batches):
    return [cd.tabular.map_fields(np.ndarray.tolist, batch) for batch in batches]
