"""A stream whose tensors each come as a DistMatrix."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mpi4py import MPI

import crossdock as cd
from crossdock_mpi._regions import Shape
from crossdock_mpi._resolving import resolve_tensor


@dataclass
class MatrixStream:
    """Each loop over it is collective, and starts at the first chunk."""

    _node: cd.Node = field(repr=False)
    _resolvers: cd.ResolverContext = field(repr=False)
    _options: dict[str, Any]

    def __iter__(self) -> Iterator[Any]:
        tensors = {"crossdock::Tensor": functools.partial(resolve_tensor, **self._options)}
        with cd.resolver_context(tensors, base=self._resolvers) as resolvers:
            chunks = resolvers.fallback(self._node)
        yield from chunks


def resolve_stream(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    distribution: str = "MC_MR",
    comm: MPI.Intracomm | None = None,
    grid: Shape | None = None,
) -> MatrixStream:
    return MatrixStream(node, resolvers, {"distribution": distribution, "comm": comm, "grid": grid})
