"""Streams as IterableDatasets."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch

import crossdock as cd
from crossdock.tabular import SampleStream, map_fields, named_fields
from crossdock_torch._collating import row_of
from crossdock_torch._datasets import as_field
from crossdock_torch._devices import one_device
from crossdock_torch._feeding import sent
from crossdock_torch._passes import Passes
from crossdock_torch._resolving import drawn_seed


class StreamDataset(Passes):
    """Rows, or batches with `batch_size=`. The workers of a DataLoader share them out."""

    def __init__(self, stream: SampleStream, device: torch.device | None) -> None:
        super().__init__(stream)
        self._stream, self._device = stream, device

    def _iterate(self, this: Any) -> Iterator[Any]:
        field = as_field if self._device is None else functools.partial(sent, device=self._device)
        for arrays in this.arrays():
            batch = map_fields(field, arrays)
            if self._stream.batch_size is not None:
                yield batch
            else:
                rows = len(next(named_fields(arrays))[1])
                yield from (row_of(batch, row) for row in range(rows))


def resolve_stream(
    node: cd.Node, resolvers: cd.ResolverContext, *, device: Any = None, **options: Any
) -> StreamDataset:
    if (drawn := drawn_seed(options)) is not None:
        options["seed"] = drawn
    return StreamDataset(
        cd.tabular.stream(node, resolvers, **options), None if device is None else one_device(device)
    )
