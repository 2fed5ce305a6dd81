"""Tab in IPython: stored names, options, frameworks and columns, inside a call of crossdock's."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import crossdock
from crossdock._client.connect import default_store
from crossdock._errors import CrossdockError
from crossdock._kernel.active import registry
from crossdock._node import Handle

# A comment, a whole string, a string that the cursor is in, a dotted name, or any other character.
_TOKENS = re.compile(
    r"""#.*|(?s:'{3}.*?'{3}|"{3}.*?"{3})|(['"])(?:\\.|(?!\1).)*\1|(?P<open>['"]).*\Z|[\w.]+|[=!<>]=|\S"""
)
_MAGIC = re.compile(r"%%?crossdock +(\w*)\Z")
_OF_OBJECTS = {"id_or_name", "ids", "left", "like", "name", "pattern", "right", "source", "sources", "table"}
_OF_COLUMNS = {
    *("asof", "categorical", "columns", "data", "exclude", "features", "flatten", "group", "inputs", "keep"),
    *("label", "on", "onehot", "qid", "scale", "stratify", "time", "times", "weight"),
}


@dataclass
class _Bracket:
    """One that is open at the cursor, with the tokens of each argument so far."""

    callee: str | None
    arguments: list[list[str]] = field(default_factory=lambda: [[]])


def register(shell: Any) -> None:
    from IPython.core.completer import SimpleCompletion, context_matcher

    @context_matcher(priority=1, identifier=__name__)  # type: ignore[untyped-decorator]
    def matcher(context: Any) -> dict[str, Any]:
        lines = [*context.full_text.split("\n")[: context.cursor_line], context.text_until_cursor]
        typed, kind, found = completions("\n".join(lines), shell.user_ns)
        # IPython replaces only its own token, which ends at a space or a hyphen.
        skipped = max(len(typed) - len(context.token), 0)
        items = [SimpleCompletion(each[skipped:], type=kind) for each in found]
        return {
            "completions": items,
            "matched_fragment": typed[skipped:],
            "suppress": bool(items) and kind != "param",
        }

    matchers = shell.Completer.custom_matchers
    matchers[:] = [matcher, *(each for each in matchers if getattr(each, "__module__", "") != __name__)]


def completions(code: str, names: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    """What is typed of the word at the end of `code`, what kind of word it is, and what it may become."""
    if magic := _MAGIC.search(code):
        return magic[1], "framework", _starting(registry.frameworks(), magic[1])
    tokens = list(_TOKENS.finditer(code))
    quote = tokens[-1]["open"] if tokens else None
    typed = tokens.pop()[0][bool(quote) :] if quote or re.search(r"\w\Z", code) else ""
    brackets = _open_brackets([token[0] for token in tokens])
    call = next((each for each in reversed(brackets) if each.callee), None)
    function = call and _value(call.callee or "", names)
    module = str(getattr(function, "__module__", ""))
    if call is None or not callable(function) or not module.startswith("crossdock"):
        return typed, "", []
    with contextlib.suppress(CrossdockError, ValueError):  # a store or table that is not there has no words
        parameters = inspect.signature(function).parameters
        if quote:
            kind, words = _texts(function, list(parameters), call, names)
            written = (repr(f"{word}'\"")[1:-4] for word in words if isinstance(word, str))  # as in '...'
            if quote == '"':
                written = (each.replace("\\'", "'").replace('"', '\\"') for each in written)
            return typed, kind, _starting(written, typed)
        if call is brackets[-1] and not call.arguments[-1]:
            given = {each[0] for each in call.arguments if each[1:2] == ["="]}
            return typed, "param", _starting((f"{each}=" for each in _options(function) - given), typed)
    return typed, "", []


def _open_brackets(tokens: list[str]) -> list[_Bracket]:
    brackets = [_Bracket(None)]
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token in "([{":
            brackets[-1].arguments[-1].append(token)
            brackets.append(_Bracket(before if token == "(" and before[-1:].isalnum() else None))
        elif token in ")]}":
            del brackets[max(len(brackets) - 1, 1) :]
        elif token == ",":
            brackets[-1].arguments.append([])
        elif not token.startswith("#"):
            brackets[-1].arguments[-1].append(token)
    return brackets


def _value(token: str, names: Mapping[str, Any]) -> Any:
    """Of a string, or of a variable or its attribute. Nothing of the user's is called."""
    if token[:1] in ("'", '"'):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(token)
    first, *rest = token.split(".")

    def attribute(owner: Any, name: str) -> Any:
        is_plain = inspect.ismodule(owner) or type(owner).__module__.startswith("crossdock.")
        return getattr(owner, name, None) if is_plain else None

    return functools.reduce(attribute, rest, names.get(first))


def _texts(function: Any, parameters: list[str], call: _Bracket, names: Mapping[str, Any]) -> Any:
    *_, current = call.arguments
    by_position = "".join(parameters[len(call.arguments) - 1 :][:1])
    parameter = current[0] if current[1:2] == ["="] else by_position
    if parameter == "framework" or function is crossdock.for_framework:
        return "framework", registry.frameworks()
    store = getattr(function, "__self__", None)
    store = store if isinstance(store, crossdock.Store) else default_store()
    if parameter in _OF_OBJECTS:
        return "object", [entry.name for entry in store.ls()]
    tables = [_value(each[0], names) for each in call.arguments[:2] if len(each) == 1]
    handles = [store.handle(each) for each in tables if isinstance(each, str | Handle)]
    columns = [column for handle in handles for column in getattr(handle, "columns", ())]
    return "column", columns if parameter in _OF_COLUMNS else []


def _options(function: Any) -> set[str]:
    """For a get, also those of numpy and of each framework that has been used. None is imported for this."""
    parameters = inspect.signature(function).parameters
    found = {
        name
        for name, each in parameters.items()
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD)
    }
    if function.__name__ == "coding":
        found.update(crossdock.tabular.Options.__annotations__, ["stack"])
    elif function.__name__ in ("cached", "convert", "follow", "get", "load"):
        found.update(registry.options(), ["framework"])
    return found


def _starting(words: Iterable[str], typed: str) -> list[str]:
    return sorted({word for word in words if word.startswith(typed)})
