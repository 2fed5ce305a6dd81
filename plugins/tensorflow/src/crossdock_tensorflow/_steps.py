"""What the steps of a tf.data pipeline say about it: whether it ends, and whether its elements are batches.

TensorFlow has no public way to ask. A step that is not recognised here passes its elements on.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

import crossdock as cd

_REGROUPING = ("Unbatch", "FlatMap", "Interleave", "Window", "GroupBy")
_LIMITING = ("Take",)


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
        return is_endless(dataset._selector_input) and _inputs_endless(
            all if dataset._stop_on_empty_dataset else any, dataset
        )
    return not _is(dataset, _LIMITING) and _inputs_endless(all if _is(dataset, ("Zip",)) else any, dataset)


def _inputs_endless(combine: Any, dataset: Any) -> bool:
    inputs = _inputs(dataset)
    return bool(inputs) and combine(map(is_endless, inputs))


def _batching_steps(step: Any) -> list[Any | None]:
    """For each branch of the pipeline, the step that made its elements batches, or None."""
    own = getattr(step, "_crossdock_batched", None)
    if own is not None:
        return [step if own else None]
    if _is(step, _REGROUPING):
        return [None]
    if _is(step, ("Batch", "Rebatch")):
        return [step]
    return [found for source in _inputs(step) for found in _batching_steps(source)] or [None]


def _leading(dataset: Any) -> set[int | str | None]:
    shapes = [getattr(spec, "shape", tf.TensorShape(None)) for spec in tf.nest.flatten(dataset.element_spec)]
    return {"unknown" if shape.rank is None else shape[0] if shape.rank else "scalar" for shape in shapes}


def is_batched(dataset: Any) -> bool:
    """Whether the elements are batches of rows. Where steps and shapes leave a doubt, the caller must say."""
    steps, leading = _batching_steps(dataset), _leading(dataset)
    if all(step is None for step in steps):
        if leading != {None}:
            return False
        doubt = "their first dimension may vary, but no batch() step made it"
    elif any(step is None for step in steps):
        doubt = "only some of the datasets that they come from are batched"
    elif leading <= {None, "unknown"}.union(*map(_leading, steps)):
        return True
    else:
        doubt = "a step after batch() changed their first dimension"
    raise cd.ConversionError(
        f"the elements of this dataset could be rows or batches: {doubt}. Pass batched=True if each element "
        "is a batch of rows, or batched=False if it is one row."
    )
