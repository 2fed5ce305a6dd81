"""Where the records and fields of a CSV file begin and end."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from crossdock_files import _limits
from crossdock_files._errors import shown
from crossdock_files._text import CACHED, Block

# Of a quoted field. A repetition that could give back would take memory for each of its rounds.
_INSIDE = rb'[^"]*+(?:""[^"]*+)*+'


class Dialect:
    """`spaced` is for files with a space after each delimiter."""

    def __init__(self, delimiter: str, quoting: bool, spaced: bool = False) -> None:
        self.delimiter, self.quoting, self.spaced = delimiter, quoting, spaced
        self._byte = delimiter.encode()
        self._borders = self._byte + b'"\r\n'
        mark = re.escape(self._byte)
        # A quote opens a field only at the field's start. Elsewhere it is text, as in 5" pipe.
        opening = rb"(?<![^%s\r\n])%s\"" % (mark, b" *" * spaced) if quoting else rb"(?!)"
        quoted = opening + _INSIDE + b'"?'
        self._quoted = re.compile(opening + _INSIDE + b'("?)')
        self._record = re.compile(rb"((?:%s|[^%s\r\n]+|%s)*+)(?:\r\n?|\n|\Z)" % (quoted, mark, mark))
        self._field = re.compile(rb"%s((?:%s)?[^%s]*)" % (mark, quoted, mark))
        self._blank = re.compile(rb"(%s)|(?<![^\r\n])(?!(?<=\r)\n)[%s \t]*(?=[\r\n])" % (quoted, mark))
        self._padding = re.compile(rb"(%s)|(?<![^%s\r\n]) +" % (quoted, mark))

    def records(self, block: Block) -> Iterator[tuple[int, bytes]]:
        """The offset and text of each record. This is slow, and meant for samples and for errors."""
        for match in self._record.finditer(block.data):
            if match[0]:
                yield match.start(), match[1]

    def fields(self, record: bytes) -> list[str]:
        """The fields of a record, with their quotes."""
        return [field.decode() for field in self._field.findall(self._byte + record)]

    def count_fields(self, record: bytes) -> int:
        return self._quoted.sub(b"", record).count(self._byte) + 1

    def with_empty_rows(self, block: Block, row: bytes) -> Block:
        """Rows of nothing but delimiters and spaces become `row`, and lines of spaces become empty."""
        data = self._blank.sub(lambda match: match[1] or row * (self._byte in match[0]), block.data)
        return block._replace(data=data)

    def first_empty_row(self, block: Block, width: int) -> int | None:
        """The offset of the first such row. In a table of one column, a blank line is one too."""
        blanks = (match for match in self._blank.finditer(block.data) if not match[1])
        return next((match.start() for match in blanks if width == 1 or self._byte in match[0]), None)

    def with_single_backslashes(self, block: Block) -> Block:
        """Spark doubles the backslashes of a quoted field, and no others."""
        if b"\\\\" not in block.data:
            return block
        return block._replace(
            data=self._quoted.sub(lambda match: match[0].replace(b"\\\\", b"\\"), block.data)
        )

    def remedy(self, text: bytes) -> str:
        """For a fault of the quotes in this text."""
        if b'\\"' in text:
            return (
                "If a backslash escapes the quotes in this file, as Spark writes them, pass backslashes=True."
            )
        return "Mend the line or, if the quotes in this file are plain text, pass quoting=False."

    def without_padding(self, block: Block) -> Block:
        return block._replace(data=self._padding.sub(lambda match: match[0].lstrip(b" "), block.data))

    def with_fields(self, block: Block, count: int) -> Block:
        """Empty fields are added to the records that have fewer than `count`."""

        def filled(match: re.Match[bytes]) -> bytes:
            record = match[1]
            lacking = count - self.count_fields(record) if record else 0
            return record + self._byte * lacking + match[0][len(record) :]

        return block._replace(data=self._record.sub(filled, block.data))

    def whole_records(self, blocks: Iterable[Block], limit: int = _limits.LINE_BYTES) -> Iterator[Block]:
        """Blocks that end where a record ends, and whose quotes are in order."""
        held: Block | None = None  # the start of a record whose quote is open
        later: list[bytes] = []
        opened = size = 0
        for block in itertools.chain(blocks, [None]):
            if held is not None:
                if block is not None:
                    later.append(block.data)
                    size += len(block.data)
                    if size < min(2 * len(held.data), limit):  # or a stray quote would take quadratic time
                        continue
                block, held, later = held._replace(data=b"".join([held.data, *later])), None, []
            if block is None:
                return
            quotes = self._quotes(block) if self.quoting and b'"' in block.data else None
            if quotes is None or len(quotes) % 2 == 0:
                yield block
                continue
            cut = _start_of_last_record(block.data, quotes)
            if cut:
                yield block._replace(data=block.data[:cut])
            held, opened, size = block.after(cut), _last_opening(quotes) - cut, len(block.data) - cut
            if size > limit:
                problem = _limits.too_long("a quote opens here, and its record", limit)
                raise held.error(f"{problem} {self.remedy(held.data[:1000])}", opened)
        if held is not None:
            raise held.error(f"a quote opens here and never closes. {self.remedy(held.data)}", opened)

    def _quotes(self, block: Block) -> NDArray[np.intp]:
        """The offsets of the quotes that open and close fields, in turn."""
        codes = np.frombuffer(block.data, np.uint8)
        starts = range(0, len(codes), CACHED)
        quotes = np.concatenate([np.flatnonzero(codes[at : at + CACHED] == ord('"')) + at for at in starts])
        # The block ends with a line end, which also stands in for the byte before its first.
        outside = codes.take(quotes[::2] - 1).tobytes() + codes.take(quotes[1::2] + 1).tobytes()
        if not outside.translate(None, self._borders):
            return quotes
        found = []
        for match in self._quoted.finditer(block.data):
            found.append(match.start())
            if match[1]:
                found.append(match.end() - 1)
                if block.data[match.end()] not in self._borders:
                    field = block.data[match.start() : match.end() + 20]
                    raise block.error(
                        f"the quoted field {shown(field)} goes on after its closing quote. "
                        f"{self.remedy(match[0])}",
                        match.start(),
                    )
        return np.array(found, np.intp)


def with_doubled_quotes(block: Block) -> Block:
    """A quote after a backslash becomes two quotes, as the standard has it."""
    return block._replace(data=re.sub(rb'(\\\\)|\\(")', rb"\1\2\2", block.data))


def _last_opening(quotes: NDArray[np.intp]) -> int:
    """A quote right after a closing one opens nothing: the two are a quote inside the field."""
    opening = quotes[::2]
    return int(opening[np.append(True, opening[1:] != quotes[1::2] + 1)][-1])


def _start_of_last_record(data: bytes, quotes: NDArray[np.intp]) -> int:
    end = int(quotes[-1])
    while True:
        feed = data.rfind(b"\n", 0, end)
        line_end = max(feed, data.rfind(b"\r", feed + 1, end))
        before = int(np.searchsorted(quotes, line_end))
        if before % 2 == 0:
            return line_end + 1
        end = int(quotes[before - 1])
