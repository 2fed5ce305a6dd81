"""Which part each row goes to. Integers alone decide, so one seed gives the same parts everywhere."""

from __future__ import annotations

import numpy as np

from crossdock._errors import ArgumentValueError
from crossdock._kernel.buffers import Array

_FEW_GROUPS, _TRIES = 1000, 32
_CELLS_A_ROW = 8  # of the table of strata and parts, which is to grow no faster than the source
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
    return order[ranks[codes[order]].argsort(kind="stable")], turns


def in_turn(sizes: Array, codes: Array, counts: Array, seed: int) -> Array:
    """For folds: they differ by at most one row, in all and in every stratum."""
    parts = np.tile(_parts(sizes), int(sizes[0]))[: len(codes)]
    return _dealt(parts, _by_stratum(codes, len(counts), seed)[0])


def stratified(sizes: Array, codes: Array, counts: Array, seed: int) -> Array:
    """Each part has its size exactly, and its share of every stratum to within one row."""
    if len(counts) * len(sizes) > max(_CELLS_A_ROW * len(codes), 10**7):
        raise ArgumentValueError(
            f"stratify= has {len(counts):,} different values, too many to share among {len(sizes):,} parts. "
            "Put them in bins first."
        )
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
