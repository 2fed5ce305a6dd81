"""One schema for files that each state their own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from crossdock_files._arrow import with_fields
from crossdock_files._files import File

_EXTENSION = b"ARROW:extension:name"


def without_foreign_types(schema: Any) -> Any:
    """Hugging Face's Array2D and its kin are lists of lists, but turn into types of their own, which no
    framework knows, in any process that has imported `datasets`.
    """

    def plain(field: Any) -> Any:
        noted = (field.metadata or {}).get(_EXTENSION, b"").decode(errors="replace")
        if getattr(field.type, "extension_name", noted).startswith("datasets."):
            return field.with_type(getattr(field.type, "storage_type", field.type)).remove_metadata()
        return field

    return with_fields(schema, plain) if b"datasets." in schema.serialize().to_pybytes() else schema


def joined(found: Mapping[File, Any], names: list[str], chosen: bool) -> Any:
    """The columns `names`, of types that are wide enough for every file."""
    first = next(iter(found.values()))
    if not chosen and all(schema.equals(first) for schema in found.values()):
        return first
    fields: dict[str, Any] = dict.fromkeys(names)
    gaps, before = set(), None
    for file, schema in found.items():
        if before is not None and schema.equals(before):
            continue
        before = schema
        for name, ours in fields.items():
            places = schema.get_all_field_indices(name)
            if len(places) > 1:
                raise file.error(f"it has {len(places)} columns named {name!r}.")
            if not places:
                gaps.add(name)
            else:
                fields[name] = _wider(file, ours, schema.field(places[0]))
    whole = pa.schema(
        [field.with_nullable(True) if name in gaps else field for name, field in fields.items()]
    )
    # The first file's metadata would describe other types.
    alike = not gaps and all(field.equals(first.field(field.name)) for field in whole)
    return whole.with_metadata(first.metadata) if alike and first.metadata else whole


def _wider(file: File, ours: Any, theirs: Any) -> Any:
    if ours is None or ours.equals(theirs):
        return ours or theirs
    try:
        (field,) = pa.unify_schemas([pa.schema([ours]), pa.schema([theirs])], promote_options="permissive")
        if "decimal" in f"{ours.type}{theirs.type}" and "decimal" not in str(field.type):
            raise pa.ArrowTypeError("a decimal would be rounded")  # and the cast would not object
    except pa.ArrowException as error:
        raise file.error(
            f"column {ours.name!r} is {theirs.type} here, but {ours.type} in the files before. Leave it out "
            "with columns=."
        ) from error
    return field
