"""The rows of a request that make the newest window of each group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock import ConversionError, CrossdockError
from crossdock.extend import inline
from crossdock_tables._frames.basics import Array
from crossdock_tables._views import neighbours, split_keys
from crossdock_tables._views.timeline import Timeline
from crossdock_tables._views.windows import of_group


def newest(windows: dict[str, Any], count: int, column: Callable[[Any], Any]) -> Array:
    """Among `count` rows whose values `column(name)` gives. The groups come as their first rows do."""
    size, names, time, every = (windows[key] for key in ("window", "group", "time", "every"))
    if not count:
        raise ConversionError(f"a window needs {size:,} rows, and there are none.")
    try:
        keys = [_keys("group", name, column) for name in names]
        groups = split_keys.combined([each.codes for each in keys]) if keys else np.zeros(count, np.uint8)
        timeline = None if time is None else Timeline(_keys("time", time, column))
        rows = neighbours.in_order(groups, timeline)
        zone = inline.decode_zone(windows["zone"])
        steps = None if timeline is None else neighbours.steps_in_time(rows, groups, timeline, every, zone)
    except CrossdockError as error:  # here it is the request that is wrong, and no argument
        raise ConversionError(str(error)) from None
    counts = np.bincount(groups)
    if counts.min() < size:
        where = of_group(names, keys, int((groups == counts.argmin()).argmax()))
        raise ConversionError(f"a window needs {size:,} rows, and there are only {counts.min():,}{where}.")
    places = counts.cumsum()[:, None] + np.arange(-size, 0)
    if timeline is not None and steps is not None:
        if len(close := np.flatnonzero(steps == neighbours.CLOSER)):
            at = close[0]
            raise neighbours.too_close(timeline, rows[at : at + 2], every, of_group(names, keys, rows[at]))
        if len(gaps := places[:, :-1][steps[places[:, :-1]] == neighbours.GAP]):
            at = gaps[0]
            before, after = map(timeline.at, timeline.codes[rows[at : at + 2]].tolist())
            raise ConversionError(
                f"the newest {size:,} rows{of_group(names, keys, rows[at])} have a gap from {before} to "
                f"{after}, but a window needs a row every={every!r}. Fill it."
            )
    chosen: Array = rows[places.ravel()]
    return chosen


def _keys(option: str, name: Any, column: Callable[[Any], Any]) -> split_keys.Keys:
    return split_keys.keys_of([column(name)], f"column {name!r}", option == "time")
