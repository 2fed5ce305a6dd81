"""A text file as blocks of whole lines in UTF-8, whatever its encoding and line ends."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import crossdock as cd
from crossdock_files._errors import shown
from crossdock_files._files import File

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Signs that bytes which are not UTF-8 are not Windows-1252 either.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]"  # it has no such characters
    rb"|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}"  # UTF-8, in part
    rb"|[\x80-\x9f\xa1-\xff]{4}"  # a word of another script
    rb"|[A-Za-z][\x82-\x84\x86-\x8a\x8e\x9f\xa3\xa5\xb3\xb9\xbe\xbf][a-z]"  # a symbol inside a word
)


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
    feeds = codes == 10
    if b"\r" not in data:
        return int(np.count_nonzero(feeds))
    ends = codes == 13
    ends[:-1] &= ~feeds[1:]
    return int(np.count_nonzero(ends | feeds))


def blocks(file: File, size: int, encoding: str | None = None, *, lenient: bool = False) -> Iterator[Block]:
    """`lenient` passes bytes that are not UTF-8 as they are."""
    encoding = encoding or _marked_encoding(file)
    if encoding is not None and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        return _whole_lines(file, _transcoded(file, size, encoding))
    found = _whole_lines(file, file.chunks(size))
    return found if lenient else _checked(found, may_be_western=encoding is None)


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


def _marked_encoding(file: File) -> str | None:
    head = file.head(256)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) <= max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _transcoded(file: File, size: int, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in file.chunks(size):
            state = decoder.getstate()
            data = decoder.decode(chunk).encode()
            line += data.count(b"\n")
            yield data
        state, chunk = decoder.getstate(), b""
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        decoder.setstate(state)
        if isinstance(error, UnicodeDecodeError):
            line += decoder.decode(chunk).partition("\ufffd")[0].count("\n")
        raise file.error(f"this is not {encoding} text. Pass the right encoding=.", line) from error


def _whole_lines(file: File, chunks: Iterable[bytes]) -> Iterator[Block]:
    line, rest = 1, list[bytes | memoryview]()

    def block(data: bytes) -> Block:
        return Block(file, data.removeprefix(codecs.BOM_UTF8) if line == 1 else data, line)

    for chunk in chunks:
        # A last CR may be half of a CRLF.
        if cut := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            data = b"".join([*rest, memoryview(chunk)[:cut]])
            yield block(data)
            line += count_lines(data)
            rest.clear()
        rest.append(chunk[cut:])
    if data := b"".join(rest):
        yield block(data + b"\n")


def _checked(source: Iterable[Block], may_be_western: bool) -> Iterator[Block]:
    """Text that is not UTF-8 is taken for Windows-1252, unless some part of the file speaks against that."""
    western = False
    for block in source:
        if block.data.isascii():
            yield block
            continue
        if not western and _is_utf8(block.data):
            may_be_western = False
            yield block
            continue
        if not may_be_western:
            try:
                block.data.decode()
            except UnicodeDecodeError as error:
                raise _undecodable(block, error.start, "is not UTF-8, unlike the rest") from None
        if sign := _NOT_WESTERN.search(block.data):
            raise _undecodable(block, sign.start(), "shows that the file is neither UTF-8 nor Windows-1252")
        western = True
        yield block._replace(data=block.data.decode("cp1252").encode())


def _is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _undecodable(block: Block, offset: int, problem: str) -> cd.ConversionError:
    if b"\0" in block.data:
        return block.file.error("this is not a text file. Pass format=, or encoding= if it is.")
    around = block.data[max(0, offset - 20, block.data.rfind(b"\n", 0, offset) + 1) : offset + 20]
    return block.error(
        f"{shown(around.splitlines()[0])} {problem}. Pass encoding=, such as 'cp1252', 'cp1251', 'gbk' or "
        "'shift_jis'.",
        offset,
    )
