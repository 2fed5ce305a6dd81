"""What a Plan records, and how that is printed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import crossdock as cd
from crossdock_dask._hosts import Host


class PlanError(cd.CrossdockError, RuntimeError):
    """A plan cannot be recorded or run. The message names the instruction, and the cause is chained."""


class Value:
    """What an instruction of a Plan will make. It is only of use to later instructions of that plan."""

    def __init__(self, plan: object, number: int) -> None:
        self._plan = plan
        self._number = number

    def __repr__(self) -> str:
        return f"%{self._number}"

    def __reduce__(self) -> tuple[Any, ...]:
        raise PlanError(f"{self} has no data of its own. Pass it as an argument itself, not inside another.")


@dataclass(frozen=True)
class Instruction:
    number: int
    verb: str  # the method of the Plan, and of the Compiler
    args: tuple[Any, ...]
    options: Mapping[str, Any]

    def __str__(self) -> str:
        words = [*map(_show, self.args)]
        words += [f"{name}={_show(value)}" for name, value in self.options.items() if value is not None]
        result = "" if self.verb in ("put", "fetch", "delete") else f"%{self.number} = "
        return f"{result}{self.verb}({', '.join(words)})"


def _show(argument: Any) -> str:
    """One short line, with nothing that a terminal would obey."""
    if isinstance(argument, Host):
        return repr(str(argument))
    if isinstance(argument, list):
        more = [f"and {len(argument) - 4} more"] * (len(argument) > 4)
        return f"[{', '.join([*map(_show, argument[:4]), *more])}]"
    if isinstance(argument, functools.partial):
        return _show(argument.func)
    if isinstance(argument, Value | str | int | float | None):
        return repr(argument) if len(repr(argument)) <= 200 else f"{argument!r:.200}..."
    name = getattr(argument, "__name__", None) if callable(argument) else None
    return repr(name if isinstance(name, str) else f"<{type(argument).__name__}>")[1:-1]


def failure(instruction: object, error: BaseException, where: str = "") -> PlanError:
    cause = str(error) if isinstance(error, cd.CrossdockError) else f"{type(error).__name__}: {error}"
    return PlanError(f"the instruction `{instruction}` failed{where}: {cause}")


@contextlib.contextmanager
def blaming(instruction: object) -> Iterator[None]:
    try:
        yield
    except PlanError:
        raise
    except Exception as error:
        raise failure(instruction, error) from error
