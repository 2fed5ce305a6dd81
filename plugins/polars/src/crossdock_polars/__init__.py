"""Polars for crossdock: `with crossdock.for_polars():` gets tables as DataFrames and columns as Series."""

from __future__ import annotations

import contextlib
from typing import Any

import polars as pl
import pyarrow as pa

import crossdock as cd

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(pl.Series, _build_series, subclasses=True)  # Arrow's protocol keeps all of a DataFrame


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    for typename in (*cd.tabular.TABLES, *cd.tabular.COLUMNS, "crossdock::GlobalDataFrame"):
        resolvers.register(typename, _resolve)


def _build_series(series: pl.Series, builders: cd.BuilderContext) -> Any:
    """A ChunkedArray is laid out as a table of one column, whose field has room for a name and an Enum."""
    if not series.dtype.is_object():
        with contextlib.suppress(pa.ArrowException):
            table = builders(pa.table(series.to_frame()))
            return cd.Node("crossdock::ChunkedArray", table.meta, table.buffers)
    return NotImplemented  # the core says why Arrow cannot carry it


def _resolve(node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False) -> Any:
    table = cd.tabular.to_arrow(node, resolvers, local=local)
    columns: dict[str, pl.Series] = {}
    for field, column in zip(table.schema, table.columns, strict=True):
        if field.name in columns:
            raise cd.ConversionError(
                f"two columns are named {field.name!r}, which Polars forbids. Rename one."
            )
        try:
            columns[field.name] = _series(field, column)
        except (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise cd.ConversionError(
                f"Polars cannot hold column {field.name!r}, of the type {field.type}: "
                f"{str(error).splitlines()[0].rstrip('.')}. Cast it, or leave it out."
            ) from error
    if node.meta.get("of", node.typename) in cd.tabular.COLUMNS:
        (series,) = columns.values()
        return series
    return pl.DataFrame(columns) if columns else pl.DataFrame(table)


def _series(field: Any, column: Any) -> pl.Series:
    if (kind := _nearest(field.type)) != field.type:
        field, column = field.with_type(kind), column.cast(kind)
    table = pa.Table.from_arrays([column], schema=pa.schema([field]))
    frame: Any = pl.from_arrow(table, rechunk=False)
    series: pl.Series = frame.to_series().alias(field.name)
    if series.dtype == pl.Categorical and kind.ordered and column.num_chunks:  # only an Enum has an order
        return series.cast(pl.Enum(list(dict.fromkeys(column.chunk(0).dictionary.drop_null().to_pylist()))))
    return series


def _nearest(kind: Any) -> Any:
    """The type to cast to first, where Polars' own import would overflow in silence, or fail."""
    if pa.types.is_timestamp(kind):
        is_odd_offset = kind.tz and kind.tz[0] in "+-" and not kind.tz.endswith("00")
        return pa.timestamp("ms" if kind.unit == "s" else kind.unit, "UTC" if is_odd_offset else kind.tz)
    if kind == pa.duration("s"):
        return pa.duration("ms")
    if pa.types.is_decimal256(kind) or (pa.types.is_decimal(kind) and kind.scale < 0):
        return pa.decimal128(38, max(kind.scale, 0))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_nearest(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        inner = _nearest(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_field.with_type(_nearest(kind.value_type)), kind.list_size)
    return kind
