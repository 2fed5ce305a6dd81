"""`__arrow_c_stream__` for a value that stands for a stored object."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock._node import Handle


class ArrowStream:
    """The method of the value's Handle. The class lacks it, or a put would take the value for a table."""

    def __init__(self, handle_of: Callable[[Any], Handle | None]) -> None:
        self._handle_of = handle_of

    def __get__(self, instance: object, owner: type) -> Any:
        handle: Any = None if instance is None else self._handle_of(instance)
        if handle is None:
            raise AttributeError(f"only a stored {owner.__name__} has __arrow_c_stream__")
        return handle.__arrow_c_stream__
