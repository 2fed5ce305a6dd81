"""How much a built-in resolver checks, and what it raises for a Node that makes no sense."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from crossdock._errors import CorruptObject, CrossdockError
from crossdock._node import Node

F = TypeVar("F", bound=Callable[..., Any])

_ALWAYS_CHECKED = 64 << 10
_verifying: ContextVar[bool] = ContextVar("crossdock_verifying", default=False)


def in_full(nbytes: int) -> bool:
    """Whether to run a check that reads `nbytes` of data: always if few, else only to verify."""
    return nbytes <= _ALWAYS_CHECKED or _verifying.get()


@contextlib.contextmanager
def verifying() -> Iterator[None]:
    token = _verifying.set(True)
    try:
        yield
    finally:
        _verifying.reset(token)


def checked(reader: F) -> F:
    """Report whatever `reader(node, ...)` trips over as a CorruptObject. Only its typename is read."""

    @functools.wraps(reader)
    def read(node: Node, *args: Any, **options: Any) -> Any:
        try:
            return reader(node, *args, **options)
        except (CrossdockError, MemoryError, Warning):
            raise
        except Exception as error:
            raise CorruptObject(
                f"its {node.typename} is malformed ({type(error).__name__}: {error})."
            ) from error

    return cast(F, read)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def count(value: object) -> int:
    """A length from a manifest. numpy and Arrow give negative ones meanings of their own."""
    if type(value) is not int or value < 0:
        raise ValueError(f"{value!r} is not a length")
    return value


def part(node: Node, name: str, typename: str) -> Node:
    """The member `name`, which the layout says is a `typename`."""
    member = node.members[name].open()
    require(member.typename == typename, f"its member {name!r} is not a {typename}")
    return member
