"""Every use of a private name of torch."""

from __future__ import annotations

import inspect
import re
import traceback
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch.utils.data._utils import collate as collating

Plain = Callable[[str], str]  # from a key to the one that it has without wrappers

EXTRA_STATE = "_extra_state"
collate, default_collate_fn_map = collating.collate, collating.default_collate_fn_map

_SHARDED = ("DTensor", "ShardedTensor", "ShardedOptimizer", "ZeroRedundancyOptimizer")

# DistributedDataParallel, DataParallel and torch.compile each put a name into a model's keys.
_COMPILED = re.compile(r"(?<![^.])_orig_mod\.")
_WRAPPED = re.compile(r"(?<![^.])(_orig_mod|module)\.")


def _unwrapped_at_the_top(keys: Collection[str]) -> Plain:
    """For a model that has a part of its own with the name `module`."""
    prefix, uncompiled = "", [_COMPILED.sub("", key) for key in keys]
    while uncompiled and all(key.startswith(f"{prefix}module.") for key in uncompiled):
        prefix += "module."
    return lambda key: _COMPILED.sub("", key).removeprefix(prefix)


def _unwrapped_throughout(keys: Collection[str]) -> Plain:
    return lambda key: _WRAPPED.sub("", key)


def rekeyed(state: dict[Any, Any], keys: Collection[str], modules: Collection[str]) -> dict[Any, Any]:
    """`state` as it would be with the wrappers of the model that has these `keys` and paths of `modules`."""
    best = state
    if not all(isinstance(key, str) for key in state):
        return best
    for unwrapped in (_unwrapped_at_the_top, _unwrapped_throughout):
        if (unknown := sum(key not in keys for key in best)) == 0:
            break
        ours, theirs = unwrapped(keys), unwrapped(state)
        by_plain = {ours(key): key for key in keys}
        renamed: Any = OrderedDict((by_plain.get(theirs(key), key), value) for key, value in state.items())
        is_clear = len(by_plain) == len(keys) and len(renamed) == len(state)
        if is_clear and sum(key not in keys for key in renamed) < unknown:
            best = renamed
            if hasattr(state, "_metadata"):  # of a wrapper and what it wraps, the inner one comes last
                versions = {theirs(path and f"{path}."): notes for path, notes in state._metadata.items()}
                renamed._metadata = {path: versions.get(ours(path and f"{path}."), {}) for path in modules}
    return best


def give_versions(given: Any, state: dict[Any, Any], own: dict[str, Any]) -> None:
    # Weights without versions, such as numpy's, are taken to be of the model's own.
    versions = getattr(state, "_metadata", getattr(own, "_metadata", {}))
    # A state dict that was once loaded with assign=True remembers that, and would replace the parameters.
    given._metadata = {
        prefix: {name: value for name, value in notes.items() if name != "assign_to_params_buffers"}
        for prefix, notes in versions.items()
    }


def with_own_loading(module: torch.nn.Module) -> set[int]:
    """The ids of the tensors in and under modules that change how a state dict is loaded."""
    found: set[int] = set()
    for child in module.modules():
        defined_in = type(child)._load_from_state_dict.__module__
        if child._load_state_dict_pre_hooks or not defined_in.startswith(("torch.nn.", "torch.jit.")):
            found.update(map(id, (*child.parameters(), *child.buffers())))
    return found


def sharded_by(part: Any) -> str | None:
    """What has sharded this very tensor, module or optimizer. Importing its class would take a second."""
    for cls in type(part).__mro__:
        if cls.__name__ in _SHARDED and cls.__module__.startswith("torch.distributed."):
            return cls.__name__
    notes = getattr(part, "__dict__", {})
    if "ds_id" in notes:
        return "DeepSpeed"
    return "FSDP" if notes.get("_fsdp_flattened") or notes.get("_is_fsdp_managed_module") else None


def set_memory(target: Any, values: torch.Tensor) -> None:
    if target.device == values.device and target.layout == torch.strided and not target.is_inference():
        target.data = values
        torch.autograd.graph.increment_version(target)  # a graph from before must not use the new values
        return
    # This is what torch.utils.swap_tensors does, but that refuses the weights of every RNN.
    hooks = target._backward_hooks, target._post_accumulate_grad_hooks
    moves = target.device != values.device and not (target.is_meta or values.is_meta)
    grad = target.grad if moves and target.is_leaf else None
    torch._C._swap_tensor_impl(target, values.detach().requires_grad_(target.requires_grad))
    if grad is not None:
        target.grad = grad.to(values.device)
    for name, registered in zip(("_backward_hooks", "_post_accumulate_grad_hooks"), hooks, strict=True):
        if registered is not None:
            setattr(target, name, registered)


def sparse_parts(tensor: torch.Tensor) -> dict[str, torch.Tensor]:
    if tensor.layout == torch.sparse_coo:  # the public accessors refuse a tensor that is not coalesced
        return {"data": tensor._values(), "indices": tensor._indices()}
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return {"data": tensor.values(), "indices": tensor.col_indices(), "indptr": tensor.crow_indices()}
    return {"data": tensor.values(), "indices": tensor.row_indices(), "indptr": tensor.ccol_indices()}


def state_being_saved() -> Any:
    """For a StorageWriter that torch is setting up. Its interface shows only the flattened state dict."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") == "torch.distributed.checkpoint.state_dict_saver":
            return frame.f_locals.get("state_dict")
    return None


def put_at(state: Any, path: Any, value: Any) -> None:
    from torch.distributed.checkpoint._traverse import set_element

    set_element(state, path, value)
