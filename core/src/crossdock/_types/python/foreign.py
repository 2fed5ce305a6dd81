"""Values of classes that have no builder: by a standard protocol if they offer one, else by pickle."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from crossdock._buffers import Joined
from crossdock._contexts.builders import BuilderContext, Opaque
from crossdock._contexts.resolvers import ResolverContext
from crossdock._errors import ConversionError, CorruptObject, Unsupported, type_name
from crossdock._node import Node

PICKLE = "crossdock::Pickle"


def build_by_protocol(value: Any, builders: BuilderContext) -> Node:
    cls = type(value)
    if hasattr(cls, "__arrow_c_stream__") or hasattr(cls, "__arrow_c_array__"):
        from crossdock._types.arrow.protocol import import_arrow

        protocol, take = "Arrow", import_arrow
    elif hasattr(cls, "__dlpack__"):
        protocol, take = "DLPack", np.from_dlpack
    else:
        raise Unsupported(f"a {type_name(cls)}")
    try:
        native = take(value)
    except Exception as error:
        raise Unsupported(f"a {type_name(cls)} whose {protocol} export fails ({error})") from error
    return builders(native)


def build_pickle(opaque: Opaque, builders: BuilderContext) -> Node:
    name = type_name(type(opaque.value))
    outside: list[pickle.PickleBuffer] = []
    try:
        stream = pickle.dumps(opaque.value, protocol=5, buffer_callback=outside.append)
    except Exception as error:
        raise ConversionError(
            f"a {name} has no builder, and cannot be pickled either: {error}. "
            "Register a builder for it with crossdock.builder_context()."
        ) from error
    # Pickled frames may share memory copy-on-write, so each buffer is kept apart from its twins.
    buffers = {str(at): Joined([buffer.raw()]) for at, buffer in enumerate(outside)}
    return Node(PICKLE, {"class": name}, {"pickle": stream, **buffers})


def resolve_pickle(node: Node, resolvers: ResolverContext) -> Any:
    name = node.meta.get("class")
    if not resolvers._allow_pickle:
        raise ConversionError(
            f"it holds a pickled {name!r}, and unpickling can run any code. If you trust whoever put it, "
            "pass allow_pickle=True to get or connect."
        )
    outside = dict(node.buffers)
    if "pickle" not in outside:
        raise CorruptObject(f"its {PICKLE} has no pickle.")
    try:
        return pickle.loads(outside.pop("pickle"), buffers=outside.values())
    except Exception as error:
        raise ConversionError(
            f"its {name!r} cannot be unpickled here: {type(error).__name__}: {error}"
        ) from error
