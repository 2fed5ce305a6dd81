"""A table as JSON Lines."""

from __future__ import annotations

import datetime
import decimal
import json
import math
from collections.abc import Mapping
from typing import Any

import crossdock as cd
from crossdock_files._values import batches


def write_jsonl(value: Any, path: str) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_text)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        for batch in batches(value):
            if len(set(batch.schema.names)) < batch.num_columns:
                raise cd.ConversionError("two columns have the same name.")
            for row in batch.to_pylist():
                try:
                    line = encoder.encode(row)
                except (ValueError, TypeError):
                    line = encoder.encode({name: _finite(item, name) for name, item in row.items()})
                file.write(line + "\n")


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    raise TypeError(type(value).__name__)


def _finite(value: Any, column: str) -> Any:
    """JSON has no NaN, which becomes null, and no infinity."""
    if isinstance(value, Mapping):
        return {key: _finite(item, column) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item, column) for item in value]
    if isinstance(value, float) and not math.isinf(value):
        return None if math.isnan(value) else value
    if value is None or isinstance(value, int | str | datetime.date | datetime.time | decimal.Decimal):
        return value
    raise cd.ConversionError(f"column {column!r} holds {value!r:.60}, which JSON cannot. Use Parquet.")
