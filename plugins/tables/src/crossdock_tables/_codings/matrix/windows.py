"""What is computed from the windows of a table. Each row is coded once, and no window is stored.

The Node has the members "coding", "inputs", "last" and, with a horizon, "next". Each of the last three is
what `prepare` makes of those rows of the windows.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import re
from collections.abc import Callable
from typing import Any

from crossdock import ConversionError, Node
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.fields import Field, as_field
from crossdock_tables._codings.learned import Learned
from crossdock_tables._codings.matrix.prepare import PREPARED, prepare
from crossdock_tables._codings.matrix.reading import fields_of, needs_table
from crossdock_tables._codings.options import LEARNED, Settings
from crossdock_tables._codings.series import Series
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._views.rows import Rows, positions
from crossdock_tables._views.selecting import windows_over

_NO_FEATURES = Learned(features=[])


def prepare_windows(series: Series, settings: Settings, coder: Coder, *, is_flat: bool) -> Node:
    """If x `is_flat`, the rows of a window lie side by side in one row of a matrix."""
    size, horizon = series.windows["window"], series.windows["horizon"]
    missing = coder.missing
    if isinstance(missing, dict):  # the mean or median of a label's past is not for y
        missing = {name: policy for name, policy in missing.items() if policy not in LEARNED}
    if any(name not in coder.features for name in coder.pad):
        raise ConversionError("the label of windows cannot be padded. Give it lists of one length.")
    others = Coder(features=[], classes=coder.classes, missing=missing)
    only = functools.partial(dataclasses.replace, settings, label=None, weight=None, keep=None)
    last = dataclasses.replace(settings, label=None if horizon else settings.label, stack=False)

    def made(rows: Rows, settings: Settings, coder: Coder) -> Node:
        def in_source(found: re.Match[str]) -> str:
            row = int(found[1])
            return f"in row {series.in_source(rows[row])} of the source" if row < len(rows) else found[0]

        try:
            node = prepare(series.table(rows), settings, coder)
        except ConversionError as error:  # it counts only these rows, in the order of the windows
            raise ConversionError(re.sub(r"in row (\d+)(?=\. )", in_source, str(error))) from None
        del node.members["coding"]
        return node

    members = {
        "inputs": made(series.stretches(0, size)[0], only(), coder),
        "last": made(_last_rows(series), last, others),
    }
    if horizon and settings.label is not None:
        members["next"] = made(
            series.stretches(size, horizon)[0], only(label=settings.label, stack=False), others
        )
    return Node(PREPARED, {"windows": True, "flat": is_flat}, members={"coding": coder.node, **members})


def _last_rows(series: Series) -> Rows:
    return positions(series.whole.rows) + (int(series.windows["window"]) - 1)


def fields_of_windows(prepared: Node, series: Series, get_coding: Callable[[], Learned]) -> Any:
    """As `fields_of`."""
    size, horizon = series.windows["window"], series.windows["horizon"]

    def read(key: str, rows: Callable[[], Rows], coding: Callable[[], Learned] = lambda: _NO_FEATURES) -> Any:
        node = prepared.members[key].open()
        return fields_of(node, series.table(rows()) if needs_table(node) else None, coding)

    rows, starts = series.stretches(0, size)
    inputs = read("inputs", lambda: rows, get_coding)
    x = map_fields(lambda field: as_field(windows_over(field, size, starts)), inputs)
    rest = list(read("last", lambda: _last_rows(series)))[1:]
    if "next" in prepared.members:
        rows, starts = series.stretches(size, horizon)
        rest.insert(0, as_field(windows_over(read("next", lambda: rows)[1], horizon, starts)))
    if prepared.meta["flat"] and isinstance(x, tuple) and not isinstance(x[0], dict):
        x = (_Flat(x[0]),)
    return (*x, *rest) if isinstance(x, tuple) else (x, *rest) if rest else x


class _Flat(Field):
    def _made(self, chosen: Any) -> Array:
        return flat(chosen)


def flat(windows: Array) -> Array:
    """The oldest row comes first."""
    return windows.reshape(len(windows), math.prod(windows.shape[1:]))
