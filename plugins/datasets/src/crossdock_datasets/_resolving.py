"""Tables as Datasets, and a dict of them as a DatasetDict."""

from __future__ import annotations

import hashlib
import json
import uuid
from typing import Any

import datasets
import pyarrow as pa

import crossdock as cd
from crossdock_datasets._storing import NOTES
from crossdock_datasets._tables import StoredTable, read_table


def resolve_table(node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False) -> Any:
    table, handle = read_table(node, resolvers, local), node.handle
    if table.column_names == [""]:  # the partitions of a column that has no name
        return resolvers.default(node, local=local)
    notes = resolvers.default(node.members[NOTES]) if NOTES in node.members else {}
    # Without a fingerprint, datasets would hash all the data. Each store has other partitions of one id.
    source = uuid.uuid4().hex if handle is None else ascii([handle.key, *node.members])
    try:
        dataset = datasets.Dataset(
            table if handle is None else StoredTable(table, handle, local),
            datasets.DatasetInfo.from_dict(json.loads(notes.get("info", "{}"))),
            datasets.Split(notes["split"]) if notes.get("named") else notes.get("split"),
            fingerprint=hashlib.sha256(source.encode()).hexdigest()[:16],
        )
    except (pa.ArrowException, KeyError, TypeError, ValueError) as error:
        raise cd.ConversionError(
            f"a Dataset cannot hold {_culprit(table.schema)}: {str(error).rstrip('.')}. Cast it, or leave "
            "it out."
        ) from error
    if shown := notes.get("format"):
        try:
            dataset.set_format(**shown)
        except ValueError as error:  # its library is not installed here
            raise cd.ConversionError(
                f"its format {shown['type']!r} cannot be set here: {str(error).rstrip('.')}. Install that "
                "library, or pass framework='default' for its rows as an Arrow table."
            ) from error
    return dataset


def _culprit(schema: Any) -> str:
    for field in schema:
        try:
            datasets.Features.from_arrow_schema(pa.schema([field]))
        except ValueError:
            return f"column {field.name!r}"
    return "one of its columns"


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    value = resolvers.fallback(node, **options)
    are_splits = type(value) is dict and {(type(k), type(v)) for k, v in value.items()} == {
        (str, datasets.Dataset)
    }
    return datasets.DatasetDict(value) if are_splits else value
