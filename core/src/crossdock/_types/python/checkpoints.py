"""`into=` for values with a `state_dict()`, where the active framework has no `into=` of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from crossdock._errors import ConversionError, Unsupported, type_name
from crossdock._kernel.active import default_builder_context as builders
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.python.into import is_stateful, pair_into

_STATEFUL = "anything with state_dict() and load_state_dict()"


def resolve(node: Node, resolvers: ResolverContext, /, **options: Any) -> Any:
    if _is_for_the_core(node, resolvers, options["into"]):
        return _resolve_into(node, resolvers, **options)
    return resolvers(node, **options)


def _is_for_the_core(node: Node, resolvers: ResolverContext, into: Any) -> bool:
    if not any(map(is_stateful, _targets(into))):
        return False
    is_packed = node.typename in ("crossdock::Packed", "crossdock::Records")
    converter = resolvers._converter("crossdock::Dict" if is_packed else node.typename)
    if converter.takes("into") or (converter.parameters[1] and not converter.is_container):
        return False
    return isinstance(into, Mapping) or not (converter.is_container and "into" in resolvers._claimed(node))


def _resolve_into(node: Node, resolvers: ResolverContext, /, *, into: Any, **options: Any) -> Any:
    key = _key_of_model(node, resolvers, into)
    if key is not None:
        member, model = node.members[key], into[key]
        into = {name: target for name, target in into.items() if name != key}
        node = Node(node.typename, node.meta, members=node.members | {key: builders(None)})
    for target in filter(is_stateful, _targets(into)):
        _refuse_what_a_plugin_loads(type(target), resolvers.framework)
    with ExitStack() as undo:
        stored = resolvers(node, **options)
        result, _ = pair_into(into, stored, state_type=lambda _: None, expected=_STATEFUL, undo=undo)
        if key is not None:  # last, since it cannot be taken back
            result[key] = resolvers(member, into=model)
        undo.pop_all()
    return result


def _targets(into: Any) -> Iterator[Any]:
    if isinstance(into, Mapping) and not is_stateful(into):
        for inner in into.values():
            yield from _targets(inner)
    else:
        yield into


def _key_of_model(node: Node, resolvers: ResolverContext, into: Any) -> str | None:
    """The first key of `into` whose member has an `into=` of its own, as a Keras model or a Booster has."""
    if node.typename == "crossdock::Dict" and "keys" not in node.meta and isinstance(into, Mapping):
        for key, member in node.members.items():
            if key in into and resolvers._converter(member.open().typename).takes("into"):
                return key
    return None


def _refuse_what_a_plugin_loads(cls: type, framework: str) -> None:
    """A torch module has a `load_state_dict` too, but wants torch's tensors."""
    try:
        plugin = builders._converter(cls).plugin
    except Unsupported:
        return
    if plugin not in (None, "crossdock", framework):
        raise ConversionError(f"into= has a {type_name(cls)}. Pass framework={plugin!r} to load it.")
