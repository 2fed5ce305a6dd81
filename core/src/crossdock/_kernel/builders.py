"""From values to Nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from crossdock._errors import ArgumentTypeError, ConversionError, Unsupported, type_name
from crossdock._kernel.context import Call, Context
from crossdock._kernel.converter import Converter
from crossdock._node import MAX_NESTING, MAX_NODES, Node, ObjectID

Builder = Callable[..., "Node | CustomPut"]


@dataclass
class Opaque:
    """A value that no builder could store. The builder for this class is the last resort: pickle."""

    value: Any


class Container:
    """Builders are kept by class, so each that is for no class is kept under a new subclass of this."""


class Check:
    """Each check is kept under a new subclass of this, which names the class that it is for."""

    of: type


class Protocol:
    """Each builder for a protocol is kept under a new subclass of this, which names its method."""

    method: str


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
    measured: dict[int, Any] = field(default_factory=dict)  # for the builder of containers


def too_deep() -> ConversionError:
    return ConversionError(
        f"the value contains itself, or nests deeper than {MAX_NESTING} levels. Store a flatter one."
    )


def too_many_parts() -> ConversionError:
    return ConversionError(
        f"the value has more than {MAX_NODES:,} separate parts, where one that is shared counts in each of "
        "its places. Stack small arrays into large ones, or put it as several objects."
    )


class BuilderContext(Context[type]):
    """Builders by class. Calling it turns a value into a Node."""

    _walk: _Walk | None = None

    @property
    def borrowed(self) -> bool:
        """Whether the Node is resolved at once and written nowhere, as under `convert`."""
        return self._call.converts

    def register(
        self, cls: type, builder: Builder, *, subclasses: bool = False, is_container: bool = False
    ) -> None:
        """Use `builder(value, builders, **options)` for `cls`, and for its subclasses only if asked.

        A builder declines a value by returning NotImplemented, which leaves it to the next in line. One that
        `is_container` takes no option itself, and offers its `**options` to its members.
        """
        if not isinstance(cls, type):
            raise ArgumentTypeError(f"a builder is registered for a class, not for {cls!r}.")
        converter = self._tables[0][cls] = Converter(builder, type_name(cls))
        converter.subclasses, converter.is_container = subclasses, is_container

    def register_protocol(self, method: str, builder: Builder) -> None:
        """Use `builder` for each value that has this special method, and no builder for its class."""
        self._tables[0][type("Protocol", (Protocol,), {"method": method})] = Converter(builder, method)

    def register_container(self, builder: Builder) -> None:
        """Offer `builder` each value that nothing else can store. It is for types with no common base.

        Named tuples, dataclasses and pytrees are such types. It returns NotImplemented for other values.
        """
        self._tables[0][type("Container", (Container,), {})] = Converter(builder, "a container")

    def register_check(self, cls: type, check: Callable[[Any, BuilderContext], None]) -> None:
        """Call `check(value, builders)` for each instance of `cls` that no builder takes, also in a pickle.

        It raises a ConversionError for a value that pickle would store wrongly, such as one shard of a model.
        """
        self._tables[0][type("Check", (Check,), {"of": cls})] = Converter(check, type_name(cls))

    def __call__(self, value: Any, /, **options: Any) -> Node:
        walk = self._walk
        if walk is None:
            walking = self._copy()
            walking._walk = _Walk()
            return walking(value, **options)
        walk.nodes += 1
        if walk.nodes > MAX_NODES:
            raise too_many_parts()
        if id(value) in walk.inside or walk.depth > MAX_NESTING:
            raise too_deep()
        walk.inside.add(id(value))
        walk.depth += 1
        try:
            node: Node | CustomPut = self._build(value, options)
        finally:
            walk.inside.discard(id(value))
            walk.depth -= 1
        if isinstance(node, CustomPut) and (walk.depth or self.store is None):
            raise not_whole_value(value)
        return node  # type: ignore[return-value]  # a CustomPut only for Store.put, which calls at this depth

    def _build(self, value: Any, options: dict[str, Any]) -> Any:
        # `_converters` alone would do, but this runs for every member, and most types are registered.
        exact = self._registered(type(value))
        try:
            node = exact and self._first([exact], value, options)
            if node is None:
                others = (each for each in self._converters(type(value)) if each is not exact)
                node = self._first(others, value, options)
        except Unsupported as error:
            error._class = error._class or type(value)
            for check in self._checks(type(value)):
                check.function(value, self)
            # Pickle comes before the container builders, since it keeps the class.
            try:
                if self.allow_pickle:
                    return self._run(self._converter(Opaque), Opaque(value), options)
                raise
            except ConversionError:
                self._find(Container)
                containers = (each for _, each in self._under(Container))
                if exact or (node := self._first(containers, value, options)) is None:
                    raise
        return node

    def _first(self, converters: Iterable[Converter], value: Any, options: dict[str, Any]) -> Any:
        """The result of the first that does not decline, or None."""
        for converter in converters:
            node = self._run(converter, value, options)
            if isinstance(node, (Node, CustomPut)):
                return node
            if node is not NotImplemented:
                owner = "" if converter.plugin is None else f" in the plugin {converter.plugin!r}"
                raise ConversionError(
                    f"the builder for {type_name(type(value))}{owner} returned a {type_name(type(node))}, "
                    "not a crossdock.Node."
                )
        return None

    def _converter(self, cls: type) -> Converter:
        return next(self._converters(cls))

    def _converters(self, cls: type) -> Iterator[Converter]:
        """The builders for `cls`, nearest first. It ends by raising Unsupported."""
        self._find(cls)
        known_base = None
        for base in cls.__mro__:
            # What is registered for `object` goes by protocols, which would drop a subclass's own state.
            if base is object and known_base is not None:
                raise Unsupported(f"a {type_name(cls)} (a subclass of {type_name(known_base)})")
            if base is object:
                yield from (each for key, each in self._under(Protocol) if hasattr(cls, key.method))
            for converter in (table[base] for table in self._tables if base in table):
                if base is cls or converter.subclasses:
                    yield converter
                else:
                    known_base = known_base or base
        raise Unsupported(f"a {type_name(cls)}")

    def _checks(self, cls: type) -> list[Converter]:
        self._find(cls)
        return [each for key, each in self._under(Check) if issubclass(cls, key.of)]

    def _under(self, base: type) -> list[tuple[Any, Converter]]:
        entries = (entry for table in self._tables for entry in table.copy().items())
        return [entry for entry in entries if base in entry[0].__bases__]

    def _bound(self, call: Call) -> BuilderContext:
        bound = super()._bound(call)
        bound._walk = None
        return bound
