"""What the options of a table, a dataset or a column mean here."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

import crossdock as cd
from crossdock.tabular import map_fields, named_fields
from crossdock_torch._datasets import BatchDataset, RowDataset, TupleDataset, as_field
from crossdock_torch._devices import is_addressed, is_several, on_each, one_device
from crossdock_torch._feeding import Feed, Placement


def _placement(device: Any, resident: Any, shuffle_seed: int | None) -> Placement | None:
    if not isinstance(resident, bool | np.bool_ | None):
        raise cd.ConversionError(f"resident= takes True, False or None, not {resident!r:.80}.")
    if device is None:
        if resident is not None:
            raise cd.ConversionError("resident= needs device=: it says where that device finds the rows.")
        return None
    if is_several(device):
        raise cd.ConversionError("a dataset feeds one device, not a list of them. Get it once for each.")
    device = one_device(device)
    seed = shuffle_seed if is_addressed(device) else None  # other devices may have no Generator
    return Placement(device, None if resident is None else bool(resident), seed)


def drawn_seed(options: Any) -> int | None:
    """For a shuffle without seed=, so that torch.manual_seed applies."""
    is_needed = (options.get("shuffle") or options.get("sample") is not None) and options.get("seed") is None
    return int(torch.randint(2**62, (), device="cpu")) if is_needed else None


def resolve_dataset(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    device: Any = None,
    resident: bool | None = None,
    **options: Any,
) -> Dataset[Any]:
    if (drawn := drawn_seed(options)) is not None:
        options["seed"] = drawn
    # A seed= or rank= of the caller's gives one order on every device. Else the device may shuffle.
    on_device = options.get("rank") is None and options.get("shuffle") in (True, np.True_)
    placement = _placement(device, resident, drawn if on_device else None)
    samples = cd.tabular.samples(node, resolvers, **options)
    empty = samples.take([])
    for where, array in named_fields(empty, "sample"):  # a dtype that torch lacks fails now, not in a worker
        try:
            as_field(array)
        except cd.ConversionError as error:
            raise cd.ConversionError(f"in {where}, {error}") from None
    if samples.batch_size is not None:
        return BatchDataset(samples, placement)
    is_flat = isinstance(empty, tuple) and all(
        isinstance(f, torch.Tensor) for f in map_fields(as_field, empty)
    )
    return (TupleDataset if is_flat else RowDataset)(samples, placement)


def resolve_column(
    node: cd.Node, resolvers: cd.ResolverContext, *, device: Any = None, **options: Any
) -> Any:
    samples = cd.tabular.samples(node, resolvers, **options)
    if device is None:
        return as_field(samples.arrays)
    return on_each(device, lambda each: Feed(samples, Placement(each, True, None)).whole())
