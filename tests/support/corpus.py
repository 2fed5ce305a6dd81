"""One value of every kind that crossdock stores, by name.

The committed store of each format version holds these values, so add entries and never change one.
Each names its dtypes, so that it is the same value in every supported environment.
"""

import datetime as dt
import pathlib
import struct
import uuid
import zoneinfo
from collections import Counter, OrderedDict
from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

import crossdock as cd

PARIS = zoneinfo.ZoneInfo("Europe/Paris")
GRID = np.arange(6, dtype="<i8").reshape(2, 3)


def objects(*items):
    return np.fromiter(items, object, len(items))


def _with_attribute():
    ordered = OrderedDict(b=1, a=GRID)
    ordered._metadata = OrderedDict({"": {"version": 2}})
    return ordered


def python_values():
    scalars = {
        "none": None,
        "bool": True,
        "int": -7,
        "int above 2**53": 2**53 + 1,
        "huge int": -(7**6000),
        "float": 0.1,
        "whole float": 3.0,
        "negative zero": -0.0,
        "infinity": float("-inf"),
        "nan with payload": struct.unpack(">d", bytes.fromhex("fff8000000000123"))[0],
        "complex": complex(-0.0, float("inf")),
        "text": 'données "\\\n\0 😀',
        "lone surrogates": "\ud83d\ude00\udc80",
        "long text": "é\ud800" * 2000,
        "bytes": b"\0\xff\0",
        "date": dt.date(1, 1, 1),
        "time": dt.time(1, 2, 3, 4, dt.timezone(dt.timedelta(hours=-3), "X"), fold=1),
        "datetime": dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
        "naive datetime": dt.datetime.max,
        "utc datetime": dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        "timedelta": dt.timedelta.min,
        "decimal": Decimal("-1.2300E+40"),
        "fraction": Fraction(1, 3),
        "uuid": uuid.UUID(int=5),
        "path": pathlib.Path("/a/b c"),
        "windows path": pathlib.PureWindowsPath("C:/a"),
        "range": range(3, 2**70, 2),
        "frozenset": frozenset({1, "a", (2, None)}),
        "object id": cd.ObjectID("o" + "0" * 32),
    }
    keys = [key for name, key in scalars.items() if name != "long text"]
    return scalars | {
        "bytearray": bytearray(b"ab"),
        "empty bytes": b"",
        "memoryview": memoryview(bytearray(range(24))).cast("i", (2, 3)),
        "read-only memoryview": memoryview(b"abcdef")[::2],
        "set": {1.5, b"x", None},
        "empty containers": [(), [], {}, set(), OrderedDict()],
        "optimizer state": {0: {"step": 3}, "betas": (0.9, 0.99)},
        "keys of every type": dict.fromkeys(keys, 1),
        "keys that look like tags": {"int": {"tuple": [1]}, "member": "0", "": None},
        "counters": [Counter("aab"), Counter(range(1000)), Counter({1: -0.5})],
        "ordered dict": _with_attribute(),
        "arrays in containers": [GRID, {"a": (GRID.T, "b")}],
        "many ints": list(range(-600, 600)),
        "many large ints": [2**63] * 1000,
        "many floats": (0.5, float("nan"), -0.0) * 400,
        "many strings": [f"w{at}" for at in range(1000)] + [None, "\ud800"],
        "many bytes": [b"", b"\0a"] * 600,
        "many ints and floats": [1, 1.0, True, 2**64] * 300,
        "many records": [{"a": at, 1: (None, [b"x"], {"member": "0"})} for at in range(1000)],
        "records by field": [
            {"a": at, "b": [0.5][: at % 2]} if at % 3 else {"c": (at,)} for at in range(1000)
        ],
        "vocabulary": {f"w{at}": at for at in range(1000)},
    }


def numpy_values():
    codes = [
        "?",
        "i1",
        "u1",
        "<i2",
        ">u2",
        ">i4",
        "<u8",
        "<f2",
        ">f4",
        "<f8",
        "<c8",
        ">c16",
        "<M8[D]",
        ">m8[25s]",
    ]
    nested = [("id", ">i4"), (("a title", "at"), "<f4", (2,)), ("inner", [("t", "<M8[ns]"), ("s", "S2")])]
    padded = {"names": ["b", "a"], "formats": ["<i2", "u1"], "offsets": [4, 0], "itemsize": 8}
    return {f"dtype {code}": GRID.astype(code) for code in codes} | {
        "fixed text": np.array(["", "é😀"], "<U3"),
        "fixed bytes": np.array([b"a\0b"], "S4"),
        "void": np.frombuffer(b"abcdef", "V3"),
        "structured": np.array([(1, (2, 3), (4, b"x"))], nested),
        "padded structure": np.ones(2, padded),
        "aligned structure": np.ones(2, np.dtype("u1,<f8", align=True)),
        "structure with objects": np.array([(1, "a"), (2, [None])], [("n", "<i8"), ("o", object)]),
        "record array": np.rec.fromarrays([GRID[0], GRID[1] / 2], names="a,b"),
        "bfloat16": GRID.astype(ml_dtypes.bfloat16),
        "float8": GRID.astype(ml_dtypes.float8_e4m3fn),
        "other float8": GRID.astype(ml_dtypes.float8_e5m2),
        "0-d": np.array(2.5),
        "0-d object": objects([1]).reshape(()),
        "empty": np.empty((0, 3), "<f4"),
        "transposed": GRID.T,
        "reversed": GRID[::-1, ::-1],
        "strided": np.arange(120.0).reshape(4, 5, 6).transpose(2, 0, 1)[::2, 1:],
        "broadcast": np.broadcast_to(GRID[0], (4, 3)),
        "objects": objects(1, "a", None, [1], {"k": GRID}, (b"x",)).reshape(2, 3).T,
        "equal arrays": objects(GRID, GRID + 1),
        "ragged arrays": objects(GRID, GRID.T, GRID[:0]),
        "unlike arrays": objects(GRID, None, GRID / 2),
        "masked": np.ma.array(GRID, mask=GRID > 3, fill_value=-1, hard_mask=True),
        "masked with no mask": np.ma.array(GRID.astype("i1")),
        "masked structure": np.ma.array(np.ones(2, "<i4,<f8"), mask=[(0, 1), (1, 0)]),
        "scalars": [
            np.float32(0.1),
            np.float64(1),
            np.bool_(True),
            np.uint64(2**64 - 1),
            np.str_("a"),
            np.bytes_(b"b"),
        ],
        "more scalars": [
            np.datetime64("NaT", "s"),
            np.timedelta64(3, "M"),
            ml_dtypes.bfloat16(1.5),
            np.ones(1, "i1,<f4")[0],
        ],
        "numpy keys": {np.int64(1): "a", np.float32(2): "b"},
    }


def _text(*items):
    return pd.Index(items, dtype=object)


def _times(*days, unit="ns", zone=None):
    index = pd.DatetimeIndex(np.array(days, f"M8[{unit}]"))
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def pandas_columns():
    """Each has three rows."""
    days = ("2024-03-30", "NaT", "2024-04-01")
    return {
        "int8": np.array([1, 2, 3], "i1"),
        "float": np.array([0.5, np.nan, -0.0]),
        "complex": np.array([1j, 2, 3]),
        "bool": np.array([True, False, True]),
        "second float": np.array([1.0, 2, 3]),
        "Int64": pd.array([2**53 + 1, None, 0], "Int64"),
        "Float32": pd.arrays.FloatingArray(np.array([np.nan, 1, 2], "f4"), np.array([False, True, False])),
        "boolean": pd.array([True, None, False], "boolean"),
        "category": pd.Categorical.from_codes([1, -1, 0], _text("z", "a", "unused"), ordered=True),
        "cut": pd.cut(np.array([1.0, 5, 9]), [0, 4, 8]),
        "zoned categories": pd.Categorical(_times(*days, zone=PARIS)),
        "string": pd.array(["a", None, "\ud800"], "string[python]"),
        "arrow string": pd.array(["a", None, "é"], "string[pyarrow]"),
        "arrow list": pd.arrays.ArrowExtensionArray(pa.array([[1], None, []])),
        "datetime": _times(*days, unit="s").array,
        "zoned": _times(*days, unit="ms", zone=PARIS).array,
        "offset": _times(*days, zone=dt.timezone(dt.timedelta(hours=5, minutes=30))).array,
        "timedelta": np.array([1, "NaT", 3], "m8[us]"),
        "period": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M").array,
        "interval": pd.arrays.IntervalArray.from_breaks(np.arange(4), closed="both"),
        "time interval": pd.arrays.IntervalArray.from_breaks(
            _times("2020", "2021", "2022", "2023", zone=PARIS)
        ),
        "sparse": pd.arrays.SparseArray([np.nan, 1.0, np.nan]),
        "block sparse": pd.arrays.SparseArray(np.array([7, 7, 1]), fill_value=7, kind="block"),
        "sparse objects": pd.arrays.SparseArray(objects(dt.date(2020, 1, 2), 0, "a"), fill_value=0),
        "text objects": objects("a", None, np.nan),
        "only text objects": objects("a", "b", "c"),
        "bytes objects": objects(b"a", b"", b"\0"),
        "int or none": objects(1, None, 2**70),
        "mixed objects": objects("a", b"a", pd.NA),
        "lists": objects([1], [], [[2], "a"]),
        "dicts": objects({"a": 1}, {"b": 2}, {}),
        "decimals": objects(Decimal("1.10"), None, Decimal("NaN")),
        "dates": objects(dt.date(2020, 1, 2), dt.datetime(2020, 1, 2), pd.NaT),
        "only datetimes": objects(*[dt.datetime(2020, 1, 2)] * 3),
        "vectors": objects(*np.arange(12, dtype="f4").reshape(3, 2, 2)),
    }


def pandas_indexes():
    """Each has three labels."""
    start = _times("2024-01-31", zone=PARIS)[0]

    def regular(freq):
        return pd.DatetimeIndex(pd.date_range(start, periods=3, freq=freq).as_unit("ns"), freq=freq, name="t")

    return {
        "range": pd.RangeIndex(10, 1, -3, name=("a", 1)),
        "duplicates": pd.Index(np.array([1, 1, 2], "u2"), name=0),
        "mixed": _text(1, "a", None),
        "tuples": pd.Index(objects(("a", 1), ("b", 2), ("c",)), tupleize_cols=False),
        "multi": pd.MultiIndex(
            [_text("b", "a", "x"), _times("2020", "2021")], [[0, 0, -1], [0, 1, 0]], names=["k", None]
        ),
        "categorical": pd.CategoricalIndex(pd.Categorical.from_codes([0, 1, 0], _text("b", "a")), name="c"),
        "zoned seconds": _times("2020", "NaT", "2021", unit="s", zone=PARIS),
        "hourly": regular(pd.offsets.Hour(2)),
        "daily": regular(pd.offsets.Day()),
        "month ends": regular(pd.offsets.MonthEnd()),
        "quarters": regular(pd.offsets.QuarterEnd(startingMonth=1)),
        "working days": regular(
            pd.offsets.CustomBusinessDay(holidays=["2024-02-01"], weekmask="Mon Wed Thu")
        ),
        "own calendar": regular(pd.offsets.CustomBusinessDay(calendar=np.busdaycalendar("1010000"))),
        "relative": regular(pd.DateOffset(months=1, days=2)),
        "timedelta": pd.TimedeltaIndex(np.array([0, 2, 4], "m8[s]"), freq=pd.offsets.Second(2)),
        "period": pd.period_range("2024Q1", periods=3, freq="Q-MAR"),
        "interval": pd.interval_range(0.0, 3.0, name="i"),
        "nullable": pd.Index(pd.array([1, None, 3], "Int32")),
    }


def _frame(columns, labels=None, index=None):
    frame = pd.DataFrame(
        {
            at: pd.Series(column, dtype=object if column.dtype == object else None)
            for at, column in enumerate(columns)
        }
    )
    frame.columns = pd.RangeIndex(len(columns)) if labels is None else labels
    return frame if index is None else frame.set_axis(index)


def pandas_values():
    columns, indexes = pandas_columns(), pandas_indexes()
    everything = _frame(list(columns.values()), _text(*columns))
    numbers = [GRID[0], GRID[1] / 2, GRID[1]]
    described = _frame(numbers).set_flags(allows_duplicate_labels=False)
    described.attrs = {"pair": (1, 2), 3: {"unit": b"m"}}
    moment = _times("2024-10-27T01:30:00.000000001", zone=PARIS)[0]
    return (
        {
            f"series of {name}": pd.Series(
                column, dtype=object if column.dtype == object else None, name=name
            )
            for name, column in columns.items()
        }
        | {f"{name} array": column for name, column in columns.items() if not isinstance(column, np.ndarray)}
        | {f"{name} index": index for name, index in indexes.items()}
        | {f"frame with {name} labels": _frame(numbers, index, index) for name, index in indexes.items()}
        | {
            "frame of everything": everything,
            "frame sliced": everything.iloc[:0:-1, ::-1],
            "frame with no rows": everything.iloc[:0],
            "frame with no columns": everything.iloc[:, :0],
            "frame with attrs": described,
            "frame of a matrix": pd.DataFrame(GRID, copy=False),
            "frame of one object column": _frame([columns["only datetimes"]]),
            "wrapped array": pd.Series(GRID[0]).array,
            "scalars": [
                pd.NA,
                pd.NaT,
                moment,
                pd.Timedelta(np.timedelta64(5, "ns")),
                pd.Period("2024-02", "M"),
            ],
            "keys": {pd.Interval(0, 1.5): pd.offsets.Week(2, weekday=3), moment: None},
        }
    )


def arrow_arrays():
    """Each has eleven rows."""

    def eleven(values, kind=None):
        return pa.array((values * 11)[:11], kind)

    long = "a text that does not fit in a view"
    codes = eleven([5, 2, 2], pa.int8())
    numbers, words = eleven([1, None, 3], pa.int16()), eleven(["a", None, long])
    lists = [[1, None], None, [], [4]]
    return {
        "null": pa.nulls(11),
        "bool": eleven([True, None, False, False]),
        "int64": eleven([2**53 + 1, None]),
        "float16": pa.array(np.arange(11, dtype="f2")),
        "float32": eleven([0.1, float("nan"), None], pa.float32()),
        "decimal32": eleven([Decimal("1.5"), None], pa.decimal32(4, 1)),
        "decimal256": eleven([Decimal("1.5"), None], pa.decimal256(50, 3)),
        "date": eleven([dt.date(2020, 1, 1), None]),
        "time": eleven([5, None], pa.time32("s")),
        "timestamp": eleven([5, None], pa.timestamp("us", "Asia/Tokyo")),
        "duration": eleven([5, None], pa.duration("ms")),
        "interval": eleven([pa.MonthDayNano([1, 2, 3]), None]),
        "string": words,
        "large binary": eleven([b"\0", None, b""], pa.large_binary()),
        "fixed binary": eleven([b"abc", None], pa.binary(3)),
        "string view": eleven(["a", None, long], pa.string_view()),
        "binary view": eleven([long.encode(), b"", None], pa.binary_view()),
        "list": eleven(lists, pa.list_(pa.field("x", pa.int8(), metadata={"k": "v"}))),
        "large list": eleven([[["a"], None], None], pa.large_list(pa.list_(pa.string()))),
        "fixed list": eleven([[1, 2], None, [3, None]], pa.list_(pa.float32(), 2)),
        "list view": eleven(lists, pa.list_view(pa.int8())),
        "large list view": eleven(lists, pa.large_list_view(pa.int8())),
        "struct": eleven([{"a": 1, "b": [True]}, None, {"a": None, "b": None}]),
        "empty struct": eleven([{}, None], pa.struct([])),
        "map": eleven([[("k", 1), ("l", None)], None, []], pa.map_(pa.string(), pa.int8())),
        "dictionary": pa.DictionaryArray.from_arrays(
            eleven([1, None, 0], pa.uint8()), ["z", "a", "x"], ordered=True
        ),
        "nested dictionary": pa.ListArray.from_arrays(list(range(12)), words.dictionary_encode()),
        "sparse union": pa.UnionArray.from_sparse(codes, [numbers, words], ["n", "w"], [5, 2]),
        "dense union": pa.UnionArray.from_dense(
            codes, pa.array(range(11), pa.int32()), [numbers, words], ["n", "w"], [5, 2]
        ),
        "run-end": pa.RunEndEncodedArray.from_arrays(pa.array([2, 7, 11], pa.int16()), ["a", None, "c"]),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(44.0).reshape(11, 2, 2)),
        "uuid": pa.ExtensionArray.from_storage(pa.uuid(), eleven([b"0123456789abcdef", None], pa.binary(16))),
    }


def arrow_values():
    arrays = arrow_arrays()
    batch = pa.record_batch(list(arrays.values()), list(arrays)).replace_schema_metadata({b"\xff": b"\0"})
    named_map = pa.map_(
        pa.field("k", pa.string(), False), pa.field("v", pa.int8(), metadata={"id": "2"}), True
    )
    table = pa.Table.from_batches([batch, batch.slice(3, 2)])
    schema = pa.schema([pa.field("a", pa.int8(), nullable=False, metadata={"k": "v"})] * 2, {"m": "n"})
    return (
        arrays
        | {f"sliced {name}": array.slice(3, 7) for name, array in arrays.items()}
        | {
            "batch": batch,
            "table": table,
            "table with no rows": table.slice(0, 0),
            "table with no chunks": pa.Table.from_batches([], batch.schema),
            "table with no columns": table.select([]),
            "batch with no columns": batch.select([]),
            "table with equal names": pa.table([[1], [2]], schema=schema),
            "table with uneven chunks": pa.table({"a": pa.chunked_array([[1], [2, 3]]), "b": [4, 5, 6]}),
            "chunked": pa.chunked_array(
                [pa.array(["b"]).dictionary_encode(), pa.array(["a"]).dictionary_encode()]
            ),
            "schema": schema,
            "maps with named fields": pa.array([[[("k", 1)]], None], pa.list_(named_map)),
            "dictionary of an extension": pa.DictionaryArray.from_arrays(
                [1, 0], arrays["uuid"], ordered=True
            ),
        }
    )


def sparse_values():
    def index(*numbers):
        return np.array(numbers, "i4")

    data, values = np.array([1, 0, 3, 4], "f4"), {}
    for kind in ("matrix", "array"):
        with_zero = getattr(sp, f"csr_{kind}")((data, index(0, 1, 2, 3), index(0, 2, 4)), shape=(2, 4))
        for layout in ("csr", "csc", "coo", "lil", "dok"):
            values[f"{layout} {kind}"] = getattr(sp, f"{layout}_{kind}")(with_zero)
        values[f"bsr {kind}"] = getattr(sp, f"bsr_{kind}")(
            (data.reshape(1, 2, 2), index(1), index(0, 1)), shape=(2, 4)
        )
        values[f"dia {kind}"] = getattr(sp, f"dia_{kind}")((data[None], index(1)), shape=(2, 4))
    return values | {
        "unsorted": sp.csr_matrix((data, index(3, 0, 0, 1), index(0, 3, 4)), shape=(2, 4)),
        "duplicates": sp.coo_matrix((data, (index(1, 1, 0, 0), index(2, 2, 0, 1))), shape=(2, 4)),
        "empty": sp.csc_matrix((0, 3), dtype=bool),
    }


def corpus():
    coding = cd.tabular.Coding(
        features=["v", ("a", 1)],
        categories={("a", 1): [pd.Interval(0, 1)]},
        classes=["n", "y"],
        shapes={"v": (2,)},
    )
    groups = {
        "python": python_values(),
        "numpy": numpy_values(),
        "pandas": pandas_values(),
        "arrow": arrow_values(),
        "scipy": sparse_values(),
        "tabular": {"coding": coding},
    }
    return {f"{group}: {name}": value for group, values in groups.items() for name, value in values.items()}
