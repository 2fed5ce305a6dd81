"""Files that state their schema, as one table."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

import crossdock as cd
from crossdock_files._arrow import no_rows, regrouped
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import reason
from crossdock_files._files import File
from crossdock_files._formats.columnar import casts, schemas
from crossdock_files._formats.columnar.vectors import Vectors
from crossdock_files._row_ids import RowIds, row_ids
from crossdock_files._tables import Tables, arrow_types, joined_columns, require_columns

_Piece = tuple[int, list[Any]]  # the number of its first row in its file, and its batches


class Run(NamedTuple):
    """Rows of one file that can be read by themselves."""

    file: File
    first_row: int
    batches: Iterator[Any]


class Columnar(Tables[_Piece]):
    declared = True
    title: str

    def __init__(
        self,
        files: Sequence[File],
        *,
        columns: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        unpack: bool | None = None,
        block_size: int | None = None,
    ) -> None:
        super().__init__(files, columns)
        self._block_size = block_size or 2 * BLOCK_SIZE
        # Storing a partition has a fixed cost of about as much as decoding 2 MiB.
        self._partition_size = block_size or 4 * BLOCK_SIZE
        self._row_ids: dict[File, RowIds] = {}
        self._stored: dict[File, list[str]] = {}  # which of `columns` each file has
        self._types = arrow_types(types)
        self._vectors = Vectors(unpack, self._block_size)
        self._prepare()
        found = {file: self._own_schema(file) for file in files}
        names = joined_columns({file: schema.names for file, schema in found.items()}, self.columns)
        self._schema = schemas.joined(found, names, chosen=bool(self.columns))
        if self._types:
            every = dict.fromkeys(name for schema in found.values() for name in schema.names)
            require_columns(files[0], self._types, list(every), "types")
            self._schema = casts.retyped(files[0], self._schema, self._types)

    @abc.abstractmethod
    def _read_schema(self, file: File) -> Any: ...

    @abc.abstractmethod
    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]: ...

    def _prepare(self) -> None:
        """Decide what must be alike for all files, before any schema is read."""

    def _count_rows(self, file: File) -> int:
        return sum(batch.num_rows for batch in self._read_batches(file, None))

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        self._block_size = self._partition_size
        return super().put(store, name)

    def pieces(self) -> Iterator[tuple[File, _Piece]]:
        for run in self._runs():
            yield from self._pieces_of(run)
        yield self.files[0], (0, [])

    def _runs(self) -> Iterator[Run]:
        for file in self.files:
            yield Run(file, 0, self._read_batches(file, self._stored[file] or None))
            file.reached(1)

    def _pieces_of(self, run: Run) -> Iterator[tuple[File, _Piece]]:
        file, done, batches = run
        with file.reading(self.title):
            for block in regrouped(self._vectors.unpacked(file, batches), self._block_size):
                first_row, done = done, done + sum(map(len, block))
                file.require_unchanged()
                yield file, (first_row, block)

    def convert(self, file: File, piece: _Piece) -> tuple[Any, object]:
        first_row, batches = piece
        if not batches:
            return no_rows(self._schema), None
        with file.reading(self.title):
            table = pa.Table.from_batches(batches)
            batches.clear()  # or the generators that passed it on would hold it while the next is read
            if ids := self._row_ids.get(file):
                table = ids.added(table, first_row)
        table = table.replace_schema_metadata(self._schema.metadata)
        if table.schema.equals(self._schema, check_metadata=True):
            return table, None
        if table.schema.names == self._schema.names:  # in which one may occur twice
            columns = table.columns
        else:
            present = dict(zip(table.schema.names, table.columns, strict=True))
            columns = [present.get(name) for name in self._schema.names]
        arrays = []
        for field, array in zip(self._schema, columns, strict=True):
            try:
                arrays.append(
                    pa.nulls(len(table), field.type) if array is None else casts.cast(array, field.type)
                )
            except pa.ArrowException as error:
                why = "types= asks for" if field.name in self._types else "the other files need"
                raise file.error(
                    f"column {field.name!r} does not fit {field.type}, which {why}: {reason(error)}."
                ) from error
        return pa.Table.from_arrays(arrays, schema=self._schema), None

    def _own_schema(self, file: File) -> Any:
        with file.reading(self.title):
            schema = self._read_schema(file)
            self._stored[file] = [name for name in self.columns or () if schema.get_all_field_indices(name)]
            ids = row_ids(schema, lambda: self._count_rows(file))
            if ids and (not self.columns or ids.name in self.columns):
                self._row_ids[file], schema = ids, ids.schema
            schema = self._vectors.schema(schema, self.columns, lambda name: self._read_batches(file, [name]))
            return schemas.without_foreign_types(schema)


def opened(file: File, mapped: bool = False) -> Any:
    path = os.fsencode(file.path)  # Arrow refuses a name that is not UTF-8, unless it is bytes
    return pa.memory_map(path) if mapped else pa.OSFile(path)
