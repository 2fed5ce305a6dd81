"""The structure of JSON text, found without parsing its values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crossdock_files import _limits

Integers = NDArray[np.integer]


class Outline(NamedTuple):
    offsets: Integers  # of the brackets and colons that are not inside text
    signs: NDArray[np.uint8]
    depths: Integers  # how many brackets are open after each
    quotes: Integers  # the offsets of those that enclose text


def outline(data: bytes, colons: bool = False) -> Outline:
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    wanted = bytes(code in b'{}[]"' + b":" * colons for code in range(256))
    offsets = np.flatnonzero(np.frombuffer(data.translate(wanted), bool))
    signs = np.frombuffer(data, np.uint8)[offsets]
    quotes = signs == ord('"')
    outside = ~(quotes | np.logical_xor.accumulate(quotes))
    steps = np.zeros(256, np.int8)
    steps[list(b"{[")], steps[list(b"}]")] = 1, -1
    signs = signs[outside]
    return Outline(offsets[outside], signs, np.cumsum(steps[signs], dtype=np.int32), offsets[quotes])


def measure(data: bytes) -> tuple[int, int] | None:
    """About how many keys and cells a table of these objects has; None if they are too deep or unsound."""
    offsets, signs, depths, quotes = outline(data, colons=True)
    if depths.max(initial=0) > _limits.JSON_DEPTH or depths.min(initial=0) < 0:
        return None
    is_object, is_key = signs == ord("{"), signs == ord(":")
    levels = np.cumsum(is_object.astype(np.int8) - (signs == ord("}")), dtype=np.int32)
    keys, key_levels = offsets[is_key], levels[is_key]
    objects, object_levels = offsets[is_object], levels[is_object]
    last_quotes = np.searchsorted(quotes, keys) - 1
    if (last_quotes < 1).any() or (np.diff(last_quotes) == 0).any():
        return None
    # Every other item of this array is a key, and the others are what lies between them.
    bounds = np.append(np.stack([quotes[last_quotes - 1], quotes[last_quotes]], 1), len(data))
    texts = pa.Array.from_buffers(
        pa.large_binary(), len(bounds) - 1, [None, pa.py_buffer(bounds.astype(np.int64)), pa.py_buffer(data)]
    )
    names = _numbered(texts.take(np.arange(0, len(texts), 2)))
    # Level by level, each key gets the number of its path from that of the key that it lies under.
    above, paths, lengths = np.array([-1]), np.array([0]), np.array([0])
    count = cells = 0
    for level in range(1, int(key_levels.max(initial=0)) + 1):
        here = key_levels == level
        if not here.any():
            return None
        holders = paths[np.searchsorted(above, objects[object_levels == level]) - 1]
        lengths = np.maximum(lengths, np.bincount(holders, minlength=len(lengths)))  # more, if in lists
        parents = paths[np.searchsorted(above, keys[here]) - 1]
        above, paths = keys[here], _numbered(pa.array(parents * len(names) + names[here]))
        inherited = np.zeros(paths.max() + 1, np.int64)
        inherited[paths] = lengths[parents]
        lengths = inherited
        count, cells = count + len(lengths), cells + int(lengths.sum())
    return count, cells


def _numbered(values: pa.Array) -> Integers:
    return np.asarray(values.dictionary_encode().indices, np.int64)
