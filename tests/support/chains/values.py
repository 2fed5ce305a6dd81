"""Awkward columns and tensors, and what plain pandas, pyarrow and numpy make of them."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa

_WORDS = ["b", "é", "Z", "a b", "long enough to lie outside a view"]
_NANOSECONDS = 1_616_889_600_000_000_001  # an hour before the clocks change in Paris
_PADDED = np.dtype({"names": ["a", "b"], "formats": ["u1", ">f8"], "offsets": [2, 8], "itemsize": 24})


def _nulls(numbers, values):
    return [None if number % 5 == 0 else value for number, value in zip(numbers, values, strict=True)]


def _words(numbers):
    return _nulls(numbers, [_WORDS[number // 5 % len(_WORDS)] for number in numbers])


def _instants(numbers):
    return np.where(numbers % 5, _NANOSECONDS + numbers * (10**11 + 1), -(2**63)).view("M8[ns]")


def _records(dtype):
    return lambda numbers: np.rec.fromarrays([numbers % 256, numbers / 4], dtype).view(dtype, np.ndarray)


# Each makes a column of some whole numbers below 1,000. Its name says how it becomes a model's input.
_BOTH = {
    "number float64": lambda n: np.where(n % 5, n / 10, np.nan),
    "number float32": lambda n: (n / 4).astype("f4"),
    "number int64": lambda n: n - 500,
    "number int8": lambda n: (n % 256 - 128).astype("i1"),
    "number bool": lambda n: n % 2 == 0,
    "number large": lambda n: 2**62 + n,
    "number unsigned": lambda n: np.uint64(2**63) + n.astype("u8"),
    "number nullable": lambda n: pd.array(_nulls(n, n.tolist()), "Int16"),
    "number nullable large": lambda n: pd.array(_nulls(n, (2**62 + n).tolist()), "Int64"),
    "number nullable float": lambda n: pd.array(_nulls(n, (n / 8).tolist()), "Float32"),
    "text object": lambda n: pd.Series(_words(n), dtype=object),
    "text string": lambda n: pd.array(_words(n), "string[pyarrow]"),
    "text default": lambda n: pd.Series(["x", *_words(n)])[1:],
    "category text": lambda n: pd.Categorical(_words(n), ["unused", *_WORDS]),
    "category ordered": lambda n: pd.Categorical(n % 3 * 10, [20, 5, 0, 10], ordered=True),
    "other naive": _instants,
    "other zoned": lambda n: pd.DatetimeIndex(_instants(n)).tz_localize("UTC").tz_convert("Europe/Paris"),
    "other span": lambda n: (n * (10**9 + 1)).astype("m8[ns]"),
    "other bytes": lambda n: pd.Series(_nulls(n, [bytes([0, each % 256, 0]) for each in n]), dtype=object),
}


def _arrow(make):
    return lambda numbers: pa.array(make(numbers), from_pandas=True)


def _typed(kind, make):
    return lambda numbers: pa.array(_nulls(numbers, map(make, numbers.tolist())), kind)


PANDAS_COLUMNS = _BOTH | {
    "number big-endian": lambda n: (n / 4).astype(">f8"),
    "number big-endian int": lambda n: n.astype(">i4"),
    "number arrow": lambda n: pd.array(_nulls(n, n.tolist()), pd.ArrowDtype(pa.int32())),
}
ARROW_COLUMNS = {name: _arrow(make) for name, make in _BOTH.items() if "text" not in name} | {
    "text string": lambda n: pa.array(_words(n), pa.string()),
    "text large": lambda n: pa.array(_words(n), pa.large_string()),
    "category text": lambda n: pa.DictionaryArray.from_arrays(
        pa.array(_nulls(n, (n % 4).tolist()), pa.int8()), _WORDS
    ),
    "other bytes": _typed(pa.binary(), lambda n: bytes([0, n % 256, 0])),
    "other date": _typed(pa.date32(), lambda n: dt.date(1969, 1, 1) + dt.timedelta(n)),
    "other decimal": _typed(pa.decimal128(30, 2), lambda n: decimal.Decimal(10**22 + n) / 100),
    "other list": _typed(pa.list_(pa.int64()), lambda n: [2**62 + n, None, n][: n % 4]),
    "other struct": _typed(pa.struct({"n": pa.int16(), "s": pa.string()}), lambda n: {"n": n, "s": str(n)}),
}
TENSORS = {
    **{dtype: (lambda n, dtype=dtype: n.astype(dtype)) for dtype in ("f4", "f2", ">f8", ">i4", ">u2", "c8")},
    "bool": lambda n: n % 2 == 0,
    "large": lambda n: 2**62 + n,
    "text": lambda n: n.astype(">U3"),
    "nanoseconds": lambda n: _instants(n).astype(">M8[ns]"),
    "padded": _records(_PADDED),
    "aligned": _records(np.dtype([("a", "u1"), ("b", "f8")], align=True)),
}


def is_arrow(value):
    return isinstance(value, pa.Table)


def names(table):
    return table.column_names if is_arrow(table) else table.columns.tolist()


def frame(columns, index):
    """One block for each column, whatever its dtype."""
    series = [
        pd.Series(each, dtype=each.dtype).set_axis(index).rename(name) for name, each in columns.items()
    ]
    return pd.concat(series, axis=1)


def take(value, rows):
    """pandas itself cannot take rows of big-endian columns."""
    if isinstance(value, pd.DataFrame):
        return frame({name: _array(value[name])[rows] for name in value}, value.index[rows])
    return value.take(pa.array(rows, pa.int64())) if is_arrow(value) else value[rows]


def _array(series):
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def cell(value):
    """A Python value that equals another only if nothing differs. Every null is None."""
    if isinstance(value, list | dict):
        return value
    if pd.isna(value):
        return None
    if isinstance(value, dt.datetime | np.datetime64):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, dt.timedelta | np.timedelta64):
        return pd.Timedelta(value).isoformat()
    return value.item() if isinstance(value, np.generic) else value


def cells(column):
    return list(map(cell, column.to_pylist() if isinstance(column, pa.ChunkedArray) else column))


def levels(name, column):
    """The values in the order of their codes."""
    if name.startswith("text"):
        return sorted(set(cells(column)) - {None})
    if isinstance(column, pd.Series):
        return column.cat.categories.tolist()
    return column.chunks[0].dictionary.to_pylist()
