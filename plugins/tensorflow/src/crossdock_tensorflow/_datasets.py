"""Stored tables and datasets as tf.data Datasets: what the options mean here."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

import crossdock as cd
from crossdock_tensorflow._feeding import feed, feed_stream, feed_uneven, without_nulls
from crossdock_tensorflow._tensors import to_tensor

_DEFAULTS: Any = {"default_label": "label", "default_stack": False}


def resolve_stream(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    stream = cd.tabular.stream(node, resolvers, **_DEFAULTS, **_seeded(options))
    return feed_stream(stream, fixed_size=bool(options.get("drop_last")))


def resolve_dataset(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    """A dataset that was put in batches comes back in those batches, unless `batch_size=` is given."""
    sizes = None if "batch_size" in options else _batch_sizes(node)
    is_even = bool(sizes and len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0])
    if sizes and is_even:
        options["batch_size"] = sizes[0]
    samples = cd.tabular.samples(node, resolvers, **_DEFAULTS, **_seeded(options))
    if sizes is not None and not is_even:
        return feed_uneven(samples, sizes, local=bool(options.get("local")))
    fixed_size = options.get("drop_last") or (is_even and node.meta.get("fixed_batch_size"))
    return feed(samples, fixed_size=bool(fixed_size), local=bool(options.get("local")))


def resolve_column(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    return to_tensor(without_nulls(cd.tabular.samples(node, resolvers, **options).arrays), "the column")


def _seeded(options: Any) -> Any:
    is_random = options.get("shuffle") or options.get("sample") is not None
    if is_random and options.get("seed") is None:  # so that tf.random.set_seed applies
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
