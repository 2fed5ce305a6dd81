"""The nulls, range or commonest values, and histogram of each column, for `info`."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import Node, Partitions
from crossdock import default_resolver_context as resolve
from crossdock.extend import Description, statistics
from crossdock_tables._frames.columns.arrays import as_objects, is_arrow, select
from crossdock_tables._frames.columns.arrow import is_list, is_text
from crossdock_tables._frames.typenames import GLOBAL_FRAME
from crossdock_tables._showing.rows import as_view, fields_of, rows_here, take
from crossdock_tables._views.rows import within
from crossdock_tables._views.sources import table_of
from crossdock_tables._views.view import View

_COMMONEST = 16
_MOST_PARTITIONS = 128
_WEIGHED = 16  # partitions, which stand for all
_OBJECT = 100  # bytes, about: pandas has a Python object for each item of a window
_types = pa.types


def summarized(node: Node) -> Description:
    view = as_view(node)
    here = rows_here(view)
    word = "rows" if len(here) == view.shape[0] else "rows in this store"
    row_bytes = _row_bytes(node, view)
    rows, words = statistics.sample(len(here), row_bytes, word)
    if len(rows) < len(here) and node.typename == GLOBAL_FRAME and (fewer := _thinned(node)):
        word = f"rows of {_MOST_PARTITIONS} of the {len(Partitions(node).ids):,} partitions"
        node, here = fewer, range(Partitions(fewer).shape[0])
        rows, words = statistics.sample(len(here), row_bytes, word)
    fields = fields_of(take(node, within(here, rows)))
    columns = [{"name": each.name, "type": each.type, **_of_values(each.values)} for each in fields]
    return Description(columns, remark=words)


def _thinned(whole: Node) -> Node | None:
    """Of very many partitions, the first, the last and some between: each takes a millisecond to open."""
    local = list(Partitions(whole).local)
    if len(local) <= 2 * _MOST_PARTITIONS:
        return None
    between = np.random.default_rng(0).choice(local[1:-1], _MOST_PARTITIONS - 2, replace=False)
    kept, meta = [local[0], *sorted(between.tolist()), local[-1]], whole.meta
    listed = {key: [meta[key][at] for at in kept] for key in ("ids", "hosts")}
    lengths = [[meta["lengths"][0][at] for at in kept], *meta["lengths"][1:]]
    members = {str(new): whole.members[str(at)] for new, at in enumerate(kept)}
    return Node(GLOBAL_FRAME, {"of": meta["of"], "lengths": lengths, **listed}, members=members)


def _row_bytes(node: Node, view: View) -> int:
    if not (view.is_pandas or view.is_arrow):
        first = take(node, rows_here(view)[:1])
        return sum(each.values.itemsize * math.prod(each.values.shape[1:]) for each in fields_of(first))
    if node.typename == GLOBAL_FRAME:  # to open all its partitions would take longer than the rest
        local = list(Partitions(node).local.values())
        tables = [table_of(each.open(), resolve, True) for each in local[:: len(local) // _WEIGHED + 1]]
    else:
        tables = [table_of(node, resolve, True)]
    stored = sum(table.nbytes for table in tables) // max(sum(table.rows for table in tables), 1)
    cells = len(tables[0].names) * (1 if view.window is None else view.window.size)
    return max(stored, cells * (_OBJECT if view.window and view.is_pandas else 8))


def _of_values(values: Any) -> dict[str, Any]:
    is_numpy = isinstance(values, np.ndarray)
    if is_numpy and (values.ndim > 1 or values.dtype.kind not in "bmMOSUT"):
        return statistics.of_numbers(values)
    if hasattr(values, "categories"):  # of which there may be many more than rows, and of any type
        found = _commonest(pa.array(values.codes, mask=values.codes < 0))
        named = [(values.categories[code], count) for code, count in found.get("commonest", ())]
        return found | {"commonest": named} if named else found
    try:
        return _of_arrow(values if is_arrow(values) else pa.chunked_array([_as_arrow(values)]))
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # such as objects of several types
        if is_arrow(values):
            return {"count": len(values), "nulls": values.null_count}
        objects = as_objects(values)
        counts = Counter(type(each).__name__ for each in objects if each is not None)
        return {
            "count": len(objects),
            "nulls": len(objects) - counts.total(),
            "classes": dict(counts.most_common()),
        }


def _as_arrow(values: Any) -> Any:
    is_objects = values.dtype == object  # in whose arrays from_pandas would look at every number
    array = pa.array(as_objects(values)) if is_objects else pa.array(values, from_pandas=True)
    if isinstance(array, pa.ExtensionArray):  # periods and intervals, which read best as text
        array = pa.array([each if each is None else str(each) for each in as_objects(values)], pa.string())
    return array.combine_chunks() if is_arrow(array) else array


def _of_arrow(data: Any) -> dict[str, Any]:
    kind = data.type
    if isinstance(kind, pa.BaseExtensionType):
        return _of_arrow(pa.chunked_array([chunk.storage for chunk in data.chunks], kind.storage_type))
    if _types.is_run_end_encoded(kind):
        return _of_arrow(pc.run_end_decode(data))
    if _types.is_dictionary(kind):
        return _commonest(_decoded(data))
    if is_list(kind):
        return _of_lists(data)
    if "binary" in str(kind).partition("<")[0]:
        return _of_numbers(pc.binary_length(data.cast(pa.large_binary()))) | {"of": "bytes"}
    if is_text(kind) or _types.is_boolean(kind):
        return _commonest(data)
    if _types.is_integer(kind) or _types.is_floating(kind):
        return _of_numbers(data)
    if _types.is_decimal(kind):
        return _of_numbers(data.cast(pa.float64())) | _ends(data)
    if _types.is_temporal(kind) and not _types.is_interval(kind):
        ticks = data.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        found = _of_numbers(ticks)
        found.pop("mean", None)
        return found | {
            end: pa.array([found[end]], ticks.type).cast(kind)[0].as_py()
            for end in ("min", "max")
            if end in found
        }
    return {"count": len(data), "nulls": data.null_count}


def _of_lists(data: Any) -> dict[str, Any]:
    """Where all have one length, as vectors and windows do, their items tell more."""
    lengths = _of_numbers(pc.list_value_length(data))
    if not (length := int(lengths.get("min", 0))) or length != lengths["max"]:
        return lengths | {"of": "lengths"}
    found = _of_arrow(pc.list_flatten(data))
    found |= {key: found[key] + data.null_count * length for key in ("count", "nulls")}
    return found | {"of": f"lists of {length:,}: {found.get('of', '')}".rstrip()}


def _decoded(data: Any) -> Any:
    """Chunks may each have another dictionary. `select` can take from any type."""
    chunks = [each for each in data.chunks if len(each)]
    taken = [select(pa.chunked_array([c.dictionary]), c.indices.drop_null().to_numpy()) for c in chunks]
    nulls = pa.nulls(sum(chunk.indices.null_count for chunk in chunks), data.type.value_type)
    return pa.chunked_array([*(chunk for each in taken for chunk in each.chunks), nulls])


def _of_numbers(data: Any) -> dict[str, Any]:
    return statistics.of_numbers(data.drop_null().to_numpy(), data.null_count)


def _ends(data: Any) -> dict[str, Any]:
    return {end: value for end, value in pc.min_max(data).as_py().items() if value is not None}


def _commonest(data: Any) -> dict[str, Any]:
    """The histogram has a bar for each, and ties keep the order in which they first occur."""
    found: dict[str, Any] = {"count": len(data), "nulls": data.null_count}
    data = data.cast(pa.large_string()) if data.type == pa.string_view() else data
    values, counts = pc.value_counts(data.drop_null()).flatten()
    if not len(values):
        return found
    first = np.argsort(-counts.to_numpy(), kind="stable")[:_COMMONEST]
    heights = counts.take(first).to_pylist()
    commonest = list(zip(values.take(first).to_pylist(), heights, strict=True))
    return found | {"distinct": len(values), "commonest": commonest, "histogram": heights}
