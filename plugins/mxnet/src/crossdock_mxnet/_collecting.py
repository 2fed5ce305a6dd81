"""Putting a gluon Dataset: its samples, gathered field by field into arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._arrays import to_numpy
from crossdock_mxnet._datasets import Batches, Rows
from crossdock_mxnet._internals import arrays_of
from crossdock_mxnet._runtime import mx


def build_dataset(dataset: Any, builders: cd.BuilderContext) -> cd.Node:
    fields = _whole(dataset)
    return cd.tabular.build_dataset(
        cd.tabular.stack_samples(_samples(dataset)) if fields is None else fields, builders
    )


def _whole(dataset: Any) -> Any:
    """The fields of a dataset that holds them as arrays. Subclasses may do more in `__getitem__`."""
    if type(dataset) in (Rows, Batches):
        return dataset._samples.arrays
    if type(dataset) is mx.gluon.data.ArrayDataset:
        fields = arrays_of(dataset)
        if all(type(field) is np.ndarray for field in fields):
            return fields[0] if len(fields) == 1 else tuple(fields)
    return None


def _samples(dataset: Any) -> Iterator[Any]:
    kind = type(dataset).__name__
    if type(dataset).__len__ is mx.gluon.data.Dataset.__len__:
        raise cd.ConversionError(f"a {kind} has no __len__, so it might never end. Give it one.")
    return (cd.tabular.map_fields(_neutral, dataset[index]) for index in range(len(dataset)))


def _neutral(value: Any) -> Any:
    if type(value) is list and len(set(map(type, value))) == 1:  # to gluon, a list is an array
        return cd.tabular.stack_samples(cd.tabular.map_fields(_neutral, item) for item in value)
    return to_numpy(value) if isinstance(value, mx.nd.NDArray) else value
