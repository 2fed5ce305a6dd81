"""Whose turn each draw is, so that every source has its share of any prefix, to within one row.

The nth draw of a source can lie only in the window of positions that keeps that promise. An epoch is cut
into blocks, where the counts leave room for all windows on either side, and each block is made by itself.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from crossdock_tables._frames.basics import Array

LEAST_SHARE = 1e-6  # a block has room for a window of the rarest source
_BLOCK = 1 << 14
_ROWS_BY_SOURCE = 1 << 9  # in a block, at least, since each source costs a few calls
_SIMPLE = 4096  # the largest denominator of a simple fraction
_FINE = 1 << 40  # the denominator of other shares
_LARGE = 0.8  # a share of what is left, times the root of the number of sources that are left

Counts = tuple[int, ...]


class Mixture:
    """The shares are `parts / whole`. Simple fractions make all blocks alike, which is quick."""

    def __init__(self, shares: Sequence[float], seed: int) -> None:
        total = sum(map(Fraction, shares))
        exact = [Fraction(share) / total for share in shares]
        simple = [share.limit_denominator(_SIMPLE) for share in exact]
        self._in_period = [
            near.numerator * (abs(near - share) < 1e-12) for near, share in zip(simple, exact, strict=True)
        ]
        """The draws of each source until its windows repeat, or 0 if its share is no simple fraction."""
        period = math.lcm(*(share.denominator for share in simple))
        period = period if period <= _SIMPLE and all(self._in_period) else 1
        self._parts = [round(share * (period if period > 1 else _FINE)) for share in exact]
        self._whole, self._seed = sum(self._parts), seed
        self._offset = int(np.random.default_rng([seed, 9]).integers(self._whole))
        size = _BLOCK if period > 1 else 4 * _BLOCK  # each of those is made anew, in fewer calls
        size = max(size, min(_ROWS_BY_SOURCE * len(shares), 1 << 20), self._whole // min(self._parts) + 2)
        self.size = size + -size % period
        """Of a block. The last one of an epoch also has what is too little for another."""
        self._latest: tuple[object, Array] = None, np.empty(0)

    def _open(self, stop: int) -> tuple[list[int], list[tuple[int, int]]]:
        """The whole rows in each share of `stop` draws, and each source with a rest, oldest window first."""
        counts, rests = zip(*(divmod(stop * part, self._whole) for part in self._parts), strict=True)
        with_rests = [(at, rest) for at, rest in enumerate(rests) if rest]
        return list(counts), sorted(with_rests, key=lambda each: -(-each[1] // self._parts[each[0]]))[::-1]

    def at_cut(self, stop: int) -> Counts:
        """Each time that the rests add up to a row, the most urgent source so far gets it.

        So the draws before the cut have not come too early, and those after it need not come too late.
        """
        (counts, rests), waiting, total = self._open(stop), list[tuple[int, int]](), 0
        for at, rest in rests:
            heapq.heappush(waiting, ((self._whole - rest - 1) // self._parts[at], at))
            rows, total = divmod(total + rest, self._whole)
            if rows:
                counts[heapq.heappop(waiting)[1]] += 1
        return tuple(counts)

    def in_epochs(self, epochs: int, draws: int) -> Counts:
        """The counts in so many epochs, in which the sources take turns to have their rest rounded up.

        The rests lie end to end, and one that covers a whole number is rounded up. Each epoch shifts them all
        by its number, with the bits reversed behind the point, which spreads any run of epochs evenly.
        """
        counts, rests = self._open(draws)
        # Each bit of `epochs` stands for shifts that are evenly spaced, whose floors have a plain sum.
        bits, runs, shift = epochs.bit_length(), [], 0
        for bit in (bit for bit in reversed(range(bits)) if epochs >> bit & 1):
            runs.append((bit, shift))
            shift += self._whole << bits - bit - 1
        edges = itertools.accumulate((rest for _, rest in rests), initial=self._offset)
        floors = [
            sum(((edge << bits) + s << bit) // (self._whole << bits) for bit, s in runs) for edge in edges
        ]
        counts = [epochs * count for count in counts]
        for (at, _), (low, high) in zip(rests, itertools.pairwise(floors), strict=True):
            counts[at] += high - low
        return tuple(counts)

    def order(self, lows: Counts, highs: Counts) -> Array:
        """Which of the draws between those counts, numbered source after source, comes at each position."""
        lags = [sum(lows) * part - low * self._whole for part, low in zip(self._parts, lows, strict=True)]
        counts = [high - low for low, high in zip(lows, highs, strict=True)]
        if (latest := self._latest)[0] != (lags, counts):
            # The window of a draw lasts from `due / part` to `(due + whole) / part`.
            dues = [np.arange(count) * self._whole - lag for count, lag in zip(counts, lags, strict=True)]
            order = self._guessed(dues, lags, lows)
            _mend(order, np.concatenate(dues), np.repeat(self._parts, counts), self._whole)
            self._latest = latest = (lags, counts), order
        return latest[1]

    def _guessed(self, dues: list[Array], lags: list[int], lows: Counts) -> Array:
        """An order in which nearly all draws are in their windows.

        Each aims at the middle of its own. Those of a simple fraction aim elsewhere in each period, or they
        would keep step with the ranks: of two with equal shares, each would see one source alone.
        """
        random, parts, whole = np.random.default_rng([self._seed, 8]), self._parts, self._whole
        aims = []
        for due, part, low, alike in zip(dues, parts, lows, self._in_period, strict=True):
            points = random.random(len(due) // alike + 2).repeat(alike)[low % alike :] if alike else None
            aims.append((due + whole * (0.5 if points is None else points[: len(due)])) / part)
        starts = [0, *itertools.accumulate(map(len, dues))]
        order, free = np.empty(starts[-1], np.intp), np.arange(starts[-1])
        left, part, lag = sorted(range(len(parts)), key=parts.__getitem__), whole, 0
        # A large source has narrow windows, which the small ones would crowd it out of. So it chooses first.
        while len(left) > 1 and parts[left[-1]] * math.sqrt(len(left)) > _LARGE * part:
            own = np.arange(len(dues[at := left.pop()]))
            passed = (aims[at] * (part / whole) + lag / whole).astype(np.intp) - own
            taken = np.maximum.accumulate(passed.clip(0, len(free) - len(own))) + own
            order[free.take(taken)], is_free = own + starts[at], np.ones(len(free), bool)
            is_free[taken] = False
            free, part, lag = free.compress(is_free), part - parts[at], lag - lags[at]
        draws = np.concatenate([np.arange(*starts[at : at + 2]) for at in left])
        order[free] = draws.take(np.concatenate([aims[at] for at in left]).argsort(kind="stable"))
        return order


def _mend(order: Array, dues: Array, parts: Array, whole: int) -> None:
    """Reorder ever more neighbours of each draw that is outside its window. A whole block always has room."""
    dues, parts, done = dues.take(order), parts.take(order), 0
    past = np.arange(len(order)) * parts - dues
    if not len(wrong := np.flatnonzero((past <= -parts) | (past >= whole))):
        return
    jobs = np.stack([dues // parts, (dues + whole - 1) // parts, order], axis=1)
    for position in wrong.tolist():
        reach = 2
        while position >= done:
            low, high = max(position - reach, 0), position + reach + 1
            if (found := _by_urgency(jobs[low:high].tolist(), low)) is not None:
                jobs[low:high], done = found, high
            assert found or reach < len(order)
            reach *= 3
    order[:] = jobs[:, 2]


def _by_urgency(jobs: list[list[int]], start: int) -> list[list[int]] | None:
    """A job is an earliest and a latest position, and a draw. None if they do not fit from `start`."""
    jobs.sort(reverse=True)
    waiting, found = list[tuple[int, list[int]]](), []
    for position in range(start, start + len(jobs)):
        while jobs and jobs[-1][0] <= position:
            heapq.heappush(waiting, (jobs[-1][1], jobs.pop()))
        if not waiting or waiting[0][0] < position:
            return None
        found.append(heapq.heappop(waiting)[1])
    return found
