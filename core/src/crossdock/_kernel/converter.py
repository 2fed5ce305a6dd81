"""A builder or resolver function, and the options that it takes."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable
from typing import Any

from crossdock._errors import ArgumentTypeError, did_you_mean
from crossdock._kernel.kinds import Kind
from crossdock._kernel.once import once


class Converter:
    """A builder or resolver function, as it is registered."""

    plugin: str | None = None
    """The name of the plugin that registered it."""
    kind: Kind | None = None
    """Only the resolver that a type has of its own has one."""
    subclasses = is_container = False
    as_member: Converter | None = None

    def __init__(
        self, function: Callable[..., Any], subject: str, options: Iterable[str] | None = None
    ) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"the converter for {subject} must be a function, not {function!r}.")
        self.function, self.subject = function, subject
        if options is not None:
            vars(self)["parameters"] = frozenset(options), False

    @once
    def parameters(self) -> tuple[frozenset[str], bool]:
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
        """Whether it declares `option`."""
        return option in self.parameters[0]


def refuse_unknown(given: Iterable[str], known: Iterable[str], subject: str) -> None:
    """Raise the usual error if one of the `given` options is not `known`."""
    if unknown := set(given).difference(known := sorted(set(known))):
        exist = f"Its options are: {', '.join(known)}." if known else "It has no options here."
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
