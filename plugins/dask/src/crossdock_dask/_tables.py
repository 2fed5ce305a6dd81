"""Resolvers that give Dask DataFrames and Series."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd

import crossdock as cd
from crossdock_dask import _categories, _frames
from crossdock_dask._parts import Part, cut, read, read_columns
from crossdock_dask._sources import Source, chosen_partitions, in_regions, is_stored

_PARTITION_BYTES = 128 << 20


def resolve_table(node: cd.Node, resolvers: cd.ResolverContext, *, npartitions: int | None = None) -> Any:
    frame = cut(node, resolvers.default, (), 0, None)
    starts, divisions = starts_of(frame.index, partition_count(node) if npartitions is None else npartitions)
    regions = [(slice(*ends),) for ends in itertools.pairwise([*starts, len(frame)])]
    return collection(*in_regions(node, resolvers, regions), _frames.emptied(frame), divisions)


def resolve_global_frame(node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False) -> Any:
    if not is_stored(node, resolvers):
        return resolvers(cd.default_builder_context(resolvers.default(node, local=local)))
    layout = cd.Partitions(node)
    source = Source(node, resolvers, len(layout.ids))
    parts = source.partitions(layout, chosen_partitions(layout, local))
    (meta,) = source.examine(parts[:1], _frames.emptied)
    dtypes = {} if node.meta.get(_frames.VARYING) == [] else source.joined_categories(parts, meta)
    is_whole = len(parts) == len(layout.ids)
    if not is_whole and "vocabulary" in node.members:  # which has the categories of the other hosts too
        (known,) = resolvers.default(node.members["vocabulary"])
        for at, dtype in (_categories.dtypes_of(meta) | dtypes).items():
            if isinstance(values := known.get(at), list):
                kind = dtype.categories.dtype if len(dtype.categories) else None
                dtypes[at] = pd.CategoricalDtype(pd.Index(values, kind, tupleize_cols=False), dtype.ordered)
    return recoded(source, parts, meta, dtypes, _divisions(node, layout, resolvers) if is_whole else None)


def recoded(
    source: Source, parts: Sequence[Part], meta: Any, dtypes: _categories.Dtypes, divisions: list[Any] | None
) -> Any:
    """The collection, with these dtypes in every partition."""
    if dtypes:
        recoding = _categories.Recoding(meta, dtypes)
        parts, meta = [dataclasses.replace(part, recoding=recoding) for part in parts], recoding(meta)
    return collection(source, source.reachable(parts), meta, divisions)


def partition_count(node: cd.Node) -> int:
    """What a table is split into unless the caller says otherwise."""
    return len(node.meta.get("ids", ())) or max(1, math.ceil(node.nbytes / _PARTITION_BYTES))


def starts_of(index: Any, count: Any) -> tuple[list[int], list[Any] | None]:
    """The first row of each partition and, if the index is sorted, the divisions."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise cd.ConversionError(f"npartitions= takes a number from 1 up, not {count!r}.")
    count = min(int(count), max(len(index), 1))
    starts = [len(index) * at // count for at in range(count)]
    unfit = isinstance(index, pd.MultiIndex | pd.CategoricalIndex | pd.IntervalIndex)
    if unfit or not len(index) or index.hasnans or not index.is_monotonic_increasing:
        return starts, None
    if not isinstance(index, pd.RangeIndex):  # equal labels must share a partition
        starts = sorted(set(index.searchsorted(index[starts]).tolist()))
    return starts, index[[*starts, len(index) - 1]].tolist()


def _divisions(node: cd.Node, layout: cd.Partitions, resolvers: cd.ResolverContext) -> list[Any] | None:
    if _frames.DIVISIONS in node.members:
        return list(resolvers.default(node.members[_frames.DIVISIONS]))
    offsets = layout.offsets[0]
    if node.meta["of"] in _frames.ARROW and len(set(offsets)) == len(offsets):
        return [*offsets[:-1], offsets[-1] - 1]
    return None


def collection(source: Source | None, parts: Sequence[Any], meta: Any, divisions: list[Any] | None) -> Any:
    projects = meta.ndim == 2 and meta.columns.is_unique and meta.columns.nlevels == 1
    with dask.config.set({"dataframe.convert-string": False}):  # or every object would become its text
        frame = dd.from_map(
            read_columns if projects else read,
            parts,
            meta=meta,
            divisions=divisions and tuple(divisions),
            label=source.label if source else "crossdock",
            enforce_metadata=False,
        )
    if source is not None:
        source.hold_for(frame.expr)  # which every expression that is made from this one refers to
    return frame
