"""Storage to which torch.distributed.checkpoint saves. Each rank stages its shards, and one names them."""

from __future__ import annotations

import copy
import functools
import math
import os
from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.distributed.checkpoint.metadata import Metadata, MetadataIndex, TensorStorageMetadata
from torch.distributed.checkpoint.planner import SavePlan, SavePlanner, WriteItem, WriteItemType
from torch.distributed.checkpoint.storage import StorageWriter, WriteResult
from torch.futures import Future

import crossdock as cd
from crossdock_torch._internals import put_at, state_being_saved
from crossdock_torch._sharded_layout import LEAF, SHARDED, SHARDS, check_store, done, need_default_planner


@dataclass(frozen=True)
class _Leaf:
    """Stands for what torch saves under one flattened key."""

    key: str


@dataclass(frozen=True)
class _Part:
    """What one rank tells the coordinator. torch keeps it, and so its object, until the save has ended."""

    name: str
    handle: cd.Handle
    items: list[WriteItem]
    skeleton: Any


class StoreWriter(StorageWriter):
    """The `storage_writer=` that saves a state dict, sharded or not, under `name` in a `store`.

    All ranks must share that store, by default the usual one. The name changes once all have written. A
    `checkpoint_id=` in torch's call replaces `name`.

    >>> import torch, torch.distributed.checkpoint as dcp
    >>> from crossdock_torch import StoreWriter
    >>> _ = dcp.save({"bias": torch.ones(2), "step": 7}, storage_writer=StoreWriter("job"))
    >>> cd.get("job")
    {'bias': array([1., 1.], dtype=float32), 'step': 7}
    """

    def __init__(self, name: str, store: cd.Store | None = None) -> None:
        self._store, self._state = check_store(store), None
        self.reset(name)

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(checkpoint_id, str):
            raise cd.ArgumentTypeError(
                f"StoreWriter takes a name in the store, not {checkpoint_id!r:.80}. For a file, save to a "
                "name, and then call crossdock.save(store.handle(name), path)."
            )
        cd.extend.check_name(checkpoint_id)
        self._name = checkpoint_id

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return isinstance(checkpoint_id, str)

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise cd.ArgumentValueError(
                "StoreWriter changes the name once all ranks have written, so leave out use_collectives=."
            )
        self._state = state_being_saved()

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        return plan

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        return plans

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        state, self._state = self._state, None
        default = need_default_planner(planner, "lookup_object")
        builders = cd.extend.current_builders().bound(self._store, self._store.allow_pickle)
        members = {str(at): _build(item, default, builders) for at, item in enumerate(plan.items)}
        handle = self._store.stage(node := cd.Node("crossdock::Dict", members=members))
        keys = {default.mappings.get(key, (key,)): key for key in default.state_dict}
        part = _Part(self._name, handle, plan.items, _skeleton(state or {}, (), keys))
        return done([WriteResult(MetadataIndex(self._name), node.nbytes, part)])

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        parts: list[_Part] = [result.storage_data for (result,) in results]
        held = {str(rank): self._held(part, rank) for rank, part in enumerate(parts)}
        leaves = _leaves(metadata, parts, held)
        tree = functools.reduce(_merged, (part.skeleton for part in parts))
        for key in leaves.keys() - _keys_in(tree):  # that a planner has made up
            put_at(tree, (metadata.planner_data or {}).get(key, (key,)), _Leaf(key))
        with cd.builder_context({_Leaf: lambda leaf, _: leaves[leaf.key]}) as builders:
            value = builders.bound(self._store, self._store.allow_pickle)(tree)
        self._store.publish(cd.Node(SHARDED, members={"value": value, **held}), name=self._name)

    def _held(self, part: _Part, rank: int) -> cd.Handle:
        if part.name != self._name:
            raise cd.ArgumentValueError(
                f"rank {rank} saves to {part.name!r}, and another to {self._name!r}. Give all one name."
            )
        try:
            return self._store.handle(part.handle.id)
        except cd.ObjectNotFound:
            raise cd.ArgumentValueError(
                f"{self._name!r} was not saved: what rank {rank} wrote to {part.handle.store_path!r} is not "
                f"in the store {self._store.path!r} on {os.uname().nodename}. All ranks must share one "
                "store, and so one machine. For a job on several, use torch's FileSystemWriter."
            ) from None


def _build(item: WriteItem, planner: Any, builders: cd.BuilderContext) -> cd.Node:
    is_tensor = item.type != WriteItemType.BYTE_IO
    value = planner.resolve_data(item) if is_tensor else planner.lookup_object(item.index)
    try:
        node = builders(value)
        if is_tensor and node.typename != "crossdock::Tensor":
            raise cd.ConversionError("torch.distributed.checkpoint takes only dense tensors.")
    except cd.CrossdockError as error:
        cd.extend.locate(error, f"[{item.index.fqn!r}]")
        raise
    if is_tensor or node.typename == "crossdock::Scalar":
        return node
    # A reader must not take an array for one of torch's tensors, or look inside a value for more keys.
    meta = node.meta | {LEAF: "torch" if _has_tensors(value) else "default"}
    return cd.Node(node.typename, meta, node.lazy_buffers, node.members)


def _has_tensors(value: Any) -> bool:
    if hasattr(type(value), "state_dict"):
        value = value.state_dict()
    if isinstance(value, Mapping | list | tuple):
        return any(map(_has_tensors, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, torch.Tensor)


def _leaves(metadata: Metadata, parts: list[_Part], held: dict[str, cd.Handle]) -> dict[str, cd.Node]:
    """The Node for each flattened key. Those that are no tensors are copied out of their rank's object."""
    leaves: dict[str, cd.Node] = {}
    filled = dict.fromkeys(metadata.state_dict_metadata, 0)
    for (rank, handle), part in zip(held.items(), parts, strict=True):
        members = handle.open().members
        for at, item in enumerate(part.items):
            key, node, data = item.index.fqn, members[str(at)].open(), item.tensor_data
            if data is None:
                leaves[key] = node
                continue
            meta = {"dtype": node.meta["dtype"], "shape": list(data.size), "blocks": []}
            blocks = leaves.setdefault(key, cd.Node(SHARDS, meta)).meta["blocks"]
            if size := math.prod(node.meta["shape"]):
                blocks.append([rank, str(at), list(data.chunk.offsets)])
                filled[key] += size
    for key, whole in metadata.state_dict_metadata.items():
        if isinstance(whole, TensorStorageMetadata) and filled[key] != math.prod(whole.size):
            raise cd.ConversionError(
                f"the ranks that save have {filled[key]:,} of the {math.prod(whole.size):,} numbers of "
                f"{key!r}, so nothing was saved. Call save on every rank, and without no_dist=True."
            )
    return leaves


def _skeleton(value: Any, path: tuple[Any, ...], keys: dict[Any, str]) -> Any:
    """The containers of a state dict as they are. torch makes text of every key, and drops empty dicts."""
    if path in keys:
        return _Leaf(keys[path])
    if isinstance(value, Mapping):
        kept: Any = copy.copy(value) if type(value) in (OrderedDict, Counter) else {}
        kept.clear()
        for key, each in value.items():
            if (inner := _skeleton(each, (*path, str(key)), keys)) is not None:
                kept[key] = inner
        return kept
    if isinstance(value, list):
        return [_skeleton(each, (*path, at), keys) for at, each in enumerate(value)]
    return None


def _merged(ours: Any, theirs: Any) -> Any:
    """The ranks of a pipeline have different keys."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key, each in theirs.items():
            ours[key] = _merged(ours.get(key), each)
    elif isinstance(ours, list) and isinstance(theirs, list):
        ours[: len(theirs)] = [*map(_merged, ours, theirs), *theirs[len(ours) :]]
    return theirs if ours is None else ours


def _keys_in(tree: Any) -> set[str]:
    if isinstance(tree, dict | list):
        return set().union(*map(_keys_in, tree.values() if isinstance(tree, dict) else tree))
    return {tree.key} if isinstance(tree, _Leaf) else set()
