"""Which part each row goes to. Only arithmetic that every machine rounds alike decides, so one seed gives
the same parts everywhere.
"""

from __future__ import annotations

import itertools
import operator

import numpy as np

from crossdock import ArgumentValueError
from crossdock_tables._frames.basics import Array

_FEW_GROUPS, _TRIES = 1000, 32
_CELLS_A_ROW = 8  # of the table of strata and parts, which is to grow no faster than the source
_MANY_ALIKE = 200  # groups for each part, from which they need not be weighed one by one
_STEP = 1 << 15  # numbers that are hashed at a time, and so stay in the cache


def _mixed(numbers: Array) -> Array:
    """SplitMix64's mixing function, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    numbers ^= numbers >> np.uint64(31)
    return numbers


def shuffled(count: int, seed: int, attempt: int = 0) -> Array:
    """The numbers below `count`, in the order of their hashes."""
    golden, low = np.uint64(0x9E3779B97F4A7C15), np.uint64((1 << count.bit_length()) - 1)
    start = _mixed(_mixed(np.array([seed], np.uint64) + golden) + np.uint64(attempt))
    keys = np.arange(count, dtype=np.uint64)
    for first in range(0, count, _STEP):
        # With its number in the low bits of each hash, a sort does the work of the much slower argsort.
        numbers = keys[first : first + _STEP]
        numbers |= _mixed(numbers * golden + start) & ~low
    keys.sort()
    keys &= low
    return keys.view(np.int64)


def _parts(sizes: Array) -> Array:
    return np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes)))


def _dealt(parts: Array, order: Array) -> Array:
    dealt = np.empty_like(parts)
    dealt[order] = parts
    return dealt


def at_random(sizes: Array, seed: int) -> Array:
    return _dealt(np.repeat(_parts(sizes), sizes), shuffled(int(sizes.sum()), seed))


def _by_stratum(codes: Array, strata: int, seed: int) -> tuple[Array, Array]:
    """The rows, shuffled within their strata, and the order in which those follow each other."""
    order, turns = shuffled(len(codes), seed), shuffled(strata, seed, 1)
    ranks = _dealt(np.arange(strata, dtype=codes.dtype), turns)
    return order.take(ranks.take(codes).take(order).argsort(kind="stable")), turns


def in_turn(sizes: Array, codes: Array, counts: Array, seed: int) -> Array:
    """For folds: they differ by at most one row, in all and in every stratum."""
    parts = np.tile(_parts(sizes), int(sizes[0]))[: len(codes)]
    return _dealt(parts, _by_stratum(codes, len(counts), seed)[0])


def _refuse_too_many(strata: int, parts: int, rows: int) -> None:
    if strata * parts > max(_CELLS_A_ROW * rows, 10**7):
        raise ArgumentValueError(
            f"stratify= has {strata:,} different values, too many to share among {parts:,} parts. "
            "Put them in bins first."
        )


def by_rank(sizes: Array, ranks: Array, seed: int) -> Array:
    """Each part has its size exactly, and is spread evenly from the lowest rank to the highest."""
    order, phase = shuffled(len(ranks), seed), (int(shuffled(1024, seed, 2)[0]) + 0.5) / 1024
    places = np.concatenate([(np.arange(size) + phase) / size for size in sizes.tolist()])
    parts = np.repeat(_parts(sizes), sizes)[places.argsort(kind="stable")]
    # Within each run that has a row for the second largest part, the seed decides.
    run, mixed = -(-len(ranks) // int(np.sort(sizes)[-2:][0])), shuffled(len(ranks), seed, 1)
    parts = parts[mixed[(mixed // run).argsort(kind="stable")]]
    return _dealt(parts, order[ranks[order].argsort(kind="stable")])


def stratified(sizes: Array, codes: Array, counts: Array, seed: int) -> Array:
    """Each part has its size exactly, and its share of every stratum to within one row."""
    _refuse_too_many(len(counts), len(sizes), len(codes))
    order, turns = _by_stratum(codes, len(counts), seed)
    quotas = _rounded(sizes, counts[turns], nearest=True)
    if (quotas.sum(axis=1) != counts[turns]).any():
        quotas = _rounded(sizes, counts[turns], nearest=False)
    return _dealt(np.repeat(np.tile(_parts(sizes), len(counts)), quotas.ravel()), order)


def _rounded(sizes: Array, counts: Array, *, nearest: bool) -> Array:
    """The rows of each stratum in each part: its share rounded down, and for some one more.

    Those that are owed most get that one, which can leave a stratum with too many or too few in the end.
    Ryser's rule, to serve those that have most rows left, never does.
    """
    total = int(sizes.sum())
    exact = np.multiply.outer(counts.astype(object) if total >= 2**31 else counts, sizes)
    quotas, fractions = (each.astype(np.int64) for each in (exact // total, exact % total))
    left, owed = counts - quotas.sum(axis=1), np.zeros(len(counts), np.int64)
    for part, short in enumerate((sizes - quotas.sum(axis=0)).tolist()):
        owed += fractions[:, part]
        served = np.lexsort([-owed] if nearest else [-owed, -left])[:short]
        quotas[served, part] += 1
        left[served] -= 1
        owed[served] -= total
    return quotas


def cuts(sizes: Array, counts: Array) -> Array:
    """Where each part starts in a run of groups, then their number: near `sizes`, and none is empty."""
    ends, wanted = np.append(0, counts.cumsum()), sizes.cumsum()[:-1]
    above = ends.searchsorted(wanted)
    nearest = above - (ends[above] - wanted > wanted - ends[above - 1])
    before = np.arange(1, len(sizes))  # the least number of groups before each cut
    spare = np.maximum.accumulate(np.clip(nearest - before, 0, len(counts) - len(sizes)))
    return np.concatenate([[0], before + spare, [len(counts)]])


def in_runs(starts: Array) -> Array:
    """The part of each group, given their `cuts`."""
    return np.repeat(_parts(starts[1:]), np.diff(starts))


def grouped(sizes: Array, codes: Array, counts: Array, seed: int) -> Array:
    """A few large groups can miss the sizes by far, so the best of several orders is taken."""

    def tried(attempt: int) -> tuple[int, int, Array, Array]:
        order = shuffled(len(counts), seed, attempt)
        starts = cuts(sizes, counts[order])
        return int(abs(np.add.reduceat(counts[order], starts[:-1]) - sizes).sum()), attempt, order, starts

    *_, order, starts = min(map(tried, range(_TRIES if len(counts) <= _FEW_GROUPS else 1)))
    dealt: Array = _dealt(in_runs(starts), order)[codes]
    return dealt


def stratified_groups(sizes: Array, groups: Array, counts: Array, strata: Array, seed: int) -> Array:
    """Whole groups, so that each part is near its size and near its share of every stratum."""
    in_strata = np.bincount(strata)
    _refuse_too_many(len(in_strata), len(sizes), len(groups))
    order = shuffled(len(counts), seed)
    order = order[
        (-np.frexp(counts[order])[1]).argsort(kind="stable")
    ]  # the small ones come last, to even out
    turns = _dealt(np.arange(len(counts)), order)[groups]
    cells, rows = np.unique(turns * len(in_strata) + strata, return_counts=True)
    turn, stratum = np.divmod(cells, len(in_strata))

    kinds = np.unique(rows * len(in_strata) + stratum, return_inverse=True)[1]
    is_pure = rows == counts[order][turn]
    alike = np.bincount(kinds[is_pure], minlength=len(kinds))
    is_common = is_pure & (alike[kinds] >= _MANY_ALIKE * len(sizes))
    parts = np.empty(len(counts), _parts(sizes).dtype)
    if common := int(is_common.sum()):
        shares = np.maximum((sizes / len(groups) * common).astype(np.int64), 1)
        shares[shares.argmax()] += common - shares.sum()
        parts[turn[is_common]] = by_rank(shares, kinds[is_common], seed)
    rare = (each[~is_common] for each in (turn, stratum, rows))
    parts[np.unique(turn[~is_common])] = _one_by_one(sizes, in_strata, *rare, fill_all=not common)
    dealt: Array = parts[turns]
    return dealt


def _one_by_one(
    sizes: Array, in_strata: Array, turn: Array, stratum: Array, rows: Array, *, fill_all: bool
) -> list[int]:
    """Each group goes to the part that is owed most of what it has. A row of a rare stratum weighs more."""
    total, every = int(sizes.sum()), len(in_strata)  # all rows together count as one more stratum
    shares, weights = (sizes / total).tolist(), [*(1 / np.maximum(in_strata, 1)).tolist(), every / total]
    owed = [[0.0] * len(sizes) for _ in weights]
    parts, empty = [], list(range(len(sizes)))
    cells = zip(turn.tolist(), stratum.tolist(), rows.tolist(), strict=True)
    for at, group in itertools.groupby(cells, operator.itemgetter(0)):
        held = {stratum: count for _, stratum, count in group}
        held[every], claims = sum(held.values()), [0.0] * len(sizes)
        for each, count in held.items():
            owed[each] = [debt + count * share for debt, share in zip(owed[each], shares, strict=True)]
            weight = count * weights[each]
            claims = [claim + weight * debt for claim, debt in zip(claims, owed[each], strict=True)]
        is_last_chance = fill_all and empty and int(turn[-1]) - at < len(empty)
        parts.append(part := max(empty if is_last_chance else range(len(sizes)), key=claims.__getitem__))
        empty = [each for each in empty if each != part]
        for each, count in held.items():
            owed[each][part] -= count
    return parts
