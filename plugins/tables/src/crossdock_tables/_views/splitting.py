"""From the arguments of `split` and `folds` to the Nodes of their parts."""

from __future__ import annotations

import dataclasses
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from fractions import Fraction
from typing import Any

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, Node, ResolverContext
from crossdock.extend import once
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.typenames import FLATTENED, VIEWS, WINDOWS
from crossdock_tables._views import dealing, repeats, split_keys
from crossdock_tables._views.arguments import whole_number
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.rows import positions, rows_where, same, within
from crossdock_tables._views.split_keys import Keys
from crossdock_tables._views.timeline import Timeline
from crossdock_tables._views.view import View
from crossdock_tables._views.window_lists import last_inputs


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
        if "time" in self._by and len(self._by) > 1:
            raise ArgumentValueError(f"time= cannot be combined with {min(self._by)}=. Give one of them.")
        if gap is not None and "time" not in self._by:
            raise ArgumentValueError("gap= needs time=: it is measured in that column.")
        self._gap, self._seed, self._resolvers = gap, whole_number(seed, "seed", 0), resolvers
        if repeats.is_made_of_repeats(source):
            raise ArgumentValueError(
                "it was mapped from repeated rows or overlapping windows, so the same rows would be in two "
                "parts. Split first, and then map each part or, if they are different samples, split its "
                "copy: crossdock.put(result)."
            )
        # A part already has the categories of its base, so its own parts can share the base's matrix.
        view = View(source) if source.typename in VIEWS else None
        is_flat = source.typename == WINDOWS or (view is not None and view.is_part and view.added is None)
        self._draft = (ViewDraft.same_as if is_flat else ViewDraft.over)(source, about)
        self._total, self._may_share = len(self._draft.rows), repeats.may_share(view)
        if (
            view
            and view.source.typename == FLATTENED
            and repeats.may_share(View(view.source.members["base"].open()))
        ):
            raise ArgumentValueError(
                "it has the lists of repeated rows, which would be in two parts. Split the table first, and "
                "then flatten each part."
            )
        if self._may_share and self._by.keys() <= {"stratify"}:  # nothing would keep windows together
            for count in (min(2, self._total), self._total):  # the first two mostly tell
                rows = np.arange(count)
                self._refuse_shared(rows, rows if self._repeats is None else self._repeats[:count])

    @once
    def _view(self) -> View:
        return View(self._draft.node(), self._resolvers)

    @once
    def _repeats(self) -> Array | None:
        return repeats.repeats_of(self._view) if self._may_share else None

    @once
    def _with_keys(self) -> View:
        """A window of a table has the values of its last input row."""
        return (
            View(last_inputs(self._view).node(), self._resolvers)
            if self._view.node.typename == WINDOWS
            else self._view
        )

    def split(self, shares: Any, at: Any) -> list[Node]:
        if (shares is None) == (at is None):
            raise ArgumentValueError("split() takes either shares, such as [0.8, 0.2], or time= with at=.")
        if "time" not in self._by:
            if at is not None:
                raise ArgumentValueError("at= needs time=: it has values of that column.")
            sizes = _sizes(shares, self._total)
            parts = _rows_by_part(self._deal(sizes, dealing.stratified), len(sizes))
            return [self._part(rows, part == 0) for part, rows in enumerate(parts)]
        starts, stops = self._at_shares(_sizes(shares, self._total)) if at is None else self._at_times(at)
        dealt, count, codes = dealing.in_runs(starts), len(starts) - 1, self._timeline.codes
        for stop, start in zip(stops, starts[1:].tolist(), strict=False):
            dealt[stop:start] = count  # which is no part
        if empty := [part for part, stop in enumerate(stops) if stop <= starts[part]]:
            raise self._all_in_gap(f"part {empty[0]}")
        self._check(dealt := dealt[codes], count)
        return [
            self._part(rows, part == 0, codes < starts[part] if part else None)
            for part, rows in enumerate(_rows_by_part(dealt, count))
        ]

    def folds(self, k: Any) -> Iterator[tuple[Node, Node]]:
        """Whatever is wrong is raised before the first."""
        k = whole_number(k, "k", 2)
        count = k + ("time" in self._by)
        if count > self._total:
            raise ArgumentValueError(f"k={k:,} needs {count:,} rows or more, and there are {self._total:,}.")
        sizes = np.full(count, self._total // count)
        if "time" not in self._by:
            sizes[: self._total % count] += 1
            dealt = self._deal(sizes, dealing.in_turn)
            for fold in range(k):
                yield (
                    self._part(np.flatnonzero(dealt != fold), True),
                    self._part(np.flatnonzero(dealt == fold), False),
                )
            return
        sizes[0] += self._total % count
        (starts, stops), codes = self._at_shares(sizes), self._timeline.codes
        if not stops[0]:
            raise self._all_in_gap("the training part of the first fold")
        ends = list(zip(stops, starts[1:-1].tolist(), starts[2:].tolist(), strict=True))
        for stop, a, b in ends if self._may_share else ():
            self._check(np.where(codes < stop, 0, np.where((codes >= a) & (codes < b), 1, 2)), 2)
        for stop, a, b in ends:
            valid = np.flatnonzero((codes >= a) & (codes < b))
            yield self._part(np.flatnonzero(codes < stop), True), self._part(valid, False, codes < a)

    def _part(self, rows: Array, is_training: bool, is_earlier: Array | None = None) -> Node:
        """A later part of a table notes the rows before it, from which its windows may take inputs."""
        draft = self._draft
        part = draft.as_part(rows, is_training=is_training)
        if is_earlier is None or draft.window or not (self._view.is_pandas or self._view.is_arrow):
            return part.node()
        earlier = is_earlier
        if draft.earlier is not None or not same(draft.rows, range(draft.base_shape[0])):
            earlier = np.zeros(draft.base_shape[0], bool)
            earlier[within(draft.rows, np.flatnonzero(is_earlier))] = True
        if draft.earlier is not None:
            earlier[positions(View(draft.earlier.open()).rows)] = True
        before = ViewDraft(draft.base, draft.base_shape, rows_where(earlier), {})
        return dataclasses.replace(part, earlier=before.node()).node()

    def _columns(self, option: str) -> list[Keys]:
        return (
            split_keys.read_columns(self._with_keys, option, self._by[option]) if option in self._by else []
        )

    def _deal(self, sizes: Array, stratified: Callable[..., Array]) -> Array:
        """The part of each row. Repeats are made groups only where they would fall apart otherwise."""
        strata, groups = self._columns("stratify"), None
        if "group" in self._by:
            groups = split_keys.combined([keys.codes for keys in self._columns("group")])
            dealt = self._in_groups(sizes, groups, strata, "group= has fewer groups")
        elif not strata:
            dealt = dealing.at_random(sizes, self._seed)
        elif len(strata) == 1 and (ranks := split_keys.ranks_of(strata[0])) is not None:
            dealt = dealing.by_rank(sizes, ranks, self._seed)
        elif len(strata) == 1:
            dealt = stratified(sizes, strata[0].codes, strata[0].counts, self._seed)
        else:
            codes = split_keys.combined(list(map(split_keys.classes_of, strata)))
            dealt = stratified(sizes, codes, np.bincount(codes), self._seed)
        if self._repeats is not None and repeats.is_separated(self._repeats, dealt):
            groups = self._repeats if groups is None else repeats.joined_groups(groups, self._repeats)
            too_few = "the repeats of a row stay in one part, which leaves fewer sets of rows"
            dealt = self._in_groups(sizes, groups, strata, too_few)
        if "group" in self._by:
            self._check(dealt, len(sizes))
        return dealt

    def _in_groups(self, sizes: Array, groups: Array, strata: list[Keys], too_few: str) -> Array:
        counts = np.bincount(groups)
        _refuse_too_few(len(counts), too_few, len(sizes))
        if not strata:
            return dealing.grouped(sizes, groups, counts, self._seed)
        codes = split_keys.combined(list(map(split_keys.classes_of, strata)))
        return dealing.stratified_groups(sizes, groups, counts, codes, self._seed)

    def _check(self, dealt: Array, count: int) -> None:
        """Raise if a row of the first source is in two of the `count` parts."""
        if not self._may_share:
            return
        rows = np.flatnonzero(dealt < count)
        if self._repeats is not None and repeats.is_separated(self._repeats[rows], dealt[rows]):
            raise ArgumentValueError(
                "the view repeats a row, and time= puts its repeats into different parts. Split before you "
                "repeat rows or, if they are different samples, split the view's copy: crossdock.put(view)."
            )
        self._refuse_shared(rows, dealt[rows])

    def _refuse_shared(self, rows: Array, parts: Array) -> None:
        if repeats.share_a_row(self._view, rows, parts):
            raise ArgumentValueError(
                "its windows overlap, so the same rows would be in two parts. Split the series first, with "
                "time=, and then make the windows of each part."
            )

    @once
    def _timeline(self) -> Timeline:
        if split_keys.is_list_of_names(self._with_keys, self._by["time"]):
            raise ArgumentTypeError(f"time= takes the name of one column, not {self._by['time']!r:.80}.")
        return Timeline(split_keys.read_keys(self._with_keys, "time", self._by["time"]))

    def _at_shares(self, sizes: Array) -> tuple[Array, list[int]]:
        """The code of the time at which each part starts, and at which the gap before each later one does."""
        timeline = self._timeline
        _refuse_too_few(len(timeline.counts), "time= has fewer different values", len(sizes))
        starts = dealing.cuts(sizes, timeline.counts)
        return starts, [timeline.before(start, self._gap) for start in starts[1:-1].tolist()]

    def _at_times(self, at: Any) -> tuple[Array, list[int]]:
        timeline, count = self._timeline, len(self._timeline.counts)
        if isinstance(at, Mapping | Set):
            raise ArgumentTypeError(f"at= takes a list of times, not {at!r:.80}.")
        is_one = isinstance(at, str | bytes) or not np.iterable(at)
        given = [at] if is_one else list(itertools.islice(at, count + 1))  # more cannot be right
        if not given:
            raise ArgumentValueError("at= is empty. Give the time at which each later part starts.")
        _refuse_too_few(count, "time= has fewer different values", len(given) + 1)
        found = list(map(timeline.starting, given))
        starts = np.array([0, *(first for first, _ in found), count])
        if len(empty := np.flatnonzero(np.diff(starts) <= 0)):
            raise ArgumentValueError(
                f"at={given!r:.200} leaves part {empty[0]} empty. Its times must rise, and time= goes from "
                f"{timeline.at(0)} to {timeline.at(count - 1)}."
            )
        return starts, [timeline.before(first, self._gap, start) for first, start in found]

    def _all_in_gap(self, part: str) -> ArgumentValueError:
        return ArgumentValueError(f"gap={self._gap!r} leaves {part} empty. Make the gap shorter.")


def _refuse_too_few(found: int, problem: str, parts: int) -> None:
    if found < parts:
        raise ArgumentValueError(f"{problem} ({found:,}) than the {parts:,} parts that are needed.")


def _rows_by_part(dealt: Array, count: int) -> Iterator[Array]:
    if count <= 8:
        return (rows_where(dealt == part) for part in range(count))
    return iter(np.split(dealt.argsort(kind="stable"), np.bincount(dealt).cumsum())[:count])


def _sizes(shares: Any, total: int) -> Array:
    is_list = isinstance(shares, Iterable) and not isinstance(shares, str | bytes | Mapping | Set)
    is_list = is_list and getattr(shares, "ndim", None) != 0
    given = list(itertools.islice(shares, max(total, 100) + 1)) if is_list else []
    if len(given) > max(total, 100):
        raise ArgumentValueError(f"there are more shares than the {total:,} rows.")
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
