"""The last resort, for those who allow it on both sides."""

from __future__ import annotations

import contextlib
import functools
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock._errors import ConversionError, Unsupported, type_name
from crossdock._kernel.buffers import Array, Joined
from crossdock._kernel.builders import BuilderContext, Opaque
from crossdock._kernel.converter import Converter
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked
from crossdock._types.numpy.tensors import build_tensor, tensor_part
from crossdock._types.python.into import state_of

PICKLE = "crossdock::Pickle"


class _Pickler(pickle.Pickler):
    """Arrays become members: numpy's own pickles copy some dtypes, and do not load in other releases."""

    def __init__(self, file: io.BytesIO, builders: BuilderContext) -> None:
        self._builders = builders
        self._checks: Callable[[type], list[Converter]] = functools.cache(builders._checks)
        self.outside: list[pickle.PickleBuffer] = []
        self.members: dict[str, Node] = {}
        self._seen: dict[int, tuple[str, Array]] = {}
        super().__init__(file, protocol=5, buffer_callback=self.outside.append)

    def persistent_id(self, value: Any) -> str | None:
        for check in self._checks(type(value)):
            check.function(value, self._builders)
        if type(value) is not np.ndarray or value.dtype.hasobject:
            return None
        if id(value) not in self._seen:
            with contextlib.suppress(Unsupported):
                name = str(len(self.members))
                self.members[name] = build_tensor(value, alone=True)
                self._seen[id(value)] = name, value
        return self._seen.get(id(value), (None,))[0]


class _Unpickler(pickle.Unpickler):
    def __init__(self, node: Node) -> None:
        outside = dict(node.buffers)
        self._arrays = {name: tensor_part(node, name) for name in node.members}
        super().__init__(io.BytesIO(outside.pop("pickle")), buffers=outside.values())

    def persistent_load(self, name: str) -> Array:
        return self._arrays[name]


def build_pickle(opaque: Opaque, builders: BuilderContext) -> Node:
    name, file = type_name(type(opaque.value)), io.BytesIO()
    pickler = _Pickler(file, builders)
    try:
        pickler.dump(opaque.value)
    except Exception as error:
        if (state := state_of(opaque.value)) is not None:  # as it is stored without allow_pickle
            return builders(state)
        if isinstance(error, ConversionError):  # a check has said what to store instead
            raise
        raise ConversionError(
            f"a {name} has no builder, and cannot be pickled either: {error}. "
            "Register a builder for it with crossdock.builder_context()."
        ) from error
    # Joined, so that memory which the value shares only until it is written is not shared after a get.
    buffers = {str(at): Joined([buffer.raw()]) for at, buffer in enumerate(pickler.outside)}
    return Node(PICKLE, {"class": name}, {"pickle": file.getvalue(), **buffers}, pickler.members)


@checked
def resolve_pickle(node: Node, resolvers: ResolverContext) -> Any:
    name, unpickler = node.meta["class"], _Unpickler(node)
    if not resolvers.allow_pickle:
        raise ConversionError(
            f"it holds a pickled {name!r}, and unpickling can run any code. If you trust whoever put it, "
            "pass allow_pickle=True to get, load or connect."
        )
    try:
        return unpickler.load()
    except Exception as error:
        raise ConversionError(
            f"its {name!r} cannot be unpickled here: {type(error).__name__}: {error}"
        ) from error
