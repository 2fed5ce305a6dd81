"""Every use of a private name of TensorFlow or Keras. Neither has a public way to ask these things."""

from __future__ import annotations

import operator
from typing import Any

import keras
import tensorflow as tf

# Keras's own save_model needs both scopes, but exports neither.
from keras.src.saving.serialization_lib import ObjectSharingScope as ObjectSharingScope
from keras.src.saving.serialization_lib import SafeModeScope as SafeModeScope

# A step of a tf.data pipeline that is not recognised here passes its elements on.
_REGROUPING = ("Unbatch", "FlatMap", "Interleave", "Window", "GroupBy")
trained_by = operator.attrgetter("_trainable_variables")  # of an optimizer


def _is(step: Any, kinds: tuple[str, ...]) -> bool:
    # Sampling from several datasets interleaves them without changing their elements.
    return any(kind in type(step).__name__ for kind in kinds) and not _is_sampling(step)


def _is_sampling(step: Any) -> bool:
    return "DirectedInterleave" in type(step).__name__


def _inputs(step: Any) -> list[Any]:
    return list(step._data_inputs if _is_sampling(step) else step._inputs())


def is_endless(dataset: Any) -> bool:
    """A filter, for one, turns an infinite cardinality into an unknown one."""
    cardinality = int(dataset.cardinality())
    if cardinality != tf.data.UNKNOWN_CARDINALITY:
        return bool(cardinality == tf.data.INFINITE_CARDINALITY)
    if _is_sampling(dataset):
        combine = all if dataset._stop_on_empty_dataset else any
        return is_endless(dataset._selector_input) and _inputs_endless(combine, dataset)
    return not _is(dataset, ("Take",)) and _inputs_endless(all if _is(dataset, ("Zip",)) else any, dataset)


def _inputs_endless(combine: Any, dataset: Any) -> bool:
    inputs = _inputs(dataset)
    return bool(inputs) and combine(map(is_endless, inputs))


def batching_steps(step: Any) -> list[Any | None]:
    """For each branch of the pipeline, the step that made its elements batches, or None."""
    own = getattr(step, "_crossdock_batched", None)
    if own is not None:
        return [step if own else None]
    if _is(step, _REGROUPING):
        return [None]
    if _is(step, ("Batch", "Rebatch")):
        return [step]
    return [found for source in _inputs(step) for found in batching_steps(source)] or [None]


def children_of(layer: Any) -> list[Any]:
    if isinstance(layer, keras.utils.FeatureSpace):  # its first call adds others, which have no state
        return [*layer.preprocessors.values(), *layer.crossers.values()]
    return list(layer._flatten_layers(include_self=False, recursive=False))


def is_exempt(optimizer: Any, variable: Any) -> bool:
    if hasattr(optimizer, "_is_excluded_from_weight_decay"):
        return bool(optimizer._is_excluded_from_weight_decay(variable))
    return not optimizer._use_weight_decay(variable)
