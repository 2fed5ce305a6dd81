"""Resolvers that give Dask Arrays."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import dask.config
import numpy as np
from dask.task_spec import Task
from dask.tokenize import tokenize
from dask.utils import parse_bytes

import crossdock as cd
from crossdock_dask._parts import read
from crossdock_dask._sources import Source, chosen_partitions, in_regions, is_stored

_Chunks = tuple[tuple[int, ...], ...]


def resolve_tensor(node: cd.Node, resolvers: cd.ResolverContext, *, chunks: Any = None) -> Any:
    array = np.asarray(resolvers.default(node))
    sizes = sizes_of(array, chunks)
    return lazy_array(*in_regions(node, resolvers, da.core.slices_from_chunks(sizes)), sizes, array.dtype)


def sizes_of(array: Any, chunks: Any) -> _Chunks:
    if chunks is None:
        chunks = (rows_per_chunk([array]),) if array.ndim else ()
    if isinstance(chunks, tuple | list):
        chunks = (*chunks, *[-1] * (array.ndim - len(chunks)))
    try:
        sizes: _Chunks = da.core.normalize_chunks(chunks, array.shape, dtype=array.dtype)
    except (ValueError, TypeError, ZeroDivisionError, NotImplementedError) as error:
        raise cd.ConversionError(f"chunks={chunks!r} does not fit the shape {array.shape}: {error}") from None
    return sizes


def resolve_dataset(node: cd.Node, resolvers: cd.ResolverContext, *, chunks: Any = None) -> Any:
    """Every field is split at the same rows."""
    if chunks is None or chunks == "auto":
        chunks = rows_per_chunk([array for _, array in cd.tabular.named_fields(resolvers.default(node))])
    return resolvers(node.members["fields"], chunks=(chunks,))


def resolve_global_tensor(node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False) -> Any:
    if not is_stored(node, resolvers):
        return resolvers(cd.default_builder_context(resolvers.default(node, local=local)))
    layout = cd.Partitions(node)
    chosen = chosen_partitions(layout, local)
    used = [sorted(set(axis.tolist())) for axis in np.unravel_index(chosen, layout.grid)]
    if math.prod(map(len, used)) != len(chosen):
        raise cd.ConversionError(
            "the partitions in this store do not form one array. Get it without local=True."
        )
    sizes = tuple(
        tuple(ends[at + 1] - ends[at] for at in ats) for ends, ats in zip(layout.offsets, used, strict=True)
    )
    source = Source(node, resolvers, len(layout.ids))
    parts = source.partitions(layout, chosen)
    (dtype,) = source.examine(parts[:1], operator.attrgetter("dtype"))
    return lazy_array(source, source.reachable(parts), sizes, dtype)


def rows_per_chunk(arrays: Sequence[Any]) -> int:
    """Whole rows, which trainers need."""
    row = sum(array.itemsize * math.prod(array.shape[1:]) for array in arrays)
    return max(1, parse_bytes(dask.config.get("array.chunk-size")) // max(row, 1))


def lazy_array(source: Source | None, parts: Sequence[Any], chunks: _Chunks, dtype: Any) -> Any:
    name = f"{source.label if source else 'crossdock'}-{tokenize(parts, chunks)}"
    keys = itertools.product([name], *(range(len(axis)) for axis in chunks))
    graph = {key: Task(key, read, part) for key, part in zip(keys, parts, strict=True)}
    array = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
    if source is not None:
        source.hold_for(array.dask.layers[name])  # which every array that is made from this one shares
    return array
