"""JSON as it is stored: compact, strict, and able to carry any Python text."""

from __future__ import annotations

import json
from typing import Any

# A circle still ends, in a RecursionError.
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode


def dump_json(value: Any) -> bytes:
    # Escaping surrogates instead would merge a lone high one with a low one that follows it.
    return _encode(value).encode("utf-8", "surrogatepass")


def load_json(data: bytes | memoryview) -> Any:
    return json.loads(str(data, "utf-8", "surrogatepass"))
