"""Putting a torch Dataset: its samples, gathered field by field into arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, Subset, TensorDataset

import crossdock as cd
from crossdock_torch._datasets import BatchDataset, RowDataset, TupleDataset
from crossdock_torch._tensors import Array, to_numpy

_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def build_dataset(dataset: Dataset[Any], builders: cd.BuilderContext) -> cd.Node:
    fields = _whole(dataset)
    return cd.tabular.build_dataset(
        _collect(_samples(dataset), "sample") if fields is None else fields, builders
    )


def _whole(dataset: Any) -> Any:
    """The fields of a dataset that holds them as arrays. Subclasses may do more in `__getitem__`."""
    if type(dataset) in (RowDataset, TupleDataset, BatchDataset):
        return dataset._samples.arrays
    if type(dataset) is TensorDataset:
        return tuple(map(to_numpy, dataset.tensors))
    if type(dataset) is Subset and (fields := _whole(dataset.dataset)) is not None:
        rows = np.asarray(dataset.indices, np.intp)
        return cd.tabular.map_fields(lambda array: array[rows], fields)
    return None


def _samples(dataset: Any) -> list[Any]:
    if not isinstance(dataset, Sized):
        raise cd.ConversionError(
            f"a {type(dataset).__name__} has no __len__, so it might never end. Give it one, or put a "
            "TensorDataset of the samples that you want."
        )
    source: Any = dataset
    each = source if isinstance(dataset, IterableDataset) else map(source.__getitem__, range(len(dataset)))
    samples = [_snapshot(sample) for sample in each]
    if not samples:
        raise cd.ConversionError(f"this {type(dataset).__name__} has no samples to take its fields from.")
    return samples


def _snapshot(sample: Any) -> Any:
    """A copy, since a dataset may return the same buffer for every sample."""
    if isinstance(sample, tuple | list):
        return tuple(map(_snapshot, sample))
    if isinstance(sample, Mapping):
        return {key: _snapshot(value) for key, value in sample.items()}
    if isinstance(sample, torch.Tensor):
        return to_numpy(sample).copy()
    return (
        np.array(sample) if type(sample) is np.ndarray or isinstance(sample, np.number | np.bool_) else sample
    )


def _form(value: Any) -> str:
    """Values can share a field if their forms are equal."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} values of shape {value.shape}"
    if isinstance(value, tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, value)))}"
    return f"of type {type(value).__name__}"


def _collect(values: list[Any], where: str) -> Any:
    first, form = values[0], _form(values[0])
    for index, value in enumerate(values):
        if _form(value) != form:
            raise cd.ConversionError(
                f"{where} is {form} at index 0 of the dataset, but {_form(value)} at index {index}. "
                "Pad or cast the samples so that they are alike, or put a list of them."
            )
    if isinstance(first, tuple):
        return tuple(_collect([value[at] for value in values], f"{where}[{at}]") for at in range(len(first)))
    if isinstance(first, dict):
        return {key: _collect([value[key] for value in values], f"{where}[{key!r}]") for key in first}
    return _column(values, where)


def _column(values: list[Any], where: str) -> Array:
    first = values[0]
    if type(first) is np.ndarray:
        return np.stack(values)
    if isinstance(first, str | bytes):
        return np.fromiter(values, object, len(values))
    if type(first) not in _NUMBERS:
        raise cd.ConversionError(
            f"{where} is {_form(first)}. A sample can hold tensors, arrays, numbers and text: "
            "convert it, for example in the dataset's transform."
        )
    try:
        return np.array(values, _NUMBERS[type(first)])
    except OverflowError:
        raise cd.ConversionError(f"{where} holds an integer that does not fit int64.") from None
