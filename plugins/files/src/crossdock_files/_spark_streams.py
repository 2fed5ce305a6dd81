"""The log of a Spark stream's output. A batch that failed leaves its files, but no entry."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import urllib.parse
from collections.abc import Collection, Iterator

from crossdock_files._files import File
from crossdock_files._places import Place

_REMEDY = "To read all its files, also those of failed batches, pass ignore_log=True."


def files(place: Place, root: str, only: Collection[str] | None) -> dict[str, File]:
    """The files that count by their paths, or those of them that are in `only`."""
    table, found = File(place.shown(root), 0), {}
    for relative in _committed(place, root):
        path = os.path.join(root, relative)
        if only is None or path in only:
            try:
                found[path] = place.file(path)
            except FileNotFoundError:
                raise table.error(
                    f"the log of this Spark stream lists {relative!r}, which is missing. {_REMEDY}"
                ) from None
    if not found:
        raise table.error(
            f"the log of this Spark stream lists none of the files that were asked for. {_REMEDY}"
        )
    return found


def _committed(place: Place, root: str) -> set[str]:
    """The files that count, by their paths inside `root`."""
    folder, logs = os.path.join(root, "_spark_metadata"), {}
    for path, _ in place.entries(folder):
        if batch := re.fullmatch(r"(\d+)(\.compact)?", os.path.basename(path)):
            logs[int(batch[1]), bool(batch[2])] = path
    # A compact log repeats all before it.
    first = max((key for key in logs if key[1]), default=(0, False))
    keys = sorted(key for key in logs if key >= first)
    for expected, (number, _) in enumerate(keys, first[0]):
        if number != expected:
            raise File(place.shown(folder), 0).error(
                f"this log of a Spark stream lacks batch {expected}. {_REMEDY}"
            )
    actions = dict(entry for key in keys for entry in _entries(place.file(logs[key])))
    return {_inside(path, os.path.basename(root)) for path, action in actions.items() if action == "add"}


def _inside(path: str, top: str) -> str:
    """The log has whole URLs, and the folder may have moved since. Its own folders are named key=value."""
    *folders, name = path.split("/")
    keys = itertools.takewhile(lambda folder: "=" in folder and folder != top, reversed(folders))
    return "/".join([*reversed(list(keys)), name])


def _entries(file: File) -> Iterator[tuple[str, str]]:
    with contextlib.closing(file), file.reading("the log of a Spark stream"), open(file.path, "rb") as lines:
        if (version := lines.readline().strip()) != b"v1":
            raise ValueError(f"its version {version[:20]!r} is unknown")
        for entry in map(json.loads, filter(bytes.strip, lines)):
            yield urllib.parse.unquote(entry["path"]), entry["action"]
