"""read and ingest."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import crossdock as cd
from crossdock import extend
from crossdock_files import _foreign, _formats, _options
from crossdock_files._content import Content
from crossdock_files._files import File
from crossdock_files._finding import Path, Paths, find
from crossdock_files._urls import base_name


def read(
    path: Paths,
    *,
    format: str | None = None,
    stream: bool = False,
    storage_options: dict[str, Any] | None = None,
    ignore_log: bool = False,
    **options: Any,
) -> Any:
    """Read `path`, which is a file, folder, glob, URL or list of them, into this process.

    Tables come as a `pyarrow.Table`, arrays as numpy's or scipy's, and LIBSVM as `(X, y)`. With `stream`,
    the result is an iterator over blocks of rows. The name tells the format, unless `format` is given:
    "lines" makes a row of each line, and "files" of each file. `storage_options` go to fsspec. With
    `ignore_log`, the files of a Delta Lake table or its kin are read as they are, deleted rows too.

    The other `options` are the format's, such as `columns=`, `types=`, `delimiter=` and `sheet=`.

    >>> import crossdock_files
    >>> crossdock_files.write({"zip": ["00123"], "price": [9.5]}, "sales.csv")
    >>> crossdock_files.read("sales.csv", columns=["zip"]).to_pydict()
    {'zip': ['00123']}
    """
    with contextlib.ExitStack() as cleanup:
        files = cleanup.enter_context(_found(path, format, storage_options, ignore_log))
        if stream:
            return _chunks(_open(files, format, options), cleanup.pop_all())
        with _progress(files, None):
            return _open(files, format, options).load()


def ingest(
    path: Paths,
    *,
    store: cd.Store | Path | None = None,
    name: str | None = None,
    format: str | None = None,
    stream: bool = False,
    progress: bool | None = None,
    storage_options: dict[str, Any] | None = None,
    ignore_log: bool = False,
    **options: Any,
) -> cd.ObjectID:
    """Store what `read` would give for `path`, block by block, as `name` in `store`. Returns its id.

    `format`, `storage_options`, `ignore_log` and the other `options` are those of `read`. With `stream`, it
    is stored as a stream, which others can read while it is written. A terminal or a notebook shows
    `progress`, unless that is False.

    >>> import crossdock_files
    >>> crossdock_files.write({"price": [9.5, 12.0]}, "sales.parquet")
    >>> _ = crossdock_files.ingest("sales.parquet", name="sales")
    >>> cd.get("sales").num_rows
    2
    """
    target = cd.connect(store) if store is None or isinstance(store, str | os.PathLike) else store
    with _found(path, format, storage_options, ignore_log) as files, _progress(files, progress):
        content = _open(files, format, options)
        if not stream:
            return content.put(target, name)
        chunks = content.chunks()
        first = next(chunks)  # most faults show here, before the stream takes the name from another object
        if not hasattr(first, "schema") and not (isinstance(first, np.ndarray) and first.ndim):
            raise files[0].error(
                "a stored stream holds tables or dense arrays of rows, and this is neither. Leave out "
                "stream=True, or choose one array with dataset=."
            )
        with target.stream(name) as writer:
            writer.write(first)
            del first
            for chunk in chunks:
                writer.write(chunk)
        return writer.id


def _open(files: list[File], format: str | None, options: dict[str, Any]) -> Content:
    chosen = None if format is None else _formats.named(format)
    for file in () if chosen and chosen.name == "files" else files:
        file.refuse_start(_foreign.start_problem)
    chosen = chosen or _formats.of_files(files)
    function = chosen.function("open")
    content: Content = function(files, **_options.checked(function, options, f"reading {chosen.name}"))
    return content


def _chunks(content: Content, cleanup: contextlib.ExitStack) -> Iterator[Any]:
    with cleanup:
        yield from content.chunks()


@contextlib.contextmanager
def _found(
    path: Paths, format: str | None, storage_options: dict[str, Any] | None, ignore_log: bool
) -> Iterator[list[File]]:
    files = find(path, format, storage_options, ignore_log)
    try:
        yield files
    except cd.CrossdockError:
        raise
    except MemoryError as error:
        raise files[0].too_large(error) from error
    finally:
        for file in files:
            file.close()


@contextlib.contextmanager
def _progress(files: list[File], wanted: bool | None) -> Iterator[None]:
    title = base_name(files[0].name) if len(files) == 1 else f"{len(files):,} files"
    with extend.progress.shown(f"reading {title}", wanted=wanted):
        advance = extend.progress.counter("", sum(file.size for file in files))
        for file in files:
            file.on_progress = advance
        yield
        for file in files:
            file.reached(1)
