"""update: the next version of a name, made from the present one, with no change lost between the two."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crossdock._client.arguments import check_name, check_reference
from crossdock._node import Handle, Node
from crossdock._store import changes, handles, reading
from crossdock._store.derived import only_builder
from crossdock._store.directory import digest
from crossdock._store.writing import Image

if TYPE_CHECKING:
    from crossdock._client.store import Store


def update(store: Store, name: str, change: Callable[[Node | None], Node | None]) -> Handle | None:
    """Publish `change(version)` under `name` in `store`, and return the Handle of the name's new version.

    `change` gets the stored Node, or None if there is none yet, and returns None to leave the name as it is.
    Updates of one name take turns, and no reader waits for them. If a put or delete comes between, `change`
    is called again.

    >>> def counted(version):
    ...     return cd.default_builder_context(1 if version is None else cd.convert(version) + 1)
    >>> [cd.get(cd.extend.update(cd.connect(), "count", counted)) for _ in range(2)]
    [1, 2]
    """
    check_reference(name)
    check_name(name)
    directory = store._directory
    # The swap alone keeps it right. Without turns, a slow change could lose to quick ones for ever.
    with only_builder(f"{directory.staging}/{digest(f'update {name}')}.lock"):
        while True:
            file = reading.open_live(directory, name)
            version = None if file is None else handles.read_node(file)
            if (node := change(version)) is None:
                return None if version is None else version.handle
            image = Image(handles.encode(node, directory), name)
            if swapped := changes.swap(directory, image, None if file is None else file.id):
                made = handles.hold(swapped[0])
                store._tell_keeper(swapped[1])
                return made
