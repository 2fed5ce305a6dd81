"""The checks that read all of an object's data, and so do not run on a get."""

from __future__ import annotations

import contextlib

from crossdock._errors import ConversionError, CorruptObject, name_subject
from crossdock._kernel import active
from crossdock._node import Node, ObjectID
from crossdock._store import handles, names, progress, reading
from crossdock._store.directory import Directory, ids_in
from crossdock._types import checks
from crossdock._types.typenames import GLOBALS, VIEW

_WITH_OFFSETS = {
    f"crossdock::{name}" for name in ("Table", "RecordBatch", "Array", "ChunkedArray", "SparseMatrix")
}


def verify(directory: Directory) -> list[CorruptObject]:
    faults, ids = [], sorted({*ids_in(directory.objects), *ids_in(directory.retired)})
    with progress.shown("verifying") as line:
        for number, object_id in enumerate(ids, 1):
            line.title = f"verifying object {number:,} of {len(ids):,}"
            line.show()
            try:
                _verify_object(directory, object_id)
            except CorruptObject as error:
                name = names.name_at(f"{directory.objects}/{object_id}")
                name_subject(error, object_id if name is None else f"{name!r} ({object_id})")
                faults.append(CorruptObject(str(error)))  # a traceback would hold the object
    return faults


def _verify_object(directory: Directory, object_id: ObjectID) -> None:
    if file := reading.open_live(directory, object_id) or reading.open_any(directory, object_id):
        with checks.verifying():
            verify_node(directory, handles.read_node(file, thorough=True))


def verify_node(directory: Directory | None, node: Node) -> None:
    """Resolve every part that is built in. No plugin is loaded, and nothing is unpickled."""
    if is_built_in(node) and node.typename not in GLOBALS:  # whose resolver would join the partitions
        with contextlib.suppress(ConversionError):  # such as a pickle, or a package that is missing here
            active.resolve(node, active.default_resolver_context)
            return
    for member in node.members.values():
        if isinstance(member, Node):
            verify_node(directory, member)
        elif directory is None or directory.path_of(member.id) is None:
            raise CorruptObject(f"it refers to {member.id}, which is gone.")
    if node.typename == VIEW:
        from crossdock._types.views.view import View

        _ = View(node).rows


def verify_offsets(node: Node) -> None:
    """Check the parts of `node` whose bytes say where other bytes lie: a wrong one could crash its reader."""
    if node.typename in _WITH_OFFSETS:
        with checks.verifying(), contextlib.suppress(ConversionError):  # scipy may be missing
            active.resolve(node, active.default_resolver_context)
    for member in node.members.values():
        verify_offsets(member.open())


def is_built_in(node: Node) -> bool:
    members, known = node.members.values(), active.registry.built_in_typenames
    return node.typename in known and all(isinstance(m, Node) and is_built_in(m) for m in members)
