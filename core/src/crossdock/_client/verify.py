"""The checks that read all of an object's data, and so do not run on a get."""

from __future__ import annotations

import contextlib

from crossdock._errors import ConversionError, CorruptObject, PluginError, name_subject, shortlist
from crossdock._kernel import active, progress
from crossdock._kernel.discovery import TABLES
from crossdock._node import Node, ObjectID
from crossdock._store import handles, names, reading
from crossdock._store.directory import Directory, ids_in
from crossdock._types import checks
from crossdock._types.describing import is_known
from crossdock._types.typenames import GLOBALS


class Verifier:
    """No framework is loaded, and nothing is unpickled."""

    def __init__(self, directory: Directory | None) -> None:
        self._directory = directory
        self._unknown: set[str] = set()

    def of_store(self) -> list[CorruptObject]:
        directory = self._directory
        assert directory is not None
        faults, ids = [], sorted({*ids_in(directory.objects), *ids_in(directory.retired)})
        with progress.shown("verifying"):
            advance = progress.counter("objects", len(ids))
            for object_id in ids:
                try:
                    self._of_object(directory, object_id)
                except CorruptObject as error:
                    name = names.name_at(f"{directory.objects}/{object_id}")
                    name_subject(error, object_id if name is None else f"{name!r} ({object_id})")
                    faults.append(CorruptObject(str(error)))  # a traceback would hold the object
                advance(1)
        return faults

    def _of_object(self, directory: Directory, object_id: ObjectID) -> None:
        if file := reading.open_live(directory, object_id) or reading.open_any(directory, object_id):
            with checks.verifying():
                self.of_node(handles.read_node(file, thorough=True))

    def of_node(self, node: Node) -> None:
        """Resolve every part whose type is known."""
        if is_known(node) and node.typename not in GLOBALS:  # whose resolver would join the partitions
            with contextlib.suppress(ConversionError, PluginError):  # such as a pickle, or a missing package
                active.resolve(node, active.default_resolver_context)
                return
        for member in node.members.values():
            if isinstance(member, Node):
                self.of_node(member)
            elif self._directory is None or self._directory.path_of(member.id) is None:
                raise CorruptObject(f"it refers to {member.id}, which is gone.")
        if not active.registry.is_known(node.typename):
            self._unknown.add(node.typename)
        with contextlib.suppress(ConversionError):
            active.kind_of(node).verify(node)

    def unchecked(self) -> list[str]:
        """The typenames whose structure nothing could check, since their plugin is not installed."""
        registry = active.registry
        owners = {each: each.partition("::")[0] for each in sorted(self._unknown)}
        return [
            each
            for each, name in owners.items()
            if not registry.knows(TABLES if name == "crossdock" else name)
        ]


def remark_on(unchecked: list[str]) -> str:
    plugin = (
        "the plugin 'tables'" if all(each.startswith("crossdock::") for each in unchecked) else "their plugin"
    )
    return f"of {shortlist(unchecked)}, only checksums and members were checked: {plugin} is not installed."


def verify_offsets(node: Node) -> None:
    """Check the parts of `node` whose bytes say where other bytes lie: a wrong one could crash its reader."""
    if (kind := active.kind_of(node)).defines("verify"):
        with checks.verifying(), contextlib.suppress(ConversionError):
            kind.verify(node)
    for member in node.members.values():
        verify_offsets(member.open())
