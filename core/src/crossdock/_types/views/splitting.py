"""From the arguments of `split` and `folds` to the Nodes of their parts."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from fractions import Fraction
from typing import Any

import numpy as np

from crossdock._errors import ArgumentTypeError, ArgumentValueError
from crossdock._kernel.buffers import Array
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.typenames import VIEW
from crossdock._types.views import dealing
from crossdock._types.views.arguments import whole_number
from crossdock._types.views.drafts import ViewDraft
from crossdock._types.views.split_keys import Keys, Timeline, read_keys
from crossdock._types.views.view import View


class Splitter:
    def __init__(
        self,
        source: Node,
        about: dict[str, Any],
        by: Mapping[str, Any],
        gap: Any,
        seed: Any,
        resolvers: ResolverContext,
    ) -> None:
        """`by` has the arguments `stratify`, `group` and `time`."""
        self._by = {option: given for option, given in by.items() if given is not None}
        if len(self._by) > 1:
            raise ArgumentValueError(f"{'= and '.join(self._by)}= cannot be combined. Give one of them.")
        if gap is not None and "time" not in self._by:
            raise ArgumentValueError("gap= needs time=: it is measured in that column.")
        self._gap, self._seed, self._resolvers = gap, whole_number(seed, "seed", 0), resolvers
        # A part already has the categories of its base, so its own parts can share the base's matrix.
        is_flat = source.typename == VIEW and (view := View(source)).is_part and view.added is None
        self._draft = (ViewDraft.same_as if is_flat else ViewDraft.over)(source, about)
        self._total = len(self._draft.rows)

    def split(self, shares: Any) -> list[Node]:
        sizes = _sizes(shares, self._total)
        if "time" in self._by:
            timeline, starts, stops = self._in_time(sizes)
            dealt = dealing.in_runs(starts)
            for stop, start in zip(stops, starts[1:].tolist(), strict=False):
                dealt[stop:start] = len(sizes)  # which is no part
            dealt = dealt[timeline.codes]
            if empty := [at for at, stop in enumerate(stops) if stop <= starts[at]]:
                raise self._all_in_gap(f"part {empty[0]}")
        else:
            dealt = self._deal(sizes, dealing.stratified)
        return [self._part(rows, at == 0) for at, rows in enumerate(_rows_by_part(dealt, len(sizes)))]

    def folds(self, k: Any) -> Iterator[tuple[Node, Node]]:
        """Whatever is wrong is raised before the first."""
        k = whole_number(k, "k", 2)
        count = k + ("time" in self._by)
        if count > self._total:
            raise ArgumentValueError(f"k={k:,} needs {count:,} rows or more, and there are {self._total:,}.")
        sizes = np.full(count, self._total // count)
        if "time" in self._by:
            sizes[0] += self._total % count
            timeline, starts, stops = self._in_time(sizes)
            if not stops[0]:
                raise self._all_in_gap("the training part of the first fold")
            codes, ends = timeline.codes, itertools.pairwise(starts[1:].tolist())
            masks = (
                (codes < stop, (codes >= a) & (codes < b)) for stop, (a, b) in zip(stops, ends, strict=True)
            )
        else:
            sizes[: self._total % count] += 1
            dealt = self._deal(sizes, dealing.in_turn)
            masks = ((dealt != fold, dealt == fold) for fold in range(k))
        for train, valid in masks:
            yield self._part(np.flatnonzero(train), True), self._part(np.flatnonzero(valid), False)

    def _part(self, rows: Array, is_training: bool) -> Node:
        return self._draft.as_part(rows, is_training=is_training).node()

    def _keys(self) -> Keys:
        ((option, given),) = self._by.items()
        return read_keys(View(self._draft.node(), self._resolvers), option, given)

    def _deal(self, sizes: Array, stratified: Callable[..., Array]) -> Array:
        if not self._by:
            return dealing.at_random(sizes, self._seed)
        codes, counts, _ = self._keys()
        if "stratify" in self._by:
            return stratified(sizes, codes, counts, self._seed)
        _refuse_too_few(len(counts), "group= has", "groups", len(sizes))
        return dealing.grouped(sizes, codes, counts, self._seed)

    def _in_time(self, sizes: Array) -> tuple[Timeline, Array, list[int]]:
        """With the code at which each part starts, and that at which the gap before each later one does."""
        timeline = Timeline(self._keys())
        _refuse_too_few(len(timeline.counts), "time= has", "different values", len(sizes))
        starts = dealing.cuts(sizes, timeline.counts)
        return timeline, starts, [timeline.before(start, self._gap) for start in starts[1:-1].tolist()]

    def _all_in_gap(self, part: str) -> ArgumentValueError:
        return ArgumentValueError(f"gap={self._gap!r} leaves {part} empty. Make the gap shorter.")


def _refuse_too_few(found: int, subject: str, things: str, parts: int) -> None:
    if found < parts:
        raise ArgumentValueError(
            f"{subject} fewer {things} ({found:,}) than the {parts:,} parts that are needed."
        )


def _rows_by_part(dealt: Array, count: int) -> Iterator[Array]:
    if count <= 8:
        return (np.flatnonzero(dealt == part) for part in range(count))
    return iter(np.split(dealt.argsort(kind="stable"), np.bincount(dealt).cumsum())[:count])


def _sizes(shares: Any, total: int) -> Array:
    is_list = isinstance(shares, Iterable) and not isinstance(shares, str | bytes | Mapping | Set)
    given = list(shares) if is_list and getattr(shares, "ndim", None) != 0 else []
    if not given or not all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in given):
        raise ArgumentTypeError(
            f"shares takes a list of fractions such as [0.8, 0.2], or of row counts, not {shares!r:.80}."
        )
    shown = f"[{', '.join(map(str, given)):.200}]"
    if not all(0 <= each < math.inf for each in given):
        raise ArgumentValueError(f"shares are positive numbers, unlike {shown}.")
    if all(isinstance(each, numbers.Integral) for each in given):
        sizes = list(map(int, given))
        if sum(sizes) != total:
            raise ArgumentValueError(
                f"the shares {shown} are row counts that add up to {sum(sizes):,}, "
                f"and there are {total:,} rows."
            )
    else:
        *ends, whole = itertools.accumulate(Fraction(float(each)) for each in given)
        if abs(whole - 1) > 1e-6:
            raise ArgumentValueError(f"the shares {shown} add up to {float(whole):.7g}, not to 1.")
        sizes = np.diff([0, *(round(end * total / whole) for end in ends), total]).tolist()
    if 0 in sizes:
        raise ArgumentValueError(
            f"with the shares {shown} of {total:,} rows, part {sizes.index(0)} would be empty."
        )
    return np.array(sizes, np.int64)
