"""The steps that bring columns from another table, or from an expression."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import crossdock as cd
from support.chains import values
from support.chains.operations import cuts_of, new_columns, with_columns
from support.chains.values import cells, is_arrow, names, take


def _other(case, random, rows, keys=()):
    """A table of the model's library with new columns, and the Handle of a whole or a view that gives it."""
    kinds = values.ARROW_COLUMNS if is_arrow(case.model) else values.PANDAS_COLUMNS
    kinds = {name: make for name, make in kinds.items() if "unsigned" not in name}  # no dtype fits with -1
    columns = dict(keys) | new_columns(
        random, kinds, rows, random.randint(1, 3), f"linked {len(case.story)}."
    )
    table = pa.table(columns) if is_arrow(case.model) else values.frame(columns, pd.RangeIndex(rows))
    store, form = cd.connect(), random.random()
    if form < 0.3:
        pieces = [getattr(table, "iloc", table)[start:stop] for start, stop in cuts_of(random, rows)]
        return table, store.handle(store.assemble([store.stage(piece) for piece in pieces]))
    if form < 0.6:
        return table, cd.view(take(table, np.arange(rows)[::-1]), rows=slice(None, None, -1))
    return table, store.stage(table)


def _rows_or_nulls(column, rows, has_nulls):
    if isinstance(column, pa.ChunkedArray):
        return column.take(pa.array(rows, pa.int64()))
    if not isinstance(column.dtype, np.dtype):
        return column.array.take([-1 if row is None else row for row in rows], allow_fill=True)
    array = column.to_numpy(column.dtype.newbyteorder("="))
    array = pd.array(array) if has_nulls and array.dtype.kind in "biu" else array
    places = np.array([-1 if row is None else row for row in rows], np.intp)
    return pd.Series(pd.api.extensions.take(array, places, allow_fill=True), dtype=array.dtype)


def joined(case, random):
    """To a table that has most values of one of its columns."""
    usable = case.named(
        "number", "text", "category", "other naive", "other zoned", "other span", "other date"
    )
    if not usable:
        return None
    name = random.choice(usable)
    ours = cells(case.model[name])
    kept = {key: row for row, key in enumerate(ours) if key is not None and random.random() < 0.9}
    rows = np.array(random.sample(list(kept.values()), len(kept)), np.int64)
    right, handle = _other(case, random, len(rows), {"key": take(case.model, rows)[name]})
    places = {ours[row]: at for at, row in enumerate(rows)}
    how, matches = random.choice(["left", "left", "inner"]), [places.get(key) for key in ours]
    told = f"{how} join on {name} to {names(right)}"
    found = [row for row, at in enumerate(matches) if how == "left" or at is not None]
    result = cd.join(case.handle, handle, on={name: "key"}, how=how)
    case = case.taking(found, told, result, is_thinned=case.is_thinned and len(found) == len(ours))
    matches = [matches[row] for row in found]
    new = {each: _rows_or_nulls(right[each], matches, None in matches) for each in names(right)[1:]}
    return dataclasses.replace(case, model=with_columns(case.model, new, [*names(case.model), *new]))


def linked(case, random):
    if not case.is_table:
        return None
    other, handle = _other(case, random, len(case.model))
    new = {name: other[name] for name in names(other)}
    model = with_columns(case.model, new, [*names(case.model), *new])
    return case.viewed(f"add= a stored table of {list(new)}", cd.view(case.handle, add=handle), model=model)


def computed(case, random):
    usable = case.named("number float", "number int", "number nullable float", "number big-endian")
    if not usable:
        return None
    name, new = random.choice(usable), f"number float64 computed {len(case.story)}"
    column = [None if each is None else each / 8 for each in cells(case.model[name])]
    column = pa.array(column, pa.float64()) if is_arrow(case.model) else np.array(column, float)
    handle = cd.view(case.handle, add={new: pc.field(name) / 8})
    return case.viewed(
        f"add={name} / 8", handle, model=with_columns(case.model, {new: column}, [*names(case.model), new])
    )


STEPS = [joined, joined, joined, linked, computed]
