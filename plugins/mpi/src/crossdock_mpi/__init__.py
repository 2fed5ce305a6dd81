"""MPI for crossdock: dense matrices spread over the ranks of a job, in HDF5 files and in the store."""

from __future__ import annotations

import crossdock as cd

try:
    from mpi4py import MPI as _MPI  # noqa: F401
except RuntimeError as _error:
    raise cd.PluginError(
        "mpi4py cannot load an MPI library. Put your site's on LD_LIBRARY_PATH, or run: pip install mpich"
    ) from _error

from crossdock_mpi import _resolving, _storing, _streams
from crossdock_mpi._matrix import DistMatrix
from crossdock_mpi._reading import read_hdf5
from crossdock_mpi._teams import raise_together
from crossdock_mpi._writing import write_hdf5

__all__ = ["DistMatrix", "raise_together", "read_hdf5", "write_hdf5"]


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(DistMatrix, _storing.build_matrix)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    resolvers.register("crossdock::Tensor", _resolving.resolve_tensor)
    resolvers.register("crossdock::GlobalTensor", _resolving.resolve_partitions)
    resolvers.register("crossdock::Stream", _streams.resolve_stream)
