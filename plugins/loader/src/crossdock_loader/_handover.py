"""From a batch of numpy arrays to the types of a framework."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._structure import map_leaves


class Handover:
    """Converts in the context that was active when it was made, whatever is active later."""

    def __init__(self, framework: str | None) -> None:
        chosen: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        if framework is not None:
            chosen = cd.for_framework(framework)
        with chosen, cd.resolver_context() as resolvers:  # which also fixes what cd.use() has set
            self.framework = resolvers.framework
            self._context = contextvars.copy_context()

    def __reduce__(self) -> tuple[Any, ...]:
        return Handover, (self.framework,)

    def __call__(self, batch: Any) -> Any:
        return self._context.copy().run(map_leaves, _convert, batch)


def _convert(leaf: Any) -> Any:
    # Text, times, records and objects are no tensor in most frameworks.
    if type(leaf) is np.ndarray and leaf.dtype.kind not in "OSUTMm" and leaf.dtype.type is not np.void:
        return cd.convert(leaf)
    return leaf
