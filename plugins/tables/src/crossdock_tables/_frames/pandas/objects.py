"""Some rows of a column of Python objects. The objects of other rows are not made: they may be many, large
or pickled."""

from __future__ import annotations

import codecs
import contextlib
import json
from typing import Any

import numpy as np

from crossdock import Node, ResolverContext
from crossdock.extend import checked, inline, require, tensor_part
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.typenames import ITEMS

_FEW = 1000  # items, up to which it pays to parse them one by one


@checked
def chosen_objects(items: Node, rows: slice | Array, resolvers: ResolverContext) -> Array:
    """`items` is the Items of the column. A slice has a start and a stop, and no step."""
    layout = items.meta["layout"]
    if layout in ("json", "inline"):
        stop = rows.stop if isinstance(rows, slice) else int(rows.max(initial=0)) + 1
        chosen = object_array(_first(items.buffers["json"], stop))[rows]
        if layout == "json":
            return chosen
        own = Node(ITEMS, items.meta, {"json": inline.dump_json(chosen.tolist())}, items.members)
        return object_array(resolvers.default(own))
    if layout == "bytes":
        data = items.buffers["data"]
        return object_array(
            [bytes(data[span]) for span in _spans(tensor_part(items, "lengths"), rows, len(data))]
        )
    values = tensor_part(items, "values")
    if layout == "numbers":
        return values[rows].astype(object)
    if layout == "stack":  # each stays a view of the store
        return object_array([values[at] for at in np.arange(len(values))[rows].tolist()])
    require(layout == "ragged", f"its layout {layout!r} is unknown")
    shapes = tensor_part(items, "shapes")
    spans = _spans(shapes.prod(axis=1, dtype=np.int64), rows, len(values))
    return object_array(
        [values[span].reshape(shape) for span, shape in zip(spans, shapes[rows].tolist(), strict=True)]
    )


def _spans(lengths: Array, rows: slice | Array, total: int) -> list[slice]:
    stops = lengths.cumsum(dtype=np.int64)
    require(lengths.sum() == total and lengths.min(initial=0) >= 0, "its lengths do not fit its data")
    return list(map(slice, (stops[rows] - lengths[rows].astype(np.int64)).tolist(), stops[rows].tolist()))


def _first(text: memoryview, count: int) -> list[Any]:
    """At least `count` items of a JSON list, from as little of its text as will do."""
    size, decode = 1 << 16, json.JSONDecoder().raw_decode
    while count <= _FEW and size < len(text) // 2:
        with contextlib.suppress(ValueError, IndexError):  # the cut fell among those items
            start, _ = codecs.utf_8_decode(text[:size], "surrogatepass")  # it leaves out half a character
            found: list[Any] = []
            at = 0
            while len(found) < count:
                item, at = decode(start, at + 1)
                require(start[at] == ",", "a number was cut short")
                found.append(item)
            return found
        size *= 4
    return inline.load_json(text)  # type: ignore[no-any-return]
