"""Lines that may not be the rows that they seem to be. Each is an error that names its option."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from crossdock_files._errors import shown
from crossdock_files._files import File
from crossdock_files._formats.csv.dialect import Dialect
from crossdock_files._text import Block, count_lines

_TOTAL = re.compile(
    rb'[\s",;|]*(grand )?(totals?|totaal|totale|sum|summe|gesamt):?"?[,;\t|].*\d', re.IGNORECASE
)


class EmptyRows:
    """A spreadsheet's gap and a program's row of nulls look alike. Below all data, neither moves a row."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files, self._positions = files, {file: at for at, file in enumerate(files)}
        self._empty: set[tuple[int, int]] = set()
        self._filled: set[tuple[int, int]] = set()

    def note(self, file: File, line: int, *, empty: bool) -> None:
        (self._empty if empty else self._filled).add((self._positions[file], line))

    def refuse_above_data(self) -> None:
        if self._empty and self._filled and (first := min(self._empty)) < max(self._filled):
            raise self._files[first[0]].error(
                "the row is empty, and more data follows. Pass keep_empty_rows=True if it is a row of nulls, "
                "or keep_empty_rows=False if it is only a gap. For notes below the data, see skip_footer=.",
                first[1],
            )


def refusing_totals(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same blocks, and then an error if their last row looks like totals."""
    filled, last = None, None
    for block in blocks:
        filled = block if re.search(rb"[^\s,;|]", block.data) else filled
        last = block if block.data and not block.data.isspace() else last
        yield block
    if filled is None or last is None:
        return
    end = len(filled.data.rstrip(b" \t\r\n,;|"))
    start = max(filled.data.rfind(b"\n", 0, end), filled.data.rfind(b"\r", 0, end)) + 1
    count = last.line_at(len(last.data.rstrip())) - (line := filled.line_at(start)) + 1
    refuse_totals(filled.file, filled.data[start:end], line, count)


def refuse_totals(file: File, last_row: bytes, line: int, count: int) -> None:
    if _TOTAL.match(last_row):
        raise file.error(
            f"{shown(last_row)} looks like totals. Pass skip_footer={count} to drop it, or skip_footer=0 if "
            "it is data.",
            line,
        )


def refuse_ragged(dialect: Dialect, width: int, block: Block) -> None:
    for offset, record in dialect.records(block):
        if record and (count := dialect.count_fields(record)) != width:
            short = "pad_rows=True to fill short rows with nulls, " * (count < width)
            remedy = (
                f"Mend the line, or see {short}delimiter=, skip_rows= for lines above the header, and "
                "skip_footer= for those below the data."
            )
            quotes = dialect.quoting and re.search(rb'\\"|[\r\n]', record)
            raise block.error(
                f"{shown(record)} has {count} field{'s' * (count != 1)}, but the table has {width} (split "
                f"at {dialect.delimiter!r}). {dialect.remedy(record) if quotes else remedy}",
                offset,
            )


def refuse_swallowed(dialect: Dialect, width: int, block: Block, count: int) -> None:
    """Many programs write tabs and bars with no quoting, so two stray quotes can enclose whole rows.

    `count` is the number of records in the block.
    """
    if dialect.delimiter not in "\t|" or b'"' not in block.data or count == count_lines(block.data):
        return
    for offset, record in dialect.records(block):
        lines = list(filter(None, record.splitlines()))
        if len(lines) > 1 and all(line.count(dialect.delimiter.encode()) == width - 1 for line in lines):
            raise block.error(
                f"quotes join {len(lines)} lines that each look like a row: {shown(record)}. Pass "
                "quoting=False if quotes are plain text in this file, or quoting=True if they enclose "
                "fields.",
                offset,
            )


def refuse_second_header(dialect: Dialect, header: bytes, block: Block) -> None:
    if re.search(re.escape(header) + rb"[\r\n]", block.data):
        for offset, record in dialect.records(block):
            if record == header:
                raise block.error(
                    f"the header {shown(header)} comes again, as where files were joined. Remove the line, "
                    "or read those files as a list. If it is data, pass header=True or header=False.",
                    offset,
                )
