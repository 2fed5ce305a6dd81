"""The plans that this process has made, by manifest, and when one may stand in for the resolvers.

A plan is made only after that very manifest has been accepted, and used only while the resolvers for all its
typenames are the built-in ones. It holds no object.
"""

from __future__ import annotations

from typing import NamedTuple

from crossdock._kernel.converter import Converter
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._store import manifest
from crossdock._types import plans
from crossdock._types.plans import Plan

# Their resolvers need nothing but the Node: no Handle, store or permission, and they leave its meta alone.
_SELF_CONTAINED = "Tensor MaskedTensor SparseMatrix Scalar Bytes Tuple List Dict Set Items"
_SELF_CONTAINED += " DataFrame Series Index Column Table RecordBatch Array ChunkedArray"
_TYPENAMES = {f"crossdock::{name}" for name in _SELF_CONTAINED.split()}
_ROOM = 2 << 20  # bytes of manifests. A plan takes a few times the size of its own
_ENTRY = 1024  # what an entry counts besides


class _Known(NamedTuple):
    plan: Plan | None
    converters: tuple[tuple[str, Converter], ...] = ()


_SEEN_ONCE, _NO_PLAN = _Known(None), _Known(None)


class PlanCache:
    """A bounded cache. It has no lock, since a race only loses an entry."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, int, str], _Known] = {}
        self._used = 0

    def find(self, text: bytes, nbytes: int, context: ResolverContext) -> Plan | None:
        """For the manifest `text`, with `nbytes` of data."""
        known = self._known.get((text, nbytes, context._framework))
        if known is None or known is _SEEN_ONCE:
            plan = plans.for_plain_arrays(text)
            return plan if plan and _built_in({"crossdock::Dict", "crossdock::Tensor"}, context) else None
        for typename, converter in known.converters:
            if context._registered(typename) is not converter:
                return None
        return known.plan

    def learn(self, text: bytes, nbytes: int, context: ResolverContext) -> None:
        """This manifest has been accepted. Most are got only once, so the second time makes the plan."""
        key = text, nbytes, context._framework
        if (known := self._known.get(key)) is _SEEN_ONCE:
            self._known[key] = _planned(manifest.outline(text), context)
        elif known is None and (size := len(text) + _ENTRY) <= _ROOM:
            if self._used + size > _ROOM:
                self._known, self._used = {}, 0
            self._known[key] = _SEEN_ONCE
            self._used += size


def _planned(root: Node, context: ResolverContext) -> _Known:
    typenames = {node.typename for node in plans.nodes_in(root)}
    if not typenames <= _TYPENAMES or (converters := _built_in(typenames, context)) is None:
        return _NO_PLAN
    bare = ResolverContext()  # `context` may refer to a store, and may change
    bare._tables[0].update(converters)
    return _Known(plans.plan_of(root, bare), tuple(converters.items()))


def _built_in(typenames: set[str], context: ResolverContext) -> dict[str, Converter] | None:
    """The resolvers for `typenames`, if none is a framework's or a user's."""
    converters = {typename: context._converter(typename) for typename in typenames}
    defaults = context._tables[-1]
    is_ours = (each.plugin == "crossdock" and each is defaults.get(name) for name, each in converters.items())
    return converters if all(is_ours) else None
