"""Put a table, tensor or model into shared memory once. Get it anywhere as a framework's own type."""

from __future__ import annotations

import functools as _functools
import importlib as _importlib
import sys as _sys
import typing as _typing

from crossdock import _types
from crossdock._client.connect import connect
from crossdock._client.connect import on_default_store as _on_default_store
from crossdock._client.converting import convert
from crossdock._client.frameworks import (
    for_arrow,
    for_dask,
    for_datasets,
    for_jax,
    for_lightgbm,
    for_mpi,
    for_mxnet,
    for_numpy,
    for_pandas,
    for_polars,
    for_pytorch,
    for_sklearn,
    for_tensorflow,
    for_torch,
    for_xgboost,
)
from crossdock._client.saving import load, save
from crossdock._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    ConversionError,
    CorruptObject,
    CrossdockError,
    ObjectNotFound,
    PluginError,
    StoreError,
    StoreFull,
    StreamError,
    did_you_mean,
    shortlist,
)
from crossdock._errors import require_posix as _require_posix
from crossdock._kernel import active as _active
from crossdock._kernel.active import (
    builder_context,
    default_builder_context,
    default_resolver_context,
    for_framework,
    plugins,
    register_plugin,
    resolver_context,
    use,
)
from crossdock._kernel.builders import BuilderContext, CustomPut
from crossdock._kernel.registry import PluginInfo
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.urls import shown_url, url_errors
from crossdock._node import Handle, Node, ObjectID
from crossdock._types.python.into import pair_into

if _typing.TYPE_CHECKING:
    from crossdock import extend, tabular
    from crossdock._client.defaults import (
        append,
        cached,
        concat,
        delete,
        exists,
        folds,
        follow,
        get,
        info,
        join,
        ls,
        put,
        split,
        view,
    )
    from crossdock._client.defaults import map as map
    from crossdock._client.draft import Draft
    from crossdock._client.following import Follower
    from crossdock._client.store import Store
    from crossdock._kernel.specs import hookimpl
    from crossdock._store.listing import Entry
    from crossdock._store.replacing import replacing
    from crossdock._types.numpy.packing import unpacker
    from crossdock._types.partitions.layout import Partitions
    from crossdock._types.partitions.partition import Partition
    from crossdock._types.streams.writer import StreamWriter

__version__ = "0.1.0"

__all__ = [
    "ArgumentTypeError",
    "ArgumentValueError",
    "BuilderContext",
    "ConversionError",
    "CorruptObject",
    "CrossdockError",
    "CustomPut",
    "Draft",
    "Entry",
    "Follower",
    "Handle",
    "Node",
    "ObjectID",
    "ObjectNotFound",
    "Partition",
    "Partitions",
    "PluginError",
    "PluginInfo",
    "ResolverContext",
    "Store",
    "StoreError",
    "StoreFull",
    "StreamError",
    "StreamWriter",
    "append",
    "builder_context",
    "cached",
    "concat",
    "connect",
    "convert",
    "default_builder_context",
    "default_resolver_context",
    "delete",
    "did_you_mean",
    "exists",
    "extend",
    "folds",
    "follow",
    "for_arrow",
    "for_dask",
    "for_datasets",
    "for_framework",
    "for_jax",
    "for_lightgbm",
    "for_mpi",
    "for_mxnet",
    "for_numpy",
    "for_pandas",
    "for_polars",
    "for_pytorch",
    "for_sklearn",
    "for_tensorflow",
    "for_torch",
    "for_xgboost",
    "get",
    "hookimpl",
    "info",
    "join",
    "load",
    "ls",
    "pair_into",
    "plugins",
    "put",
    "register_plugin",
    "replacing",
    "resolver_context",
    "save",
    "shortlist",
    "shown_url",
    "split",
    "tabular",
    "unpacker",
    "url_errors",
    "use",
    "view",
]

_active.registry.add_built_ins(_types.BUILT_INS)

# The store's modules need POSIX, which `convert` does not; and pluggy is slow to import.
_ON_FIRST_USE = {
    "Draft": "_client.draft",
    "Entry": "_store.listing",
    "Follower": "_client.following",
    "Partition": "_types.partitions.partition",
    "Partitions": "_types.partitions.layout",
    "Store": "_client.store",
    "StreamWriter": "_types.streams.writer",
    "hookimpl": "_kernel.specs",
    "replacing": "_store.replacing",
    "unpacker": "_types.numpy.packing",
}
_OF_THE_DEFAULT_STORE = ("cached", "delete", "exists", "follow", "get", "info", "ls", "put")


def load_ipython_extension(shell: _typing.Any) -> None:
    """For `%load_ext crossdock`."""
    _importlib.import_module("crossdock._tools.notebook").load(shell)


def _find(name: str) -> _typing.Any:
    if name in ("extend", "tabular", "testing"):
        return _importlib.import_module(f"crossdock.{name}")
    if name in _ON_FIRST_USE:
        return getattr(_importlib.import_module(f"crossdock.{_ON_FIRST_USE[name]}"), name)
    if name in _OF_THE_DEFAULT_STORE:
        if _sys.platform == "win32":  # a program may import it there, and only convert
            return lambda *_, **__: _require_posix()
        return globals().setdefault(name, _on_default_store(getattr(_find("Store"), name)))
    problem = f"module 'crossdock' has no attribute {name!r}"
    if name.startswith("for_"):
        plugin = name.removeprefix("for_")
        if _active.registry.knows(plugin):
            return _functools.partial(for_framework, plugin)
        problem += f": {_active.registry.unknown(plugin)}"
    elif verb := _active.registry.verb(name):
        return globals().setdefault(name, _on_default_store(verb))
    elif name in ("ingest", "read", "write"):
        problem += ": it is in crossdock_files, of the extra 'files'."
    raise AttributeError(problem)


if not _typing.TYPE_CHECKING:  # or a type checker would pass every misspelt name
    __getattr__ = _find

if _shell := getattr(_sys.modules.get("IPython"), "get_ipython", lambda: None)():
    _importlib.import_module("crossdock._tools.completion").register(_shell)


def __dir__() -> list[str]:
    return sorted(
        {*__all__, "__version__", *_active.registry.verbs(), *(f"for_{plugin.name}" for plugin in plugins())}
    )
