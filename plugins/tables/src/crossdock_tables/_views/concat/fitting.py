"""Giving sources the same columns and types. Only a column whose type changes is copied."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ConversionError, default_builder_context, shortlist
from crossdock.extend import kind_of
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._frames.pandas.frames import frame_of_columns
from crossdock_tables._frames.partitions.targets import Field, common_field, converted, field_of
from crossdock_tables._frames.typenames import TABLES, TENSOR
from crossdock_tables._views.concat.pieces import FRAME, SERIES, Piece, Source, misfit, staged
from crossdock_tables._views.concat.tensors import fitted_tensors
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.export import arrow_table
from crossdock_tables._views.sources import table_of
from crossdock_tables._views.view import Added

if TYPE_CHECKING:
    from crossdock import Store

_ARROW = ("crossdock::Table", "crossdock::RecordBatch")


@dataclasses.dataclass(frozen=True)
class _Level:
    """Stands for a level of a pandas index among the names of columns."""

    at: int

    def __repr__(self) -> str:
        return f"level {self.at} of the index" if self.at else "the index"


class _Table(NamedTuple):
    source: Source
    fields: dict[Any, Field]
    columns: dict[Any, Any] | None  # as Arrow, if it is not stored in the first source's library


def fitted(store: Store, sources: Sequence[Source], *, appending: bool = False) -> list[list[Piece]]:
    """The pieces of each source, all of one outline. Under `appending`, later text may stand for times."""
    first, *later = sources
    for source in later:
        if source.of != first.of and not (source.of in TABLES and first.of in TABLES):
            is_row = appending and source.of == SERIES and first.of in TABLES
            remedy = ". To append one row, give [row.to_dict()]" * is_row
            raise misfit(source, first, f"it is a {source.of}, not a {first.of}{remedy}")
        if first.of == TENSOR and source.tail != first.tail:
            raise misfit(source, first, f"its rows have the shape {source.tail}, not {first.tail}")
    _check_class_names(sources)
    if all(_is_alike(source, first) for source in later):
        return [source.pieces for source in sources]
    if first.of == TENSOR:
        return fitted_tensors(store, sources)
    tables: list[_Table] = []
    rows = 0
    for source in sources:
        tables.append(_table(source, first, source.first_label or rows))
        rows += source.rows
        _check_names(tables[-1], tables[0])
    targets = {name: _target(name, tables, appending) for name in tables[0].fields}
    return [_changed(store, table, targets, first) for table in tables]


def _is_alike(source: Source, first: Source) -> bool:
    """A quick answer that reads no data. An outline leaves out categories, and where text is kept."""
    if source.columns is not None:
        return False
    ours, theirs = (kind_of(each.last).outline(each.last) for each in (source, first))
    if ours is None or theirs is None or ours.difference(theirs):
        return False
    vague = ("category", "'string'") if first.of in (FRAME, SERIES) else ("ordered=1",)
    return not any(word in repr(ours) for word in vague)


def _check_class_names(sources: Sequence[Source]) -> None:
    """Hugging Face stores classes as their numbers, which may mean something else in each source."""
    known: dict[Any, tuple[Source, list[str]]] = {}
    for source in sources:
        if source.pieces and source.of in _ARROW and b"huggingface" in (source.schema.metadata or ()):
            table = table_of(source.last, source.resolvers, False)
            for at, name in enumerate(table.names):
                classes = table.metadata(at).class_names
                if classes and (earlier := known.setdefault(name, (source, classes)))[1] != classes:
                    told = f"{shortlist(classes)}, not {shortlist(earlier[1])}"
                    raise misfit(source, earlier[0], f"the classes of column {name!r} are {told}")


def _columns_of(value: Any) -> dict[Any, Any]:
    """Of a value in either library, with the levels of its index."""
    if isinstance(value, pa.RecordBatch):
        value = pa.table(value)
    if isinstance(value, pa.Table):
        names, found = value.schema.names, value.columns
    else:
        levels = range(value.index.nlevels)
        value = value.to_frame(value.name) if value.ndim == 1 else value
        names = [*map(canonical, value.columns.tolist()), *map(_Level, levels)]
        found = [*(column for _, column in value.items()), *map(value.index.get_level_values, levels)]
    return _by_name(names, found)


def _by_name(names: list[Any], found: list[Any]) -> dict[Any, Any]:
    columns = dict(zip(names, found, strict=True))
    if len(columns) < len(names):
        twice = next(name for at, name in enumerate(names) if name in names[:at])
        raise ConversionError(f"two columns are named {twice!r}, so they cannot be matched. Rename one.")
    return columns


def _table(source: Source, first: Source, rows_before: int) -> _Table:
    columns = source.columns
    if columns is None and (source.of == FRAME) != (first.of == FRAME):
        parts = [arrow_table(piece.member.open(), source.resolvers) for piece in source.pieces]
        columns = _columns_of(pa.concat_tables(parts, promote_options="permissive"))
    if columns is not None:
        columns = _with_index(columns, first.sample, rows_before) if first.of == FRAME else columns
        fields = {name: field_of(each, name in source.untyped) for name, each in columns.items()}
        return _Table(source, fields, columns)
    if source.of in (FRAME, SERIES):
        ours, theirs = (list(each.sample.index.names) for each in (source, first))
        if ours != theirs:
            raise misfit(source, first, f"its index is named {ours}, not {theirs}. Rename or reset it")
        return _Table(source, {name: field_of(c) for name, c in _columns_of(source.sample).items()}, None)
    declared = []
    for at, each in enumerate(source.schema):
        order = field_of(pa.table(source.sample)[at]).order if getattr(each.type, "ordered", False) else None
        declared.append(Field(each.type, None, order, each.nullable))
    return _Table(source, _by_name(source.schema.names, declared), None)


def _with_index(columns: dict[Any, Any], sample: Any, rows_before: int) -> dict[Any, Any]:
    """The levels of an index are among the columns, by name. Rows without labels are numbered on."""
    columns, index = dict(columns), sample.index
    for at, name in enumerate(index.names):
        unnamed = f"__index_level_{at}__", "index" if index.nlevels == 1 else f"level_{at}"
        names = [each for each in unnamed if each not in sample.columns] if name is None else [name]
        if found := [each for each in names if each in columns]:
            columns[_Level(at)] = columns[found[0]] if found[0] in sample.columns else columns.pop(found[0])
        elif name is None and index.dtype.kind in "iu":
            rows = len(next(iter(columns.values()), ()))
            columns[_Level(at)] = pa.chunked_array([np.arange(rows_before, rows_before + rows)])
    return columns


def _check_names(table: _Table, first: _Table) -> None:
    lacking = [name for name in first.fields if name not in table.fields]
    extra = [name for name in table.fields if name not in first.fields]
    if lacking or extra:
        problems = (("it lacks", lacking), ("it also has", extra))
        told = " and ".join(f"{words} {shortlist(names)}" for words, names in problems if names)
        raise misfit(table.source, first.source, f"{told}. Give all the same columns")


def _subject(name: Any) -> str:
    return repr(name) if isinstance(name, _Level) else f"column {name!r}"


def _nulls(table: _Table, name: Any, test: Any) -> bool:
    """Whether `test`, which is any or all, holds of a column being null."""
    source = table.source
    chosen = None if isinstance(name, _Level) or source.of == SERIES else [list(table.fields).index(name)]
    stored = (_columns_of(source.value(piece, chosen))[name] for piece in reversed(source.pieces))
    found = stored if table.columns is None else [table.columns[name]]
    counts = (
        (each.null_count if hasattr(each, "chunks") else each.isna().sum(), len(each)) for each in found
    )
    return bool(test(nulls == rows if test is all else nulls for nulls, rows in counts))


def _target(name: Any, tables: list[_Table], appending: bool) -> Field:
    found = common_field(
        [table.fields[name] for table in tables], lambda at, test: _nulls(tables[at], name, test), appending
    )
    if isinstance(found, int):
        ours, theirs = (tables[at].fields[name] for at in (found, 0))
        problem = f"{_subject(name)} is {ours}, not {theirs}. Convert one of them"
        raise misfit(tables[found].source, tables[0].source, problem)
    return found


def _changed(store: Store, table: _Table, targets: dict[Any, Field], first: Source) -> list[Piece]:
    source = table.source

    def convert(columns: dict[Any, Any], name: Any) -> Any:
        try:
            return converted(columns[name], targets[name])
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            is_python = name in source.untyped
            remedy = (
                "A null is None. To widen the type, give an array" if is_python else "Convert one of them"
            )
            raise ConversionError(
                f"{_subject(name)} of {source.title} cannot become {targets[name]} unchanged: "
                f"{str(error).rstrip('.'):.300}. {remedy}."
            ) from error

    def rebuilt(columns: dict[Any, Any]) -> Piece:
        value = _value({name: convert(columns, name) for name in targets}, targets, first)
        return staged(store, value, len(value))

    if table.columns is not None:
        return [rebuilt(table.columns)]
    unfit = [name for name, target in targets.items() if not target.is_had_by(table.fields[name])]
    if not unfit and list(table.fields) == list(targets):
        return source.pieces
    if source.of == SERIES or any(isinstance(n, _Level) or not targets[n].nullable for n in unfit):
        return [rebuilt(_columns_of(source.value(piece))) for piece in source.pieces]
    places = {name: at for at, name in enumerate(table.fields)}
    builders = default_builder_context.bound(store, store.allow_pickle)

    def viewed(piece: Piece) -> Piece:
        old = _columns_of(source.value(piece, [places[name] for name in unfit])) if unfit else {}
        new = {name: convert(old, name) for name in unfit}
        if source.of == FRAME:
            new = {name: pd.Series(each, dtype=each.dtype, copy=False) for name, each in new.items()}
        columns = [
            Added(name, builders(new[name])) if name in new else places[name]
            for name in targets
            if not isinstance(name, _Level)
        ]
        node = piece.member.open()
        about = {key: node.meta[key] for key in ("part",) if key in node.meta}
        draft = dataclasses.replace(ViewDraft.over(node, about), columns=columns)
        return Piece(draft.node(), piece.rows, True)

    return list(map(viewed, source.pieces))


def _value(columns: dict[Any, Any], targets: dict[Any, Field], first: Source) -> Any:
    """A table like the first source, of these columns."""
    if first.of in _ARROW:
        schema = first.schema
        for at, (old, new) in enumerate(zip(first.schema, targets.values(), strict=True)):
            if old.type != new.type:  # what other libraries have noted is no longer true
                schema = schema.set(at, pa.field(old.name, new.type, new.nullable)).remove_metadata()
            elif old.nullable != new.nullable:
                schema = schema.set(at, old.with_nullable(new.nullable))
        return pa.Table.from_arrays(list(columns.values()), schema=schema)
    sample = first.sample
    levels = [columns.pop(_Level(at)) for at in range(sample.index.nlevels)]
    if len(levels) > 1:
        index = pd.MultiIndex.from_arrays(levels, names=sample.index.names)
    else:
        index = pd.Index(levels[0], levels[0].dtype, name=sample.index.name, tupleize_cols=False)
        if index.dtype == np.int64 and len(index) and (np.diff(index) == 1).all():  # which takes no room
            index = pd.RangeIndex(index[0], index[-1] + 1, name=index.name)
    if sample.ndim == 1:
        (values,) = columns.values()
        return pd.Series(values, index, values.dtype, sample.name).__finalize__(sample)
    return frame_of_columns(list(columns.values()), index, sample.columns).__finalize__(sample)
