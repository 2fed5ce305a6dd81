"""No row of the source is in two parts, and each part is a fair sample."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import assembled

SEEDS = st.integers(0, 2**64 - 1)


def held(parts):
    """The numbers in each part of a source that holds its row numbers."""
    values = map(cd.get, parts)
    return [np.ravel(value if isinstance(value, np.ndarray) else value["n"]).tolist() for value in values]


def assert_apart(parts):
    assert all(parts)
    assert sum(len(set(part)) for part in parts) == len(set().union(*parts))


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 15), min_size=8, max_size=40).filter(lambda rows: len({r % 8 for r in rows}) > 3),
    st.sets(st.sampled_from(["stratify", "group"])) | st.just({"time"}),
    st.sampled_from(["alone", "reversed", "part"]),
    SEEDS,
)
def test_the_repeats_of_a_row_stay_in_one_part(rows, options, chain, seed):
    source = np.arange(16) if chain != "part" else cd.split(np.arange(20), [16, 4], time=np.arange(20))[0]
    view = cd.view(source, rows=rows)
    if chain == "reversed":
        view, rows = cd.view(view, rows=slice(None, None, -1)), rows[::-1]
    keys = {"stratify": np.arange(len(rows)) % 2, "group": np.array(rows) % 8, "time": rows}
    how = {option: keys[option] for option in options} | {"seed": seed}
    parts = held(cd.split(view, [0.5, 0.3, 0.2], **how))
    assert_apart(parts)
    assert sorted(np.concatenate(parts)) == sorted(rows)
    for fold in cd.folds(view, 3, **how):
        assert_apart(held(fold))


def test_a_part_with_repeats_and_added_columns_is_split_again():
    oversampled = cd.view(pd.DataFrame({"n": range(40)}), rows=np.arange(120) % 40)
    train, _ = cd.split(oversampled, [0.75, 0.25])
    parts = held(cd.split(cd.view(train, add={"m": np.arange(90)}), [0.5, 0.5]))
    assert_apart(parts)
    assert list(map(len, parts)) == [45, 45]


@pytest.mark.parametrize("total", [100, 20_000])
def test_oversampled_rows_are_stratified_too(total):
    frame = pd.DataFrame({"n": range(total), "fraud": np.arange(total) < total // 10})
    oversampled = cd.view(frame, rows=np.r_[np.arange(total), np.tile(np.arange(total // 10), 8)])
    parts = cd.split(oversampled, [0.8, 0.2], stratify="fraud")
    assert_apart(held(parts))
    found = cd.get(parts[1])["fraud"].value_counts()
    assert abs(found - total * 0.9 * 0.2).max() <= (1 if total == 100 else 9)


def test_rows_that_repeat_are_held_out_as_often_as_others():
    view = cd.view(np.arange(50), rows=np.r_[np.arange(50), np.tile(np.arange(10), 5)])
    for how in ({}, {"stratify": np.zeros(100)}):
        rows = [row for seed in range(30) for row in set(held(cd.split(view, [80, 20], seed=seed, **how))[1])]
        assert 40 < sum(row < 10 for row in rows) < 80


def test_groups_that_have_a_row_in_common_stay_together():
    view = cd.view(np.arange(8), rows=[0, 1, 1, 2, 2, 3, 4, 5, 5, 6, 7])
    groups = [2, 2, 1, 1, 0, 0, 3, 3, 4, 4, 5]
    for seed in range(5):
        parts = held(cd.split(view, [0.4, 0.3, 0.3], group=groups, seed=seed))
        assert sorted(parts) == [[0, 1, 1, 2, 2, 3], [4, 5, 5, 6], [7]]


def test_a_seed_keeps_a_split_that_left_the_repeats_together():
    rows = [*range(19), 0]
    assert held(cd.split(cd.view(np.arange(20), rows=rows), [0.75, 0.25], seed=1))[1] == [9, 10, 11, 12, 14]


def test_repeats_that_cannot_stay_together_are_refused():
    view = cd.view(np.arange(2), rows=[0, 1] * 3)
    with pytest.raises(cd.ArgumentValueError, match=r"repeats of a row .* \(2\) than the 3 parts"):
        cd.folds(view, 3)
    for divide in (lambda **how: cd.split(view, [3, 3], **how), lambda **how: cd.folds(view, 2, **how)):
        with pytest.raises(cd.ArgumentValueError, match=r"repeats a row, and time=.*put\(view\)"):
            divide(time=range(6))
    assert held(cd.split(cd.put(view), [3, 3], time=range(6))) == [[0, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize("option", [None, "stratify", "group", "time"])
@pytest.mark.parametrize(
    "make",
    [
        lambda source: cd.view(source, window=3, step=2),
        lambda source: cd.view(cd.view(source, window=3, step=1), rows=[*range(18, -1, -2), 20, 21]),
        lambda source: cd.view(source, rows=np.arange(24) % 12 + np.arange(24) // 12, window=2),
        lambda source: cd.view(cd.view(source, window=2, step=1), window=2),
    ],
    ids=["plain", "chosen", "of repeats", "of windows"],
)
def test_a_split_of_overlapping_windows_is_refused(make, option):
    windows = make(np.arange(25))
    how = {option: np.arange(len(cd.get(windows))) // 2} if option else {}
    with pytest.raises(cd.ArgumentValueError, match=r"windows overlap.*Split the series first"):
        cd.split(windows, [0.5, 0.5], **how)
    with pytest.raises(cd.ArgumentValueError, match="windows overlap"):
        cd.folds(windows, 2, **how)


def test_windows_are_split_where_no_row_gets_into_two_parts():
    overlapping = cd.view(np.arange(40), window=4, step=1)
    within_tens = cd.view(overlapping, rows=np.arange(37) % 10 < 7)
    for parts in (
        cd.split(cd.view(np.arange(40), window=4), [0.5, 0.5]),
        cd.split(cd.view(overlapping, rows=[8, 0, 4, 8, 0, 20]), [0.5, 0.5]),
        cd.split(overlapping, [0.5, 0.5], time=range(37), gap=3),
        *cd.folds(overlapping, 2, time=range(37), gap=3),
        cd.split(within_tens, [0.5, 0.5], group=np.arange(28) // 7),
    ):
        assert_apart(held(parts))
    with pytest.raises(cd.ArgumentValueError, match="windows overlap"):
        cd.split(overlapping, [0.5, 0.5], time=range(37), gap=2)


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 5), st.none() | st.integers(1, 6), st.booleans())
def test_a_window_of_a_part_holds_consecutive_rows(seed, size, step, in_partitions):
    series = np.arange(60)
    part = cd.split(assembled(np.split(series, [25])) if in_partitions else series, [0.8, 0.2], seed=seed)[0]
    rows = cd.get(part)
    runs = np.split(rows, 1 + np.flatnonzero(np.diff(rows) > 1))
    expected = [
        run[at : at + size].tolist() for run in runs for at in range(0, len(run) - size + 1, step or size)
    ]
    assert cd.get(cd.view(part, window=size, step=step)).tolist() == expected


def test_a_part_with_no_run_as_long_as_a_window_is_refused():
    part = cd.split(np.arange(12), [6, 6], group=np.arange(12) // 2 % 2)[0]
    with pytest.raises(cd.ArgumentValueError, match=r"window=3 needs .* consecutive .* at most 2. .*time="):
        cd.view(part, window=3)


def test_a_part_follows_the_order_of_the_view_that_was_split():
    every_other = cd.view(np.arange(24), rows=np.arange(24)[::-2].copy())
    first = min(
        cd.split(every_other, [6, 6], group=np.arange(12) // 3 % 2), key=lambda part: -cd.get(part)[0]
    )
    assert cd.get(cd.view(first, window=2, step=1)).tolist() == [[23, 21], [21, 19], [11, 9], [9, 7]]
    assert cd.get(cd.view(cd.view(first, window=1), window=3)).ravel().tolist() == [23, 21, 19, 11, 9, 7]
    past, _ = cd.split(np.arange(10), [8, 2], time=range(10))
    assert cd.get(cd.view(past, rows=slice(None, None, 2), window=2)).tolist() == [[0, 2], [4, 6]]


PRICES = np.random.default_rng(0).lognormal(size=300)


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.5, 0.5], [0.61, 0.29, 0.1]])
@pytest.mark.parametrize("prices", [PRICES, np.maximum(PRICES.round(1), 0.7)], ids=["distinct", "ties"])
def test_stratify_balances_the_ranks_of_floats(shares, prices):
    source, found = cd.put(np.arange(300)), set()
    for seed in range(4):
        folds = [valid for _, valid in cd.folds(source, 4, stratify=prices, seed=seed)]
        parts = held([*cd.split(source, shares, stratify=prices, seed=seed), *folds])
        for part, share in zip(parts, [*shares, *[0.25] * 4], strict=True):
            assert len(part) == round(300 * share)
            below = (prices[part] <= prices[:, None]).sum(axis=1)
            assert abs(below - share * (prices <= prices[:, None]).sum(axis=1)).max() <= 2
        found.add(tuple(parts[0]))
    assert len(found) == 4


def test_ranks_do_not_depend_on_how_the_floats_are_stored():
    prices = PRICES.round(2)
    expected = held(cd.split(np.arange(300), [0.8, 0.2], stratify=prices))
    decimals = [Decimal(str(price)) for price in prices]
    for form in (
        pd.array(prices),
        pd.Categorical(prices),
        pa.array(prices, "f4"),
        decimals,
        pa.array(decimals),
    ):
        assert held(cd.split(np.arange(300), [0.8, 0.2], stratify=form)) == expected


def test_a_few_floats_are_classes():
    stars = np.arange(100) % 7
    assert held(cd.split(np.arange(100), [0.8, 0.2], stratify=stars / 2)) == held(
        cd.split(np.arange(100), [0.8, 0.2], stratify=stars)
    )


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("option", ["stratify", "group"])
def test_a_list_of_columns_goes_by_their_combinations(form, option):
    rows = np.arange(120)
    table = cd.put(form({"n": rows, "from": rows % 3, "to": np.array(list("abcd"))[rows % 4]}))
    for names, values in ((["from", "to"], rows % 12), (["to"], rows % 4)):
        assert held(cd.split(table, [0.5, 0.5], **{option: names})) == held(
            cd.split(table, [0.5, 0.5], **{option: values})
        )


def test_floats_beside_another_column_or_a_group_go_by_their_tenths():
    frame = pd.DataFrame({"n": range(300), "price": PRICES, "site": np.arange(300) % 2})
    for how in ({"stratify": ["site", "price"]}, {"stratify": "price", "group": "n"}):
        valid = cd.get(cd.split(frame, [0.8, 0.2], **how)[1])
        assert abs(np.bincount(PRICES.argsort().argsort()[valid["n"]] // 30) - 6).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_stratified_groups_are_whole_and_have_their_share_of_a_rare_class(seed):
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(150), random.integers(1, 30, 150))
    ill = (patient % 6 == 0) & (random.random(len(patient)) < 0.2)
    folds = held(
        valid for _, valid in cd.folds(np.arange(len(ill)), 5, stratify=ill, group=patient, seed=seed)
    )
    assert_apart([patient[fold].tolist() for fold in folds])
    assert all(abs(ill[fold].sum() - ill.sum() / 5) <= 4 for fold in folds)
    assert all(abs(len(fold) / len(ill) - 0.2) < 0.02 for fold in folds)
