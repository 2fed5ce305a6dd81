"""Tuples, lists, dicts and sets."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from crossdock._errors import ConversionError, CrossdockError, Unsupported, locate
from crossdock._kernel.builders import BuilderContext, too_many_parts
from crossdock._kernel.collector import paused_for
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import MAX_NESTING, MAX_NODES, Node
from crossdock._types.checks import checked, part, require
from crossdock._types.python import extent, inline, scalars, splits
from crossdock._types.python.items import ITEMS, build_items, read_items
from crossdock._types.python.records import build_records, read_run

TUPLE = "crossdock::Tuple"
LIST = "crossdock::List"
DICT = "crossdock::Dict"
SET = "crossdock::Set"
PACKED = "crossdock::Packed"
RECORDS = "crossdock::Records"

_CLASSES: dict[str, Any] = {cls.__name__: cls for cls in (tuple, list, dict, OrderedDict, Counter)}


def _each(
    convert: Callable[..., Any], keys: Iterable[Any], members: Collection[Any], options: Any
) -> list[Any]:
    results: list[Any] = []
    try:
        with paused_for(len(members)):
            for member in members:
                results.append(convert(member, **options) if options else convert(member))
    except CrossdockError as error:
        locate(error, f"[{_short(list(keys)[len(results)])}]")
        raise
    return results


def _short(key: Any) -> str:
    try:
        return f"{key!r:.100}"
    except ValueError:  # an integer with too many digits to print
        return "..."


def _by_position(nodes: list[Node]) -> dict[str, Node]:
    return {str(position): node for position, node in enumerate(nodes)}


def build_container(value: Any, builders: BuilderContext, **options: Any) -> Node:
    with paused_for(len(value)):
        nodes = extent.count_nodes(value, builders._walk.measured if builders._walk else {})
        if nodes > MAX_NODES and not _has_own_plain_builders(builders):
            raise too_many_parts()
        if len(value) >= extent.PACK_FROM and not _has_own_plain_builders(builders):
            try:
                return _build_packed(value)
            except extent.TooRepetitive:
                raise
            except Unsupported:
                pass
        return _build_members(value, builders, options)


def _build_members(value: Any, build: Callable[..., Node], options: Mapping[str, Any]) -> Node:
    if not isinstance(value, dict):
        members = _by_position(_each(build, range(len(value)), value, options))
        return Node(TUPLE if type(value) is tuple else LIST, members=members)
    meta = _dict_meta(value)
    named = all(type(key) is str for key in value)
    if not named:
        extent.check_items(list(value), set(map(type, value)))
        try:
            meta["keys"] = inline.encode(list(value))
        except Unsupported as error:
            raise Unsupported(f"a dict with {error.args[0]} among its keys") from None
    nodes = _each(build, value, value.values(), options)
    return Node(DICT, meta, members=dict(zip(value, nodes, strict=True)) if named else _by_position(nodes))


def _dict_meta(value: dict[Any, Any]) -> dict[str, Any]:
    if type(value) is dict:
        return {}
    meta = {"class": type(value).__name__}
    if vars(value):  # torch keeps the versions of a state dict's modules in an attribute
        extent.check(vars(value))
        meta["attributes"] = inline.encode(vars(value))
    return meta


@checked
def _dict_keys(node: Node) -> list[Any]:
    keys = inline.decode(node.meta["keys"]) if "keys" in node.meta else list(node.members)
    require(type(keys) is list and len(set(keys)) == len(keys) == len(node.members), "its keys do not fit")
    return list(keys)


@checked
def _make_dict(node: Node, keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    cls, pairs = _CLASSES[node.meta.get("class", "dict")], zip(keys, values, strict=True)
    require(issubclass(cls, dict), "its class is not a dict")
    mapping: dict[Any, Any] = cls(dict(pairs)) if cls is Counter else cls(pairs)  # it would count the pairs
    if "attributes" in node.meta:
        vars(mapping).update(inline.decode(node.meta["attributes"]))
    return mapping


def _refuse_rival_states(node: Node, resolvers: ResolverContext, options: Mapping[str, Any]) -> None:
    """Each member that took into= would overwrite the one before it."""
    if options.get("into") is not None and (count := _states_in(node, resolvers, 0)) > 1:
        raise ConversionError(
            f"{count} of its members would each be loaded into the one into=, so none was. Put each under a "
            "name of its own."
        )


def _states_in(node: Node, resolvers: ResolverContext, depth: int) -> int:
    if depth and resolvers._converter(node.typename).takes("into"):
        return 1
    if node.typename not in (TUPLE, LIST, DICT) or depth > MAX_NESTING:
        return 0
    return sum(_states_in(member.open(), resolvers, depth + 1) for member in node.members.values())


def resolve_list(node: Node, resolvers: ResolverContext, **options: Any) -> list[Any]:
    _refuse_rival_states(node, resolvers, options)
    with resolvers._within(node) as inner:
        return _each(inner, range(len(node.members)), node.members.values(), options)


def resolve_tuple(node: Node, resolvers: ResolverContext, **options: Any) -> tuple[Any, ...]:
    return tuple(resolve_list(node, resolvers, **options))


def resolve_dict(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
    _refuse_rival_states(node, resolvers, options)
    keys = _dict_keys(node)
    with resolvers._within(node) as inner:
        if "split" in options:
            members = {key: member.open() for key, member in zip(keys, node.members.values(), strict=True)}
            if table := splits.chosen_split(members, inner, options["split"]):
                return splits.resolve_split(node, table, inner, options)
        return _make_dict(node, keys, _each(inner, keys, node.members.values(), options))


def build_set(value: set[Any] | frozenset[Any], builders: object) -> Node:
    try:
        items = build_items(list(value), None)
    except Unsupported as error:
        raise Unsupported(f"a set with {error.args[0]} in it") from None
    return Node(SET, {"frozen": type(value) is frozenset}, members={"items": items})


@checked
def resolve_set(node: Node, resolvers: ResolverContext) -> set[Any] | frozenset[Any]:
    items = read_items(part(node, "items", ITEMS), resolvers)
    return frozenset(items) if node.meta["frozen"] else set(items)


def _build_packed(value: Any) -> Node:
    meta, members = {"class": type(value).__name__}, {}
    if isinstance(value, dict):
        meta, members = meta | _dict_meta(value), {"keys": build_items(list(value), None)}
    items = list(value.values() if isinstance(value, dict) else value)
    classes = set(map(type, items))
    if dict in classes:
        return Node(RECORDS, meta, members=members | {"items": build_records(items, classes)})
    return Node(PACKED, meta, members=members | {"items": build_items(items, None, classes)})


@checked
def _read_packed(node: Node, resolvers: ResolverContext) -> Any:
    cls, items = _CLASSES[node.meta["class"]], read_run(node.members["items"].open(), resolvers)
    if issubclass(cls, dict):
        return _make_dict(node, read_items(part(node, "keys", ITEMS), resolvers), items)
    return cls(items)


def resolve_packed(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
    """Packing is invisible: a context's own resolver for a plain type still sees every such value."""
    value = _read_packed(node, resolvers)
    own = {
        name for name, plain in PLAIN_RESOLVERS.items() if resolvers._converter(name).function is not plain
    }
    # A framework's Dict resolver is there for into=, and unpacking for it would take a Node for each value.
    if not options and resolvers._converter(DICT).takes("into"):
        own.discard(DICT)
    if own and not own.isdisjoint(_typenames_in(value)):
        return resolvers(_unpacked(value), **options)
    return value


def _typenames_in(value: Any) -> set[str]:
    found, level = set(), [value]
    while level:
        classes = set(map(type, level))
        found |= {_TYPENAMES.get(cls, scalars.SCALAR) for cls in classes}
        nested = [each for each in level if type(each) in _NESTING] if classes & _NESTING else []
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return found


def _unpacked(value: Any) -> Node:
    if type(value) in _NESTING:
        return _build_members(value, _unpacked, {})
    build: Callable[..., Node] = PLAIN_BUILDERS.get(type(value)) or scalars.build_scalar
    return build(value, None)


def _has_own_plain_builders(builders: BuilderContext) -> bool:
    found = (builders._registered(cls) for cls in (list, *inline.classes()))
    return any(converter is not None and converter.plugin is None for converter in found)


_NESTING = set(_CLASSES.values())
_TYPENAMES: dict[type, str] = dict.fromkeys(_NESTING, DICT) | {tuple: TUPLE, list: LIST}
_TYPENAMES |= {set: SET, frozenset: SET, bytes: scalars.BYTES, bytearray: scalars.BYTES}

# Every other class that `inline` knows is a Scalar.
PLAIN_BUILDERS: dict[type, Callable[..., Node]] = {
    **dict.fromkeys(_NESTING, build_container),
    **dict.fromkeys((set, frozenset), build_set),
    **dict.fromkeys((bytes, bytearray), scalars.build_bytes),
}
PLAIN_RESOLVERS: dict[str, Callable[..., Any]] = {
    TUPLE: resolve_tuple,
    LIST: resolve_list,
    DICT: resolve_dict,
    SET: resolve_set,
    scalars.SCALAR: scalars.resolve_scalar,
    scalars.BYTES: scalars.resolve_bytes,
}
