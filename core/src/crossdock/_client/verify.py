"""The checks that read all of an object's data, and so do not run on a get."""

from __future__ import annotations

import contextlib

from crossdock._errors import ConversionError, CorruptObject, name_subject
from crossdock._kernel import active
from crossdock._node import Node, ObjectID
from crossdock._store import handles, names, reading
from crossdock._store.directory import Directory, ids_in
from crossdock._types import checks


def verify(directory: Directory) -> list[CorruptObject]:
    faults = []
    for object_id in sorted({*ids_in(directory.objects), *ids_in(directory.retired)}):
        try:
            _verify_object(directory, object_id)
        except CorruptObject as error:
            name = names.name_at(f"{directory.objects}/{object_id}")
            name_subject(error, object_id if name is None else f"{name!r} ({object_id})")
            faults.append(CorruptObject(str(error)))  # without the traceback, which would hold the object
    return faults


def _verify_object(directory: Directory, object_id: ObjectID) -> None:
    if file := reading.open_live(directory, object_id) or reading.open_any(directory, object_id):
        with checks.verifying():
            _verify_node(directory, handles.read_node(file, thorough=True))


def _verify_node(directory: Directory, node: Node) -> None:
    """Resolve every part that is built in. No plugin is loaded, and nothing is unpickled."""
    if is_built_in(node):
        with contextlib.suppress(ConversionError):  # such as a pickle, or a package that is missing here
            active.resolve(node, active.default_resolver_context, None, False, {})
            return
    for member in node.members.values():
        if isinstance(member, Node):
            _verify_node(directory, member)
        elif directory.path_of(member.id) is None:
            raise CorruptObject(f"it refers to {member.id}, which is gone.")


def is_built_in(node: Node) -> bool:
    members, known = node.members.values(), active.registry.built_in_typenames
    return node.typename in known and all(isinstance(m, Node) and is_built_in(m) for m in members)
