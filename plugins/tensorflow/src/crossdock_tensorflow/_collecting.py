"""Putting a tf.data.Dataset: its rows, gathered field by field into arrays."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

import crossdock as cd
from crossdock.tabular import map_fields, named_fields
from crossdock_tensorflow._internals import batching_steps, is_endless
from crossdock_tensorflow._tensors import Array, check_storable, to_numpy

_CHUNK_BYTES = 16 << 20
_CHUNK_ROWS = 4096
_CHUNK_ROWS_OF_UNKNOWN_SIZE = 256

_ALIKE = (
    "Pad or resize the rows so that they are alike. If each element is a batch of rows, pass batched=True."
)
_NOT_BATCHES = "the fields of a batch must have one length. If each element is one row, pass batched=False."


def build_dataset(dataset: Any, builders: cd.BuilderContext, *, batched: bool | None = None) -> cd.Node:
    if not isinstance(batched, bool | None):
        raise cd.ArgumentTypeError(f"batched= takes True or False, not {batched!r}.")
    element = _plain(dataset.element_spec)
    specs = dict(named_fields(element, "element"))
    _check(dataset, element, specs)
    names = iter(specs)
    flat_names = tf.nest.flatten(map_fields(lambda _: next(names), element))  # which sorts the keys of a dict
    batched = _is_batched(dataset) if batched is None else batched
    rows = _rows_of_batches(dataset, specs) if batched else dataset.map(_flat)
    arrays = _collect(rows, flat_names)
    meta = {}
    if batched:
        is_fixed = all(spec.shape.rank and spec.shape[0] is not None for spec in specs.values())
        meta = {"batches": _runs(arrays.pop()), "fixed_batch_size": is_fixed}
    node = cd.tabular.build_dataset(tf.nest.pack_sequence_as(element, arrays), builders)
    node.meta.update(meta)
    return node


def _plain(element: Any) -> Any:
    """In plain tuples and dicts. tf.data takes any Mapping, such as what a tokenizer returns."""
    return map_fields(lambda field: _plain(dict(field)) if isinstance(field, Mapping) else field, element)


def _check(dataset: Any, element: Any, specs: dict[str, Any]) -> None:
    try:
        tf.nest.assert_same_structure(dataset.element_spec, element)
    except TypeError:
        raise cd.ConversionError(
            "the elements hold a named tuple, whose names would be lost. Map it to a dict with _asdict()."
        ) from None
    if not tf.executing_eagerly():
        raise cd.ConversionError("a dataset in a graph has no values to store. Put it outside tf.function.")
    if not specs:
        raise cd.ConversionError("the elements of this dataset have no fields to store.")
    for name, spec in specs.items():
        if not isinstance(spec, tf.TensorSpec):
            raise cd.ConversionError(
                f"{name} is a {type(spec).__name__.removesuffix('Spec')}, but a stored dataset holds only "
                "dense tensors. Map it to one, or leave it out."
            )
        check_storable(spec.dtype, name)
    if is_endless(dataset):
        raise cd.ConversionError("this dataset is infinite. Put it before repeat(), or put dataset.take(n).")


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def _flat(*element: Any) -> tuple[Any, ...]:
    return tuple(tf.nest.flatten(element))


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def _flat_with_positions(*batch: Any) -> tuple[Any, ...]:
    fields = tf.nest.flatten(batch)
    return (*fields, tf.range(tf.shape(fields[0], tf.int64)[0]))


def _rows_of_batches(dataset: Any, specs: dict[str, Any]) -> Any:
    """Each row, and its position in its batch. `rebatch` is faster, but does not compare shapes."""
    for name, spec in specs.items():
        if spec.shape.rank == 0:
            raise cd.ConversionError(f"{name} is a scalar, but {_NOT_BATCHES}")
    if len({spec.shape[0] for spec in specs.values()} - {None}) > 1:
        raise cd.ConversionError(_NOT_BATCHES)
    return dataset.map(_flat_with_positions).unbatch()


def _runs(positions: Array) -> list[list[int]]:
    """`[size, count]` for each run of batches of one size."""
    sizes = np.diff(np.flatnonzero(positions == 0), append=len(positions)).tolist()
    return [[size, len(list(run))] for size, run in itertools.groupby(sizes)]


def _chunk_rows(specs: tuple[Any, ...]) -> int:
    if not all(spec.shape.is_fully_defined() for spec in specs):
        return _CHUNK_ROWS_OF_UNKNOWN_SIZE
    row_bytes = sum(spec.shape.num_elements() * max(spec.dtype.size, 1) for spec in specs)
    return int(np.clip(_CHUNK_BYTES // max(row_bytes, 1), 1, _CHUNK_ROWS))


def _collect(rows: Any, names: list[str]) -> list[Array]:
    specs = rows.element_spec
    parts: list[list[Array]] = [[] for _ in specs]
    options = tf.data.Options()
    # Fused with a map, batch compares only sizes, and would reshape a row of (2, 3) to (3, 2).
    options.experimental_optimization.map_and_batch_fusion = False
    options.experimental_optimization.apply_default_optimizations = False  # they copy captured tensors
    try:
        for chunk in rows.batch(_chunk_rows(specs)).with_options(options):
            for found, tensor in zip(parts, chunk, strict=True):
                found.append(to_numpy(tensor))
    except tf.errors.InvalidArgumentError as error:
        raise _explained(error, names) from error
    return [_joined(*field) for field in zip(parts, specs, [*names, "position"], strict=False)]


def _explained(error: Any, names: list[str]) -> cd.ConversionError:
    _, is_shape, rest = error.message.partition("Cannot batch tensors with different shapes in component ")
    if is_shape:
        return cd.ConversionError(f"{names[int(rest.partition('.')[0])]} differs in shape by row. {_ALIKE}")
    if "same batch size in each component" in error.message or "non-scalar value" in error.message:
        return cd.ConversionError(_NOT_BATCHES)
    return cd.ConversionError(f"the dataset failed while it was read: {error.message}")


def _joined(parts: list[Array], spec: Any, name: str) -> Array:
    shapes = {part.shape[1:] for part in parts}
    if len(shapes) > 1:
        raise cd.ConversionError(f"{name} differs in shape by row. {_ALIKE}")
    if not shapes and not spec.shape.is_fully_defined():
        raise cd.ConversionError(
            f"the dataset is empty, and {name} has no known shape. Give it one with tf.ensure_shape."
        )
    start = sum(map(len, parts))
    whole = np.empty((start, *(shapes.pop() if shapes else spec.shape)), spec.dtype.as_numpy_dtype)
    while parts:  # each part is freed as it is copied, so that the data is never in memory twice
        part = parts.pop()
        whole[start - len(part) : start] = part
        start -= len(part)
    return whole


def _leading(dataset: Any) -> set[int | str | None]:
    shapes = [getattr(spec, "shape", tf.TensorShape(None)) for spec in tf.nest.flatten(dataset.element_spec)]
    return {"unknown" if shape.rank is None else shape[0] if shape.rank else "scalar" for shape in shapes}


def _is_batched(dataset: Any) -> bool:
    """Whether the elements are batches of rows. Where steps and shapes leave a doubt, the caller must say."""
    steps, leading = batching_steps(dataset), _leading(dataset)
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
