"""Checks of the arguments that several calls take."""

from __future__ import annotations

from crossdock._errors import ArgumentTypeError, ArgumentValueError, type_name
from crossdock._node import ID_PATTERN, Handle
from crossdock._store import handles

_LONGEST_NAME = 100_000


def check_allow_pickle(allow_pickle: object) -> bool:
    if not isinstance(allow_pickle, bool):  # "false" from a configuration file must not turn it on
        raise ArgumentTypeError(f"allow_pickle= takes True or False, not {allow_pickle!r}.")
    return allow_pickle


def check_reference(reference: object) -> None:
    if not isinstance(reference, str):
        advice = " Put the value first, or give it to crossdock.convert()." * hasattr(reference, "shape")
        raise ArgumentTypeError(f"an id or name is text, not a {type_name(type(reference))}.{advice}")


def whole_object(reference: str | Handle, call: str) -> str:
    """The id of a member's Handle is its parent's, which the caller does not mean."""
    if not isinstance(reference, Handle):
        check_reference(reference)
        return reference
    if handles.directory_of(reference) is None:
        raise ArgumentValueError(
            f"{call}() takes a whole object, and {reference!r} is a member of one. Its .id names the whole."
        )
    return reference.id


def check_name(name: str | None) -> None:
    if name is not None:
        check_reference(name)
        if ID_PATTERN.fullmatch(name):
            raise ArgumentValueError(f"{name!r} cannot be a name, since it looks like an id. Choose another.")
        if len(name) > _LONGEST_NAME:
            raise ArgumentValueError(f"a name has at most {_LONGEST_NAME:,} characters, not {len(name):,}.")
