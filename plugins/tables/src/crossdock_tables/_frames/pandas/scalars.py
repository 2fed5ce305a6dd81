"""pandas' scalars and frequencies as plain values. Importing this module teaches them to `inline`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crossdock.extend import Unsupported, inline, require

Convert = Callable[[Any], Any]

OFFSETS = {
    cls.__name__: cls
    for cls in vars(pd.offsets).values()
    if isinstance(cls, type) and issubclass(cls, pd.offsets.BaseOffset)
}


def _encode_offset(offset: Any, convert: Convert) -> list[Any]:
    """By class and arguments, since the short names ("M", "ME") differ between pandas releases."""
    arguments = dict(offset.kwds)
    if calendar := arguments.get("calendar"):
        arguments["calendar"] = [calendar.weekmask.tolist(), calendar.holidays.astype(np.int64).tolist()]
    payload = [type(offset).__name__, int(offset.n), bool(offset.normalize), inline.encode(arguments)]
    if _decode_offset(payload, inline.decode) != offset:
        raise Unsupported(f"the frequency {offset!r}")
    return payload


def _decode_offset(payload: list[Any], convert: Convert) -> Any:
    name, n, normalize, arguments = *payload[:3], convert(payload[3])
    require(name in OFFSETS, f"this pandas has no frequency {name!r}")
    if calendar := arguments.get("calendar"):
        arguments["calendar"] = np.busdaycalendar(calendar[0], np.array(calendar[1], "M8[D]"))
    return OFFSETS[name](n=n, normalize=normalize, **arguments)


def _decode_timestamp(payload: list[Any], convert: Convert) -> Any:
    moment, zone = pd.Timestamp(convert(payload[0])), inline.decode_zone(payload[1])
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


inline.define("pandas.NA", type(pd.NA), lambda v, _: None, lambda p, _: pd.NA)
inline.define("pandas.NaT", type(pd.NaT), lambda v, _: None, lambda p, _: pd.NaT)
inline.define(
    "pandas.Timestamp",
    pd.Timestamp,
    lambda v, c: [c(v.to_datetime64()), inline.encode_zone(v.tzinfo)],
    _decode_timestamp,
)
inline.define(
    "pandas.Timedelta", pd.Timedelta, lambda v, c: c(v.to_timedelta64()), lambda p, c: pd.Timedelta(c(p))
)
inline.define(
    "pandas.Period",
    pd.Period,
    lambda v, c: c([int(v.ordinal), v.freq]),
    lambda p, c: pd.Period(ordinal=c(p[0]), freq=c(p[1])),
)
inline.define(
    "pandas.Interval",
    pd.Interval,
    lambda v, c: c([v.left, v.right, v.closed]),
    lambda p, c: pd.Interval(*c(p)),
)
for _offset in OFFSETS.values():
    inline.define("pandas.Offset", _offset, _encode_offset, _decode_offset)
