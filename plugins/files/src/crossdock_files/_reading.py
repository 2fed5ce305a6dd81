"""read and ingest."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import crossdock as cd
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
    """Read a file, folder, glob, URL or list of them into this process.

    Tables come as a `pyarrow.Table`, arrays as numpy's or scipy's, and LIBSVM as `(X, y)`. With
    `stream=True` the result is an iterator over blocks of rows. With `ignore_log=True`, the files of a Delta
    Lake table or its kin are read as they are, deleted rows too. The other options are the format's.
    """
    with contextlib.ExitStack() as cleanup:
        content = _open(cleanup.enter_context(_found(path, storage_options, ignore_log)), format, options)
        return _chunks(content, cleanup.pop_all()) if stream else content.load()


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
    """Store what `read` would give, block by block, and return its id.

    With `stream=True` it is stored as a stream, which others can read while it is written. Progress is shown
    if standard error is a terminal, or as `progress` says.
    """
    target = cd.connect(store) if store is None or isinstance(store, str | os.PathLike) else store
    is_shown = progress or (progress is None and sys.stderr is not None and sys.stderr.isatty())
    with (
        _found(path, storage_options, ignore_log) as files,
        _progress_bar(files) if is_shown else contextlib.nullcontext(),
    ):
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
    for file in files:
        file.refuse_start(_foreign.start_problem)
    chosen = chosen or _formats.of_files(files)
    function = chosen.function("open")
    content: Content = function(files, **_options.checked(function, options, f"reading {chosen.name}"))
    return content


def _chunks(content: Content, cleanup: contextlib.ExitStack) -> Iterator[Any]:
    with cleanup:
        yield from content.chunks()


@contextlib.contextmanager
def _found(path: Paths, storage_options: dict[str, Any] | None, ignore_log: bool) -> Iterator[list[File]]:
    files = find(path, storage_options, ignore_log)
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
def _progress_bar(files: list[File]) -> Iterator[None]:
    from tqdm import tqdm

    title = repr(base_name(files[0].name))[1:-1] if len(files) == 1 else f"{len(files)} files"
    total = sum(file.size for file in files)
    with tqdm(desc=title, total=total or None, unit="B", unit_scale=True, unit_divisor=1024) as bar:
        for file in files:
            file.on_progress = bar.update
        yield
        for file in files:
            file.reached(1)
