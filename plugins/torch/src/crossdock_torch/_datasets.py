"""Stored tables and datasets as torch Datasets."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import torch
from torch.utils.data import Dataset, IterableDataset, TensorDataset, get_worker_info

import crossdock as cd
from crossdock.tabular import BatchOptions, Coding, ColumnOptions, DatasetOptions, Samples, map_fields
from crossdock_torch._collating import Batch, row_of
from crossdock_torch._nesting import named_fields
from crossdock_torch._tensors import Array, to_torch

_TEXT = "OSUT"


def _field(array: Array) -> torch.Tensor | list[Any]:
    return array.tolist() if array.dtype.kind in _TEXT else to_torch(array)


class Stored:
    """What the three kinds of Dataset share. Their state is their Samples, which pickle as Handles."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    @property
    def coding(self) -> Coding | None:
        """How the table became numbers, for `like=`. None if what was put was a dataset."""
        return self._samples.coding

    @property
    def tensors(self) -> Any:
        """All rows in the structure of one sample: tensors that view the store, and lists of text."""
        return map_fields(_field, self._samples.arrays)


class RowDataset(Stored, Dataset[Any]):
    """Single samples, for a DataLoader to batch."""

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._gather(range(*index.indices(len(self))))
        if isinstance(index, tuple):  # a TensorDataset would take it for a row and a column
            raise IndexError("a dataset has one dimension. Choose several rows with a list.")
        if isinstance(index, Sequence) or getattr(index, "ndim", 0) > 0:  # as a TensorDataset would answer
            rows = torch.as_tensor(index, device="cpu")
            return self._gather(
                rows.nonzero().ravel() if rows.dtype == torch.bool and rows.shape == (len(self),) else rows
            )
        return row_of(self._gather([operator.index(index)]), 0)

    def __getitems__(self, indices: Sequence[int]) -> Sequence[Any]:
        arrays = self._samples.take(indices)
        fields = map_fields(_field, arrays)
        # torch transposes a field that has several texts in a row.
        has_text_rows = any(array.ndim > 1 and array.dtype.kind in _TEXT for _, array in named_fields(arrays))
        if isinstance(fields, tuple | dict) and not has_text_rows:
            return Batch(fields, len(indices))
        return [row_of(fields, index) for index in range(len(indices))]

    def _gather(self, rows: Any) -> Any:
        return map_fields(_field, self._samples.take(rows))


class TupleDataset(RowDataset, TensorDataset):  # type: ignore[override]
    """Samples that are tuples of tensors."""


class BatchDataset(Stored, IterableDataset[Any]):
    """Whole batches. Iterate over it directly, or through `DataLoader(dataset, batch_size=None)`."""

    _epoch = 0
    _epoch_was_set = False

    def __len__(self) -> int:
        return self._samples.batch_count

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`, whose order is the same with any number of workers."""
        self._epoch, self._epoch_was_set = operator.index(epoch), True

    def __iter__(self) -> Iterator[Any]:
        epoch, worker = self._epoch, get_worker_info()
        self._epoch += 1
        if worker is None:
            batches = self._samples.batches(epoch)
        else:
            # A worker is usually a new copy, which cannot count epochs. But the loader draws a new seed for
            # each set of workers.
            if not self._epoch_was_set:
                epoch += worker.seed - worker.id
            batches = self._samples.batches(epoch, worker=worker.id, workers=worker.num_workers)
        return (map_fields(_field, batch) for batch in batches)


def _dataset(node: cd.Node, resolvers: cd.ResolverContext, options: Any) -> Dataset[Any]:
    if options.get("shuffle") and options.get("seed") is None:  # so that torch.manual_seed applies
        options = options | {"seed": int(torch.randint(2**62, (), device="cpu"))}
    samples = cd.tabular.samples(node, resolvers, **options)
    empty = samples.take([])
    for where, array in named_fields(empty):  # a dtype that torch lacks fails now, not in a worker
        try:
            _field(array)
        except cd.ConversionError as error:
            raise cd.ConversionError(f"in sample{where}, {error}") from None
    if samples.batch_size is not None:
        return BatchDataset(samples)
    is_flat = isinstance(empty, tuple) and all(isinstance(f, torch.Tensor) for f in map_fields(_field, empty))
    return TupleDataset(samples) if is_flat else RowDataset(samples)


def resolve_table(
    node: cd.Node, resolvers: cd.ResolverContext, **options: Unpack[DatasetOptions]
) -> Dataset[Any]:
    return _dataset(node, resolvers, options)


def resolve_dataset(
    node: cd.Node, resolvers: cd.ResolverContext, **options: Unpack[BatchOptions]
) -> Dataset[Any]:
    return _dataset(node, resolvers, options)


def resolve_column(
    node: cd.Node, resolvers: cd.ResolverContext, **options: Unpack[ColumnOptions]
) -> torch.Tensor | list[Any]:
    return _field(cd.tabular.samples(node, resolvers, **options).arrays)
