"""Putting a torch Dataset: its samples, gathered field by field into arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, Subset, TensorDataset

import crossdock as cd
from crossdock_torch._datasets import BatchDataset, RowDataset, TupleDataset
from crossdock_torch._tensors import to_numpy


def build_dataset(dataset: Dataset[Any], builders: cd.BuilderContext) -> cd.Node:
    if isinstance(dataset, BatchDataset) and any(map(dataset.state_dict().get, ("epoch", "rows"))):
        raise cd.ConversionError(
            "a put of these batches would store all their rows, and lose their position. For a checkpoint, "
            "put their state_dict(). For the rows, get them without batch_size=, and put that."
        )
    fields = _whole(dataset)
    return cd.tabular.build_dataset(
        cd.tabular.stack_samples(_samples(dataset)) if fields is None else fields, builders
    )


def _whole(dataset: Any) -> Any:
    """The fields of a dataset that holds them as arrays. Subclasses may do more in `__getitem__`."""
    if type(dataset) in (RowDataset, TupleDataset, BatchDataset):
        return dataset._arrays()
    if type(dataset) is TensorDataset:
        return tuple(map(to_numpy, dataset.tensors))
    if type(dataset) is Subset and (fields := _whole(dataset.dataset)) is not None:
        rows = np.asarray(dataset.indices, np.intp)
        return cd.tabular.map_fields(lambda array: array[rows], fields)
    return None


def _samples(dataset: Any) -> Iterator[Any]:
    if not isinstance(dataset, Sized):
        raise cd.ConversionError(
            f"a {type(dataset).__name__} has no __len__, so it might never end. Give it one, or put a "
            "TensorDataset of the samples that you want."
        )
    source: Any = dataset
    each = source if isinstance(dataset, IterableDataset) else map(source.__getitem__, range(len(dataset)))
    return map(_neutral, each)


def _neutral(sample: Any) -> Any:
    if isinstance(sample, tuple | list):
        return tuple(map(_neutral, sample))
    if isinstance(sample, Mapping):
        return {key: _neutral(value) for key, value in sample.items()}
    return to_numpy(sample) if isinstance(sample, torch.Tensor) else sample
