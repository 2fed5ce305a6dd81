"""The argument `window=`, with those that go with it. A window is known by its first row.

The windows of a table have as their base a view that puts its rows in order, which is called their series.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, ResolverContext
from crossdock.extend import inline
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._frames.partitions.pieces import CONCAT
from crossdock_tables._frames.typenames import TENSOR
from crossdock_tables._views import neighbours, split_keys
from crossdock_tables._views.arguments import position_of, table_for, whole_number, whole_table_for
from crossdock_tables._views.concat.origins import origins
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.neighbours import CLOSER, NEIGHBOURS
from crossdock_tables._views.rows import Rows, narrow, positions, same, within
from crossdock_tables._views.timeline import Timeline
from crossdock_tables._views.view import View, Window

_TENSORS = (TENSOR, "crossdock::MaskedTensor")
_OF_TABLES = ("horizon", "group", "time", "every")


def with_windows(
    draft: ViewDraft, columns: list[Any] | None, given: Mapping[str, Any], resolvers: ResolverContext
) -> ViewDraft:
    """`given` has the arguments by name. Only `columns` stay, but `group=` and `time=` may name any."""
    asked = [name for name, value in given.items() if value is not None]
    if given["window"] is None:
        if asked:
            other_way = " For every nth row, pass rows=slice(None, None, n)." * (asked[0] == "step")
            raise ArgumentValueError(f"{asked[0]}= needs window=.{other_way}")
        return dataclasses.replace(draft, columns=columns)
    size = whole_number(given["window"], "window", 1)
    horizon = 0 if given["horizon"] is None else whole_number(given["horizon"], "horizon", 1)
    step = (1 if horizon else size) if given["step"] is None else whole_number(given["step"], "step", 1)
    view = View(draft.node(), resolvers)
    if view.copy_typename in _TENSORS:
        if wrong := [name for name in _OF_TABLES if name in asked]:
            raise ArgumentValueError(f"{wrong[0]}= is for the windows of a table, and this is a tensor.")
        return _of_tensor(draft, Window(size, step))
    if not (view.is_pandas or view.is_arrow) or len(view.shape) != 2:
        raise ConversionError(f"window= needs a tensor or a table, not a {view.source.typename}.")
    if draft.window:
        raise ConversionError("these are windows of a table already. Make longer ones of the table.")
    return _Series(draft, view, given, size, horizon).windows(step, columns)


def _of_tensor(draft: ViewDraft, window: Window) -> ViewDraft:
    if window.size > len(draft.rows):
        raise ArgumentValueError(f"window={window.size:,} is longer than the {len(draft.rows):,} rows.")
    rows: Rows = range(window.count(len(draft.rows)))
    if _may_lack_rows(view := View(draft.node())) and (
        draft.window is None or not isinstance(draft.rows, range)
    ):
        reach = 1 if draft.window is None else max(draft.window.size // draft.window.step, 1)
        steps = np.diff(positions(draft.rows) if draft.window else _stored_rows(view))
        if len((runs := _runs((steps >= 1) & (steps <= reach)))[0]) > 1:
            if (longest := runs[1].max()) < window.size:
                raise _too_short(f"window={window.size:,}", longest, _OF_PART)
            rows, window = _starts(*runs, window.size, window.step), Window(window.size, 1)
            if draft.window is None:  # it can count them in its base, which is quicker to read
                return dataclasses.replace(
                    draft, rows=within(draft.rows, rows), window=window, stored_rows=None
                )
    if draft.window or not same(draft.rows, range(draft.base_shape[0])):
        draft = ViewDraft.over(draft.node(), draft.about)
    return dataclasses.replace(draft, rows=rows, window=window, stored_rows=None)


def _runs(joined: Array) -> tuple[Array, Array]:
    """The first row and the length of each run, given whether each row is `joined` to the next."""
    firsts = np.append(0, 1 + np.flatnonzero(~joined))
    return firsts, np.diff(firsts, append=len(joined) + 1)


def _starts(firsts: Array, lengths: Array, size: int, step: int) -> Array:
    step = min(step, int(lengths.max()))
    counts = np.maximum((lengths - size) // step + 1, 0)
    starts: Array = np.repeat(firsts - (counts.cumsum() - counts) * step, counts)
    starts += np.arange(len(starts)) * step
    return starts


_OF_PART = "consecutive rows of the split's source", "Put the source in order, and split it with time=."


def _too_short(asked: str, longest: int, lacking: tuple[str, str]) -> ArgumentValueError:
    return ArgumentValueError(
        f"{asked} needs that many {lacking[0]}, and there are at most {longest:,}. {lacking[1]}"
    )


class _Series:
    """The rows of a table, with the earlier ones that a later part borrows for its inputs."""

    def __init__(
        self, draft: ViewDraft, view: View, given: Mapping[str, Any], size: int, horizon: int
    ) -> None:
        table = whole_table_for(view, "window=", "Make the windows of each host's own table.")
        group, time = given["group"], given["time"]
        if (time is None) != (given["every"] is None):
            raise ArgumentValueError(
                "time= and every= go together: rows are neighbours if their times are that far apart."
            )
        is_list = isinstance(group, list) or (isinstance(group, tuple) and group not in table.names)
        self._group = [
            _name(table, each, "group") for each in (group if is_list else [group] * (group is not None))
        ]
        self._time = None if time is None else _name(table, time, "time")
        self._every = None if time is None else neighbours.read_every(given["every"])
        self._size, self._horizon, self._resolvers = size, horizon, view.resolvers
        if (size + horizon > view.base_shape[0] and size + horizon > table.rows) or not table.rows:
            raise ArgumentValueError(f"{self._asked} is longer than the {table.rows:,} rows.")
        self._borrowed, self._is_thinned = 0, isinstance(draft.rows, range) and draft.rows.step != 1
        # The earlier rows lack a column that was added to the part.
        if (
            horizon
            and draft.earlier is not None
            and view.added is None
            and (time is not None or not self._is_thinned)
        ):
            earlier = positions(View(draft.earlier.open()).rows)
            rows = narrow(np.concatenate([earlier, positions(draft.rows)]), draft.base_shape[0])
            draft, self._borrowed = dataclasses.replace(draft, rows=rows, stored_rows=None), len(earlier)
        self._draft = dataclasses.replace(draft, earlier=None)
        self._view = View(self._draft.node(), view.resolvers)

    @property
    def _asked(self) -> str:
        return f"window={self._size:,}" + f" with horizon={self._horizon:,}" * bool(self._horizon)

    def windows(self, step: int, columns: list[Any] | None) -> ViewDraft:
        groups = _groups(self._view, self._group)
        timeline = (
            None if self._time is None else Timeline(split_keys.read_keys(self._view, "time", self._time))
        )
        rows, zone = self._needed(neighbours.in_order(groups, timeline), groups), timeline and timeline.zone
        if timeline is not None:
            steps = neighbours.steps_in_time(rows, groups, timeline, self._every, zone)
            if len(close := np.flatnonzero(steps == CLOSER)):
                pair = rows[close[0] : close[0] + 2]
                raise neighbours.too_close(timeline, pair, self._every, self._of_group(pair[0]))
            joined = steps == NEIGHBOURS
            lacking = (
                f"rows of one group that are every={self._every!r} apart",
                "Check every=, or fill the gaps.",
            )
        else:
            joined, lacking = np.diff(groups[rows]) == 0, ("rows of one group", "Make it shorter.")
            if self._borrowed or _may_lack_rows(self._view):
                joined, lacking = joined & (np.diff(self._places()[rows]) == 1), _OF_PART
        (firsts, lengths), whole = _runs(joined), self._size + self._horizon
        starts = _starts(firsts, lengths, whole, step) if lengths.max() >= whole else firsts[:0]
        if self._borrowed and len(starts):
            before = np.append(0, np.cumsum(rows < self._borrowed))
            starts = starts[before[starts + whole] == before[starts + self._size]]  # no label is borrowed
        if not len(starts):
            raise _too_short(self._asked, lengths.max(), lacking)
        is_in_order = len(rows) == len(groups) and bool((rows[1:] > rows[:-1]).all())
        series = dataclasses.replace(self._draft, columns=columns).taking(
            range(len(rows)) if is_in_order else rows
        )
        about = {
            "horizon": self._horizon,
            "group": inline.encode(self._group),
            "time": inline.encode(self._time),
            "every": self._every,
            "zone": inline.encode_zone(zone),
            "count": len(starts),
        }
        chosen = range(starts[0], starts[-1] + 1, step) if np.all(np.diff(starts) == step) else starts
        draft = ViewDraft.over(series.node(), series.about)
        return dataclasses.replace(draft, rows=chosen, window=Window(whole, 1, about))

    def _needed(self, rows: Array, groups: Array) -> Array:
        """Without the borrowed rows that lie more than a window before the part's own."""
        if not self._borrowed:
            return rows
        own, at = np.flatnonzero(rows >= self._borrowed), np.arange(len(rows))
        following = own.take(own.searchsorted(at), mode="clip")
        is_near = (following >= at) & (following - at <= self._size)
        needed: Array = rows[is_near & (groups[rows[following]] == groups[rows])]
        return needed

    def _places(self) -> Array:
        """Of each row of a part, its number among the rows of its group in the split's source."""
        view, table = self._view, table_for(self._view, "window=")
        rows, columns = view.rows, [table.position(name) for name in self._group]
        while True:
            found = columns if view.columns is None else [view.columns[at] for at in columns]
            columns = [at for at in found if isinstance(at, int)]  # an added one tells nothing of other rows
            if view.inner is None or not view.inner.is_part:
                break
            view = view.inner
            rows = within(view.rows, rows)
        if view.base.typename == CONCAT:
            return origins(view.base, positions(rows), open_windows=False)[0]
        source = View(ViewDraft.over(view.base, {}).node(), self._resolvers)
        names = table_for(source, "window=").names
        groups = pd.Series(_groups(source, [names[at] for at in columns]))
        return np.asarray(groups.groupby(groups).cumcount())[positions(rows)]

    def _of_group(self, row: int) -> str:
        keys = [split_keys.read_keys(self._view, "group", name) for name in self._group]
        return of_group(self._group, keys, row)


def _may_lack_rows(view: View | None) -> bool:
    """Whether it is a part that may lack rows between its own. A slice with a step is meant to."""
    return (
        view is not None
        and view.is_part
        and (not isinstance(view.rows, range) or view.base.typename == CONCAT or _may_lack_rows(view.inner))
    )


def _stored_rows(view: View) -> Array:
    """Numbers that follow each other where its rows do: in its base, or in one source of a concat."""
    rows = positions(view.rows)
    return origins(view.base, rows, open_windows=False)[0] if view.base.typename == CONCAT else rows


def of_group(names: list[Any], columns: list[split_keys.Keys], row: int) -> str:
    """For an error about that row."""
    values = (keys.values[[keys.codes[row]]].tolist()[0] for keys in columns)
    found = " and ".join(f"{name!r} is {value!r:.80}" for name, value in zip(names, values, strict=True))
    return found and f" where {found}"


def _name(table: Any, given: Any, option: str) -> Any:
    if isinstance(given, Set) or not pd.api.types.is_hashable(given) or isinstance(given, range):
        names = "names of columns" if option == "group" else "the name of a column"
        raise ArgumentTypeError(
            f"for windows, {option}= takes {names}, not a {type(given).__name__}. Name the values in add=."
        )
    return table.names[position_of(table, canonical(given), option)]


def _groups(view: View, names: list[Any]) -> Array:
    if not names:
        return np.zeros(view.shape[0], np.uint8)
    return split_keys.combined([split_keys.read_keys(view, "group", name).codes for name in names])
