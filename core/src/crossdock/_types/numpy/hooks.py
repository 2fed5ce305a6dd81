from __future__ import annotations

import numpy as np

from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._types.numpy import arrays
from crossdock._types.numpy.kinds import TensorKind
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.python.scalars import build_scalar


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    for cls in (np.ndarray, np.memmap, np.matrix, np.recarray):
        builders.register(cls, arrays.build_array)
    builders.register(np.generic, build_scalar, subclasses=True)  # which refuses classes that are not numpy's


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(TENSOR, arrays.resolve_array, kind=TensorKind())
