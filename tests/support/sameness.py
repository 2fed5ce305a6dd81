"""A stricter equality than any library's: class, dtype, labels, metadata and the bits of every float."""

import dataclasses
import datetime as dt
import struct
from collections import OrderedDict
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

import crossdock as cd


def assert_same(got, put):
    assert type(got) is (np.ndarray if type(put) is np.memmap else type(put))
    for cls, check in _CHECKS:
        if isinstance(put, cls):
            return check(got, put)
    assert got == put
    return None


def _items(got, put):
    assert len(got) == len(put)
    for ours, theirs in zip(got, put, strict=True):
        assert_same(ours, theirs)


def _dict(got, put):
    _items(list(got.items()), list(put.items()))
    if isinstance(put, OrderedDict):
        assert_same(vars(got), vars(put))


def _coding(got, put):
    for field in dataclasses.fields(put):  # and not what it has worked out from them
        assert_same(getattr(got, field.name), getattr(put, field.name))


def _set(got, put):
    _items(sorted(got, key=_order), sorted(put, key=_order))


def _order(item):
    if isinstance(item, frozenset):
        return "frozenset" + repr(sorted(map(_order, item)))
    if isinstance(item, tuple):
        return "tuple" + repr(list(map(_order, item)))
    return _bits(item).hex() if isinstance(item, float | complex) else repr(item)


def _bits(number):
    return struct.pack("dd", number.real, number.imag)


def _equal(got, put):
    assert got == put


def _array(got, put):
    assert (got.dtype, got.shape) == (put.dtype, put.shape)
    assert (repr(got.dtype), got.dtype.isalignedstruct) == (repr(put.dtype), put.dtype.isalignedstruct)
    got, put = np.asarray(got), np.asarray(put)
    if put.dtype.names is not None:
        for name in put.dtype.names:
            _array(got[name], put[name])
    elif put.dtype.hasobject:
        _items(got.ravel().tolist(), put.ravel().tolist())
    elif put.dtype.char in "gG":  # the padding of a long double has no meaning
        np.testing.assert_array_equal(got, put)
    else:
        assert got.tobytes() == put.tobytes()


def _masked(got, put):
    assert_same(got.data, put.data)
    assert_same(got.mask, put.mask)
    assert (repr(got.fill_value), got.hardmask) == (repr(put.fill_value), put.hardmask)


def _values(got, put):
    """Of two Series or Indexes."""
    if isinstance(put.dtype, np.dtype):
        _array(got.to_numpy(), put.to_numpy())
    else:
        assert_same(got.array, put.array)


def _extension(got, put):
    assert got.dtype == put.dtype
    assert repr(got.dtype) == repr(put.dtype)
    assert repr(getattr(got, "tz", None)) == repr(getattr(put, "tz", None))
    if isinstance(put, pd.Categorical):
        _array(got.codes, put.codes)
        assert_same(got.categories, put.categories)
    elif isinstance(put, pd.arrays.SparseArray):
        assert got.kind == put.kind
        assert_same(got.fill_value, put.fill_value)
        _array(got.sp_values, put.sp_values)
    pd.testing.assert_extension_array_equal(got, put, check_exact=True)


def _index(got, put):
    assert_same(list(got.names), list(put.names))
    if isinstance(put, pd.MultiIndex):
        _items(list(got.levels), list(put.levels))
        _items(list(got.codes), list(put.codes))
    elif isinstance(put, pd.RangeIndex):
        assert (got.start, got.stop, got.step) == (put.start, put.stop, put.step)
    else:
        assert getattr(got, "freq", None) == getattr(put, "freq", None)
        _values(got, put)


def _labelled(got, put):
    assert_same(got.index, put.index)
    assert_same(got.attrs, put.attrs)
    assert got.flags == put.flags
    if isinstance(put, pd.Series):
        assert_same(got.name, put.name)
        _values(got, put)
    else:
        assert_same(got.columns, put.columns)
        for at in range(put.shape[1]):
            _values(got.iloc[:, at], put.iloc[:, at])


def _arrow_array(got, put):
    assert got.type.equals(put.type, check_metadata=True)
    got.validate(full=True)
    assert got.equals(put) or repr(got.to_pylist()) == repr(put.to_pylist())  # NaN is not equal to itself
    assert got.null_count == put.null_count


def _chunked(got, put):
    assert got.type == put.type
    _items(got.chunks, put.chunks)


def _schema(got, put):
    assert got.equals(put, check_metadata=True)


def _arrow_table(got, put):
    _schema(got.schema, put.schema)
    assert got.num_rows == put.num_rows
    _items(got.columns, put.columns)


def _sparse(got, put):
    assert (got.shape, got.dtype, got.nnz) == (put.shape, put.dtype, put.nnz)
    if put.format == "dok":
        assert dict(got.items()) == dict(put.items())
        return
    names = {"coo": ("data", "row", "col"), "dia": ("data", "offsets"), "lil": ("data", "rows")}
    for name in names.get(put.format, ("data", "indices", "indptr")) if put.ndim < 3 else ("data", "coords"):
        ours, theirs = getattr(got, name), getattr(put, name)
        _equal(ours.tolist(), theirs.tolist()) if put.format == "lil" else assert_same(ours, theirs)


def _moment(got, put):
    assert (got.isoformat(), got.fold, got.tzname()) == (put.isoformat(), put.fold, put.tzname())
    assert repr(got.tzinfo) == repr(put.tzinfo)
    assert getattr(got, "unit", None) == getattr(put, "unit", None)


def _memoryview(got, put):
    assert (got.format, got.shape, got.readonly) == (put.format, put.shape, put.readonly)
    assert got.tobytes() == put.tobytes()


_CHECKS = [
    ((type(pd.NA), type(pd.NaT)), lambda got, put: _equal(id(got), id(put))),
    ((str, bytes), _equal),
    (np.ma.MaskedArray, _masked),
    ((np.ndarray, np.generic), _array),
    ((float, complex), lambda got, put: _equal(_bits(got), _bits(put))),
    (Decimal, lambda got, put: _equal(got.as_tuple(), put.as_tuple())),
    ((dt.datetime, dt.time), _moment),
    ((pd.Timedelta, range), lambda got, put: _equal(repr(got), repr(put))),
    (memoryview, _memoryview),
    ((list, tuple), _items),
    ((scipy.sparse.spmatrix, getattr(scipy.sparse, "sparray", scipy.sparse.spmatrix)), _sparse),
    (dict, _dict),
    ((set, frozenset), _set),
    ((pd.DataFrame, pd.Series), _labelled),
    (pd.Index, _index),
    (pd.api.extensions.ExtensionArray, _extension),
    (pa.Array, _arrow_array),
    (pa.ChunkedArray, _chunked),
    ((pa.Table, pa.RecordBatch), _arrow_table),
    (pa.Schema, _schema),
    (cd.tabular.Coding, _coding),
]
