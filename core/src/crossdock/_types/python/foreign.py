"""Values of classes that have no builder, if they offer a standard protocol."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock._errors import ConversionError, Unsupported, type_name
from crossdock._kernel.active import registry
from crossdock._kernel.builders import BuilderContext
from crossdock._node import Node
from crossdock._types.python.into import state_of

_CPU = 1  # as DLPack numbers its devices


def _from_dlpack(value: Any) -> Any:
    """numpy's DLPack lacks bfloat16 and its kin. An array that declares one of them offers it otherwise."""
    dtype = getattr(value, "dtype", None)
    is_ml = isinstance(dtype, np.dtype) and dtype.type.__module__ == "ml_dtypes"
    if is_ml and hasattr(value, "__array__") and value.__dlpack_device__()[0] == _CPU:
        return np.asarray(value)
    return np.from_dlpack(value)


def build_by_protocol(value: Any, builders: BuilderContext) -> Node:
    cls = type(value)
    if hasattr(cls, "__arrow_c_stream__") or hasattr(cls, "__arrow_c_array__"):
        registry.need_tables(f"a {type_name(cls)}")
    if not hasattr(cls, "__dlpack__"):
        if builders.allow_pickle or (state := state_of(value)) is None:  # pickle keeps all of it
            raise Unsupported(f"a {type_name(cls)}")
        return builders(state)
    try:
        native = _from_dlpack(value)
    except ConversionError:
        raise
    except Exception as error:
        raise Unsupported(f"a {type_name(cls)} whose DLPack export fails ({error})") from error
    return builders(native)
