"""Parquet, also as the files of a Delta table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crossdock_files._files import File
from crossdock_files._formats.columnar.reader import Columnar, Run, opened
from crossdock_files._tables import MOST_THREADS, in_threads

_MOST_ROWS = 1 << 17
_MOST_CODED = 4 << 20  # bytes of a column in a row group. Each batch gets a copy of all its values so far
_MOST_RUN = 256 << 20  # bytes that one thread reads, and for which an error or Ctrl-C may have to wait
_MICROSECONDS = 2**63 // 1000  # around 1970 that nanoseconds can count: the years 1678 to 2262


class _Parquet(Columnar):
    title = "Parquet"
    _unit = "ns"  # of INT96 timestamps, which Spark and Hive write

    def _open(self, file: File, unit: str | None = None, **options: Any) -> Any:
        from pyarrow import parquet

        # With these settings, a row group of any size is read a page at a time.
        return parquet.ParquetFile(
            opened(file),
            buffer_size=1 << 16,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=unit or ("us" if file.entry else self._unit),
            **options,
        )

    def _prepare(self) -> None:
        """Arrow wraps an INT96 that nanoseconds cannot hold into another century, and files do not say
        whether they have one.
        """
        self._known_cuts: dict[File, list[tuple[range, int]]] = {}
        distant = self._first_int96(lambda file, path: any(map(_is_distant, self._counts(file, path, "us"))))
        if distant is None:
            return
        self._unit = "us"

        def has_nanoseconds(file: File, path: str) -> bool:
            both = zip(self._counts(file, path, "us"), self._counts(file, path, "ns"), strict=True)
            return any((coarse * 1000 != fine).any() for coarse, fine in both)  # both sides wrap alike

        if fine := self._first_int96(has_nanoseconds):
            raise fine[0].error(
                f"column {fine[1]!r} has times to the nanosecond, and {distant[1]!r} in "
                f"{distant[0].name!r} has some outside the years 1678 to 2262. No one unit holds both: read "
                "them apart, with columns=."
            )

    def _first_int96(self, test: Callable[[File, str], bool]) -> tuple[File, str] | None:
        for file in self.files:
            with file.reading(self.title):
                for leaf in () if file.entry else self._open(file).schema:
                    if leaf.physical_type == "INT96" and self._is_wanted(leaf.path) and test(file, leaf.path):
                        return file, leaf.path
        return None

    def _is_wanted(self, path: str) -> bool:
        return not self.columns or any(f"{path}.".startswith(f"{name}.") for name in self.columns)

    def _counts(self, file: File, path: str, unit: str) -> Iterator[NDArray[np.int64]]:
        for batch in self._open(file, unit).iter_batches(_MOST_ROWS, columns=[path]):
            for column in batch.columns:
                yield from _timestamps(column)

    def _read_schema(self, file: File) -> Any:
        return file.entry.schema if file.entry else self._open(file).schema_arrow

    def _count_rows(self, file: File) -> int:
        return int(self._open(file).metadata.num_rows)

    def _fill(self, kept: dict[Any, tuple[object, int, Any]], keep: Callable[[Any], Any]) -> None:
        """Each thread takes its own row groups. Arrow's threads wait for each other, and keep memory."""

        def work(item: tuple[int, Run]) -> None:
            for at, piece in enumerate(self._pieces_of(item[1])):
                table, guess = self._table(*piece)
                kept[item[0], at] = guess, table.num_rows, keep(table)
                del table

        threads = min(pa.cpu_count(), MOST_THREADS)
        sizes = [nbytes for file in self.files for _, nbytes in self._cuts(file)]
        if len(sizes) >= threads and max(sizes) <= _MOST_RUN:
            for _ in in_threads(work, enumerate(self._runs(use_threads=False)), threads):
                pass
        if not kept:
            super()._fill(kept, keep)

    def _cuts(self, file: File) -> list[tuple[range, int]]:
        """Runs of row groups that fill a few blocks, with their sizes. Delta Lake counts rows by file."""
        if file not in self._known_cuts:
            with file.reading(self.title):
                metadata, start, decoded, stated = self._open(file).metadata, 0, 0, 0
            cuts, width = [], len(self._stored[file]) or metadata.num_columns
            for stop, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups)), 1):
                decoded, stated = decoded + 8 * width * group.num_rows, stated + group.total_byte_size
                is_full = decoded >= 2 * self._block_size or stated >= _MOST_RUN // 2
                if stop == metadata.num_row_groups or (is_full and not file.entry):
                    cuts.append((range(start, stop), max(decoded, stated)))
                    start, decoded, stated = stop, 0, 0
            self._known_cuts[file] = cuts
        return self._known_cuts[file]

    def _runs(self, use_threads: bool = True) -> Iterator[Run]:
        for file in self.files:
            with file.reading(self.title):
                metadata, done = self._open(file).metadata, 0
            for groups, _ in self._cuts(file):
                columns = self._stored[file] or None
                yield Run(file, done, self._of_groups(file, columns, metadata, groups, done, use_threads))
                done += sum(metadata.row_group(group).num_rows for group in groups)

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        metadata = self._open(file).metadata
        return self._of_groups(file, columns, metadata, range(metadata.num_row_groups), 0, True)

    def _of_groups(
        self,
        file: File,
        columns: list[str] | None,
        metadata: Any,
        groups: range,
        done: int,
        use_threads: bool,
    ) -> Iterator[Any]:
        entry = file.entry
        source = self._open(
            file, metadata=metadata, read_dictionary=None if entry else self._coded(metadata, groups)
        )
        stored = entry.stored_names(columns) if entry else columns
        width = len(stored) if stored else metadata.num_columns
        for group in groups:
            rows = self._rows_per_block(metadata.row_group(group), width)
            for batch in source.iter_batches(rows, [group], stored, use_threads=use_threads):
                yield entry.rows(batch, done, columns) if entry else batch
                done += batch.num_rows
                file.reached(done / max(1, metadata.num_rows))

    def _coded(self, metadata: Any, groups: range) -> list[str]:
        """The categories that can be read as the file has them, without making their text for each row."""
        wanted = {name for name, type in self._types.items() if pa.types.is_dictionary(type)}
        return [
            leaf.path
            for at, leaf in enumerate(metadata.schema if wanted else ())
            if leaf.path in wanted
            and leaf.path == leaf.name
            and all(
                metadata.row_group(group).column(at).total_uncompressed_size <= _MOST_CODED
                for group in groups
            )
        ]

    def _rows_per_block(self, group: Any, width: int) -> int:
        """The sizes that a file states are those of encoded values, which may be far smaller."""
        row_bytes = max(group.total_byte_size // max(1, group.num_rows), 8 * width, 1)
        return int(min(max(1, self._block_size // row_bytes), _MOST_ROWS))


open_parquet = _Parquet


def _is_distant(microseconds: NDArray[np.int64]) -> bool:
    return bool((np.abs(microseconds) >= _MICROSECONDS).any())


def _timestamps(array: Any) -> Iterator[NDArray[np.int64]]:
    """The times in a column, at any depth."""
    if pa.types.is_timestamp(array.type):
        yield array.drop_null().cast(pa.int64()).to_numpy()
    elif pa.types.is_struct(array.type):
        for inner in array.flatten():
            yield from _timestamps(inner)
    elif pa.types.is_nested(array.type):
        yield from _timestamps(array.values)
    elif pa.types.is_dictionary(array.type):
        yield from _timestamps(array.dictionary)
