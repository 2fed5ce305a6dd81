"""What a framework has told `register` of itself."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel import active
from crossdock._kernel.buffers import Array
from crossdock._tabular.options import Policy
from crossdock._tabular.ranks import ProcessGroup
from crossdock._types.typenames import TABLES

MARK = "_crossdock_framework"  # on each resolver that `register` makes


@dataclass(frozen=True)
class Framework:
    to_tensor: Callable[[Array], Any] | None = None
    process_group: ProcessGroup | None = None
    default_missing: Policy = "error"

    def convert(self, array: Array) -> Any:
        """`to_tensor(array)`, unless that is text or changes an integer."""
        assert self.to_tensor is not None
        kind = array.dtype.kind
        if kind in "OSUTMm" or array.dtype.names is not None:
            return array
        tensor = self.to_tensor(array)
        if (
            kind in "iu"
            and tensor is not array
            and not _is_named(getattr(tensor, "dtype", None), array.dtype)
        ):
            _check_integers(array, tensor)
        return tensor


def _is_named(theirs: Any, ours: np.dtype[Any]) -> bool:
    """Whether a framework's dtype, such as torch.int64, is `ours`."""
    return theirs is ours or ours.name in re.findall(r"\w+", str(theirs))


def _check_integers(array: Array, tensor: Any) -> None:
    back = np.asarray(
        tensor if hasattr(tensor, "__array__") or not hasattr(tensor, "tolist") else tensor.tolist()
    )
    if back.shape != array.shape or back.dtype.kind not in "biuf":  # its values cannot be seen
        return
    with np.errstate(invalid="ignore"):
        changed = (back != array) | (back.astype(array.dtype) != array)
    if changed.any():
        raise ConversionError(
            f"the framework turns the integer {array[changed][0]} into {back[changed][0]}, as it makes "
            f"{back.dtype} of {array.dtype}. Have it keep {array.dtype}, or leave that column out."
        )


def framework_of(name: str | None) -> Framework:
    """Of the framework `name`, or of the active one."""
    tables = active.resolvers_for(name)._tables
    found = (getattr(table[TABLES[0]].function, MARK, None) for table in tables if TABLES[0] in table)
    return next(filter(None, found), _UNKNOWN)


_UNKNOWN = Framework()
