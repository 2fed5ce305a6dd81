"""Time zones as JSON. A zone comes back from the same library, where that is installed."""

from __future__ import annotations

import datetime as dt
import importlib.util
import re
import zoneinfo
from typing import Any

from crossdock._errors import ConversionError, Unsupported

_KEY = re.compile(r"[\w+-]+(/[\w+-]+)*", re.ASCII)  # a key of the IANA database, and never a path
_MODULES = {"pytz": "pytz", "dateutil": "dateutil.tz"}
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
    module, library = _MODULES.get(spec["library"]), None
    if module is not None and importlib.util.find_spec(spec["library"]):
        library = importlib.import_module(module)
    if "offset" in spec:
        offset, name = spec["offset"] * _MICROSECOND, spec["name"]
        if library is None:
            return dt.timezone(offset) if name is None else dt.timezone(offset, name)
        if module == "pytz":
            return library.FixedOffset(offset // dt.timedelta(minutes=1))
        return library.tzutc() if name == "tzutc" and not offset else library.tzoffset(name, offset)
    if not _KEY.fullmatch(key := spec["key"]):
        raise ValueError(f"{key!r} does not name a time zone")
    try:
        zone = library and (library.timezone(key) if module == "pytz" else library.gettz(key))
        return zone or zoneinfo.ZoneInfo(key)
    except KeyError:
        raise ConversionError(
            f"this machine does not know the time zone {key!r}: pip install -U tzdata"
        ) from None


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
