"""The fields of samples that a prepared Node and its table give."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock import Node
from crossdock import default_resolver_context as resolve
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.fields import Uncoded
from crossdock_tables._codings.learned import Learned
from crossdock_tables._codings.padding import Padded
from crossdock_tables._frames.columns.table import Table


def fields_of(prepared: Node, table: Table | None, get_coding: Callable[[], Learned]) -> Any:
    """Arrays and Fields in the structure of one sample. `table` is needed for what only it holds."""
    meta, get_coder = prepared.meta, functools.cache(lambda: Coder.of(get_coding()))
    fields = {key: resolve(member) for key, member in prepared.members.items() if key != "coding"}
    if table is not None:
        fields |= {key: Uncoded(table.array(at)) for key, at in meta["uncoded"].items()}
        for key, at in meta["stored"].items():
            column = table.column(at)
            fields[key] = column.values if column.kind == "number" else Uncoded(table.array(at))
    for key, dtype in meta["padded"].items():
        coder = get_coder()
        if key == "y":
            name = list(coder.pad)[meta["label_in_pad"]]
        else:
            name = coder.data if key == "x" else coder.all_features[int(key)].name
        lists = fields[key].array if key in meta["uncoded"] else fields[key]
        fields[key] = Padded(lists, name, np.dtype(dtype), coder.pad[name], coder.steps)
    if meta["single"]:
        return fields["0"]
    rest = [fields[key] for key in ("y", "weight") if key in fields]
    if table is not None and meta["keep"]:
        rest.append({table.names[position]: fields[f"k{at}"] for at, position in enumerate(meta["keep"])})
    if "x" in fields:
        return (fields["x"], *rest)
    names = get_coder().inputs or [feature.name for feature in get_coder().all_features]
    columns = {name: fields[str(at)] for at, name in enumerate(names)}
    return (columns, *rest) if rest or get_coder().inputs else columns


def needs_table(prepared: Node) -> bool:
    return any(
        prepared.meta.get(key) for key in ("stored", "uncoded", "keep", "of_base", "windows", "in_pieces")
    )
