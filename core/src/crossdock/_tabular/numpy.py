"""The framework "numpy"."""

from __future__ import annotations

import numpy as np

from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._tabular.adapter import register
from crossdock._types.views.copies import value_of


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    register(resolvers, np.asarray, tensor=value_of)
