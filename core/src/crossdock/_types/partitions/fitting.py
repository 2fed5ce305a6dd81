"""Making one Node of partitions, once they are seen to fit together."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from crossdock._errors import ArgumentTypeError, ArgumentValueError, ConversionError, type_name
from crossdock._kernel.active import registry
from crossdock._node import Handle, Node
from crossdock._store import handles, reading
from crossdock._types.partitions.partition import Partition
from crossdock._types.typenames import GLOBAL_TENSOR

if TYPE_CHECKING:
    from crossdock import Store

_MOST_AXES = 64  # as in numpy


def build(partitions: Sequence[Partition], store: Store, grid: Any) -> Node:
    for partition in partitions:
        if not isinstance(partition, Partition):
            raise ArgumentTypeError(f"expected Partition.of(handle), not a {type_name(type(partition))}.")
    files = ((at, reading.open_any(store._directory, each.id)) for at, each in enumerate(partitions))
    node = whole_node(partitions, {at: handles.hold(file) for at, file in files if file}, grid)
    node.members |= registry.kind(partitions[0].typename).surveyed([each._survey for each in partitions])
    return node


def whole_node(partitions: Sequence[Partition], local: Mapping[int, Node | Handle], grid: Any) -> Node:
    if not partitions:
        raise ArgumentValueError("there is nothing to assemble: give one or more partitions.")
    first = partitions[0]
    typename = registry.kind(first.typename).whole
    if typename is None or (typename == GLOBAL_TENSOR and not first.shape):
        raise ConversionError(
            f"partitions are tensors with one or more dimensions, tables or streams. {first.id} is a "
            f"{first.typename}{' with none' * (typename is not None)}."
            + " To put views end to end, use concat()."
            * (registry.kind(first.typename).defines("source"))
        )
    for index, partition in enumerate(partitions):
        difference = partition._outline.difference(first._outline)
        if difference is None and len(partition.shape) != len(first.shape):
            difference = f"it has {len(partition.shape)} dimensions, not {len(first.shape)}"
        if difference:
            raise ConversionError(
                f"partition {index} ({partition.id}) does not match the first: {difference}. "
                "Give them the same columns, order and types first."
            )
    meta = {
        "of": first.typename,
        "lengths": _lengths(partitions, _grid(grid, partitions, typename)),
        "ids": [partition.id for partition in partitions],
        "hosts": [partition.host for partition in partitions],
    }
    return Node(typename, meta, members={str(index): handle for index, handle in local.items()})


def _grid(given: Any, partitions: Sequence[Partition], typename: str) -> tuple[int, ...]:
    """With one count for each dimension of a partition."""
    count, dimensions = len(partitions), len(partitions[0].shape)
    try:
        counts = [count] if given is None else given if hasattr(given, "__iter__") else [given]
        grid = tuple(map(operator.index, itertools.islice(counts, _MOST_AXES + 1)))
    except TypeError:
        raise ArgumentTypeError(
            f"grid= takes the number of partitions on each axis, not {given!r}."
        ) from None
    if min(grid, default=0) < 1 or math.prod(grid) != count:
        raise ArgumentValueError(f"the grid {grid} does not have room for exactly {count} partitions.")
    if typename != GLOBAL_TENSOR and grid[0] != count:
        raise ArgumentValueError(f"all but tensors are split by rows alone, so grid= cannot be {grid}.")
    if typename == GLOBAL_TENSOR and len(grid) > dimensions:
        raise ArgumentValueError(
            f"the grid {grid} has more axes than the partitions, which have {dimensions}."
        )
    return (grid + (1,) * dimensions)[:dimensions]


def _lengths(partitions: Sequence[Partition], grid: tuple[int, ...]) -> list[list[int]]:
    lengths: list[dict[int, int]] = [{} for _ in grid]
    places = itertools.product(*map(range, grid))
    for index, (partition, place) in enumerate(zip(partitions, places, strict=bool(grid))):
        for axis, (at, length) in enumerate(zip(place, partition.shape, strict=True)):
            if lengths[axis].setdefault(at, length) != length:
                raise ConversionError(
                    f"partition {index} ({partition.id}) has the shape {partition.shape}, but at {place} in "
                    f"the grid {grid} its axis {axis} must have the length {lengths[axis][at]}."
                )
    return [list(axis.values()) for axis in lengths]
