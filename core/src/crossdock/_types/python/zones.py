"""Time zones as JSON. A zone comes back from the same library, where that is installed."""

from __future__ import annotations

import datetime as dt
import importlib.util
import re
import zoneinfo
from typing import Any

from crossdock._errors import ConversionError, Unsupported

_KEY = re.compile(r"[\w+-]+(/[\w+-]+)*", re.ASCII)  # a key of the IANA database, and never a path
_MICROSECOND = dt.timedelta(microseconds=1)


def encode_zone(zone: Any) -> dict[str, Any] | None:
    if zone is None:
        return None
    library, cls = type(zone).__module__.partition(".")[0], type(zone).__name__
    key = offset = name = None
    if type(zone) is dt.timezone:
        offset = zone.utcoffset(None)
        name = None if repr(zone) == repr(dt.timezone(offset)) else zone.tzname(None)
    elif type(zone) is zoneinfo.ZoneInfo:
        key = zone.key
    elif library == "pytz":
        key, offset = (zone.zone, None) if zone.zone else (None, zone.utcoffset(None))
    elif library == "dateutil" and cls == "tzutc":
        offset, name = dt.timedelta(), "tzutc"
    elif library == "dateutil" and cls == "tzoffset":
        offset, name = zone.utcoffset(None), zone.tzname(None)
    elif library == "dateutil" and (found := re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", repr(zone))):
        key = found[1]
    if offset is not None:
        return {"library": library, "offset": offset // _MICROSECOND, "name": name}
    if key is not None and _KEY.fullmatch(key):
        return {"library": library, "key": key}
    raise Unsupported(f"the time zone {zone!r}, which is neither a fixed offset nor a named zone,")


def decode_zone(spec: dict[str, Any] | None) -> Any:
    if spec is None:
        return None
    library = spec["library"]
    if library in ("pytz", "dateutil") and importlib.util.find_spec(library) is None:
        library = "zoneinfo"
    if "offset" in spec:
        return _fixed(library, spec["offset"] * _MICROSECOND, spec["name"])
    if not _KEY.fullmatch(spec["key"]):
        raise ValueError(f"{spec['key']!r} does not name a time zone")
    try:
        return _named(library, spec["key"])
    except KeyError:
        raise ConversionError(
            f"this machine does not know the time zone {spec['key']!r}: pip install -U tzdata"
        ) from None


def _fixed(library: str, offset: dt.timedelta, name: str | None) -> Any:
    if library == "pytz":
        import pytz

        return pytz.FixedOffset(offset // dt.timedelta(minutes=1))
    if library == "dateutil":
        from dateutil import tz

        return tz.tzutc() if name == "tzutc" and not offset else tz.tzoffset(name, offset)
    return dt.timezone(offset) if name is None else dt.timezone(offset, name)


def _named(library: str, key: str) -> Any:
    if library == "pytz":
        import pytz

        return pytz.timezone(key)
    if library == "dateutil":
        from dateutil import tz

        return tz.gettz(key) or zoneinfo.ZoneInfo(key)
    return zoneinfo.ZoneInfo(key)


def with_zone(naive: dt.datetime, spec: dict[str, Any] | None, offset: int | None) -> dt.datetime:
    """`naive` in its zone. A pytz zone is one of several objects, and `offset` tells which."""
    zone = decode_zone(spec)
    if spec is None or spec["library"] != "pytz" or offset is None:
        return naive.replace(tzinfo=zone)
    if hasattr(zone, "localize"):
        choices = [zone.localize(naive, is_dst=False), zone.localize(naive, is_dst=True)]
    else:
        choices = [naive.replace(tzinfo=zone, fold=0), naive.replace(tzinfo=zone, fold=1)]
    choices += [naive.replace(tzinfo=zone), naive.replace(tzinfo=dt.timezone(offset * _MICROSECOND))]
    moment: dt.datetime = next(choice for choice in choices if utc_offset(choice) == offset)
    return moment


def utc_offset(moment: dt.datetime) -> int | None:
    offset = moment.utcoffset()
    return None if offset is None else offset // _MICROSECOND
