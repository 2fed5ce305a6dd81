"""Whether two Codings of the same features give the same values the same numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crossdock import shortlist
from crossdock.extend import inline
from crossdock_tables._codings.agreement.precedents import Precedent


def are_strangers(ours: Precedent, theirs: Precedent) -> bool:
    """Whether they predict different things, or both have categories or classes but none in common."""
    if ours.labels and theirs.labels and set(ours.labels) != set(theirs.labels):
        return True
    here, there = _coded(ours), _coded(theirs)
    both = [name for name in here if here[name] and there.get(name)]
    return bool(both) and all(set(here[name]).isdisjoint(there[name]) for name in both)


def covers(theirs: Precedent, ours: Precedent) -> bool:
    """Whether `theirs` settles all that `ours` does. A dict of columns has no order, and codes no text."""
    if theirs.coder.stack is False and ours.coder.stack is not False:
        return False
    return (
        _coded(ours).keys() <= _coded(theirs).keys() and ours.coder.fills.keys() <= theirs.coder.fills.keys()
    )


def adds_values(ours: Precedent, theirs: Precedent) -> bool:
    there = _coded(theirs)
    return any(len(values) > len(there[name]) for name, values in _coded(ours).items())


def difference(ours: Precedent, theirs: Precedent) -> str | None:
    """The first that there is, as a clause in which `ours` is "here"."""
    return None if ours.json == theirs.json else next(_differences(ours, theirs), None)


def _differences(ours: Precedent, theirs: Precedent) -> Iterator[str]:
    here, there = ours.coder, theirs.coder
    if False not in (here.stack, there.stack):
        inputs = [[[each.name for each in one] for one in c.matrices.values()] for c in (here, there)]
        if inputs[0] != inputs[1]:
            order, other_order = (shortlist(name for one in each for name in one) for each in inputs)
            yield f"the features come in the order {order} here, and {other_order} there"
    coded, other_coded = _coded(ours), _coded(theirs)
    for name, values in coded.items():
        if name in other_coded:
            yield from _of_codes(name, values, other_coded[name])
    counts, other_counts = here.cardinalities, there.cardinalities
    onehot, other_onehot, raw = set(here.onehot), set(there.onehot), {*here.text, *there.text}
    for name, *_ in here.all_features:
        if name in counts and name in other_counts:
            size, other_size = len(here.categories[name]), len(there.categories[name])
            if (name in onehot) != (name in other_onehot):
                yield f"{name!r} is coded with onehot= only {'here' if name in onehot else 'there'}"
            elif name in onehot and counts[name] != other_counts[name]:
                yield f"{name!r} becomes {counts[name]} features here, and {other_counts[name]} there"
            elif size != other_size and (counts[name] > size or (other_counts[name] > other_size < size)):
                yield f"{name!r} has {size} categories here and {other_size} there, so other has another code"
        elif (name in counts or name in other_counts) and name not in raw:
            yield f"{name!r} is coded as categories only {'here' if name in counts else 'there'}"
        if (name in here.scales) != (name in there.scales):
            yield f"{name!r} is coded with scale= only {'here' if name in here.scales else 'there'}"
        for field, what in (("scales", "the mean and deviation"), ("fills", "its nulls filled with")):
            own, other = getattr(here, field).get(name), getattr(there, field).get(name)
            if own is not None and other is not None and not _are_close(own, other):
                yield f"{name!r} has {what} {own!s:.80} here, and {other!s:.80} there"
    for name in here.times:
        zone, other = here.zones.get(name), there.zones.get(name)
        if _zone_key(zone) != _zone_key(other):
            yield f"{name!r} is read in the zone {zone} here, and in {other} there"


def _zone_key(zone: Any) -> Any:
    """One zone may come from several libraries."""
    encoded = inline.encode_zone(zone) or {}
    key = encoded.get("key", encoded.get("offset"))
    return 0 if key == "UTC" else key


def _coded(precedent: Precedent) -> dict[str, list[Any]]:
    """The values of each coded feature and label, by the `repr` of its name."""
    classes = precedent.coder.classes
    named = precedent.coder.categories | classes if isinstance(classes, dict) else precedent.coder.categories
    coded = {repr(name): values for name, values in named.items()}
    return coded | {precedent.labels[0]: classes} if isinstance(classes, list) and precedent.labels else coded


def _of_codes(name: str, here: list[Any], there: list[Any]) -> Iterator[str]:
    """Values that only follow those of the other table change no number."""
    for code, (own, other) in enumerate(zip(here, there, strict=False)):
        if own != other:
            yield f"in {name}, {code} stands for {own!r:.80} here, and for {other!r:.80} there"


def _are_close(ours: Any, theirs: Any) -> bool:
    """The same rows in another order give sums that differ in their last digits."""
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-9, atol=1e-12)
