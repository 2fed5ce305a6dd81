"""TensorFlow for crossdock: `with crossdock.for_tensorflow():` gets tensors, Datasets and Keras models."""

from __future__ import annotations

import tensorflow as tf  # isort: skip  (first, so that it is the one reported missing)
import keras

import crossdock as cd
from crossdock_tensorflow import _collecting, _datasets, _loading, _models, _sparse, _tensors

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    # TensorFlow's public classes are abstract: every value is of some private subclass.
    for cls in (tf.Tensor, tf.Variable, keras.Variable):
        builders.register(cls, _tensors.build_tensor, subclasses=True)
    builders.register(tf.SparseTensor, _sparse.build_sparse)
    builders.register(tf.data.Dataset, _collecting.build_dataset, subclasses=True)
    builders.register(keras.Layer, _models.build_model, subclasses=True)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    cd.tabular.register(
        resolvers,
        _tensors.to_tensor,
        tensor=_tensors.resolve_tensor,
        column=_datasets.resolve_column,
        dataset=_datasets.resolve_dataset,
        stream=_datasets.resolve_stream,
    )
    resolvers.register(_sparse.SPARSE_MATRIX, _sparse.resolve_sparse)
    resolvers.register(_sparse.SPARSE_TENSOR, _sparse.resolve_sparse)
    resolvers.register("crossdock::Dict", _loading.resolve_dict)
    resolvers.register(_models.MODEL, _loading.resolve_model)
