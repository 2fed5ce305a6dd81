"""Plain values as JSON, exactly: what JSON has stays as it is, and all else becomes `{tag: payload}`."""

from __future__ import annotations

import base64
import datetime as dt
import math
import pathlib
import struct
import uuid
from collections import OrderedDict
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from crossdock._errors import ConversionError, Unsupported, type_name
from crossdock._kernel.active import registry
from crossdock._kernel.builders import too_deep
from crossdock._node import MAX_NESTING, ObjectID
from crossdock._store.json import dump_json, load_json
from crossdock._types.checks import require
from crossdock._types.numpy.dtypes import decode_dtype, encode_dtype
from crossdock._types.python.zones import decode_zone, encode_zone, utc_offset, with_zone

__all__ = ["decode", "decode_zone", "define", "dump_json", "encode", "encode_zone", "load_json"]

Convert = Callable[[Any], Any]


class _Scalar(NamedTuple):
    """Both functions also get one that converts a nested value."""

    tag: str
    encode: Callable[[Any, Convert], Any]
    decode: Callable[[Any, Convert], Any]


_BY_CLASS: dict[type, _Scalar] = {}
_BY_TAG: dict[str, _Scalar] = {}
_asked: set[type] = set()  # the classes for which the plugins have had their chance
_MEMBER = "member"
_SAFE_INTEGER = 1 << 53  # beyond this, the JSON parsers of other languages round


def define(
    tag: str, cls: type, encode: Callable[[Any, Convert], Any], decode: Callable[[Any, Convert], Any]
) -> None:
    """Make the values of `cls` plain. `tag` starts with the name of their package and a dot.

    Each function gets a value or its JSON, and a function that converts a nested one.
    """
    _BY_CLASS[cls] = _BY_TAG[tag] = _Scalar(tag, encode, decode)


def classes() -> list[type]:
    return [type(None), bool, str, *_BY_CLASS]


def may_be_plain(cls: type) -> bool:
    """False only for a class whose values are never plain."""
    return cls in (str, bool, type(None)) or issubclass(cls, np.generic) or _defined(cls) is not None


def encode(value: Any, as_member: Callable[[Any], str] | None = None) -> Any:
    """`as_member(item)` stores an item that is not plain elsewhere, and returns its name there."""
    return _encode(value, as_member, 0)


def _encode(value: Any, as_member: Callable[[Any], str] | None, depth: int) -> Any:
    cls = type(value)
    if cls is str or cls is bool or value is None:
        return value
    if (cls is int and -_SAFE_INTEGER < value < _SAFE_INTEGER) or (cls is float and math.isfinite(value)):
        return value
    if depth > MAX_NESTING:
        raise too_deep()
    if cls is list:
        return [_encode(item, as_member, depth + 1) for item in value]
    try:
        kind = _BY_CLASS.get(cls) or _scalar_of(value)
        return {kind.tag: kind.encode(value, lambda item: _encode(item, as_member, depth + 1))}
    except Unsupported:
        if as_member is None:
            raise
        return {_MEMBER: as_member(value)}


def decode(encoded: Any, from_member: Callable[[str], Any] | None = None) -> Any:
    """The value that `encode` was given."""
    if type(encoded) is list:
        return [decode(item, from_member) for item in encoded]
    if type(encoded) is not dict:
        return encoded
    ((tag, payload),) = encoded.items()
    if tag == _MEMBER and from_member is not None:
        return from_member(payload)
    if tag not in _BY_TAG and "." in tag:
        registry.load_package(package := tag.partition(".")[0])
        if tag not in _BY_TAG:
            raise ConversionError(f"it holds a {tag:.80}. Install or upgrade the plugin for {package:.80}.")
    return _BY_TAG[tag].decode(payload, lambda item: decode(item, from_member))


def _defined(cls: type) -> _Scalar | None:
    package = str(cls.__module__).partition(".")[0]
    if cls not in _BY_CLASS and cls not in _asked and package not in ("builtins", "numpy"):
        registry.load_package(package)
        _asked.add(cls)
    return _BY_CLASS.get(cls)


def _scalar_of(item: Any) -> _Scalar:
    cls = type(item)
    if isinstance(item, np.generic) and cls is item.dtype.type and not item.dtype.hasobject:
        return _BY_TAG["numpy"]
    if (found := _defined(cls)) is None:
        raise Unsupported(f"a {type_name(cls)}")
    return found


def _to_base64(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def _from_base64(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _encode_mapping(mapping: dict[Any, Any], convert: Convert) -> list[Any]:
    # Keys are never members: a tensor that was hashable would come back as an array that is not.
    return [encode(list(mapping)), [convert(value) for value in mapping.values()]]


def _decode_mapping(payload: list[Any], convert: Convert) -> Any:
    return zip(convert(payload[0]), convert(payload[1]), strict=True)


def _decode_ordered(payload: list[Any], convert: Convert) -> OrderedDict[Any, Any]:
    ordered = OrderedDict(_decode_mapping(payload, convert))
    vars(ordered).update(convert(payload[2]))
    return ordered


def _encode_datetime(moment: dt.datetime, _: Convert) -> list[Any]:
    return [
        moment.replace(tzinfo=None).isoformat(),
        moment.fold,
        encode_zone(moment.tzinfo),
        utc_offset(moment),
    ]


def _encode_time(time: dt.time, _: Convert) -> list[Any]:
    return [time.replace(tzinfo=None).isoformat(), time.fold, encode_zone(time.tzinfo)]


def _decode_numpy(payload: list[Any], _: Convert) -> Any:
    dtype, data = decode_dtype(payload[0]), bytearray(_from_base64(payload[1]))
    require(not dtype.hasobject and len(data) == dtype.itemsize, "a numpy scalar does not fit its dtype")
    return np.ndarray((), dtype, data)[()]


define("int", int, lambda v, _: f"{v:x}", lambda p, _: int(p, 16))
define(
    "float",
    float,
    lambda v, _: struct.pack(">d", v).hex(),
    lambda p, _: struct.unpack(">d", bytes.fromhex(p))[0],
)
define("complex", complex, lambda v, c: c([v.real, v.imag]), lambda p, c: complex(*c(p)))
define("bytes", bytes, lambda v, _: _to_base64(v), lambda p, _: _from_base64(p))
define("bytearray", bytearray, lambda v, _: _to_base64(v), lambda p, _: bytearray(_from_base64(p)))
define("tuple", tuple, lambda v, c: [c(item) for item in v], lambda p, c: tuple(c(p)))
define("set", set, lambda v, _: encode(list(v)), lambda p, c: set(c(p)))
define("frozenset", frozenset, lambda v, _: encode(list(v)), lambda p, c: frozenset(c(p)))
define("dict", dict, _encode_mapping, lambda p, c: dict(_decode_mapping(p, c)))
define("ordereddict", OrderedDict, lambda v, c: [*_encode_mapping(v, c), c(vars(v))], _decode_ordered)
define("range", range, lambda v, c: c([v.start, v.stop, v.step]), lambda p, c: range(*c(p)))
define("date", dt.date, lambda v, _: v.isoformat(), lambda p, _: dt.date.fromisoformat(p))
define(
    "time",
    dt.time,
    _encode_time,
    lambda p, _: dt.time.fromisoformat(p[0]).replace(fold=p[1], tzinfo=decode_zone(p[2])),
)
define(
    "datetime",
    dt.datetime,
    _encode_datetime,
    lambda p, _: with_zone(dt.datetime.fromisoformat(p[0]).replace(fold=p[1]), p[2], p[3]),
)
define(
    "timedelta", dt.timedelta, lambda v, _: [v.days, v.seconds, v.microseconds], lambda p, _: dt.timedelta(*p)
)
define("decimal", Decimal, lambda v, _: str(v), lambda p, _: Decimal(p))
define("fraction", Fraction, lambda v, c: c([v.numerator, v.denominator]), lambda p, c: Fraction(*c(p)))
define("uuid", uuid.UUID, lambda v, _: v.hex, lambda p, _: uuid.UUID(p))
define("path", pathlib.PosixPath, lambda v, _: str(v), lambda p, _: pathlib.PosixPath(p))
define("posixpath", pathlib.PurePosixPath, lambda v, _: str(v), lambda p, _: pathlib.PurePosixPath(p))
define("windowspath", pathlib.PureWindowsPath, lambda v, _: str(v), lambda p, _: pathlib.PureWindowsPath(p))
define("id", ObjectID, lambda v, _: str(v), lambda p, _: ObjectID(p))
# Read through an array, these two would lose trailing NULs. So would str(), in some numpy releases.
define("numpy.str", np.str_, lambda v, _: str.__str__(v), lambda p, _: np.str_(str.__str__(p)))
define("numpy.bytes", np.bytes_, lambda v, _: _to_base64(v), lambda p, _: np.bytes_(_from_base64(p)))
_BY_TAG["numpy"] = _Scalar(
    "numpy", lambda v, _: [encode_dtype(v.dtype), _to_base64(v.tobytes())], _decode_numpy
)
BUILT_IN = classes()
