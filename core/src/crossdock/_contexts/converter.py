"""A builder or resolver function, and the routing of options to it."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from crossdock._errors import ArgumentTypeError, did_you_mean
from crossdock._once import once

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_CONTAINERS: set[Callable[..., Any]] = set()


def container(function: F) -> F:
    """Mark a converter that takes no option itself, and offers its `**options` to its members."""
    _CONTAINERS.add(function)
    return function


@dataclass
class _Offer:
    """Options on their way through a container. Each must be taken by at least one member."""

    names: frozenset[str]
    taken: set[str] = field(default_factory=set)
    known: set[str] = field(default_factory=set)
    calls: int = 0


_offer: ContextVar[_Offer | None] = ContextVar("crossdock_offer", default=None)


def outside_any_offer(context: Callable[..., T], subject: Any, options: Mapping[str, Any]) -> T:
    """Run a put or get of its own, though it may have been called by a member's converter."""
    token = _offer.set(None)
    try:
        return context(subject, **options)
    finally:
        _offer.reset(token)


class Converter:
    plugin: str | None = None  # that registered it

    def __init__(self, function: Callable[..., Any], subject: str, *, subclasses: bool = False) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"the converter for {subject} must be a function, not {function!r}.")
        self.function = function
        self.subject = subject
        self.subclasses = subclasses

    @once
    def _parameters(self) -> tuple[frozenset[str], bool]:
        """The options that the function declares, and whether it accepts any others."""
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
        return option in self._parameters[0]

    def call(self, subject: Any, context: Any, options: dict[str, Any]) -> Any:
        if not options:
            return self.function(subject, context)
        declared, accepts_any = self._parameters
        offer = _offer.get()
        if offer is not None:
            offer.calls += 1
            offer.known |= declared
            offer.taken |= declared & options.keys()
        if not accepts_any:
            self._refuse(options.keys() - declared - (offer.names if offer else set()), declared)
            return self.function(subject, context, **{k: v for k, v in options.items() if k in declared})
        is_container = inspect.isfunction(self.function) and self.function in _CONTAINERS
        if offer is None:
            if is_container:
                return self._offer_to_members(subject, context, options)
            return self.function(subject, context, **options)
        calls = offer.calls
        result = self.function(subject, context, **options)
        if not is_container and offer.calls == calls:  # it passed nothing on, so it used them itself
            offer.taken |= options.keys()
        return result

    def _offer_to_members(self, subject: Any, context: Any, options: dict[str, Any]) -> Any:
        offer = _Offer(frozenset(options))
        token = _offer.set(offer)
        try:
            result = self.function(subject, context, **options)
        finally:
            _offer.reset(token)
        self._refuse(offer.names - offer.taken, offer.known)
        return result

    def _refuse(self, unknown: Iterable[str], known: Iterable[str]) -> None:
        for name in sorted(unknown):
            raise unknown_option(name, self.subject, known)


def unknown_option(name: str, subject: str, known: Iterable[str]) -> ArgumentTypeError:
    known = sorted(known)
    exist = (
        f"Its options are: {', '.join(known)}."
        if known
        else "It has no options here; those of a framework apply under crossdock.for_NAME() or framework=."
    )
    return ArgumentTypeError(f"unknown option {name!r} for {subject}.{did_you_mean(name, known)} {exist}")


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
