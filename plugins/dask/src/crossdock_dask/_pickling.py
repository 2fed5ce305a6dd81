"""Whether the running put or get allows pickle, so that the workers allow just as much."""

from __future__ import annotations

import functools
from collections.abc import Callable

import crossdock as cd


class _Probe:
    """No builder knows this class."""


def may_pickle(build: Callable[[object], object]) -> bool:
    try:
        build(_Probe())
    except cd.ConversionError:
        return False
    return True


def may_unpickle(resolvers: cd.ResolverContext) -> bool:
    return may_pickle(lambda _: resolvers.default(_pickled_probe()))


@functools.cache
def _pickled_probe() -> cd.Node:
    with cd.resolver_context({"crossdock::Pickle": lambda node, _: node}, cd.default_resolver_context):
        node: cd.Node = cd.convert(_Probe(), allow_pickle=True)
    return node
