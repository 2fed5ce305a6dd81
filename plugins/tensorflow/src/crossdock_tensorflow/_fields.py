"""The fields of a dataset's elements, flat and in tf.data's order, with a name for errors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import crossdock as cd


def sorted_fields(fields: Any, name: str = "element") -> Iterator[tuple[str, Any]]:
    if isinstance(fields, Mapping):
        try:
            keys = sorted(fields)
        except TypeError:
            raise cd.ConversionError(
                f"tf.data sorts the keys of a dict, and cannot sort {list(fields)!r:.200}. "
                "Rename the columns to text, or pass stack=True."
            ) from None
        for key in keys:
            yield from sorted_fields(fields[key], f"{name}[{key!r}]")
    elif isinstance(fields, tuple):
        if hasattr(fields, "_fields"):
            raise cd.ConversionError(
                f"{name} is a named tuple, whose names would be lost. Map it to a dict with _asdict()."
            )
        for position, field in enumerate(fields):
            yield from sorted_fields(field, f"{name}[{position}]")
    else:
        yield name, fields
