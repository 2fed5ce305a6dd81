"""Delta Lake tables. `deltalake` reads the log, and the files that it lists are read like any Parquet."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import urllib.parse
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

import crossdock as cd
from crossdock_files import _extras
from crossdock_files._arrow import with_fields
from crossdock_files._delta_entry import Entry
from crossdock_files._files import File
from crossdock_files._places import Place, Remote

# A table may be read only by those who know every feature that its log demands.
_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
_FEATURES |= {"typeWidening", "typeWidening-preview", "variantType", "variantType-preview"}


def files(place: Place, root: str, only: Collection[str] | None) -> dict[str, File]:
    """The current files of a table by their paths, or those of them that are in `only`."""
    table = File(place.shown(root), 0, _write_no_rows)
    _extras.require(
        "delta", f"{table.name!r} is a Delta Lake table, whose folder also holds deleted rows. It"
    )
    with table.reading("a Delta Lake table"), _on_disk(place, root) as folder:
        entries, table.entry = _read_log(table, folder)
    found = {}
    for relative, entry in entries.items():
        path = os.path.join(root, relative.removeprefix(f"{table.name}/"))
        if re.match(r"\w+:/", relative) and not relative.startswith(f"{table.name}/"):
            raise table.error("this Delta Lake table is a shallow clone. Read the table that has its files.")
        if only is None or path in only:
            try:
                found[path] = place.file(path)
            except FileNotFoundError:
                raise table.error(f"its Delta Lake log lists {relative!r}, which is missing.") from None
            found[path].entry = entry
    if only is not None and not found:
        raise table.error(
            "the log of this Delta Lake table lists none of the files that were asked for, so their rows are "
            "deleted or were never part of it. To read them all the same, pass ignore_log=True."
        )
    return found or {root: table}


def _read_log(table: File, folder: str) -> tuple[dict[str, Entry], Entry]:
    """An entry for each current file, and one that has only the schema."""
    from deltalake import DeltaTable

    log = DeltaTable(folder)
    features = set(log.protocol().reader_features or ())
    mapping = log.metadata().configuration.get("delta.columnMapping.mode", "none")
    if unknown := sorted(features - _FEATURES) + ["column mapping by id"] * (mapping == "id"):
        raise table.error(
            f"this Delta Lake table uses {cd.shortlist(unknown)}, which crossdock cannot read. Read it with "
            "deltalake or Spark, and put the result."
        )

    def as_stored(field: Any) -> Any:
        name = (field.metadata or {}).get(b"delta.columnMapping.physicalName") if mapping == "name" else None
        return field.with_name(name.decode() if name else field.name).remove_metadata()

    declared = pa.schema(log.schema().to_arrow())
    bare = Entry(with_fields(declared, pa.Field.remove_metadata), with_fields(declared, as_stored), {}, None)
    kept = {}
    for batch in (
        pa.RecordBatchReader.from_stream(log.deletion_vectors()) if "deletionVectors" in features else ()
    ):
        for url, rows in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            path = urllib.parse.unquote(urllib.parse.urlsplit(url).path)
            kept[os.path.relpath(path, folder)] = rows.values
    actions, keys, entries = pa.table(log.get_add_actions()), log.metadata().partition_columns, {}
    for at, path in enumerate(map(urllib.parse.unquote, actions["path"].to_pylist())):
        partition = {key: actions["partition"][at][key] for key in keys}
        entries[path] = bare._replace(partition=partition, kept=kept.pop(path, None))
    if kept:
        raise ValueError(f"rows are deleted from {next(iter(kept))!r}, which is not one of its own files")
    return entries, bare


@contextlib.contextmanager
def _on_disk(place: Place, root: str) -> Iterator[str]:
    """A remote log is copied, so that fsspec and its storage_options= serve for the whole table."""
    if not isinstance(place, Remote):
        yield root
        return
    with tempfile.TemporaryDirectory(prefix="crossdock-") as folder:
        log, start = os.path.join(root, "_delta_log"), 0
        if place.is_one_file(note := f"{log}/_last_checkpoint"):
            place.download(note, copy := f"{folder}/_checkpoint")
            with open(copy, "rb") as file:
                start = json.load(file)["version"]
        for path in [*place.below(log, hidden=True), *place.matching(root, "**/deletion_vector_*.bin")]:
            version = re.match(r"(\d{20})\.", os.path.basename(path))
            if not path.endswith(".crc") and (version is None or int(version[1]) >= start):
                copy = os.path.join(folder, path[len(root) :].lstrip("/"))
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                place.download(path, copy)
        yield os.path.realpath(folder)


def _write_no_rows(path: str) -> None:
    from pyarrow import parquet

    parquet.write_table(pa.table({}), path)
