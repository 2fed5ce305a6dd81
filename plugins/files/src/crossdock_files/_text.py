"""A text file as blocks of whole lines in UTF-8, whatever its line ends."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

import crossdock as cd
from crossdock_files import _limits
from crossdock_files._files import File

# Bytes that numpy looks at in one step. A mask of a whole block would need new pages each time.
CACHED = 1 << 18


class Block(NamedTuple):
    file: File
    data: bytes  # ends with a line end
    line: int  # the number of its first line

    def error(self, problem: str, offset: int) -> cd.ConversionError:
        return self.file.error(problem, self.line_at(offset))

    def line_at(self, offset: int) -> int:
        return self.line + count_lines(self.data[:offset])

    def with_line_feeds(self) -> Block:
        if b"\r" not in self.data:
            return self
        return self._replace(data=self.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))

    def after(self, offset: int) -> Block:
        return Block(self.file, self.data[offset:], self.line_at(offset))


def count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    count, has_returns = 0, b"\r" in data
    for start in range(0, len(codes), CACHED):
        feeds = codes[start : start + CACHED + 1] == 10
        count += int(np.count_nonzero(feeds[:CACHED]))
        if has_returns:
            alone = codes[start : start + CACHED] == 13
            alone[: len(feeds) - 1] &= ~feeds[1:]
            count += int(np.count_nonzero(alone))
    return count


def utf8_chunks(file: File, size: int, encoding: str | None, *, lenient: bool = False) -> Iterator[bytes]:
    """`lenient` is for formats that are ASCII but for their comments."""
    encoding = encoding or json.detect_encoding(file.head(4))  # UTF-8, 16 or 32, with or without a mark
    decoder = codecs.getincrementaldecoder(encoding)("replace" if lenient else "strict")
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        for chunk in file.chunks(size):
            if not (is_utf8 and chunk.isascii() and not decoder.getstate()[0]):  # which is sound as it is
                text = decoder.decode(chunk)
                chunk = chunk if is_utf8 else text.encode()
            yield chunk
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        line = 1
        for text in codecs.iterdecode(file.chunks(size), encoding, "replace"):
            before, fault, _ = text.partition("\ufffd")
            line += before.count("\n")
            if fault:
                break
        raise file.error(
            f"this is not {encoding} text. Pass the file's encoding=, such as encoding='cp1252' for "
            "what Excel saves in Western Europe and the Americas.",
            line,
        ) from error


def blocks(
    file: File, size: int, encoding: str | None = None, *, lenient: bool = False, limit: int | None = None
) -> Iterator[Block]:
    """`lenient` replaces bytes that are no text. `limit` is the length of a line."""
    limit = limit or _limits.line_bytes(size)
    line, rest, held = 1, list[bytes | memoryview](), 0

    def block(data: bytes) -> Block:
        return Block(file, data.removeprefix(codecs.BOM_UTF8) if line == 1 else data, line)

    for chunk in utf8_chunks(file, size, encoding, lenient=lenient):
        # A last CR may be half of a CRLF.
        cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if held + len(chunk) > limit and held + len(re.split(rb"[\r\n]", chunk, maxsplit=1)[0]) > limit:
            raise file.error(_limits.too_long("the line", limit), line)
        if cut:
            data = b"".join([*rest, memoryview(chunk)[:cut]]) if held or cut < len(chunk) else chunk
            rest, held = [], 0
            yield block(data)
            line += count_lines(data)
        rest.append(chunk[cut:])
        held += len(chunk) - cut
    if held:
        yield block(b"".join([*rest, b"\n"]))


def without_first_lines(source: Iterable[Block], count: int) -> Iterator[Block]:
    for block in source:
        if block.line <= count:
            ends = re.finditer(rb"\r\n?|\n", block.data)
            *_, (_, last) = zip(range(block.line, count + 1), ends, strict=False)
            block = block.after(last.end())
        if block.data:
            yield block


def without_last_lines(source: Iterable[Block], count: int) -> Iterator[Block]:
    """All but the last `count` lines. Blank lines at the very end do not count."""
    held = None
    for block in source:
        if held is not None:
            block = held._replace(data=held.data + block.data)
        lines = block.data.rstrip().splitlines(keepends=True)
        cut = sum(map(len, lines[:-count]))
        if cut:
            yield block._replace(data=block.data[:cut])
        held = block.after(cut)
