"""What a plugin for a type needs beyond `crossdock` itself. The plugin `tables` uses nothing else."""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

from crossdock._client.notes import Notes
from crossdock._errors import Unsupported, locate, name_subject
from crossdock._kernel import progress, statistics
from crossdock._kernel.active import current_builders, kind_of, offered, resolvers_for
from crossdock._kernel.buffers import Joined, LazyBuffer, byte_view
from crossdock._kernel.collector import paused_for
from crossdock._kernel.converter import Converter, refuse_unknown
from crossdock._kernel.describing import describe
from crossdock._kernel.display import TitledTable
from crossdock._kernel.followed import followed
from crossdock._kernel.kinds import Description, Kind, Outline
from crossdock._kernel.once import once
from crossdock._store.opener import Opener
from crossdock._types.checks import checked, count, in_full, require
from crossdock._types.numpy.buffers import rows_buffer
from crossdock._types.numpy.tensors import build_tensor, tensor_node, tensor_part
from crossdock._types.python import inline
from crossdock._types.shortcuts import Layout

if _typing.TYPE_CHECKING:
    from crossdock._client.arguments import check_name
    from crossdock._client.caching import building
    from crossdock._client.updating import update
    from crossdock._kernel.hints import install_hint
    from crossdock._store.mapping import will_need
    from crossdock._types.streams.reader import Chunks

__all__ = [
    "Chunks",
    "Converter",
    "Description",
    "Joined",
    "Kind",
    "Layout",
    "LazyBuffer",
    "Notes",
    "Opener",
    "Outline",
    "TitledTable",
    "Unsupported",
    "build_tensor",
    "building",
    "byte_view",
    "check_name",
    "checked",
    "count",
    "current_builders",
    "describe",
    "followed",
    "in_full",
    "inline",
    "install_hint",
    "kind_of",
    "locate",
    "name_subject",
    "offered",
    "once",
    "paused_for",
    "progress",
    "refuse_unknown",
    "require",
    "resolvers_for",
    "rows_buffer",
    "statistics",
    "tensor_node",
    "tensor_part",
    "update",
    "will_need",
]

# The store's modules need POSIX, which `convert` does not. Most programs need no hint.
_ON_FIRST_USE = {
    "Chunks": "_types.streams.reader",
    "building": "_client.caching",
    "update": "_client.updating",
    "check_name": "_client.arguments",
    "install_hint": "_kernel.hints",
    "will_need": "_store.mapping",
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f"crossdock.{_ON_FIRST_USE[name]}"), name)
