"""From Nodes to values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock._errors import ArgumentTypeError, ConversionError, PluginError, type_name
from crossdock._kernel.context import Context
from crossdock._kernel.converter import Converter
from crossdock._node import MAX_NESTING, Handle, Node

Resolver = Callable[..., Any]


class ResolverContext(Context[str]):
    """Resolvers by typename. Calling it turns a Node, or a Handle's Node, into a value."""

    _framework = "default"
    _handles_open = 0
    _caller: ResolverContext | None = None
    _container: tuple[Node, dict[Any, Any]] | None = None  # and what its members have found out about it

    @property
    def framework(self) -> str:
        """The active framework's name, or "default"."""
        return self._framework

    @property
    def borrowed(self) -> bool:
        """Whether the buffers may be the caller's own memory, as under `convert`. Under get and load not."""
        return self._request.store is None and not self._request.loaded

    def register(self, typename: str, resolver: Resolver) -> None:
        """Use `resolver(node, resolvers, **options)` for Nodes of exactly this typename."""
        if not isinstance(typename, str):
            raise ArgumentTypeError(
                f"a resolver is registered for a typename such as 'crossdock::Tensor', not for {typename!r}."
            )
        self._tables[0][typename] = Converter(resolver, typename)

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

    def _claimed(self, container: Node, depth: int = 0) -> set[str]:
        claimed: set[str] = set()
        for member in (each.open() for each in container.members.values()):
            converter, plain = self._converter(member.typename), self._tables[-1].get(member.typename)
            claimed |= converter.parameters[0] - converter.yields - converter.alone
            if plain is not None and plain.is_container and depth < MAX_NESTING:
                claimed |= self._claimed(member, depth + 1)
        return claimed

    def _within(self, container: Node) -> ResolverContext:
        """The same converters, for the members of `container`."""
        inner = self._copy()
        inner._container = container, {}
        return inner

    def _defaults(self) -> ResolverContext:
        if len(self._tables) == 1:
            return self
        defaults = self._copy()
        defaults._tables = self._tables[-1:]
        defaults._framework = "default"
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


def _as_node(node: object) -> Node:
    if isinstance(node, Handle):
        return node.open()
    if isinstance(node, Node):
        return node
    raise ArgumentTypeError(f"resolvers take a Node or a Handle, not a {type_name(type(node))}.")
