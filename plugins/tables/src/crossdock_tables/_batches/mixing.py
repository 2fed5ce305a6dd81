"""Whose turn each draw is, so that every source has its share of any prefix, to within one row.

The nth draw of a source can lie only in the window of positions that keeps that promise. It gets a random one
of those. A fixed pattern would not do: of two ranks with equal shares, each would see one source alone.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from crossdock_tables._frames.basics import Array

LEAST_SHARE = 1e-6  # a block has room for two draws of the rarest source
_BLOCK = 4096
_CUTS = 256  # positions at which a block may begin
_FINE = 1 << 40  # the denominator of shares that are no simple fractions


class Mixture:
    """Turns are made in blocks, each by itself. Simple fractions make all blocks alike, which is quick."""

    def __init__(self, shares: Sequence[float], seed: int) -> None:
        exact = [Fraction(share) / sum(map(Fraction, shares)) for share in shares]
        simple = [share.limit_denominator(_BLOCK) for share in exact]
        period = math.lcm(*(share.denominator for share in simple))
        if period > _BLOCK or any(abs(one - other) > 1e-12 for one, other in zip(exact, simple, strict=True)):
            period, simple = 1, [Fraction(round(share * _FINE), _FINE) for share in exact]
        self._parts = tuple(int(share * (period if period > 1 else _FINE)) for share in simple)
        self._whole, self._seed = sum(self._parts), seed
        size = max(_BLOCK, 2 * self._whole // min(self._parts) + _CUTS)
        self._size = size + -size % period

    def counts(self, stop: int) -> list[int]:
        """How many of the first `stop` draws each source has."""
        return self.between(stop - 1, stop)[1] if stop else [0] * len(self._parts)

    def between(self, start: int, stop: int) -> tuple[list[int], list[int], Array]:
        """The counts before and after those draws, and the place of each among them, source after source."""
        block = start // self._size
        block -= sum(self._cut(block)) > start
        before = low = self._cut(block)
        turns = []
        while sum(low) < stop:
            high = self._cut(block := block + 1)
            lags = tuple(
                sum(low) * part - count * self._whole for part, count in zip(self._parts, low, strict=True)
            )
            counts = tuple(late - early for early, late in zip(low, high, strict=True))
            turns.append(_turns(self._parts, lags, counts, self._seed))
            low = high
        skipped, taken, _ = np.split(np.concatenate(turns), [start - sum(before), stop - sum(before)])
        lows = before + np.bincount(skipped, minlength=len(before))
        places = np.empty(len(taken), np.intp)
        places[taken.argsort(kind="stable")] = np.arange(len(taken))
        return lows.tolist(), (lows + np.bincount(taken, minlength=len(before))).tolist(), places

    def _cut(self, block: int) -> list[int]:
        """The counts at the start of a block, which is put where they are nearest to the shares.

        If the sources that are ahead lead by less than one row in all, every window before and after it can
        be kept. Beyond about ten sources no such place may be near, and a draw can be one position late.
        """
        start, whole = block * self._size, self._whole
        counts, rests = zip(*(divmod(start * part, whole) for part in self._parts), strict=True)
        if not any(rests):
            return list(counts)
        more, behind = np.divmod(rests + np.arange(_CUTS)[:, None] * self._parts, whole)
        ranks = (-behind).argsort(axis=1, kind="stable").argsort(axis=1)
        is_ahead = ranks < behind.sum(axis=1, keepdims=True) // whole
        best = ((whole - behind) * is_ahead).sum(axis=1).argmin()
        return list(map(int, counts + more[best] + is_ahead[best]))


@functools.lru_cache(4)
def _turns(parts: tuple[int, ...], lags: tuple[int, ...], counts: tuple[int, ...], seed: int) -> Array:
    """The source of each draw in a block. At its start, each is `lags / sum(parts)` rows behind its share."""
    sources, whole = np.arange(len(parts), dtype=np.min_scalar_type(len(parts))).repeat(counts), sum(parts)
    part, due = np.repeat(parts, counts), np.concatenate(list(map(np.arange, counts))) * whole
    due -= np.repeat(lags, counts)
    earliest, latest = due // part, (due + whole - 1) // part
    order = ((due + whole * np.random.default_rng([seed, 8]).random(len(due))) / part).argsort(kind="stable")
    positions = np.arange(len(order))
    if ((positions < earliest[order]) | (positions > latest[order])).any():  # never with two sources
        order = np.array(_within_windows(order.tolist(), earliest.tolist(), latest.tolist()))
    turns: Array = sources.take(order)
    return turns


def _within_windows(wanted: list[int], earliest: list[int], latest: list[int]) -> list[int]:
    """Each position gets the first `wanted` draw that leaves room for all that are more urgent."""
    waiting, by_urgency = collections.deque(wanted), collections.deque(sorted(wanted, key=latest.__getitem__))

    def may_come(draw: int, position: int) -> bool:
        for at, other in enumerate(by_urgency, position):
            if latest[other] >= latest[draw]:
                break
            if latest[other] <= at:
                return False
        return True

    order = []
    for position in range(len(wanted)):
        for draw in waiting:
            if earliest[draw] <= position and may_come(draw, position):
                break
        else:
            draw = by_urgency[0]
        waiting.remove(draw)
        by_urgency.remove(draw)
        order.append(draw)
    return order
