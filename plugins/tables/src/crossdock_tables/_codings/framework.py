"""What a framework has told `register` of itself."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import ConversionError, ResolverContext
from crossdock_tables._codings.options import Policy
from crossdock_tables._frames.basics import Array, DType

ProcessGroup = Callable[[], "tuple[int, int] | None"]

_GUARDED = np.typecodes["AllInteger"] + "dgDG"  # and the floats that are wider than float32


@dataclass(frozen=True)
class Framework:
    to_tensor: Callable[[Array], Any] | None = None
    process_group: ProcessGroup | None = None
    default_missing: Policy = "error"
    wants_matrix: bool = False

    def convert(self, array: Array) -> Any:
        """`to_tensor(array)`, unless that is text, or changes an integer or a float64."""
        assert self.to_tensor is not None
        dtype = array.dtype
        if dtype.kind in "OSUTMm" or dtype.names is not None:
            return array
        tensor = self.to_tensor(array)
        if tensor is array or dtype.char not in _GUARDED or (own := getattr(tensor, "dtype", None)) is dtype:
            return tensor
        if (theirs := _named(str(own))) is None or theirs != dtype:
            _check_values(array, tensor, theirs)
        return tensor


@functools.lru_cache(256)
def _named(theirs: str) -> DType | None:
    """The dtype in the text of a framework's own, such as torch.int64."""
    found = re.search(r"\b(u?int(8|16|32|64)|float(16|32|64)|complex(64|128))\b", theirs)
    return np.dtype(found[0]) if found else None


def _values_of(tensor: Any) -> Array:
    if hasattr(tensor, "__array__") or not hasattr(tensor, "tolist"):
        with contextlib.suppress(TypeError, RuntimeError):  # as on a device
            return np.asarray(tensor)
    return np.asarray(tensor.tolist() if hasattr(tensor, "tolist") else None)


def _check_values(array: Array, tensor: Any, theirs: DType | None) -> None:
    back = _values_of(tensor)
    with np.errstate(invalid="ignore", over="ignore"):
        if back.shape != array.shape or back.dtype.kind not in "biufc":  # its values cannot be seen
            back = array if theirs is None else array.astype(theirs)
        changed = (back != array) & ((back == back) | (array == array))
        if array.dtype.kind in "iu":  # which a comparison with floats rounds too
            changed |= back.real.astype(array.dtype) != array
    if changed.any():
        what, narrow = "integer" if array.dtype.kind in "iu" else "number", theirs or back.dtype
        raise ConversionError(
            f"the framework turns the {what} {array[changed][0].item()} into {back[changed][0].item()}, as "
            f"it makes {narrow} of {array.dtype}. Have it keep {array.dtype}, or convert the values "
            "yourself: before the put, or with dtype= for the features of a table."
        )


def framework_of(resolvers: ResolverContext) -> Framework:
    return resolvers.provided(Framework) or _UNKNOWN


_UNKNOWN = Framework()
