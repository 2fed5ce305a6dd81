"""What is stored, equal in every environment, and the digest by which results are compared."""

import zlib

import numpy as np


def _floats(shape, dtype=np.float64):
    return np.random.default_rng(0).random(shape, dtype)


def small():
    return _floats(128)


def large():
    return _floats(64 << 20)


def long_frame():
    import pandas as pd

    # The text takes the dtype that pandas gives it: Arrow strings in pandas 3, objects in pandas 2.
    text = [f"customer {number * 7919 % 1_000_003}" for number in range(1_000_000)]
    return pd.DataFrame(_floats((16, 1_000_000)).T, copy=False).add_prefix("c").assign(text=text)


def wide_frame():
    import pandas as pd

    return pd.DataFrame(_floats((2000, 1000)).T, copy=False).add_prefix("c")


def arrays():
    return {f"layer{at}": array.copy() for at, array in enumerate(_floats((300, 500, 500), np.float32))}


def reshaped(value, number):
    """Nearly the same value, in a layout that no other `number` above 0 gives."""
    if isinstance(value, np.ndarray):
        return _floats(len(value) + number)
    if isinstance(value, dict):
        return {f"{name}.{number}": array for name, array in value.items()}
    return value.iloc[:-number].copy()


def samples():
    """Features and labels. A label is the number of its row, so a shuffle can be undone."""
    return _floats((1_000_000, 32), np.float32), np.arange(1_000_000)


def digest(value):
    """A checksum of the kind of value, its labels, dtypes and shapes, and all its data."""
    checksum = 0
    for part in _parts(value):
        checksum = zlib.crc32(part.encode() if isinstance(part, str) else part, checksum)
    return checksum


def size(value):
    """About the bytes of its data."""
    return sum(len(part) if isinstance(part, str) else part.nbytes for part in _parts(value))


def _parts(value):
    if isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape}"
        yield "\0".join(value) if value.dtype == object else np.ascontiguousarray(value)
        return
    if not isinstance(value, dict):
        yield type(value).__name__
        yield from _parts(np.asarray(value.index))
    for name, member in value.items():
        yield repr(name)
        yield from _parts(member if isinstance(value, dict) else np.asarray(member))
