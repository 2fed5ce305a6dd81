"""The keys that a name has taken. They lie in its version, so that rows and key appear in one step.

Each is a digest. The member `keys` has the latest in order, and `earlier keys` is a link to all the others.
"""

from __future__ import annotations

import hashlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock import ArgumentTypeError, Handle, Node
from crossdock.extend import Unsupported, build_tensor, checked, inline, tensor_part

if TYPE_CHECKING:
    from crossdock import Store

_LATEST, _EARLIER = "keys", "earlier keys"
_DIGEST = np.dtype("S16")


def digest_of(key: Any) -> Any:
    try:
        text = inline.dump_json(inline.encode(_plain(key)))
    except Unsupported as error:
        raise ArgumentTypeError(
            f"key= takes text, a number, a date or a path, or a tuple of those, not {error.args[0]}."
        ) from None
    return np.array(hashlib.sha256(text).digest()[: _DIGEST.itemsize], _DIGEST)


def _plain(key: Any) -> Any:
    """A retry may come with numpy's 7 in place of Python's, and a set in another order."""
    if isinstance(key, list | tuple):
        return tuple(map(_plain, key))
    if isinstance(key, dict):
        return {"dict": sorted(map(_plain, key.items()), key=repr)}
    if isinstance(key, set | frozenset):
        return {"set": sorted(map(_plain, key), key=repr)}
    if isinstance(key, np.generic) and key.dtype.kind not in "mM":
        return key.item()
    return int(key) if isinstance(key, float) and key.is_integer() else key


@checked
def _digests(node: Node, member: str) -> Any:
    return tensor_part(node, member) if member in node.members else np.empty(0, _DIGEST)


def has_taken(version: Node, digest: Any) -> bool:
    found = (_digests(version, member) for member in (_LATEST, _EARLIER))
    return any(each.searchsorted(digest) != each.searchsorted(digest, "right") for each in found)


def with_key(store: Store, version: Node | None, digest: Any) -> dict[str, Node | Handle]:
    """The members for the next version. The latest are written each time, so they are kept few."""
    members = {} if version is None else version.members
    kept = {member: members[member] for member in (_LATEST, _EARLIER) if member in members}
    if digest is None:
        return kept
    if version is None:
        return {_LATEST: build_tensor(digest[None])}
    latest = _digests(version, _LATEST)
    latest = np.insert(latest, latest.searchsorted(digest), digest)
    if len(latest) % 64 == 0 and len(latest) >= 2 * math.isqrt(len(earlier := _digests(version, _EARLIER))):
        return {_EARLIER: store.stage(np.insert(earlier, earlier.searchsorted(latest), latest))}
    return kept | {_LATEST: build_tensor(latest)}
