"""Stored tables and datasets as tf.data Datasets: what the options mean here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Unpack

import tensorflow as tf

import crossdock as cd
from crossdock.tabular import BatchOptions, Coding, ColumnOptions, DatasetOptions
from crossdock_tensorflow._feeding import feed, feed_stream, feed_uneven, without_nulls
from crossdock_tensorflow._fields import sorted_fields
from crossdock_tensorflow._tensors import dtype_for, to_tensor

_LABEL = "label"


def resolve_table(
    node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False, **options: Unpack[DatasetOptions]
) -> Any:
    _add_defaults(options, resolvers, lambda: _columns(node, resolvers))
    samples = cd.tabular.samples(node, resolvers, local=local, **_seeded(options))
    return feed(samples, shuffle=bool(options.get("shuffle")), fixed_size=bool(options.get("drop_last")))


def resolve_stream(node: cd.Node, resolvers: cd.ResolverContext, **options: Unpack[DatasetOptions]) -> Any:
    _add_defaults(options, resolvers, lambda: cd.tabular.stream(node, resolvers).columns)
    stream = cd.tabular.stream(node, resolvers, **_seeded(options))
    return feed_stream(stream, fixed_size=bool(options.get("drop_last")))


def _add_defaults(options: Any, resolvers: cd.ResolverContext, columns: Callable[[], Any]) -> None:
    like = _coding_in(options.get("like"), resolvers)
    if "label" not in options and _label_is_free(options, like) and _names_label(columns()):
        options["label"] = _LABEL
    if options.get("stack") is None and options.get("label") is not None:
        options["stack"] = options.get("data") is not None or (like is not None and like.data is not None)


def resolve_dataset(
    node: cd.Node, resolvers: cd.ResolverContext, *, local: bool = False, **options: Unpack[BatchOptions]
) -> Any:
    """A dataset that was put in batches comes back in those batches, unless `batch_size=` is given."""
    sizes = None if "batch_size" in options else _batch_sizes(node)
    is_even = bool(sizes and len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0])
    if sizes and is_even:
        options["batch_size"] = sizes[0]
    samples = cd.tabular.samples(node, resolvers, local=local, **_seeded(options))
    for name, array in sorted_fields(samples.arrays):
        dtype_for(array, name)  # so that an object which is not text fails now, not in the middle of an epoch
    if sizes is not None and not is_even:
        return feed_uneven(samples, sizes)
    fixed_size = options.get("drop_last") or (is_even and node.meta.get("fixed_batch_size"))
    return feed(samples, shuffle=bool(options.get("shuffle")), fixed_size=bool(fixed_size))


def resolve_column(node: cd.Node, resolvers: cd.ResolverContext, **options: Unpack[ColumnOptions]) -> Any:
    return to_tensor(without_nulls(cd.tabular.samples(node, resolvers, **options).arrays), "the column")


def _seeded(options: Any) -> Any:
    if options.get("shuffle") and options.get("seed") is None:  # so that tf.random.set_seed applies
        with tf.init_scope():
            return options | {"seed": int(tf.random.uniform((), maxval=2**62, dtype=tf.int64))}
    return options


def _batch_sizes(node: cd.Node) -> list[int] | None:
    runs = node.meta.get("batches")
    if runs is None:
        return None
    try:
        if sum(size * count for size, count in runs) == node.meta["rows"] and all(
            min(run) > 0 for run in runs
        ):
            return [size for size, count in runs for _ in range(count)]
    except (KeyError, TypeError, ValueError):
        pass
    raise cd.CorruptObject("its batches do not add up to its rows.")


def _coding_in(like: Any, resolvers: cd.ResolverContext) -> Coding | None:
    if isinstance(like, str):
        node = (resolvers.store or cd.connect()).node(like)
        like = resolvers.default(node) if node.typename == "crossdock::Coding" else None
    return like if isinstance(like, Coding) else None


def _label_is_free(options: Any, like: Coding | None) -> bool:
    """Whether the options give a column named `label` no other role."""
    for option in ("features", "exclude", "data", "weight"):
        names = options.get(option)
        if isinstance(names, Iterable) and iter(names) is names:  # looking into an iterator would use it up
            names = options[option] = list(names)
        if _names_label(names):
            return False
    return like is None or not _names_label(like.features)


def _columns(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    if node.typename == "crossdock::GlobalDataFrame":
        first = next(iter(cd.Partitions(node).local.values()), None)
        return first and _columns(first.open(), resolvers)
    if node.typename == "crossdock::DataFrame":
        return resolvers.default(node.members["columns"])
    return None if node.typename == "crossdock::Series" else resolvers.default(node).schema.names


def _names_label(names: Any) -> bool:
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return any(isinstance(name, str) and name == _LABEL for name in listed)
