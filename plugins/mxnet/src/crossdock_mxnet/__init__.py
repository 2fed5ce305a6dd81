"""MXNet for crossdock: `with crossdock.for_mxnet():` gets NDArrays, gluon Datasets and parameters."""

from __future__ import annotations

import crossdock as cd
from crossdock_mxnet import _arrays, _blocks, _checkpoints, _collecting, _datasets, _internals, _sparse
from crossdock_mxnet._runtime import mx

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(mx.nd.NDArray, _arrays.build_array)
    builders.register(mx.np.ndarray, _arrays.build_array)
    builders.register(mx.nd.sparse.CSRNDArray, _sparse.build_csr)
    builders.register(mx.nd.sparse.RowSparseNDArray, _sparse.build_row_sparse)
    # A dataset is its samples, and a block is its parameters.
    builders.register(mx.gluon.data.Dataset, _collecting.build_dataset, subclasses=True)
    builders.register(_datasets.Batches, _collecting.build_dataset)
    builders.register(mx.gluon.Block, _blocks.build_block, subclasses=True)
    builders.register(mx.gluon.ParameterDict, _blocks.refuse_parameter_dict)
    builders.register(mx.gluon.Trainer, _internals.build_trainer)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    cd.tabular.register(
        resolvers,
        _arrays.to_mxnet,
        tensor=_arrays.resolve_tensor,
        column=_datasets.resolve_column,
        dataset=_datasets.resolve_dataset,
        stream=_datasets.resolve_stream,
    )
    resolvers.register("crossdock::Dict", _checkpoints.resolve_dict)
    resolvers.register(_sparse.SPARSE_MATRIX, _sparse.resolve_matrix)
    resolvers.register(_sparse.ROW_SPARSE, _sparse.resolve_row_sparse)
