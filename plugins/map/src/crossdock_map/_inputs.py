"""The source in batches: what the function gets, and a hash of that."""

from __future__ import annotations

import contextlib
import functools
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

import crossdock as cd
from crossdock import extend
from crossdock_map._numbers import as_numpy, items_of
from crossdock_map._outputs import described, is_pandas

_BYTES_AT_ONCE = 16 << 20
_ARROW = ("crossdock::Table", "crossdock::RecordBatch", "crossdock::ChunkedArray")


class Source:
    """It pickles as Handles. A batch is a structure of arrays, of numpy or Arrow, that view the store."""

    def __init__(
        self,
        store: cd.Store,
        handle: cd.Handle,
        *,
        columns: list[Any] | None,
        batch_size: int,
        framework: str,
        options: Mapping[str, Any],
        first_row: int = 0,
    ) -> None:
        """`first_row` is for a partition, whose errors name the rows of the whole."""
        self._first_row = first_row
        self.store, self.batch_size, self._framework = store, batch_size, framework
        self.view = store.view(handle, columns=columns)
        node = self.view.open()
        self.rows = (extend.kind_of(node).shape(node) or (0,))[0]
        empty = store.get(store.view(self.view, rows=slice(0, 0)), framework="default")
        is_frame, is_arrow = is_pandas(empty, "DataFrame"), isinstance(empty, pa.Table | pa.RecordBatch)
        self.is_table = is_frame or is_arrow
        self._is_column = is_pandas(empty, "Series") or isinstance(empty, pa.Array | pa.ChunkedArray)
        self._names = list(empty.columns if is_frame else getattr(empty, "column_names", ()))
        # It is mapped once and sliced: a view of each block would open all partitions, and import pandas.
        self._arrow = handle if is_arrow and _is_in_place(handle.open()) else None
        if len(set(self._names)) < len(self._names):
            raise cd.ArgumentValueError(
                "the table has two columns of one name, but a batch is a dict. Choose others with columns=."
            )
        self._samples = None
        if options:
            resolvers = extend.resolvers_for(framework).bound(store, store.allow_pickle)
            whole = handle if columns is None else self.view
            self._samples = cd.tabular.samples(whole, resolvers, batch_size=batch_size, rank=0, **options)
        self._at_once = 1  # batches
        self._shapes = dict(self._vectors()) if is_frame and not options else {}

    @functools.cached_property
    def _table(self) -> Any:
        table = self.store.get(cast(cd.Handle, self._arrow), framework="default").select(self._names)
        return table if isinstance(table, pa.Table) else pa.Table.from_batches([table])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def _vectors(self) -> Iterator[tuple[Any, tuple[int, ...]]]:
        """The columns of pandas that hold arrays, if all have one shape. No batch could tell that alone."""
        first = self.store.get(self.store.view(self.view, rows=slice(0, 1)), framework="default")
        for name, cells in first.items():
            if any(isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" for cell in cells):
                with contextlib.suppress(cd.ConversionError):
                    coding = cd.tabular.coding(
                        self.view, store=self.store, data=name, missing="nan", note=False
                    )
                    yield from coding.shapes.items()

    def __len__(self) -> int:
        """The number of batches. With no rows there is one, from which the function's columns are learned."""
        return max(1, -(-self.rows // self.batch_size))

    def rows_of(self, batches: range) -> range:
        rows = range(self._first_row, self._first_row + self.rows)
        return rows[batches.start * self.batch_size : batches.stop * self.batch_size]

    def batches(self, numbers: range) -> Iterator[Any]:
        while numbers:
            now, numbers = numbers[: self._at_once], numbers[self._at_once :]
            rows, size = self.rows_of(now), self.batch_size
            block = self._read(range(rows.start - self._first_row, rows.stop - self._first_row))
            nbytes = sum(getattr(each, "nbytes", 0) for _, each in cd.tabular.named_fields(block))
            if self._samples is None:
                self._at_once = max(1, min(16 * self._at_once, _BYTES_AT_ONCE * len(now) // max(1, nbytes)))
            for start in range(0, len(now) * size, size):
                yield _cut(block, slice(start, start + size), rows[start : start + size])

    def argument(self, batch: Any) -> Any:
        """What the function gets. It is a copy, which the function may change or keep."""

        def given(values: Any) -> Any:
            if isinstance(values, pa.ChunkedArray):
                return values.to_pylist()
            if isinstance(values, np.ndarray) and values.dtype.kind in "OUST":
                return values.tolist()
            values = values.copy()
            is_plain = self._framework in ("numpy", "default") or values.dtype.kind in "mM"
            return values if is_plain else cd.convert(values, framework=self._framework)

        return cd.tabular.map_fields(given, batch)

    def _read(self, rows: range) -> Any:
        if self._samples is not None:
            taken = self._samples.take(np.arange(rows.start, rows.stop))
            return taken[0] if isinstance(taken, tuple) and len(taken) == 1 else taken
        if self._arrow is not None:
            table = self._table.slice(rows.start, len(rows))
            return dict(zip(self._names, map(_quick, table.columns), strict=True))
        view = self.store.view(self.view, rows=slice(rows.start, rows.stop))
        if not (self.is_table or self._is_column):
            values = self.store.get(view, framework="default")
            return values.tocsr() if hasattr(values, "tocsr") else values  # other formats cannot be cut
        if self._is_column:
            return _quick(cd.tabular.to_arrow(view, cd.default_resolver_context).column(0))
        block = {}
        for name, shape in self._shapes.items():
            cells = self.store.get(view, framework="default", columns=[name])[name]
            null = np.full(shape, np.nan, np.float32)
            block[name] = np.stack([cell if np.ndim(cell) else null for cell in cells])
        if others := [name for name in self._names if name not in block]:
            rest = self.store.view(view, columns=others) if block else view
            table = cd.tabular.to_arrow(rest, cd.default_resolver_context)
            own = table.columns[table.num_columns - len(others) :]  # after the levels of an index
            block.update(zip(others, map(_quick, own), strict=True))
        return {name: block[name] for name in self._names}


def _is_in_place(node: cd.Node) -> bool:
    """Whether it is Arrow data, or runs of its rows, of which a get copies nothing."""
    if node.typename == "crossdock::GlobalDataFrame":
        return node.meta["of"] in _ARROW
    if node.typename not in ("crossdock::View", "crossdock::Join"):
        return node.typename in _ARROW
    is_run = node.meta.get("range", (0, 0))[1] == 1 and not node.meta.keys() & {"window", "unmatched"}
    linked = (each for name, each in node.members.items() if name not in ("map", "earlier"))
    return is_run and all(_is_in_place(each.open()) for each in linked)


def _cut(block: Any, part: slice, rows: range, name: Any = "") -> Any:
    """Only the nulls of this batch decide whether its integers become floats."""
    if isinstance(block, dict):
        return {name: _cut(values, part, rows, name) for name, values in block.items()}
    if isinstance(block, tuple):
        return tuple(_cut(values, part, rows) for values in block)
    if not (isinstance(block, pa.ChunkedArray) and _is_numeric(block.type)):
        return block[part]
    try:
        return _numbers(block[part])
    except pa.ArrowInvalid:
        raise cd.ConversionError(
            f"in {described(rows)}, column {name!r} has nulls, which come as NaN, beside integers that a "
            "float would change. Fill the nulls, or leave the column out with columns=."
        ) from None


def _is_numeric(type: Any) -> bool:
    if pa.types.is_fixed_size_list(type):
        return _is_numeric(type.value_type)
    if isinstance(type, pa.FixedShapeTensorType):
        return type.permutation is None or list(type.permutation) == sorted(type.permutation)
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_boolean(type))


def _quick(column: Any) -> Any:
    """Numbers and vectors without nulls are quicker to cut in numpy."""
    inner = column
    while pa.types.is_fixed_size_list(inner.type) and not inner.null_count:
        inner = pc.list_flatten(inner)
    is_plain = _is_numeric(inner.type) and pa.types.is_primitive(inner.type) and not inner.null_count
    return _numbers(column) if is_plain else column


def _numbers(column: Any) -> Any:
    """Numbers or vectors as one array, with NaN for null."""
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    shape, absent = [len(values)], values.is_null() if values.null_count else None
    tail = None
    if isinstance(values.type, pa.FixedShapeTensorType):
        values, tail = values.storage, values.type.shape
    while pa.types.is_fixed_size_list(values.type):
        shape.append(values.type.list_size)
        values = items_of(values)
    if (absent is not None or values.null_count) and not pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
    array = as_numpy(values).reshape(shape if tail is None else [shape[0], *tail])
    if absent is not None and array.ndim > 1:
        array = array.copy()
        array[absent.to_numpy(zero_copy_only=False)] = np.nan
    return array


def digest(batch: Any, seed: bytes) -> bytes:
    """It depends on the values alone, and not on how the source has them chunked, sliced or encoded."""
    hash = xxhash.xxh3_128(seed)
    for name, values in cd.tabular.named_fields(batch):
        hash.update(name.encode())
        if isinstance(values, pa.ChunkedArray):
            _add_arrow(hash, values.chunk(0) if values.num_chunks == 1 else _joined(values))
        else:
            _add(hash, values)
    return hash.digest()


def _joined(column: Any) -> Any:
    is_coded = pa.types.is_dictionary(column.type)
    return (column.cast(column.type.value_type) if is_coded else column).combine_chunks()


def _add(hash: Any, values: Any) -> None:
    if type(values) is np.ndarray and not values.dtype.hasobject:
        hash.update(repr((values.dtype.descr, values.shape)).encode())
        hash.update(np.ascontiguousarray(values).reshape(-1).view(np.uint8))
    else:
        hash.update(pickle.dumps(values, 5))


def _add_arrow(hash: Any, values: Any) -> None:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.null_count:
        _add(hash, values.is_null().to_numpy(zero_copy_only=False))
    type = values.type
    is_text = type in (pa.string(), pa.large_string(), pa.string_view())
    if is_text or type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        values = values.cast(pa.large_string() if is_text else pa.large_binary()).drop_null()
        _, offsets, data = values.buffers()
        bounds = (
            np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
            if len(values)
            else np.zeros(1, int)
        )
        _add(hash, np.append(np.diff(bounds), is_text))
        hash.update(memoryview(data or b"")[bounds[0] : bounds[-1]])
    elif pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type):
        _add(hash, as_numpy(pc.list_value_length(values).drop_null().cast(pa.int64())))
        _add_arrow(hash, values.flatten())
    elif pa.types.is_struct(type):
        for field, inner in zip(type, values.flatten(), strict=True):
            _add(hash, field.name)
            _add_arrow(hash, inner)
    elif _is_numeric(type) or pa.types.is_timestamp(type) or pa.types.is_date(type):
        _add(hash, str(type))
        _add(hash, as_numpy(values.drop_null()))
    else:
        _add(hash, values.to_pylist())
