"""A view goes to the resolver for its source's typename, as it is or as its copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crossdock import Node, ResolverContext
from crossdock.extend import Converter
from crossdock_tables._frames.partitions.pieces import CONCAT
from crossdock_tables._frames.typenames import GLOBAL_FRAME, GLOBAL_TENSOR, TENSOR
from crossdock_tables._views.copies import as_copy, copy_value
from crossdock_tables._views.view import View


@dataclass(frozen=True)
class TakesViews:
    """A resolver that is given a view itself. Any other is given its copy."""

    resolver: Callable[..., Any]

    def __call__(self, node: Node, resolvers: ResolverContext, /, **options: Any) -> Any:
        return self.resolver(node, resolvers, **options)


def resolve_view(node: Node, resolvers: ResolverContext, *, local: bool | None = None, **options: Any) -> Any:
    view = View(node, resolvers)
    with_local = options if local is None else {**options, "local": local}
    is_in_batches = local is not None and options.get("batch_size") is not None  # a Tensor takes no local=
    whole = view.source.typename
    if whole == CONCAT:
        whole = GLOBAL_TENSOR if view.copy_typename == TENSOR else GLOBAL_FRAME
    converter = resolvers.converter(whole if is_in_batches else view.copy_typename)
    if isinstance(converter.function, TakesViews) and (local is None or converter.takes("local")):
        return resolvers.run(converter, node, **with_local)
    converter, local = resolvers.converter(view.copy_typename), False if local is None else local
    if converter.kind is None:
        copy = as_copy(node, resolvers, local)
        return resolvers.run(converter, copy, **with_local if converter.takes("local") else options)
    view.check_here(local)  # the type's own resolver would only make the same value of its Node again
    return resolvers.run(Converter(lambda *_: copy_value(view), converter.subject, ()), node, **options)
