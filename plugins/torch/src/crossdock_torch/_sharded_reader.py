"""Storage from which torch.distributed.checkpoint loads: any stored dict, or a saved file of one."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.distributed.checkpoint.metadata import (
    BytesStorageMetadata,
    ChunkStorageMetadata,
    Metadata,
    TensorProperties,
    TensorStorageMetadata,
)
from torch.distributed.checkpoint.planner import LoadPlan, LoadPlanner, ReadItem
from torch.distributed.checkpoint.storage import StorageReader
from torch.futures import Future

import crossdock as cd
from crossdock_torch._sharded_layout import LEAF, SHARDED, SHARDS, check_store, done, need_default_planner
from crossdock_torch._tensors import to_torch

_TENSOR, _DICT, _LIST = "crossdock::Tensor", "crossdock::Dict", "crossdock::List"
_HEAD = 32  # bytes of a saved file, which end with its id

Path = tuple[str | int, ...]


class _Tensor(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype
    blocks: list[tuple[list[int], torch.Tensor]]  # where each starts, and its values


class _Version:
    """One checkpoint, by the flattened keys that torch would give it."""

    def __init__(self, identity: cd.Handle | bytes, root: cd.Node, source: str) -> None:
        self.identity = identity
        tree = root.members["value"].open() if root.typename == SHARDED else root
        if tree.typename != _DICT:
            raise cd.ConversionError(f"{source!r} is a {tree.typename}, and not a dict with tensors to load.")
        part = functools.cache(lambda name: root.members[name].open())
        self.paths: dict[str, Path] = {}
        self.leaves: dict[str, cd.Node | _Tensor] = {}
        for path, node in _flattened(tree, ()):
            if self.paths.setdefault(key := ".".join(map(str, path)), path) != path:
                raise cd.ConversionError(f"{source!r} has two values that torch would both call {key!r}.")
            self.leaves[key] = (_is_tensor(node) and _tensor(node, part)) or node

    def metadata(self) -> Metadata:
        """Each tensor is one chunk, so that a plan fits every version, however that is sharded."""
        entries: dict[str, Any] = dict.fromkeys(self.leaves, BytesStorageMetadata())
        for key, leaf in self.leaves.items():
            if isinstance(leaf, _Tensor):
                chunk = ChunkStorageMetadata(torch.Size([0] * len(leaf.shape)), leaf.shape)
                entries[key] = TensorStorageMetadata(TensorProperties(leaf.dtype), leaf.shape, [chunk])
        return Metadata(entries, planner_data=self.paths)


class StoreReader(StorageReader):
    """The `storage_reader=` that loads the dict with this `name` in a `store`, on any number of ranks.

    All ranks must share that store, by default the usual one, and all load the same version. `name` may also
    be the `pathlib.Path` of a file from `crossdock.save`.

    >>> import torch, torch.distributed.checkpoint as dcp
    >>> from crossdock_torch import StoreReader
    >>> _ = cd.put({"bias": torch.ones(2), "step": 7}, name="job")
    >>> state = {"bias": torch.zeros(2), "step": 0}
    >>> dcp.load(state, storage_reader=StoreReader("job"))
    >>> state
    {'bias': tensor([1., 1.]), 'step': 7}
    """

    def __init__(self, name: str | os.PathLike[str], store: cd.Store | None = None) -> None:
        self._store = None if store is None else check_store(store)  # a file needs none
        self._version: _Version | None = None
        self.reset(name)

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(checkpoint_id, str | os.PathLike):
            raise cd.ArgumentTypeError(
                f"StoreReader takes a name in the store or the Path of a file, not {checkpoint_id!r:.80}."
            )
        self._source = checkpoint_id

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return isinstance(checkpoint_id, str) or os.path.isfile(checkpoint_id)

    def read_metadata(self) -> Metadata:
        if isinstance(self._source, str):
            if os.path.isfile(self._source) and not check_store(self._store).exists(self._source):
                raise cd.ObjectNotFound(
                    f"there is no object named {self._source!r}. For the file, pass pathlib.Path of that."
                )
            self._version = self._stored(self._source)
        else:
            self._version = _saved(os.path.expanduser(self._source))
        return self._version.metadata()

    def _stored(self, reference: str) -> _Version:
        handle = check_store(self._store).handle(reference)
        return _Version(handle, handle.open(), str(self._source))

    def set_up_storage_reader(self, metadata: Metadata, is_coordinator: bool, *args: Any, **_: Any) -> None:
        pass

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        assert self._version is not None
        return dataclasses.replace(plan, storage_data=self._version.identity)

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        """All load the coordinator's version. Its own plan holds that until every rank has read."""
        assert self._version is not None
        for rank, plan in enumerate(plans):
            if plan.storage_data != self._version.identity:
                self._check_other(plan.storage_data, rank, self._version)
        return [dataclasses.replace(plan, storage_data=self._version.identity) for plan in plans]

    def _check_other(self, identity: cd.Handle | bytes, rank: int, ours: _Version) -> None:
        source = os.fspath(self._source)
        if isinstance(identity, cd.Handle):
            try:
                if self._stored(identity.id).metadata() == ours.metadata():
                    return
            except cd.ObjectNotFound:
                raise cd.ArgumentValueError(
                    f"the {source!r} of rank {rank} is not in the store {check_store(self._store).path!r} on "
                    f"{os.uname().nodename}. All ranks must share one store, or else load the Path of a file."
                ) from None
        raise cd.ConversionError(
            f"rank {rank} has found another {source!r}, so nothing was loaded. If it was just being "
            "replaced, load again."
        )

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        version, self._version = self._version, None
        assert version is not None
        if version.identity != plan.storage_data:
            version = self._stored(plan.storage_data.id)
        pairs = [(item, version.leaves[item.storage_index.fqn]) for item in plan.items]
        # First whatever can be refused, such as a pickle.
        values = [(item, self._value(leaf)) for item, leaf in pairs if isinstance(leaf, cd.Node)]
        for item, value in values:
            _set_value(need_default_planner(planner, "original_state_dict"), item.dest_index.fqn, value)
        for item, leaf in pairs:
            if isinstance(leaf, _Tensor):
                _fill(target := planner.resolve_tensor(item).detach(), item, leaf)
                planner.commit_tensor(item, target)
        return done(None)

    def _value(self, node: cd.Node) -> Any:
        """A copy, which holds no checkpoint."""
        framework = node.meta.get(LEAF, "torch" if node.typename == "crossdock::Tuple" else "default")
        allow_pickle = self._store is not None and self._store.allow_pickle
        return cd.convert(copy.deepcopy(node), framework=framework, allow_pickle=allow_pickle)


def _saved(path: str) -> _Version:
    def head() -> bytes:
        with open(path, "rb") as file:
            return file.read(_HEAD)

    with cd.resolver_context({_DICT: lambda node, _: node}, cd.default_resolver_context):
        while True:  # until the head is that of the file which was loaded
            identity, root = head(), cd.load(path, mmap=True)
            if not isinstance(root, cd.Node):
                raise cd.ConversionError(
                    f"{path!r} holds a {type(root).__name__}, and not a dict with tensors."
                )
            if identity == head():
                return _Version(identity, root, path)


def _is_tensor(node: cd.Node) -> bool:
    return node.typename in (_TENSOR, SHARDS) and LEAF not in node.meta


def _is_opened(node: cd.Node) -> bool:
    """Whether torch looks inside: of every dict, and of a list that holds one, or a tensor."""
    if LEAF in node.meta or node.typename != _LIST:
        return LEAF not in node.meta and node.typename == _DICT
    return any(_is_tensor(each.open()) or _is_opened(each.open()) for each in node.members.values())


def _flattened(node: cd.Node, path: Path) -> Iterator[tuple[Path, cd.Node]]:
    if not _is_opened(node):
        yield path, node
        return
    keys: Any = range(len(node.members))
    if node.typename == _DICT:
        keys = map(str, cd.extend.inline.decode(node.meta["keys"]) if "keys" in node.meta else node.members)
    for key, member in zip(keys, node.members.values(), strict=True):
        yield from _flattened(member.open(), (*path, key))


@cd.extend.checked
def _tensor(node: cd.Node, part: Callable[[str], cd.Node]) -> _Tensor | None:
    """None for an array that torch has no dtype for."""
    shape, resolve = torch.Size(node.meta["shape"]), cd.default_resolver_context
    if node.typename == _TENSOR:
        try:
            whole = to_torch(np.asarray(resolve(node)))
        except cd.ConversionError:
            return None
        return _Tensor(shape, whole.dtype, [([0] * len(shape), whole)])
    blocks = [(at, to_torch(resolve(part(name).members[key]))) for name, key, at in node.meta["blocks"]]
    empty = cd.Node(_TENSOR, {"dtype": node.meta["dtype"], "shape": [0], "order": "C"}, {"data": b""})
    return _Tensor(shape, to_torch(resolve(empty)).dtype, blocks)


def _fill(target: torch.Tensor, item: ReadItem, stored: _Tensor) -> None:
    """Copy what each block has of the part of the tensor that `item` asks for."""
    for start, block in stored.blocks:
        ours, theirs = [], []
        for first, length, at, size in zip(
            item.storage_offsets, item.lengths, start, block.shape, strict=True
        ):
            low = max(first, at)
            high = max(low, min(first + length, at + size))
            ours.append(slice(low - first, high - first))
            theirs.append(slice(low - at, high - at))
        target[tuple(ours)].copy_(block[tuple(theirs)])


def _set_value(planner: Any, key: str, value: Any) -> None:
    """torch's own way takes a pickle, and adds a key that is no text a second time, as text."""
    *path, last = planner.mappings.get(key, (key,))
    container = planner.original_state_dict
    for step in path:
        container = container[_own_key(container, step)]
    container[_own_key(container, last)] = value


def _own_key(container: Any, step: str | int) -> Any:
    if isinstance(container, Mapping) and step not in container:
        return next(key for key in container if str(key) == step)
    return step
