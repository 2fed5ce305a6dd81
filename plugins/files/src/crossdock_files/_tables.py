"""Tables, read in blocks on several threads, with one schema for all blocks of all files."""

from __future__ import annotations

import abc
import collections
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

import crossdock as cd
from crossdock_files._content import Content
from crossdock_files._files import File
from crossdock_files._row_ids import with_index

Piece = TypeVar("Piece")
Result = TypeVar("Result")

MOST_THREADS = 16


class Tables(Content, Generic[Piece]):
    """A text file's types are known only at its end. So each block is converted with the best guess so far,
    and those whose guess turns out wrong are read again. Guesses only widen, so this ends.
    """

    declared = False  # whether the files state their schema, so that no guess can be wrong

    def __init__(self, files: Sequence[File], columns: Sequence[str] | None) -> None:
        self.files = files
        self._keys = _folder_keys(files)
        self._order = columns
        self.index: Mapping[str, str | None] = {}  # for files whose schema cannot say so itself
        # Arrow decodes a binary format on threads of its own, and the store writes on several too.
        cores = min(pa.cpu_count(), MOST_THREADS)
        self._threads = max(1, cores // 2) if self.declared else cores
        self.columns: Sequence[str] | None = columns and [name for name in columns if name not in self._keys]

    @abc.abstractmethod
    def pieces(self) -> Iterator[tuple[File, Piece]]:
        """At least one unconverted block, and the same ones on every call."""

    @abc.abstractmethod
    def convert(self, file: File, piece: Piece, /) -> tuple[Any, object]:
        """A Table, and the guess that it was made with. This runs on several threads."""

    def guess(self) -> object:
        """The best guess so far."""
        return None

    def conclude(self) -> None:
        """Every block fits the guess. Raise if that leaves a doubt, or change the guess."""

    def load(self, spilled: bool = False) -> Any:
        return pa.concat_tables(self._collect(lambda table: table))

    def chunks(self) -> Iterator[Any]:
        if not self.declared:
            self._collect(lambda table: None)
        empty, any_rows = None, False
        for table, _ in in_threads(lambda item: self._table(*item), self.pieces(), self._threads):
            if table.num_rows:
                any_rows = True
                yield table
            else:
                empty = table
        if not any_rows:
            yield empty

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        handles = self._collect(store.stage)
        pa.default_memory_pool().release_unused()  # or the process would keep the memory of several blocks
        if len(handles) == len(self.files) == 1:
            return store.put(handles[0].open(), name=name)
        return store.assemble(handles, name=name)

    def _collect(self, keep: Callable[[Any], Result]) -> list[Result]:
        """What `keep` makes of each block that has rows."""
        kept: dict[Any, tuple[object, int, Result]] = {}
        try:
            self._fill(kept, keep)
            blocks = [kept[index] for index in sorted(kept)]
            return [result for _, rows, result in blocks if rows] or [blocks[0][2]]
        finally:
            kept.clear()  # a traceback, which a notebook keeps, must not hold the blocks

    def _fill(self, kept: dict[Any, tuple[object, int, Result]], keep: Callable[[Any], Result]) -> None:
        def work(item: tuple[int, tuple[File, Piece]]) -> None:
            table, guess = self._table(*item[1])
            kept[item[0]] = guess, table.num_rows, keep(table)

        todo: Iterable[tuple[int, tuple[File, Piece]]] = enumerate(self.pieces())
        while True:
            for _ in in_threads(work, todo, self._threads):
                pass
            if not (stale := self._stale(kept)):
                self.conclude()
                stale = self._stale(kept)
            if not stale:
                return
            for index in stale:
                del kept[index]
            again = itertools.islice(enumerate(self.pieces()), max(stale) + 1)
            todo = (item for item in again if item[0] not in kept)

    def _stale(self, kept: Mapping[int, tuple[object, int, Any]]) -> list[int]:
        best = self.guess()
        return [index for index, (guess, _, _) in kept.items() if guess != best]

    def _table(self, file: File, piece: Piece) -> tuple[Any, object]:
        table, guess = self.convert(file, piece)
        for key, type in self._keys.items():
            if key not in table.column_names:
                value = pa.scalar(file.keys.get(key), pa.string()).cast(type)
                table = table.append_column(key, pa.repeat(value, table.num_rows))
        if self._order is not None:
            present = set(table.schema.names)
            table = table.select([name for name in self._order if name in present])
        elif self.index:
            table = with_index(table, self.index)
        return table, guess


def require_columns(file: File, wanted: Iterable[str], names: Sequence[str], option: str) -> None:
    known = set(names)
    for name in wanted:
        if name not in known:
            raise file.error(
                f"there is no column {name!r}, which {option}= names.{cd.did_you_mean(str(name), names)} "
                f"Its columns: {cd.shortlist(names)}."
            )


def joined_columns(found: Mapping[File, Sequence[str]], wanted: Sequence[str] | None) -> list[str]:
    """The columns of one table from files that have these. A column is null where a file lacks it.

    Unless they are named, one file must have them all. Otherwise a column was renamed, or the files are
    different tables.
    """
    widest = max(found, key=lambda file: len(found[file]))
    if wanted:
        every = dict.fromkeys(name for names in found.values() for name in names)
        require_columns(widest, wanted, list(every), "columns")
    names = list(wanted or found[widest])
    known = set(names)
    for file, own in found.items():
        if known.isdisjoint(own) and wanted:
            require_columns(file, names, own, "columns")
        if not wanted and (odd := [name for name in own if name not in known]):
            raise file.error(
                f"its columns are not those of {widest.name!r}: only one of them has "
                f"{cd.shortlist([*odd, *sorted(known.difference(own))])}. If the files are one table, name "
                "the columns that you want with columns=."
            )
        if twice := sorted(known.difference(own) & file.keys.keys()):
            raise file.error(
                f"{twice[0]!r} is the name of its folder, but a column in {widest.name!r}. Name it in "
                "columns= to take it from the folders alone."
            )
    return names


def arrow_types(types: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `types=` option, whose values are Arrow, numpy or Python types, or their names."""
    found = {name: _arrow_type(name, type) for name, type in (types or {}).items()}
    for name, type in found.items():
        if pa.types.is_nested(type) or pa.types.is_null(type) or pa.types.is_duration(type):
            raise cd.ArgumentValueError(
                f"types= gives column {name!r} the type {type}, which text cannot be read as."
            )
    return found


def _arrow_type(column: str, type: Any) -> Any:
    if isinstance(type, pa.DataType):
        return type
    if type is str or type == "text":
        return pa.string()
    if type == "category":
        return pa.dictionary(pa.int32(), pa.string())
    try:
        if isinstance(type, str):
            if zoned := re.fullmatch(r"timestamp\[(\w+), ?tz=(.+)\]", type):  # as Arrow prints it
                return pa.timestamp(zoned[1], zoned[2])
            return pa.type_for_alias({"float": "float64", "int": "int64", "date": "date32"}.get(type, type))
        return pa.from_numpy_dtype(np.dtype(type))
    except (TypeError, ValueError, NotImplementedError):
        raise cd.ArgumentValueError(
            f"types= gives column {column!r} the unknown type {type!r}. Use an Arrow type, or a name such as "
            "'string', 'int32', 'float32', 'bool', 'date', 'timestamp[ms]' or 'category'."
        ) from None


def _folder_keys(files: Sequence[File]) -> dict[str, Any]:
    """The columns that folders such as year=2024 stand for, and their types."""
    types = {}
    for key in dict.fromkeys(key for file in files for key in file.keys):
        values = [value for file in files if (value := file.keys.get(key)) is not None]
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values)
        types[key] = pa.int64() if whole else pa.string()
    return types


def in_threads(work: Callable[[Piece], Result], items: Iterable[Piece], threads: int) -> Iterator[Result]:
    """Like `map`, with only a few items in flight."""
    running: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(threads, "crossdock-files") as pool:
        for item in items:
            try:
                running.append(pool.submit(work, item))
            except RuntimeError:  # a pool takes no work once the main thread has ended
                running.append(Future())
                running[-1].set_result(work(item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
