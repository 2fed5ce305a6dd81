"""Arrays and plain values, as every folder of this plugin needs them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from crossdock import Node
from crossdock.extend import inline
from crossdock_tables._frames.typenames import ITEMS

Array: TypeAlias = "np.ndarray[Any, Any]"
DType: TypeAlias = "np.dtype[Any]"


def object_array(items: list[Any]) -> Array:
    """np.array would look inside items that are sequences."""
    return np.fromiter(items, object, len(items))


def inline_items(items: list[Any]) -> Node:
    return Node(ITEMS, {"layout": "inline"}, {"json": inline.dump_json(inline.encode(items))})
