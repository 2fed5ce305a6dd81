"""A builder or resolver function, and the options that it takes."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from crossdock._errors import ArgumentTypeError, did_you_mean
from crossdock._kernel.once import once

F = TypeVar("F", bound=Callable[..., Any])


def container(function: F) -> F:
    """Mark a converter that takes no option itself, and offers its `**options` to its members."""
    vars(function)["_crossdock_container"] = True
    return function


def declare(function: F, options: Iterable[str], *, yields: Iterable[str], alone: Iterable[str]) -> F:
    """State the `**options` of a converter that has gained some since it was released.

    Inside a container it `yields` some to any member that declares them too, and never takes those that
    it takes `alone`. So an option goes on reaching the members that it reached before.
    """
    vars(function)["_crossdock_options"] = frozenset(options), frozenset(yields), frozenset(alone)
    return function


class Converter:
    plugin: str | None = None  # that registered it

    def __init__(self, function: Callable[..., Any], subject: str, *, subclasses: bool = False) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"the converter for {subject} must be a function, not {function!r}.")
        self.function = function
        self.subject = subject
        self.subclasses = subclasses
        marks = vars(function) if inspect.isfunction(function) else {}
        self.is_container = "_crossdock_container" in marks
        self._stated, self.yields, self.alone = marks.get("_crossdock_options", (None, set(), set()))

    @once
    def parameters(self) -> tuple[frozenset[str], bool]:
        """The options that the function declares, and whether it accepts any others."""
        if self._stated is not None:
            return self._stated, False
        names: set[str] = set()
        accepts_any = False
        for parameter in inspect.signature(self.function).parameters.values():
            if parameter.kind is parameter.KEYWORD_ONLY:
                names.add(parameter.name)
            elif parameter.kind is parameter.VAR_KEYWORD:
                unpacked = _unpacked_names(self.function, parameter.annotation)
                accepts_any = unpacked is None
                names.update(unpacked or ())
        return frozenset(names), accepts_any

    def takes(self, option: str) -> bool:
        return option in self.parameters[0]


def refuse_unknown(given: Iterable[str], known: Iterable[str], subject: str) -> None:
    if unknown := set(given).difference(known := sorted(known)):
        exist = (
            f"Its options are: {', '.join(known)}."
            if known
            else "It has no options here; those of a framework apply under crossdock.for_NAME() or "
            "framework=."
        )
        name = min(unknown)
        raise ArgumentTypeError(f"unknown option {name!r} for {subject}.{did_you_mean(name, known)} {exist}")


def _unpacked_names(function: Callable[..., Any], annotation: Any) -> Iterable[str] | None:
    """The keys of `SomeTypedDict` if the annotation is `Unpack[SomeTypedDict]`."""
    if isinstance(annotation, str) and "Unpack[" in annotation:

        def probe() -> None: ...

        # The function's other annotations may name things that exist only for type checkers.
        probe.__annotations__ = {"options": annotation}
        try:
            annotation = typing.get_type_hints(probe, inspect.unwrap(function).__globals__)["options"]
        except (AttributeError, NameError):
            return None
    # By name, since typing_extensions has an Unpack of its own.
    if repr(typing.get_origin(annotation)).endswith(".Unpack"):
        return list(typing.get_args(annotation)[0].__annotations__)
    return None
