"""The framework "numpy"."""

from __future__ import annotations

import numpy as np

from crossdock import ResolverContext, hookimpl
from crossdock_tables._batches.adapter import register
from crossdock_tables._views.copies import value_of


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    register(resolvers, np.asarray, tensor=value_of)
