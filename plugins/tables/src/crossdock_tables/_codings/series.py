"""The rows behind the windows of a table. A Coding learns from them, and codes them, one by one."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from crossdock import ConversionError, Node, ResolverContext
from crossdock.extend import checked, inline
from crossdock_tables._codings.options import Settings
from crossdock_tables._frames.columns.table import Table, canonical
from crossdock_tables._frames.typenames import VIEWS, WINDOWS
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.rows import Rows, narrow, positions
from crossdock_tables._views.sources import ViewTable, table_of
from crossdock_tables._views.view import View
from crossdock_tables._views.window_lists import lengths_of


def rows_table(node: Node, resolvers: ResolverContext, local: bool) -> Table:
    """As `table_of`, but windows are their rows, and not lists."""
    return Series(View(node, resolvers)) if node.typename == WINDOWS else table_of(node, resolvers, local)


def has_horizon(node: Node) -> bool:
    return node.typename == WINDOWS and lengths_of(View(node))[1] > 0


def refuse_copy_of_windows(node: Node) -> None:
    if (View(node).source if node.typename in VIEWS else node).meta.get("horizon"):
        raise ConversionError(
            "it is a copy of windows, whose lists end in the rows of their horizon, so x would hold the "
            "future. Put or save their table, and make the windows of that. To keep a view, give it a name=."
        )


def windows_in(table: Table) -> dict[str, Any]:
    """What a Coding of it has as `windows`."""
    return table.windows if isinstance(table, Series) else {}


def check_windows(trained: dict[str, Any], windows: dict[str, Any], settings: Settings) -> None:
    # Without a horizon, the label's past would hold the label itself.
    has_other_y = settings.label is not None and bool(trained["horizon"]) != bool(windows.get("horizon"))
    if has_other_y or any(trained[name] != windows.get(name) for name in ("window", "every")):
        given = (f"{name}={each!r}" for name, each in trained.items() if each and name != "zone")
        raise ConversionError(
            f"like= was made for {'other ' * bool(windows)}windows. Make these as those were made, with "
            f"crossdock.view(table, {', '.join(given)})."
        )


class Series(ViewTable):
    """The rows of the windows' source, each once. If some windows were chosen, it has only their rows."""

    typename = WINDOWS  # by which `checked` calls a malformed one

    @checked
    def __init__(self, windows: View) -> None:
        if windows.added:
            raise ConversionError(
                f"{next(iter(windows.added.values())).name!r} was added to the windows, so it cannot be "
                "coded row by row. Add it to their table, or leave it out with columns=."
            )
        self.whole, (size, horizon), about = windows, lengths_of(windows), windows.node.meta["series"]
        self.windows = {
            "window": size,
            "horizon": horizon,
            "group": list(map(canonical, inline.decode(about["group"]))),
            "time": canonical(inline.decode(about["time"])),
            "every": about["every"],
            "zone": about["zone"],
        }
        if horizon and not windows.is_training:  # its first inputs may be rows of the training part
            rows = self.stretches(size, horizon)[0]
        elif len(windows.rows) >= about["count"] == len(self.stretches(0, 1)[0]):
            rows = range(windows.base_shape[0])
        else:
            rows = self.stretches(0, size + horizon)[0]
        super().__init__(self._view_of(rows))

    def _view_of(self, rows: Rows) -> View:
        whole = self.whole
        about: dict[str, Any] = {
            key: whole.node.meta[key] for key in ("part", "name") if key in whole.node.meta
        }
        draft = dataclasses.replace(ViewDraft.over(whole.base, about), rows=rows, columns=whole.columns)
        return View(draft.node(), whole.resolvers)

    def in_source(self, row: int) -> int:
        """The number that a row of the series has in the first source."""
        view = self.whole.inner
        while view is not None:
            row, view = int(view.rows[row]), view.inner
        return row

    def table(self, rows: Rows) -> Table:
        """With these rows of the series."""
        return ViewTable(self._view_of(rows))

    def stretches(self, offset: int, length: int) -> tuple[Rows, Rows]:
        """The `length` rows from `offset` on in any window, each once, and each window's start in those."""
        starts = self.whole.rows
        if isinstance(starts, range) and starts and 0 < starts.step <= length:
            rows = range(starts[0] + offset, starts[-1] + offset + length)
            return rows, range(0, len(starts) * starts.step, starts.step)
        starts, total = positions(starts) + offset, self.whole.base_shape[0]
        if length == 1 and (starts[1:] > starts[:-1]).all():
            return starts, range(len(starts))
        ends = np.zeros(total, np.min_scalar_type(total))
        ends[starts] = starts + length
        is_in = np.maximum.accumulate(ends) > np.arange(total, dtype=ends.dtype)
        return np.flatnonzero(is_in), narrow(is_in.cumsum(dtype=ends.dtype)[starts] - 1, total)
