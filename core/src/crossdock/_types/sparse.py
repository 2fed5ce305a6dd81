"""scipy's sparse matrices and arrays. Explicit zeros, duplicates and the order of entries are kept."""

from __future__ import annotations

from typing import Any

from crossdock._errors import ConversionError
from crossdock._kernel.active import default_resolver_context
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.kinds import Kind
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.checks import checked, in_full, require
from crossdock._types.numpy.tensors import build_tensor, read_shape, tensor_part

try:
    import scipy.sparse as sparse
except ImportError:
    sparse = None

SPARSE_MATRIX = "crossdock::SparseMatrix"

# lil and dok consist of Python objects, and are stored as the nearest format that has buffers.
_STORED_AS = {name: name for name in ("csr", "csc", "bsr", "coo", "dia")} | {"lil": "csr", "dok": "coo"}


def build_sparse(matrix: Any, builders: BuilderContext) -> Node:
    stored = matrix.asformat(_STORED_AS[matrix.format])
    if stored.format == "coo":
        coords = stored.coords if hasattr(stored, "coords") else (stored.row, stored.col)
        arrays = {f"coords{axis}": positions for axis, positions in enumerate(coords)}
    elif stored.format == "dia":
        arrays = {"offsets": stored.offsets}
    else:
        arrays = {"indices": stored.indices, "indptr": stored.indptr}
    meta = {
        "format": matrix.format,
        "class": type(matrix).__name__.partition("_")[2],
        "shape": [int(length) for length in matrix.shape],
    }
    members = {name: build_tensor(array) for name, array in {"data": stored.data, **arrays}.items()}
    return Node(SPARSE_MATRIX, meta, members=members)


@checked
def resolve_sparse(node: Node, resolvers: ResolverContext) -> Any:
    if sparse is None:
        raise ConversionError("a sparse matrix needs scipy: pip install scipy")
    wanted, shape, data = node.meta["format"], read_shape(node), tensor_part(node, "data")
    layout = _STORED_AS[wanted]
    require(node.meta["class"] in ("matrix", "array"), "its class is unknown")
    cls = getattr(sparse, f"{layout}_{node.meta['class']}")
    if len(shape) != 2 and not _has_dimensions(len(shape)):
        raise ConversionError(
            f"a sparse array of {len(shape)} dimensions needs a newer scipy: pip install -U scipy"
        )
    if layout == "dia":
        return cls((data, tensor_part(node, "offsets")), shape=shape)
    if layout == "coo":
        coords = tuple(tensor_part(node, f"coords{axis}") for axis in range(len(shape)))
        matrix = cls((data, coords), shape=shape)  # which checks every position
        # The constructor may have narrowed the positions into a copy.
        if hasattr(matrix, "coords"):
            matrix.coords = coords
        else:
            matrix.row, matrix.col = coords
    else:
        matrix = _compressed(cls, node, shape, data)
    return matrix.asformat(wanted)


def _has_dimensions(count: int) -> bool:
    try:
        return len(sparse.coo_array((1,) * count).shape) == count
    except (TypeError, ValueError):
        return False


def _compressed(cls: Any, node: Node, shape: tuple[int, ...], data: Any) -> Any:
    """scipy's constructor and its format check would both copy the arrays, so neither sees them."""
    indices, indptr = tensor_part(node, "indices"), tensor_part(node, "indptr")
    layout = cls.__name__[:3]
    require(
        data.ndim == (3 if layout == "bsr" else 1) and all(data.shape[1:]), "its data has the wrong shape"
    )
    block = data.shape[1:] or (1, 1)
    major, minor = (1, *shape)[-2:][:: -1 if layout == "csc" else 1]
    require(indices.dtype.kind == indptr.dtype.kind == "i", "its indices are not integers")
    require(indptr.shape == (major / block[0] + 1,) and minor % block[1] == 0, "its shape does not fit")
    require(
        indices.shape == data.shape[:1] and indptr[0] == 0 <= indptr[-1] <= len(data), "its arrays differ"
    )
    if in_full(indices.nbytes + indptr.nbytes):
        used = indices[: indptr[-1]]
        require((indptr[1:] >= indptr[:-1]).all(), "its index pointers decrease")
        require(((used >= 0) & (used < minor // block[1])).all(), "an index lies outside it")
    matrix = cls(shape, dtype=data.dtype, **({"blocksize": block} if layout == "bsr" else {}))
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


class _Sparse(Kind):
    is_self_contained = True

    def shape(self, node: Node) -> tuple[int, ...]:
        return read_shape(node)

    def verify(self, node: Node) -> None:
        if sparse is not None:
            resolve_sparse(node, default_resolver_context)


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    for name in _STORED_AS if sparse is not None else ():
        builders.register(getattr(sparse, f"{name}_matrix"), build_sparse)
        builders.register(getattr(sparse, f"{name}_array"), build_sparse)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(SPARSE_MATRIX, resolve_sparse, kind=_Sparse())
