"""Which builders and resolvers apply now, and the ways to change that."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from crossdock._errors import ArgumentTypeError, Unsupported
from crossdock._kernel.builders import Builder, BuilderContext
from crossdock._kernel.context import Call
from crossdock._kernel.discovery import FIRST_PARTY, NO_FRAMEWORKS
from crossdock._kernel.kinds import Kind
from crossdock._kernel.registry import PluginInfo, Registry
from crossdock._kernel.resolvers import Resolver, ResolverContext
from crossdock._node import Node

registry = Registry()
default_builder_context = registry.builders
default_resolver_context = registry.resolvers

_builders: ContextVar[BuilderContext] = ContextVar("crossdock_builders", default=default_builder_context)
_resolvers: ContextVar[ResolverContext | None] = ContextVar("crossdock_resolvers", default=None)
_process_framework = "default"


def current_resolvers() -> ResolverContext:
    return _resolvers.get() or registry.framework(_process_framework)


def current_builders() -> BuilderContext:
    """The builders that apply now."""
    return _builders.get()


def build(value: Any, call: Call | None = None, options: Mapping[str, Any] | None = None) -> Node:
    builders = _builders.get()._bound(call or Call())
    token = _builders.set(builders)  # a context opened inside a builder keeps the store
    try:
        return builders(value, **options or {})
    except Unsupported as error:
        error._hint = _missing_plugin(error._class or object)
        raise
    finally:
        _builders.reset(token)


def _missing_plugin(cls: type) -> str:
    """Each of our plugins for a framework has the name of its package."""
    from crossdock._kernel.hints import install_hint

    for name in (str(base.__module__).partition(".")[0] for base in cls.__mro__):
        if name in FIRST_PARTY and name not in NO_FRAMEWORKS and not registry.knows(name):
            return f" The plugin {name!r} may store it, but is not installed. {install_hint(name)}"
    return ""


def resolve(
    node: Node,
    context: ResolverContext,
    call: Call | None = None,
    options: Mapping[str, Any] | None = None,
    by: Resolver | None = None,
) -> Any:
    """`by` is a resolver to call in place of that for the typename."""
    resolvers = context._bound(call or Call())
    token = _resolvers.set(resolvers)
    try:
        return by(node, resolvers, **options or {}) if by else resolvers(node, **options or {})
    finally:
        _resolvers.reset(token)


def kind_of(node: Node) -> Kind:
    """What is known of the Node's typename. For one without a Kind, it is an instance of Kind itself."""
    return registry.kind(node.typename)


def offered(node: Node) -> Node:
    """The tensor or table that `node` offers in its place, or else `node`."""
    return kind_of(node).offer(node) or node


def resolvers_for(framework: str | None) -> ResolverContext:
    """The resolvers of a framework or, for None, those that apply now."""
    return current_resolvers() if framework is None else registry.framework(framework)


@contextlib.contextmanager
def builder_context(
    builders: Mapping[type, Builder] | None = None, base: BuilderContext | None = None
) -> Iterator[BuilderContext]:
    """Add `builders` to the current ones, or to `base`, until the block ends.

    >>> import pathlib
    >>> with cd.builder_context({pathlib.PurePosixPath: lambda path, builders: builders(str(path))}):
    ...     cd.get(cd.put(pathlib.PurePosixPath("a/b")))
    'a/b'
    """
    current = _builders.get()
    if not isinstance(base, BuilderContext | None):
        raise ArgumentTypeError(f"base= takes a builder context, not {base!r}.")
    context = (base or current)._extended()._bound(current._call)
    for cls, builder in (builders or {}).items():
        context.register(cls, builder)
    token = _builders.set(context)
    try:
        yield context
    finally:
        _builders.reset(token)


@contextlib.contextmanager
def resolver_context(
    resolvers: Mapping[str, Resolver] | None = None, base: ResolverContext | None = None
) -> Iterator[ResolverContext]:
    """Add `resolvers` to the current ones, or to `base`, until the block ends.

    >>> def as_list(node, resolvers):
    ...     return resolvers.default(node).tolist()
    >>> with cd.resolver_context({"crossdock::Tensor": as_list}):
    ...     cd.get(cd.put(np.arange(3)))
    [0, 1, 2]
    """
    current = current_resolvers()
    if not isinstance(base, ResolverContext | None):
        raise ArgumentTypeError(f"base= takes a resolver context, not {base!r}.")
    context = (base or current)._extended()._bound(current._call)
    for typename, resolver in (resolvers or {}).items():
        context.register(typename, resolver)
    token = _resolvers.set(context)
    try:
        yield context
    finally:
        _resolvers.reset(token)


@contextlib.contextmanager
def for_framework(name: str) -> Iterator[tuple[BuilderContext, ResolverContext]]:
    """Get values as the types of the framework `name` until the block ends. Starts from the defaults.

    >>> with cd.for_framework("numpy"):
    ...     cd.get(cd.put(pd.DataFrame({"mass": [3.5]})))
    {'mass': array([3.5])}
    """
    framework = registry.framework(name)
    with (
        builder_context(base=default_builder_context) as builders,
        resolver_context(base=framework) as resolvers,
    ):
        yield builders, resolvers


def use(framework: str | None) -> None:
    """Make `framework` active in every thread, wherever no context is. None restores the defaults.

    >>> cd.use("numpy")
    >>> cd.get(cd.put(pd.DataFrame({"mass": [3.5]})))
    {'mass': array([3.5])}
    >>> cd.use(None)
    """
    global _process_framework
    _process_framework = registry.framework("default" if framework is None else framework).framework


def plugins() -> list[PluginInfo]:
    """Every installed or registered plugin. None is imported for this.

    >>> "tables" in [plugin.name for plugin in cd.plugins()]
    True
    """
    return registry.plugins()


def register_plugin(module_or_object: object, name: str) -> None:
    """Add the hooks of `module_or_object` as a plugin that is not installed. It replaces one of that `name`.

    >>> class Lists:
    ...     @cd.hookimpl
    ...     def crossdock_register_resolvers(self, resolvers):
    ...         cd.tabular.register(resolvers, np.ndarray.tolist)
    >>> cd.register_plugin(Lists(), "lists")
    >>> cd.get(cd.put(np.arange(3)), framework="lists")
    [0, 1, 2]
    """
    registry.register(module_or_object, name)
