"""Seeded mutations of every corpus value's file. Run in a process of its own, since it looks for crashes."""

import collections
import contextlib
import copy
import faulthandler
import json
import random
import warnings

import crossdock as cd
from support.corpus import corpus
from support.forgery import ObjectFile

_STRANGERS = [
    None,
    True,
    -1,
    0,
    1,
    2,
    64,
    2**31,
    2**63,
    2**70,
    0.5,
    "",
    "0",
    "x",
    "object",
    "<f8",
    "|u1",
    [],
    [0],
    {},
]


def _places(tree):
    """Every (container, key) in a JSON value."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key])


def _mutate_manifest(file, chance):
    places = list(_places(file.manifest))
    (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
    how = chance.randrange(5)
    if how == 0:
        del holder[key]
    elif how == 1:
        holder[key] = copy.deepcopy(other[other_key])
    elif how == 2 and type(holder[key]) is int:
        holder[key] += chance.choice([-64, -1, 1, 64])
    else:
        holder[key] = chance.choice(_STRANGERS)
    file.write()


def _flip(content, chance):
    for _ in range(chance.choice([1, 1, 4]) if content else 0):
        content[chance.randrange(len(content))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
    return content


def _mutate(file, chance):
    how = chance.randrange(10)
    if how == 0:  # the header, with its checksum left stale
        content = file.path.read_bytes()
        file.path.write_bytes(_flip(bytearray(content[:68]), chance) + content[68:])
    elif how == 1:
        file.write(text=bytes(_flip(bytearray(json.dumps(file.manifest).encode()), chance)))
    elif how < 4:
        _flip(file.data, chance)
        file.write()
    else:
        _mutate_manifest(file, chance)


def _outcome(store, oid):
    try:
        value = store.get(oid)
    except cd.CrossdockError as error:
        return type(error).__name__
    with contextlib.suppress(Exception):  # it may be nonsense, but reading it must be safe
        repr(value)
    return "value"


def main(rounds):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    store, outcomes = cd.connect(), collections.Counter()
    for name, value in corpus().items():
        oid, chance = store.put(value), random.Random(name)
        path = ObjectFile(store, oid).path
        original = path.read_bytes()
        store.get(oid), store.get(oid)  # so that changed data meets a plan
        for _ in range(rounds):
            _mutate(ObjectFile(store, oid), chance)
            outcomes[_outcome(store, oid)] += 1
            path.write_bytes(original)
    for outcome, count in outcomes.items():
        print(outcome, count)
