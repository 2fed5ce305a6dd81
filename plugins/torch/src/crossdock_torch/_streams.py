"""Streams as IterableDatasets."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, Unpack

import torch
from torch.utils.data import IterableDataset

import crossdock as cd
from crossdock.tabular import Coding, DatasetOptions, SampleStream, map_fields, named_fields
from crossdock_torch._collating import row_of
from crossdock_torch._datasets import Epochs, as_field
from crossdock_torch._devices import one_device
from crossdock_torch._feeding import sent
from crossdock_torch._resolving import drawn_seed


class StreamDataset(Epochs, IterableDataset[Any]):
    """Rows, or batches with `batch_size=`. The workers of a DataLoader share them out."""

    def __init__(self, stream: SampleStream, device: torch.device | None) -> None:
        self._stream, self._device = stream, device

    def __repr__(self) -> str:
        return f"<StreamDataset of {repr(self._stream)[1:]}"

    @property
    def coding(self) -> Coding | None:
        """How the chunks so far became numbers, for `like=`. None for a stream of arrays."""
        return self._stream.coding

    def __iter__(self) -> Iterator[Any]:
        epoch, share = self._next_pass()
        field = as_field if self._device is None else functools.partial(sent, device=self._device)
        for arrays in self._stream.batches(epoch, **share):
            batch = map_fields(field, arrays)
            if self._stream.batch_size is not None:
                yield batch
            else:
                yield from (row_of(batch, row) for row in range(len(next(named_fields(arrays))[1])))


def resolve_stream(
    node: cd.Node, resolvers: cd.ResolverContext, *, device: Any = None, **options: Unpack[DatasetOptions]
) -> StreamDataset:
    if (drawn := drawn_seed(options)) is not None:
        options["seed"] = drawn
    return StreamDataset(
        cd.tabular.stream(node, resolvers, **options), None if device is None else one_device(device)
    )
