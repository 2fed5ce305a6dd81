"""From Nodes to values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from crossdock._errors import ArgumentTypeError, ConversionError, PluginError, type_name
from crossdock._kernel.context import _NO_CALL, Context
from crossdock._kernel.converter import Converter
from crossdock._kernel.kinds import Kind
from crossdock._node import MAX_NESTING, Handle, Node

Resolver = Callable[..., Any]
T = TypeVar("T")


class Within(NamedTuple):
    node: Node
    shared: dict[Any, Any]


class ResolverContext(Context[str]):
    """Resolvers by typename. Calling it turns a Node, or a Handle's Node, into a value."""

    _framework = "default"
    _handles_open = 0
    _caller: ResolverContext | None = None
    _provided: Mapping[type, Any] = {}
    container: Within | None = None
    """The tuple, list, dict or whole whose member is being resolved: its `node`, and a dict `shared`."""

    @property
    def framework(self) -> str:
        """The active framework's name, or "default"."""
        return self._framework

    @property
    def borrowed(self) -> bool:
        """Whether the buffers may be the caller's own memory, as under `convert`. Under get and load not."""
        return self._call.store is None and not self._call.loaded

    def register(
        self,
        typename: str,
        resolver: Resolver,
        *,
        kind: Kind | None = None,
        options: Iterable[str] | None = None,
        as_member: Converter | None = None,
        is_container: bool = False,
    ) -> None:
        """Use `resolver(node, resolvers, **options)` for Nodes of exactly this typename.

        The plugin that defines the typename may give its `kind`. `options` stands in for the function's
        signature. `as_member` takes its place while a container offers options to its members, and one that
        `is_container` takes no option itself.
        """
        if not isinstance(typename, str):
            raise ArgumentTypeError(
                f"a resolver is registered for a typename such as 'crossdock::Tensor', not for {typename!r}."
            )
        converter = Converter(resolver, typename, options)
        converter.as_member, converter.is_container = as_member, is_container
        if kind is not None and kind.defines("offer"):
            converter = _or_offered(converter, kind)
        converter.kind = kind
        self._tables[0][typename] = converter

    def provide(self, value: object) -> None:
        """Leave `value` for other plugins, which find it by its class while this context is active."""
        self._provided = {**self._provided, type(value): value}

    def provided(self, cls: type[T]) -> T | None:
        """The value of this class that the active framework or context has left."""
        return self._provided.get(cls)

    def converter(self, typename: str) -> Converter:
        """What resolves this typename now."""
        found = self._converter(typename)
        return found.as_member if found.as_member and self._call.offer else found

    def run(self, converter: Converter, node: Node, /, **options: Any) -> Any:
        """Resolve `node` with `converter`, which gets those of the options that are meant for it."""
        return self._run(converter, node, options)

    def __call__(self, node: Node | Handle, /, **options: Any) -> Any:
        if type(node) is Node:
            # `_run(_converter(...))` would do, but this runs for every member, and saves three calls.
            converter = self._registered(node.typename) or self._converter(node.typename)
            return self._run(converter, node, options) if options else converter.function(node, self)
        if self._handles_open >= MAX_NESTING:
            raise ConversionError(f"it refers to itself, or through more than {MAX_NESTING} other objects.")
        inner, node = self._copy(), _as_node(node)
        inner._handles_open += 1
        return inner._run(inner._converter(node.typename), node, options)

    def default(self, node: Node | Handle, /, **options: Any) -> Any:
        """Resolve `node` and all its members as if no context were active."""
        return self._defaults()(node, **options)

    def fallback(self, node: Node | Handle, /, **options: Any) -> Any:
        """Run the default resolver of `node`, but resolve its members in this context."""
        node = _as_node(node)
        return self._run(self._defaults()._converter(node.typename), node, options)

    def _run(self, converter: Converter, subject: Any, options: dict[str, Any]) -> Any:
        """The Kind sees to `columns=` for a resolver that does not, so that every framework has it."""
        if "columns" in options and not converter.takes("columns"):
            kind, rest = self._defaults()._converter(subject.typename).kind, dict(options)
            if kind and (chosen := kind.choose(subject, self, rest.pop("columns"))) is not None:
                if self._call.offer is not None:
                    self._call.offer.taken.add("columns")
                return self(chosen, **rest)
        return super()._run(converter, subject, options)

    def _claimed(self, container: Node, depth: int = 0) -> set[str]:
        """The options that the members of `container` declare."""
        claimed: set[str] = set()
        for member in (each.open() for each in container.members.values()):
            converter, plain = self._converter(member.typename), self._tables[-1].get(member.typename)
            claimed |= (converter.as_member or converter).parameters[0]
            if plain is not None and plain.is_container and depth < MAX_NESTING:
                claimed |= self._claimed(member, depth + 1)
        return claimed

    @contextlib.contextmanager
    def _within(self, container: Node) -> Iterator[ResolverContext]:
        """A get keeps its one context, by which a plugin ties its copies in several containers."""
        inner = self._copy() if self._call is _NO_CALL else self  # the former is shared by all threads
        outer, inner.container = inner.container, Within(container, {})
        try:
            yield inner
        finally:
            inner.container = outer

    def _defaults(self) -> ResolverContext:
        if len(self._tables) == 1:
            return self
        defaults = self._copy()
        defaults._tables = self._tables[-1:]
        defaults._framework, defaults._provided = "default", {}
        defaults._caller = self
        return defaults

    def _converter(self, typename: str) -> Converter:
        # A type that only the caller knows may sit inside one that is resolved by default.
        callers = None if self._caller is None else self._caller._registered(typename)
        try:
            converter = self._find(typename) or callers
        except PluginError:  # its prefix may be the name of one of our plugins, which is not installed
            if callers is None:
                raise
            converter = callers
        if converter is None:
            remedy = (
                "It may come from a newer crossdock: upgrade."
                if typename.startswith("crossdock::")
                else "Install the plugin that defines it, or register one with crossdock.resolver_context()."
            )
            raise ConversionError(f"there is no resolver for {typename!r}. {remedy}")
        return converter


def _or_offered(own: Converter, kind: Kind) -> Converter:
    """Another plugin's framework gets what the Node offers, if it has a resolver for that."""

    def resolve(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
        offered = kind.offer(node) if resolvers.framework != either.plugin else None
        if offered is not None and resolvers._converter(offered.typename).kind is None:
            return resolvers(offered, **options)
        return resolvers._run(own, node, options)

    either = Converter(resolve, own.subject)
    return either


def _as_node(node: object) -> Node:
    if isinstance(node, Handle):
        return node.open()
    if isinstance(node, Node):
        return node
    raise ArgumentTypeError(f"resolvers take a Node or a Handle, not a {type_name(type(node))}.")
