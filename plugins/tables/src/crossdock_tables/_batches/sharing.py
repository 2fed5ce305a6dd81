"""All rows of a part's fields, in one copy for all processes. Its batches need no such copy."""

from __future__ import annotations

import itertools
from typing import Any

from crossdock import Node, default_resolver_context
from crossdock.extend import rows_buffer, tensor_node
from crossdock_tables._codings.fields import Field, Gathered
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import map_fields

_LEAST_BYTES = 1 << 20  # a smaller copy is quicker to make than to share


def all_rows(fields: Any, source: Node | None, prepared: Node | None) -> Any:
    part = source.handle if source and prepared and prepared.meta.get("of_base") else None
    matrix, numbers = prepared.handle if prepared else None, itertools.count()

    def whole(field: Array | Field) -> Any:
        family = f"rows of field {next(numbers)}"
        if not isinstance(field, Field):
            return field
        if part is None or matrix is None or not isinstance(field, Gathered):
            return field[:]
        first = field[:1]
        if first.dtype.hasobject or first.nbytes * len(field) < _LEAST_BYTES:
            return field[:]

        def build() -> Node:
            rows = rows_buffer(len(field), first.nbytes, lambda start, stop: field[start:stop])
            return tensor_node(first.dtype, (len(field), *first.shape[1:]), rows)

        return default_resolver_context(part.derived(f"{family} in {matrix.key}", build, family=family))

    return map_fields(whole, fields)
