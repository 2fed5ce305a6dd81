"""Sparse NDArrays. MXNet cannot view their parts in place, so a get copies them."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

import crossdock as cd
from crossdock_mxnet._arrays import Array, check_dtype, to_numpy
from crossdock_mxnet._runtime import mx

SPARSE_MATRIX = "crossdock::SparseMatrix"
ROW_SPARSE = "mxnet::RowSparse"


def _check_dtype(data: Array) -> None:
    check_dtype(data)
    if data.dtype == bool:
        raise cd.ConversionError("MXNet has no sparse arrays of bool. Convert it before the put.")


def build_csr(matrix: Any, builders: cd.BuilderContext) -> cd.Node:
    if matrix.dtype == np.float16:
        raise cd.ConversionError("a sparse matrix of float16 has no neutral form. Cast it to float32 first.")
    _check_format(matrix)
    data, indices, indptr = map(to_numpy, (matrix.data, matrix.indices, matrix.indptr))
    if not len(data):  # MXNet leaves the index pointers of an empty matrix unset
        indptr = np.zeros(matrix.shape[0] + 1, np.int64)
    return builders(scipy.sparse.csr_array((data, indices, indptr), matrix.shape))


def build_row_sparse(array: Any, builders: cd.BuilderContext) -> cd.Node:
    _check_format(array)
    members = {"data": builders(to_numpy(array.data)), "indices": builders(to_numpy(array.indices))}
    return cd.Node(ROW_SPARSE, {"shape": array.shape}, members=members)


def _check_format(array: Any) -> None:
    try:
        if array.data.size:
            array.check_format(full_check=True)
    except mx.MXNetError as error:
        cause = str(error).strip().splitlines()[-1]
        raise cd.ConversionError(f"this sparse array breaks MXNet's own rules ({cause}).") from None


def resolve_matrix(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    matrix = resolvers.default(node)
    if len(matrix.shape) != 2:
        raise cd.ConversionError(
            f"a sparse NDArray has two dimensions, not {len(matrix.shape)}. Reshape it before the put."
        )
    try:
        if hasattr(matrix, "check_format"):  # neither scipy nor MXNet looks before it follows an index
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise cd.CorruptObject(f"its {SPARSE_MATRIX} is malformed ({error}).") from error
    matrix = matrix.tocsr()
    _check_dtype(matrix.data)
    if not matrix.has_canonical_format:  # MXNet relies on sorted rows without duplicates
        matrix = matrix.copy()
        matrix.sum_duplicates()
    parts = matrix.data, matrix.indices, matrix.indptr
    return mx.nd.sparse.csr_matrix(parts, matrix.shape, mx.cpu(), matrix.dtype)


def resolve_row_sparse(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    shape = tuple(node.meta["shape"])
    data, rows = (resolvers.default(node.members[name]) for name in ("data", "indices"))
    _check_dtype(data)
    if not len(rows):
        return mx.nd.sparse.zeros("row_sparse", shape, mx.cpu(), data.dtype)
    if data.shape != (len(rows), *shape[1:]) or not (np.diff([-1, *rows, shape[0]]) > 0).all():
        raise cd.CorruptObject(f"its {ROW_SPARSE} is malformed (its rows do not fit its shape).")
    return mx.nd.sparse.row_sparse_array((data, rows), shape, mx.cpu(), data.dtype)
