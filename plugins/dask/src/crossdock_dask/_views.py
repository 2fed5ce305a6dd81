"""A view as a lazy collection. Each task copies a run of its rows, from the partitions that have them."""

from __future__ import annotations

import itertools
import math
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import make_meta

import crossdock as cd
from crossdock_dask import _arrays, _categories, _frames, _spread_views, _tables
from crossdock_dask._parts import cut
from crossdock_dask._sources import Source, chosen_partitions, in_regions, is_stored
from crossdock_dask._view_nodes import region_of, shape_of, source_of

_TABLES = (*cd.tabular.TABLES, "crossdock::Series")


def resolve_view(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    local: bool = False,
    chunks: Any = None,
    npartitions: int | None = None,
) -> Any:
    source = source_of(node)
    layout = cd.Partitions(source) if source.typename.startswith("crossdock::Global") else None
    is_concat = source.typename == "crossdock::Concat"
    kind = source.meta["of"] if is_concat or layout is not None else source.typename
    given = {"chunks": chunks, "npartitions": npartitions}
    options = {name: value for name, value in given.items() if value is not None}
    if not is_stored(node, resolvers) or kind not in (*_TABLES, "crossdock::Tensor", "crossdock::Dataset"):
        return resolvers(cd.default_builder_context(resolvers.default(node, local=local)), **options)
    if wrong := options.keys() - {"npartitions" if kind in _TABLES else "chunks"}:
        raise cd.ArgumentTypeError(f"a view of a {kind} takes no {wrong.pop()}=.")
    is_partial = layout is not None and len(chosen_partitions(layout, local)) < len(layout.ids)
    if layout is not None and layout.missing and not local:
        if options:
            raise cd.ArgumentValueError(
                "other hosts have its partitions, which decide how it is split. "
                f"In place of {min(options)}=, call rechunk() or repartition() on the result."
            )
        return _spread_views.resolve(node, resolvers)
    if kind in _TABLES:
        return _table(node, resolvers, kind in _frames.ARROW, is_partial, npartitions)
    none = region_of(node, slice(0), resolvers.default)
    if kind == "crossdock::Dataset":
        return _dataset(node, resolvers, none, chunks)
    sizes = _arrays.sizes_of(np.broadcast_to(np.empty((), none.dtype), node.meta["shape"]), chunks)
    regions = da.core.slices_from_chunks(sizes)
    if is_partial:
        runs = itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *sizes[0]]).tolist()))
        sizes = tuple(len(region_of(node, run, resolvers.default)) for run in runs), *sizes[1:]
    return _arrays.lazy_array(*in_regions(node, resolvers, regions), sizes, none.dtype)


def _table(node: cd.Node, resolvers: cd.ResolverContext, is_arrow: bool, is_partial: bool, count: Any) -> Any:
    shape, source = node.meta["shape"], source_of(node)
    if count is None:  # as many rows in each as its source has
        of_source = _tables.partition_count(source)
        count = max(math.ceil(of_source * shape[0] / max(shape_of(source)[0], 1)), 1)
    if is_arrow or is_partial:
        index = pd.RangeIndex(shape[0])
    else:
        index = region_of(node, slice(None), resolvers.default, [] if len(shape) == 2 else None).index
    starts, divisions = _tables.starts_of(index, count)
    origin = Source(node, resolvers, None)
    parts = origin.regions([(slice(*ends),) for ends in itertools.pairwise([*starts, shape[0]])])
    meta = _frames.emptied(cut(node, resolvers.default, (slice(1),), 0, None))
    own = _categories.dtypes_of(meta)
    if is_arrow:  # each chunk may have its own dictionary, and `meta` has only that of the first row
        own |= _categories.dtypes_of(*origin.examine(parts[:1], _frames.emptied))
        own |= origin.joined_categories(parts, meta)
    dtypes = own and _as_in_the_source(own, meta, source, resolvers, is_partial)
    return _tables.recoded(origin, parts, meta, dtypes, None if is_partial else divisions)


def _as_in_the_source(
    dtypes: _categories.Dtypes, meta: Any, source: cd.Node, resolvers: cd.ResolverContext, local: bool
) -> _categories.Dtypes:
    """So that two views of one table give a category one code. An added column may have other categories."""
    if source.typename == "crossdock::Concat":  # which is read only through a view
        return dtypes
    try:
        whole = make_meta(resolvers(source, **{"local": True} if local else {}))
    except cd.ConversionError:  # Dask cannot take some column of the source, which the view leaves out
        return dtypes
    theirs = {
        (at == _categories.INDEX, _categories.label_of(whole, at)): dtype
        for at, dtype in _categories.dtypes_of(whole).items()
    }
    result = {}
    for at, dtype in dtypes.items():
        other: Any = theirs.get((at == _categories.INDEX, _categories.label_of(meta, at)), dtype)
        common = other.categories[other.categories.isin(dtype.categories)]
        fits = common.equals(dtype.categories) if dtype.ordered else len(common) == len(dtype.categories)
        result[at] = other if fits and other.categories.dtype == dtype.categories.dtype else dtype
    return result


def _dataset(node: cd.Node, resolvers: cd.ResolverContext, none: Any, chunks: Any) -> Any:
    """One task reads a run of rows for all fields."""
    fields = [array for _, array in cd.tabular.named_fields(none)]
    size = _arrays.rows_per_chunk(fields) if chunks is None or chunks == "auto" else chunks
    sizes = _arrays.sizes_of(np.broadcast_to(False, node.meta["shape"]), (size,))
    source, parts = in_regions(node, resolvers, da.core.slices_from_chunks(sizes))
    runs, numbers = _arrays.lazy_array(source, parts, sizes, object), itertools.count()

    def lazily(field: Any) -> Any:
        shape = {"chunks": (*sizes, *zip(field.shape[1:])), "new_axis": range(1, field.ndim)}
        return runs.map_blocks(_field, next(numbers), meta=np.asarray(field), **shape)

    return cd.tabular.map_fields(lazily, none)


def _field(fields: Any, number: int) -> Any:
    return np.asarray(list(cd.tabular.named_fields(fields))[number][1])
