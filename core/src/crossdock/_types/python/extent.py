"""How much a nest of containers comes to, found before anything is built.

What occurs in several places is stored once for each, so 41 small lists can stand for 2**40 values. Measuring
takes time for the containers that exist, not for their places.
"""

from __future__ import annotations

import itertools
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from crossdock._errors import Unsupported
from crossdock._kernel.builders import too_deep
from crossdock._node import MAX_NESTING
from crossdock._types.python import inline

MAX_REPEATS = 100_000_000
PACK_FROM = 1000  # from this many plain members on, a container is a few buffers instead of many Nodes

_TEXT_PER_VALUE = 256  # characters or bytes that count as one value
_DEEPEST = 2 * MAX_NESTING + 20  # this only ends a loop: the builders enforce the limit itself
_DICTS = {dict, OrderedDict, Counter}
_TEXT = {str, bytes, bytearray}
_SIZED = {list, tuple, set, frozenset, *_DICTS, *_TEXT}

flatten = itertools.chain.from_iterable


class TooRepetitive(Unsupported):
    """No other layout would help, but pickle keeps the sharing."""


def check_repeats(repeats: int, most: int | None = None) -> None:
    if repeats > (most := most or MAX_REPEATS):
        raise TooRepetitive(
            f"a value whose shared parts, stored once for each place, repeat more than {most:,} values"
        )


def check(value: Any, most: int | None = None) -> None:
    """Refuse a container that repeats too much, or holds itself. A level at a time leaves the loops to C."""
    repeats = 0
    seen: set[frozenset[int]] = set()
    level = {1: [value]}  # the containers, by the number of places that each is in
    while level:
        inside = {}
        for places, containers in level.items():
            count, inside[places] = _contents(containers)
            repeats += (places - 1) * count
        level, ids = _by_places(inside)
        if ids in seen or len(seen) > _DEEPEST:
            raise too_deep()
        seen.add(ids)
    check_repeats(repeats, most)


def check_items(items: list[Any], classes: set[type]) -> None:
    """The same for items of these classes. A column of numbers takes no time, and one of text little."""
    sized = classes & _SIZED
    if sized in ({str}, {bytes}):
        texts = items if len(classes) == 1 else filter(next(iter(sized)).__instancecheck__, items)
        if sum(map(len, texts)) <= MAX_REPEATS * _TEXT_PER_VALUE:
            return
    if sized:
        check(items)


def count_nodes(value: Any, known: dict[int, Any]) -> int:
    """The fewest Nodes that a container takes. `known` remembers, for one put, what has been counted."""
    if id(value) in known:
        return int(known[id(value)][0])
    shared: list[Any] = []
    nodes = _nodes(value, known, shared, 0)
    if shared:
        check(value)
    return nodes


def _nodes(value: Any, known: dict[int, Any], shared: list[Any], depth: int) -> int:
    if id(value) in known:
        shared.append(value)
        return int(known[id(value)][0])
    if depth > _DEEPEST:
        raise too_deep()
    cls, nodes = type(value), 1
    if len(value) < PACK_FROM and (cls in (list, tuple) or (cls in _DICTS and _has_plain_keys(value))):
        members = _nested(value.values() if cls in _DICTS else value)
        nodes += len(value) + sum(_nodes(member, known, shared, depth + 1) - 1 for member in members)
    known[id(value)] = nodes, value  # which is kept, so that its id stays its own
    return nodes


def _nested(members: Iterable[Any]) -> list[Any]:
    sized = [member for member in members if type(member) in _SIZED]
    return [member for member in sized if len(member) >= _TEXT_PER_VALUE or type(member) not in _TEXT]


def _has_plain_keys(keys: Collection[Any]) -> bool:
    """A dict with other keys is refused, or pickled whole, whatever it holds."""
    return all(map(inline.may_be_plain, set(map(type, keys))))


def _keys_and_attributes(mapping: dict[Any, Any]) -> Iterable[Any]:
    return mapping if type(mapping) is dict else [*mapping, *vars(mapping).values()]


def _contents(containers: list[Any]) -> tuple[int, list[Any]]:
    """How many values these hold, and those among them that hold more."""
    classes, count, inside = set(map(type, containers)), 0, []
    for cls in classes:
        group: list[Any] = containers if len(classes) == 1 else [c for c in containers if type(c) is cls]
        count += sum(map(len, group)) // (_TEXT_PER_VALUE if cls in _TEXT else 1)
        if cls in _DICTS:
            keys = set().union(*group)
            if not _has_plain_keys(keys):
                group = list(filter(_has_plain_keys, group))
            if cls is not dict or _nested(keys):
                inside += _nested(flatten(map(_keys_and_attributes, group)))
            inside += _nested(flatten(map(dict.values, group)))
        elif cls not in _TEXT:
            inside += _nested(flatten(group))
    return count, inside


def _by_places(found: dict[int, list[Any]]) -> tuple[dict[int, list[Any]], frozenset[int]]:
    """Each container once, under the sum of its places; and their ids."""
    ids = frozenset(map(id, flatten(found.values())))
    if len(ids) == sum(map(len, found.values())):
        return {places: containers for places, containers in found.items() if containers}, ids
    total: Counter[int] = Counter()
    for places, containers in found.items():
        total.update({each: times * places for each, times in Counter(map(id, containers)).items()})
    merged = defaultdict(list)
    for key, container in {id(each): each for each in flatten(found.values())}.items():
        merged[total[key]].append(container)
    return merged, ids
