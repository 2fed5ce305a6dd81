"""Parquet, Arrow IPC or ORC files as one table."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

import crossdock as cd
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import reason
from crossdock_files._files import File
from crossdock_files._formats.columnar.blocks import regrouped
from crossdock_files._row_ids import RowIds, row_ids
from crossdock_files._tables import Tables, require_columns, require_same_columns


class _Columnar(Tables[tuple[File, Any]]):
    declared = True
    title: str

    def __init__(
        self, files: Sequence[File], *, columns: Sequence[str] | None = None, block_size: int = 2 * BLOCK_SIZE
    ) -> None:
        super().__init__(files, columns)
        self._block_size = block_size
        self._row_ids: dict[File, RowIds] = {}
        self._schema = self._own_schema(files[0])
        for file in files[1:]:
            self._widen(file, self._own_schema(file))

    @abc.abstractmethod
    def _read_schema(self, file: File) -> Any: ...

    @abc.abstractmethod
    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]: ...

    def _count_rows(self, file: File) -> int:
        return sum(batch.num_rows for batch in self._read_batches(file, None))

    def pieces(self) -> Iterator[tuple[File, tuple[File, Any]]]:
        for file in self.files:
            with file.reading(self.title):
                ids, done = self._row_ids.get(file), 0
                stored = [name for name in self.columns or () if not ids or name != ids.name]
                for table in regrouped(self._read_batches(file, stored or None), self._block_size):
                    yield file, (file, ids.added(table, done) if ids else table)
                    done += table.num_rows
            file.reached(1)
        yield self.files[0], (self.files[0], self._schema.empty_table())

    def convert(self, piece: tuple[File, Any]) -> tuple[Any, object]:
        file, table = piece
        if table.schema.names != self._schema.names:
            table = table.select(self._schema.names)
        if table.schema.equals(self._schema):
            return table.replace_schema_metadata(self._schema.metadata), None
        arrays = []
        for field, array in zip(self._schema, table.columns, strict=True):
            try:
                arrays.append(array.cast(field.type))
            except pa.ArrowException as error:
                raise file.error(
                    f"column {field.name!r} does not fit {field.type}, which the other files need: "
                    f"{reason(error)}."
                ) from error
        return pa.Table.from_arrays(arrays, schema=self._schema), None

    def _own_schema(self, file: File) -> Any:
        with file.reading(self.title):
            schema = self._read_schema(file)
            ids = row_ids(schema, lambda: self._count_rows(file))
            if ids and (not self.columns or ids.name in self.columns):
                self._row_ids[file], schema = ids, ids.schema
        if not self.columns:
            return schema
        require_columns(file, self.columns, schema.names, "columns")
        return pa.schema(map(schema.field, self.columns), schema.metadata)

    def _widen(self, file: File, schema: Any) -> None:
        if schema.equals(self._schema):
            return
        require_same_columns(file, schema.names, self.files[0], self._schema.names)
        fields = []
        for ours in self._schema:
            theirs = schema.field(ours.name)
            try:
                both = [pa.schema([ours]), pa.schema([theirs])]
                fields += pa.unify_schemas(both, promote_options="permissive")
                if "decimal" in f"{ours.type}{theirs.type}" and "decimal" not in str(fields[-1].type):
                    raise pa.ArrowTypeError("a decimal would be rounded")  # and the cast would not object
            except pa.ArrowException as error:
                raise file.error(
                    f"column {ours.name!r} is {theirs.type} here, but {ours.type} in the files before. Leave "
                    "it out with columns=."
                ) from error
        self._schema = pa.schema(fields)  # the first file's metadata would describe other types


class _Parquet(_Columnar):
    title = "Parquet"

    def _open(self, file: File) -> Any:
        from pyarrow import parquet

        # With these settings, a row group of any size is read a page at a time.
        return parquet.ParquetFile(
            _opened(file), buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
        )

    def _read_schema(self, file: File) -> Any:
        return self._open(file).schema_arrow

    def _count_rows(self, file: File) -> int:
        return int(self._open(file).metadata.num_rows)

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        source = self._open(file)
        groups = source.metadata.num_row_groups
        for group in range(groups):
            total, done = source.metadata.row_group(group).num_rows, 0
            rows = self._rows_per_block(source.metadata.row_group(group))
            for batch in source.iter_batches(rows, [group], columns):
                done += batch.num_rows
                file.reached((group + done / max(1, total)) / groups)
                yield batch

    def _rows_per_block(self, group: Any) -> int:
        """The sizes that a file states are those of encoded values, which may be far smaller."""
        row_bytes = max(group.total_byte_size // max(1, group.num_rows), 8 * len(self._schema), 1)
        return min(max(1, self._block_size // row_bytes), 1 << 17)


class _Arrow(_Columnar):
    title = "Arrow IPC"
    _mapped = False

    def _open(self, file: File) -> Any:
        # A mapping costs no private memory, however large a batch is. But `read` must not depend on the file.
        source = _opened(file, mapped=self._mapped)
        is_file = source.read(6) == b"ARROW1"
        source.seek(0)
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source)

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        self._mapped = True
        return super().put(store, name)

    def _read_schema(self, file: File) -> Any:
        if file.head(4) == b"FEA1":
            raise ValueError("it is in the first Feather format. Write it again with pyarrow.feather")
        return self._open(file).schema

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        source = self._open(file)
        count = getattr(source, "num_record_batches", None)
        for at, batch in enumerate(source if count is None else map(source.get_batch, range(count))):
            batch.validate(full=True)  # Arrow trusts the offsets in the file
            file.reached(at / count if count else 0)
            yield batch


class _Orc(_Columnar):
    title = "ORC"

    def _read_schema(self, file: File) -> Any:
        from pyarrow import orc

        return orc.ORCFile(_opened(file)).schema

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        from pyarrow import orc

        source = orc.ORCFile(_opened(file))
        for stripe in range(source.nstripes):
            yield source.read_stripe(stripe, columns)
            file.reached((stripe + 1) / source.nstripes)


open_parquet, open_arrow, open_orc = _Parquet, _Arrow, _Orc


def _opened(file: File, mapped: bool = False) -> Any:
    path = os.fsencode(file.path)  # Arrow refuses a name that is not UTF-8, unless it is bytes
    return pa.memory_map(path) if mapped else pa.OSFile(path)
