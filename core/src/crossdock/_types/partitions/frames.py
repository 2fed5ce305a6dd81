"""The partitions of a GlobalDataFrame as one table."""

from __future__ import annotations

from typing import Any

from crossdock._errors import ConversionError
from crossdock._kernel.collector import paused_for
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked
from crossdock._types.partitions.categories import joined_categories
from crossdock._types.partitions.layout import Partitions, chosen, opened
from crossdock._types.partitions.merging import merged


@checked
def resolve_global_frame(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Any:
    """Arrow partitions become the chunks of one Table. pandas has no chunks, so it copies."""
    here = chosen(Partitions(node), local)
    partitions = opened(here.values())
    with paused_for(len(here)):
        # The first stays apart, so that pandas has the last word on labels and attrs, whatever is merged.
        parts = [resolvers.default(next(partitions)), *map(resolvers.default, merged(partitions))]
    if node.meta["of"] in ("crossdock::Table", "crossdock::RecordBatch"):
        import pyarrow as pa

        return pa.concat_tables([part if isinstance(part, pa.Table) else pa.table(part) for part in parts])
    return concatenated(parts)


def concatenated(parts: list[Any]) -> Any:
    """pandas would turn categoricals whose categories differ into something else."""
    import pandas as pd

    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first.index, pd.CategoricalIndex):
        indexes = with_all_categories([part.index for part in parts], "the index")
        for part, index in zip(parts, indexes, strict=True):
            part.index = index.rename(part.index.name)
    if first.ndim == 1 and isinstance(first.dtype, pd.CategoricalDtype):
        columns = with_all_categories([part.array for part in parts], "the series")
        pairs = zip(parts, columns, strict=True)
        parts = [pd.Series(new, part.index).__finalize__(part) for part, new in pairs]  # name, attrs, flags
    for at, dtype in enumerate(first.dtypes.tolist() if first.ndim == 2 else ()):
        if isinstance(dtype, pd.CategoricalDtype):
            columns = with_all_categories(
                [part.iloc[:, at].array for part in parts], f"column {first.columns[at]!r}"
            )
            for part, column in zip(parts, columns, strict=True):
                part.isetitem(at, column)
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def with_all_categories(columns: list[Any], what: str) -> list[Any]:
    """The categoricals, each with the categories of all."""
    found = [column.categories for column in columns if len(column.categories)]
    if not found:
        return columns
    if len({str(each.dtype) for each in found}) > 1:  # joining integers with floats would round them
        found = [each.astype(object) for each in found]
    union = found[0].append(found[1:]).unique()
    positions = {value: at for at, value in enumerate(union.tolist())}
    categories = union.take(
        [positions[value] for value in joined_categories(each.tolist() for each in found)]
    )
    for column in columns:
        if column.ordered and not categories[categories.isin(column.categories)].equals(column.categories):
            raise ConversionError(f"{what} is ordered differently in two partitions. Give them one order.")
    return [column.set_categories(categories) for column in columns]
