"""Sparse tensors, as the coordinate form that scipy and other frameworks read."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

import crossdock as cd
from crossdock_tensorflow._tensors import Array, to_numpy, to_tensor

SPARSE_MATRIX = "crossdock::SparseMatrix"
SPARSE_TENSOR = "tensorflow::SparseTensor"  # the same layout, for what scipy cannot hold


def build_sparse(tensor: Any, builders: cd.BuilderContext) -> cd.Node:
    indices, values, shape = map(to_numpy, (tensor.indices, tensor.values, tensor.dense_shape))
    if (shape < 0).any() or _outside(indices, shape):
        raise cd.ConversionError(
            f"this sparse tensor has indices outside its dense_shape {shape.tolist()}. Correct one of them."
        )
    is_neutral = len(shape) > 0 and values.dtype.char in "?bBhHiIlLqQfdFD"
    coords = {f"coords{axis}": builders(indices[:, axis]) for axis in range(len(shape))}
    meta = {"format": "coo", "class": "array", "shape": shape.tolist(), "keep_order": True}
    return cd.Node(
        SPARSE_MATRIX if is_neutral else SPARSE_TENSOR, meta, members={"data": builders(values), **coords}
    )


def resolve_sparse(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    read = _as_put if node.meta.get("keep_order") else _canonical
    indices, values, shape = read(node, resolvers)
    return tf.SparseTensor(to_tensor(indices), to_tensor(values, "the sparse matrix"), to_tensor(shape))


def _outside(indices: Array, shape: Array) -> bool:
    return bool(((indices < 0) | (indices >= shape)).any())


def _as_put(node: cd.Node, resolvers: cd.ResolverContext) -> tuple[Array, Array, Array]:
    try:
        values, shape = resolvers.default(node.members["data"]), np.array(node.meta["shape"], np.int64)
        indices = np.empty((len(values), len(shape)), np.int64)
        for axis in range(len(shape)):
            indices[:, axis] = resolvers.default(node.members[f"coords{axis}"]).reshape(len(values))
    except (LookupError, TypeError, ValueError) as error:
        raise cd.CorruptObject(f"its {node.typename} is malformed ({error!r}).") from error
    if _outside(indices, shape):
        raise cd.CorruptObject(f"its {node.typename} has indices outside its shape.")
    return indices, values, shape


def _canonical(node: cd.Node, resolvers: cd.ResolverContext) -> tuple[Array, Array, Array]:
    """TensorFlow's ops assume row-major order without duplicates, and few of them check."""
    matrix = resolvers.default(node).tocoo(copy=False)
    if not _is_ascending(matrix.coords):
        matrix.has_canonical_format = False
        matrix.sum_duplicates()
    return np.stack(matrix.coords, axis=1, dtype=np.int64), matrix.data, np.array(matrix.shape, np.int64)


def _is_ascending(coords: tuple[Array, ...]) -> bool:
    ascends: Any = False
    for axis in reversed(coords):
        ascends = (axis[1:] > axis[:-1]) | ((axis[1:] == axis[:-1]) & ascends)
    return bool(np.all(ascends))
