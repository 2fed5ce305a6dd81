"""numpy dtypes as JSON that means the same in every numpy release."""

from __future__ import annotations

import functools
import re
from typing import Any, TypeAlias

import numpy as np

from crossdock._errors import ConversionError, Unsupported
from crossdock._types.checks import require

DType: TypeAlias = "np.dtype[Any]"

_TYPESTR = re.compile(r"[<>|](?:[biufcSUV]\d+|[mM]8(?:\[\w+\])?)")
_ML_NAME = re.compile(r"(?:b?float|u?int|b?complex)\d\w*")


def encode_dtype(dtype: DType) -> Any:
    if dtype.metadata is not None:
        raise Unsupported(f"the dtype {dtype} with metadata {dict(dtype.metadata)!r}")
    if dtype.isbuiltin == 1 and dtype.kind in "biufc":  # the usual case needs none of the checks below
        return dtype.str
    if dtype.names is not None:
        return _encode_record(dtype)
    if dtype.subdtype is not None:
        return {"base": encode_dtype(dtype.subdtype[0]), "shape": list(dtype.subdtype[1])}
    if dtype.kind == "O":
        return "object"
    if dtype.type.__module__ == "numpy" and _TYPESTR.fullmatch(dtype.str):
        return dtype.str
    # The dtypes of ml_dtypes all call themselves "<V1" or "<V2", so they go by name.
    if dtype.type.__module__ == "ml_dtypes" and dtype.isnative:
        return dtype.name
    raise Unsupported(f"the dtype {dtype!r}")


def _encode_record(dtype: DType) -> dict[str, Any]:
    assert dtype.names is not None
    assert dtype.fields is not None
    fields = []
    for name in dtype.names:
        kind, offset, *title = dtype.fields[name]
        if title and type(title[0]) is not str:
            raise Unsupported(f"the dtype {dtype} with a title that is not text")
        fields.append([str(name), encode_dtype(kind), offset, *title])
    record = dtype.type is np.record
    return {"fields": fields, "itemsize": dtype.itemsize, "aligned": dtype.isalignedstruct, "record": record}


def decode_dtype(spec: Any) -> DType:
    if type(spec) is str:
        return _named(spec)
    if "base" in spec:
        return np.dtype((decode_dtype(spec["base"]), tuple(spec["shape"])))
    fields = spec["fields"]
    layout: Any = {
        "names": [field[0] for field in fields],
        "formats": [decode_dtype(field[1]) for field in fields],
        "offsets": [field[2] for field in fields],
        "titles": [field[3] if len(field) > 3 else None for field in fields],
        "itemsize": spec["itemsize"],
    }
    dtype: DType = np.dtype(layout, align=bool(spec["aligned"]))
    return np.dtype((np.record, dtype)) if spec["record"] else dtype


@functools.lru_cache(maxsize=256)
def _named(name: str) -> DType:
    if name == "object" or _TYPESTR.fullmatch(name):
        return np.dtype(name)
    require(_ML_NAME.fullmatch(name), f"{name!r} is not a dtype")
    try:
        import ml_dtypes

        dtype: DType = np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise ConversionError(
            f"numpy needs a recent ml_dtypes package for the dtype {name}: pip install -U ml_dtypes"
        ) from None
    return dtype
