"""Putting a gluon Dataset: its samples, gathered field by field into arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._arrays import to_numpy
from crossdock_mxnet._datasets import Batches, Rows
from crossdock_mxnet._runtime import mx

_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64}


def build_dataset(dataset: Any, builders: cd.BuilderContext) -> cd.Node:
    fields = _whole(dataset)
    return cd.tabular.build_dataset(_collect(_samples(dataset)) if fields is None else fields, builders)


def _whole(dataset: Any) -> Any:
    """The fields of a dataset that holds them as arrays. Subclasses may do more in `__getitem__`."""
    if type(dataset) in (Rows, Batches):
        return dataset._samples.arrays
    if type(dataset) is mx.gluon.data.ArrayDataset:
        fields = [to_numpy(each) if isinstance(each, mx.nd.NDArray) else each for each in dataset._data]
        if all(type(field) is np.ndarray for field in fields):
            return fields[0] if len(fields) == 1 else tuple(fields)
    return None


def _samples(dataset: Any) -> list[Any]:
    kind = type(dataset).__name__
    if type(dataset).__len__ is mx.gluon.data.Dataset.__len__:
        raise cd.ConversionError(f"a {kind} has no __len__, so it might never end. Give it one.")
    if not len(dataset):
        raise cd.ConversionError(f"this {kind} has no samples to take its fields from.")
    return [_snapshot(dataset[index]) for index in range(len(dataset))]


def _snapshot(sample: Any) -> Any:
    """A copy, since a dataset may return the same buffer for every sample."""
    if isinstance(sample, tuple):
        return tuple(map(_snapshot, sample))
    if isinstance(sample, dict):
        return {key: _snapshot(value) for key, value in sample.items()}
    if isinstance(sample, mx.nd.NDArray):
        return to_numpy(sample)
    if type(sample) is np.ndarray or isinstance(sample, np.number | np.bool_):
        return np.array(sample)
    if type(sample) is list and (kinds := set(map(type, sample))) and len(kinds) == 1:
        return _collect([_snapshot(item) for item in sample], "a list in a sample")  # to gluon, an array
    return sample


def _form(value: Any) -> str:
    """Values can share a field if their forms are equal."""
    if type(value) is np.ndarray:
        return f"{value.dtype} values of shape {value.shape}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, value)))}"
    return f"of type {type(value).__name__}"


def _collect(values: list[Any], where: str = "sample") -> Any:
    first, form = values[0], _form(values[0])
    for index, value in enumerate(values):
        if _form(value) != form:
            raise cd.ConversionError(
                f"{where} is {form} at index 0, but {_form(value)} at index {index}. "
                "Pad or cast the samples so that they are alike, or put a list of them."
            )
    if isinstance(first, tuple):
        return tuple(_collect([value[at] for value in values], f"{where}[{at}]") for at in range(len(first)))
    if isinstance(first, dict):
        return {key: _collect([value[key] for value in values], f"{where}[{key!r}]") for key in first}
    if type(first) is np.ndarray:
        return np.stack(values)
    if isinstance(first, str | bytes):
        return np.fromiter(values, object, len(values))
    if type(first) not in _NUMBERS:
        raise cd.ConversionError(
            f"{where} is {form}. A sample can hold arrays, numbers, text and lists of one type: "
            "convert it with dataset.transform()."
        )
    try:
        return np.array(values, _NUMBERS[type(first)])
    except OverflowError:
        raise cd.ConversionError(f"{where} holds an integer that does not fit int64.") from None
