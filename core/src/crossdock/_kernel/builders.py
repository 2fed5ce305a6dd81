"""From values to Nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from crossdock._errors import ArgumentTypeError, ConversionError, Unsupported, type_name
from crossdock._kernel.context import Context, Request
from crossdock._kernel.converter import Converter
from crossdock._node import MAX_NESTING, MAX_NODES, Node, ObjectID

Builder = Callable[..., "Node | CustomPut"]


@dataclass
class Opaque:
    """A value that no builder could store. The builder for this class is the last resort: pickle."""

    value: Any


@dataclass(frozen=True)
class CustomPut:
    """What a builder returns in place of a Node if it must store the value itself, as on several hosts.

    `put` calls `function(name)`, and returns the id that it gives.
    """

    function: Callable[[str | None], ObjectID]


def not_whole_value(value: Any) -> ConversionError:
    return ConversionError(
        f"this {type_name(type(value))} is spread over several processes, so it can only be the whole value "
        "of a put. Put it on its own."
    )


@dataclass
class _Walk:
    """Progress through one value."""

    inside: set[int] = field(default_factory=set)
    depth: int = 0
    nodes: int = 0


def too_deep() -> ConversionError:
    return ConversionError(
        f"the value contains itself, or nests deeper than {MAX_NESTING} levels. Store a flatter one."
    )


class BuilderContext(Context[type]):
    """Builders by class. Calling it turns a value into a Node."""

    _walk: _Walk | None = None

    def register(self, cls: type, builder: Builder, *, subclasses: bool = False) -> None:
        """Use `builder(value, builders, **options)` for `cls`, and for its subclasses only if asked."""
        if not isinstance(cls, type):
            raise ArgumentTypeError(f"a builder is registered for a class, not for {cls!r}.")
        self._tables[0][cls] = Converter(builder, type_name(cls), subclasses=subclasses)

    def __call__(self, value: Any, /, **options: Any) -> Node:
        walk = self._walk
        if walk is None:
            walking = self._copy()
            walking._walk = _Walk()
            return walking(value, **options)
        walk.nodes += 1
        if walk.nodes > MAX_NODES:
            raise ConversionError(
                f"the value has more than {MAX_NODES:,} separate parts. Stack small arrays into large "
                "ones, or put it as several objects."
            )
        if id(value) in walk.inside or walk.depth > MAX_NESTING:
            raise too_deep()
        walk.inside.add(id(value))
        walk.depth += 1
        try:
            node = self._build(value, options)
        finally:
            walk.inside.discard(id(value))
            walk.depth -= 1
        if not isinstance(node, Node):
            if isinstance(node, CustomPut):
                if walk.depth or self.store is None:
                    raise not_whole_value(value)
                return node  # type: ignore[return-value]  # only Store.put calls at this depth
            plugin = self._converter(type(value)).plugin
            owner = "" if plugin is None else f" in the plugin {plugin!r}"
            raise ConversionError(
                f"the builder for {type_name(type(value))}{owner} returned a {type_name(type(node))}, "
                "not a crossdock.Node."
            )
        return node

    def _build(self, value: Any, options: dict[str, Any]) -> Any:
        try:
            # `_converter` alone would do, but this runs for every member, and most types are registered.
            converter = self._registered(type(value)) or self._converter(type(value))
            return self._run(converter, value, options)
        except Unsupported:
            if not self.allow_pickle:
                raise
            return self._run(self._converter(Opaque), Opaque(value), options)

    def _converter(self, cls: type) -> Converter:
        exact = self._find(cls)
        if exact is not None:
            return exact
        known_base = None
        for base in cls.__mro__[1:]:
            # What is registered for `object` goes by protocols, which would drop a subclass's own state.
            if base is object and known_base is not None:
                raise Unsupported(f"a {type_name(cls)} (a subclass of {type_name(known_base)})")
            for table in self._tables:
                converter = table.get(base)
                if converter is not None:
                    if converter.subclasses:
                        return converter
                    known_base = known_base or base
        raise Unsupported(f"a {type_name(cls)}")

    def _bound(self, request: Request) -> BuilderContext:
        bound = super()._bound(request)
        bound._walk = None
        return bound
