"""What is inside nested containers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def named_fields(value: Any, where: str = "") -> Iterator[tuple[str, Any]]:
    """All that is not a tuple, list or dict, with the subscripts that lead to it, such as `[0]['x']`."""
    if isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named_fields(item, f"{where}[{key!r}]")
    else:
        yield where, value
