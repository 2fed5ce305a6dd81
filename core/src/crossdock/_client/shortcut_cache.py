"""The shortcuts that this process has made, by manifest, and when one may stand in for the resolvers.

A shortcut is made only after that very manifest has been accepted, and used only while the resolvers for all
its typenames are the types' own. It holds no object.
"""

from __future__ import annotations

from typing import NamedTuple

from crossdock._kernel.active import registry
from crossdock._kernel.converter import Converter
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._store import manifest
from crossdock._types import shortcuts
from crossdock._types.shortcuts import Layout, Shortcut

_ROOM = 2 << 20  # bytes of manifests. A shortcut takes a few times the size of its own
_ENTRY = 1024  # what an entry counts besides


class _Known(NamedTuple):
    shortcut: Shortcut | None
    converters: tuple[tuple[str, Converter], ...] = ()


_SEEN_ONCE, _NO_SHORTCUT = _Known(None), _Known(None)


class ShortcutCache:
    """A bounded cache. It has no lock, since a race only loses an entry."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, int, str], _Known] = {}
        self._used = 0

    def find(self, text: bytes, nbytes: int, context: ResolverContext) -> Shortcut | None:
        """For the manifest `text`, with `nbytes` of data."""
        known = self._known.get((text, nbytes, context._framework))
        if known is None or known is _SEEN_ONCE:
            shortcut = shortcuts.for_plain_arrays(text)
            return shortcut if shortcut and _own({"crossdock::Dict", "crossdock::Tensor"}, context) else None
        for typename, converter in known.converters:
            if context._registered(typename) is not converter:
                return None
        return known.shortcut

    def learn(self, text: bytes, nbytes: int, context: ResolverContext) -> None:
        """This manifest has been accepted. Most are got only once, so the second time makes the shortcut."""
        key = text, nbytes, context._framework
        if (known := self._known.get(key)) is _SEEN_ONCE:
            self._known[key] = _worked_out(manifest.outline(text), context)
        elif known is None and (size := len(text) + _ENTRY) <= _ROOM:
            if self._used + size > _ROOM:
                self._known, self._used = {}, 0
            self._known[key] = _SEEN_ONCE
            self._used += size


def _worked_out(root: Node, context: ResolverContext) -> _Known:
    bare = ResolverContext()  # `context` may refer to a store, and may change
    layout = Layout(root, bare)
    if (converters := _own({each.typename for each in layout.walk()}, context)) is None:
        return _NO_SHORTCUT
    bare._tables[0].update(converters)
    return _Known(layout.shortcut(), tuple(converters.items()))


def _own(typenames: set[str], context: ResolverContext) -> dict[str, Converter] | None:
    """The resolvers for `typenames`, if each is its type's own and needs nothing but the Node."""
    converters = {
        typename: context._registered(typename) or _loaded(typename, context) for typename in typenames
    }
    kinds = (each and each.kind for each in converters.values())
    return converters if all(kind and kind.is_self_contained for kind in kinds) else None  # type: ignore[return-value]


def _loaded(typename: str, context: ResolverContext) -> Converter | None:
    return context.converter(typename) if registry.is_known(typename) else None
