"""Which builders and resolvers apply now, and the ways to change that."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from crossdock._errors import ArgumentTypeError
from crossdock._kernel import checkpoints
from crossdock._kernel.builders import Builder, BuilderContext
from crossdock._kernel.context import Request
from crossdock._kernel.registry import PluginInfo, Registry
from crossdock._kernel.resolvers import Resolver, ResolverContext
from crossdock._node import Handle, Node

if TYPE_CHECKING:
    from crossdock import Store

_Framework = contextlib.AbstractContextManager[tuple[BuilderContext, ResolverContext]]

registry = Registry()
default_builder_context = registry.builders
default_resolver_context = registry.resolvers

_builders: ContextVar[BuilderContext] = ContextVar("crossdock_builders", default=default_builder_context)
_resolvers: ContextVar[ResolverContext | None] = ContextVar("crossdock_resolvers", default=None)
_process_framework = "default"


def current_resolvers() -> ResolverContext:
    return _resolvers.get() or registry.framework(_process_framework)


def current_builders() -> BuilderContext:
    return _builders.get()


def build(value: Any, store: Store | None, allow_pickle: bool, options: Mapping[str, Any]) -> Node:
    builders = _builders.get()._bound(Request(store, allow_pickle))
    token = _builders.set(builders)  # a context opened inside a builder keeps the store
    try:
        return builders(value, **options)
    finally:
        _builders.reset(token)


def resolve(
    node: Node,
    context: ResolverContext,
    store: Store | None,
    allow_pickle: bool,
    options: Mapping[str, Any],
    *,
    mapped: bool = False,
) -> Any:
    resolvers = context._bound(Request(store, allow_pickle, mapped))
    token = _resolvers.set(resolvers)
    try:
        if "into" in options and checkpoints.is_for_the_core(node, resolvers, options["into"]):
            return checkpoints.resolve_into(node, resolvers, default_builder_context, **options)
        return resolvers(node, **options)
    finally:
        _resolvers.reset(token)


def resolvers_for(framework: str | None) -> ResolverContext:
    return current_resolvers() if framework is None else registry.framework(framework)


def convert(value: Any, *, framework: str | None = None, allow_pickle: bool = False, **options: Any) -> Any:
    """Return `value` as the active framework's type, without a store. The result may share its memory.

    The options go to the resolver.
    """
    context, builder = resolvers_for(framework), _builders.get()._registered(type(value))
    if (
        builder
        and builder.shortcut
        and not options
        and (same := builder.shortcut(value, context)) is not None
    ):
        return same
    node = value.open() if isinstance(value, Node | Handle) else build(value, None, allow_pickle, {})
    return resolve(node, context, None, allow_pickle, options)


@contextlib.contextmanager
def builder_context(
    builders: Mapping[type, Builder] | None = None, base: BuilderContext | None = None
) -> Iterator[BuilderContext]:
    """Add `builders` to the current ones, or to `base`, until the block ends."""
    current = _builders.get()
    if not isinstance(base, BuilderContext | None):
        raise ArgumentTypeError(f"base= takes a builder context, not {base!r}.")
    context = (base or current)._extended()._bound(current._request)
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
    """Add `resolvers` to the current ones, or to `base`, until the block ends."""
    current = current_resolvers()
    if not isinstance(base, ResolverContext | None):
        raise ArgumentTypeError(f"base= takes a resolver context, not {base!r}.")
    context = (base or current)._extended()._bound(current._request)
    for typename, resolver in (resolvers or {}).items():
        context.register(typename, resolver)
    token = _resolvers.set(context)
    try:
        yield context
    finally:
        _resolvers.reset(token)


@contextlib.contextmanager
def for_framework(name: str) -> Iterator[tuple[BuilderContext, ResolverContext]]:
    """Get values as the types of the framework `name` until the block ends. Starts from the defaults."""
    framework = registry.framework(name)
    with (
        builder_context(base=default_builder_context) as builders,
        resolver_context(base=framework) as resolvers,
    ):
        yield builders, resolvers


def for_numpy() -> _Framework:
    """Get tables as numpy arrays, such as `(X, y)` with `label=`."""
    return for_framework("numpy")


def for_torch() -> _Framework:
    """Get tensors as torch tensors, and tables as torch Datasets."""
    return for_framework("torch")


for_pytorch = for_torch


def for_tensorflow() -> _Framework:
    """Get tensors as TensorFlow tensors, and tables as tf.data Datasets."""
    return for_framework("tensorflow")


def for_mxnet() -> _Framework:
    """Get tensors as NDArrays, and tables as gluon Datasets."""
    return for_framework("mxnet")


def for_xgboost() -> _Framework:
    """Get tensors, sparse matrices and tables as DMatrix."""
    return for_framework("xgboost")


def for_jax() -> _Framework:
    """Get tensors as JAX arrays, and tables as arrays or batches of them."""
    return for_framework("jax")


def for_sklearn() -> _Framework:
    """Get tables as the numpy arrays that scikit-learn takes."""
    return for_framework("sklearn")


def for_polars() -> _Framework:
    """Get tables as Polars DataFrames, and columns as Series."""
    return for_framework("polars")


def for_datasets() -> _Framework:
    """Get tables as Hugging Face Datasets, and a dict of tables as a DatasetDict."""
    return for_framework("datasets")


def for_dask() -> _Framework:
    """Get tensors as Dask Arrays, and tables as Dask DataFrames."""
    return for_framework("dask")


def for_mpi() -> _Framework:
    """Get tensors as matrices that are distributed over the ranks of an MPI job."""
    return for_framework("mpi")


def use(framework: str | None) -> None:
    """Make `framework` active in every thread, wherever no context is. None restores the defaults."""
    global _process_framework
    _process_framework = registry.framework("default" if framework is None else framework).framework


def plugins() -> list[PluginInfo]:
    """Every installed or registered plugin. None is imported for this."""
    return registry.plugins()


def register_plugin(module_or_object: object, name: str) -> None:
    """Add a plugin that is not installed. Registering the same name again replaces it."""
    registry.register(module_or_object, name)
