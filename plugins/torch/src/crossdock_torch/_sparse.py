"""Sparse tensors: the neutral SparseMatrix where scipy has their like, else a typename of torch's own."""

from __future__ import annotations

from typing import Any

import torch

import crossdock as cd
from crossdock_torch._devices import on_each
from crossdock_torch._internals import sparse_parts
from crossdock_torch._tensors import build_tensor, to_torch
from crossdock_torch._tensors import resolve_tensor as resolve_dense

SPARSE_MATRIX = "crossdock::SparseMatrix"
SPARSE_TENSOR = "torch::SparseTensor"

FORMATS = {
    torch.sparse_coo: "coo",
    torch.sparse_csr: "csr",
    torch.sparse_csc: "csc",
    torch.sparse_bsr: "bsr",
    torch.sparse_bsc: "bsc",
}
_LAYOUTS = {name: layout for layout, name in FORMATS.items()}
_STORED_AS = {"lil": "csr", "dok": "coo"}

Parts = dict[str, torch.Tensor]


def _assemble(form: str, shape: tuple[int, ...], parts: Parts, coalesced: bool = False) -> torch.Tensor:
    """A RuntimeError if the indices break torch's rules, which its kernels rely on without looking."""
    data, indices = parts["data"].contiguous(), parts["indices"].contiguous()
    # numpy gives an empty array a stride of 0, which torch 2.6 refuses.
    data, indices = (part if part.numel() else part.new_empty(part.shape) for part in (data, indices))
    how: dict[str, Any] = {"device": data.device, "check_invariants": True}
    if form == "coo":
        return torch.sparse_coo_tensor(indices, data, shape, is_coalesced=coalesced, **how)
    indptr = parts["indptr"].contiguous()
    return torch.sparse_compressed_tensor(indptr, indices, data, shape, layout=_LAYOUTS[form], **how)


def _is_matrix(tensor: torch.Tensor) -> bool:
    narrow = tensor.is_floating_point() and tensor.dtype.itemsize < 4
    if narrow or tensor.dense_dim() or tensor.layout == torch.sparse_bsc or 0 in tensor.shape:
        return False
    return tensor.ndim > 0 if tensor.layout == torch.sparse_coo else tensor.ndim == 2


def build_sparse(tensor: torch.Tensor, builders: cd.BuilderContext) -> cd.Node:
    if tensor.is_meta:
        raise cd.ConversionError("a tensor on the meta device has no values to store.")
    tensor = tensor.detach().cpu()  # on a GPU, a failed check would end all use of CUDA in the process
    form, parts, is_matrix = FORMATS[tensor.layout], sparse_parts(tensor), _is_matrix(tensor)
    meta: dict[str, Any] = {"format": form, "shape": list(tensor.shape)}
    if form == "coo":
        meta["coalesced"] = tensor.is_coalesced()
    try:
        _assemble(form, tensor.shape, parts, meta.get("coalesced", False))
    except RuntimeError as error:
        # torch's own products may leave a row unsorted. A matrix can be so, and is sorted by the get.
        if not (is_matrix and "sorted and distinct" in str(error)):
            raise cd.ConversionError(
                f"this sparse tensor breaks torch's own rules ({error}). Build it with check_invariants=True."
            ) from None
    if is_matrix:
        meta["class"] = "array"
        if form == "coo":
            parts |= {f"coords{axis}": coords for axis, coords in enumerate(parts.pop("indices"))}
    members = {name: build_tensor(part.contiguous(), builders) for name, part in parts.items()}
    return cd.Node(SPARSE_MATRIX if is_matrix else SPARSE_TENSOR, meta, members=members)


def _read(node: cd.Node, resolvers: cd.ResolverContext, form: str) -> torch.Tensor:
    parts = {name: resolve_dense(member, resolvers) for name, member in node.members.items()}
    shape = tuple(node.meta["shape"])
    try:
        if "coords0" in parts:  # torch wants them side by side, and as int64
            parts["indices"] = torch.stack([parts[f"coords{axis}"].long() for axis in range(len(shape))])
        return _assemble(form, shape, parts, node.meta.get("coalesced", False))
    except (RuntimeError, KeyError) as error:
        raise cd.CorruptObject(f"its {node.typename} is malformed ({error}).") from error


def resolve_sparse(node: cd.Node, resolvers: cd.ResolverContext, *, device: Any = None) -> Any:
    is_matrix = node.typename == SPARSE_MATRIX
    tensor = _read_matrix(node, resolvers) if is_matrix else _read(node, resolvers, node.meta["format"])
    return tensor if device is None else on_each(device, lambda each: tensor.to(each, copy=True))


def _read_matrix(node: cd.Node, resolvers: cd.ResolverContext) -> torch.Tensor:
    form = _STORED_AS.get(node.meta["format"], node.meta["format"])
    if form == "coo":
        return _read(node, resolvers, form)
    if form in _LAYOUTS and len(node.meta["shape"]) == 2:
        try:
            return _read(node, resolvers, form)
        except cd.CorruptObject:
            pass  # or merely unsorted, or with duplicates, which scipy allows
    return _through_scipy(resolvers.default(node))


def _through_scipy(matrix: Any) -> torch.Tensor:
    matrix = matrix.copy() if matrix.format in _LAYOUTS else matrix.tocsr()
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise cd.CorruptObject(f"its {SPARSE_MATRIX} is malformed ({error}).") from error
    matrix.sum_duplicates()
    data, indices, indptr = map(to_torch, (matrix.data, matrix.indices, matrix.indptr))
    if len(matrix.shape) == 1:  # torch compresses only matrices
        return _assemble("coo", matrix.shape, {"data": data, "indices": indices[None].long()}, True)
    return _assemble(matrix.format, matrix.shape, {"data": data, "indices": indices, "indptr": indptr})
