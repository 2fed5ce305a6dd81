"""JSON as blocks of whole objects, whether they stand on lines, are indented, or are in an array."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from crossdock_files import _limits, _text
from crossdock_files._errors import shown
from crossdock_files._files import File
from crossdock_files._formats.jsonl import frames
from crossdock_files._formats.jsonl.outline import outline
from crossdock_files._text import Block, utf8_chunks

_HEAD_BYTES = 1 << 18
_TWO_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")
_NO_ROW = re.compile(rb"[^\s,]")


def blocks(
    file: File, size: int, encoding: str | None, dataset: str | None
) -> tuple[Iterator[Block], list[str]]:
    """The blocks, and the name of the index if the file is a table of pandas that has one."""
    head = next(utf8_chunks(file, _HEAD_BYTES, encoding), b"").removeprefix(codecs.BOM_UTF8)
    if _TWO_LINES.match(head) and dataset is None:
        return _text.blocks(file, size, encoding), []
    found = _whole_values(file, utf8_chunks(file, size, encoding), _limits.line_bytes(size))
    return (
        frames.as_rows(found, dataset)
        if head.lstrip().startswith(b"{") or (head and dataset)
        else (found, [])
    )


def _whole_values(file: File, chunks: Iterable[bytes], limit: int) -> Iterator[Block]:
    """A line may be the whole file here, so the brackets say where a block can end."""
    held, later, size, in_array = Block(file, b"", 1), [], 0, False
    for chunk in itertools.chain(chunks, [None]):
        if chunk is not None:
            later.append(chunk)
            size += len(chunk)
            if size < min(max(2 * len(held.data), 4), limit):  # or a long object would take quadratic time
                continue
        data, later = b"".join([held.data, *later]).removeprefix(codecs.BOM_UTF8), []
        block = held._replace(data=data)
        if in_array or data.lstrip().startswith(b"["):
            cut, rows, in_array = _items(block, in_array)
        else:
            offsets, _, depths, _ = outline(data)
            cut = int(offsets[depths <= 0].max(initial=-1)) + 1
            rows = data[:cut]
        held, size = block.after(cut), len(data) - cut
        if chunk is None and in_array:
            raise block.error(
                "the JSON array is cut short, or a quote in it never closes.", len(data.rstrip())
            )
        if size > limit:
            problem = _limits.too_long("the JSON object", limit)
            start = size - len(held.data.lstrip())
            raise held.error(f"{problem} {frames.RECORDS}", start)
        if rows := rows + held.data * (chunk is None):
            yield block._replace(data=rows)


def _items(block: Block, in_array: bool) -> tuple[int, bytes, bool]:
    """Where the last whole item ends, the text up to there with spaces for the array's own signs, and
    whether the array is still open.
    """
    offsets, _, depths, _ = outline(block.data)
    depths = depths + in_array
    count = int(np.flatnonzero(depths <= 1).max(initial=-1)) + 1
    if not count:
        return 0, b"", in_array
    offsets, depths = offsets[:count], depths[:count]
    before = np.concatenate([[in_array], depths[:-1]])
    own = offsets[np.minimum(before, depths) < 1]
    codes = np.frombuffer(block.data, np.uint8, offsets[-1] + 1).copy()
    odd = own[(codes[own] != ord("[")) & (codes[own] != ord("]"))].tolist()
    codes[own] = ord(" ")
    edges = np.zeros(len(codes) + 1, np.int8)
    edges[offsets[(before == 1) & (depths == 2)]] += 1
    edges[offsets[(before == 2) & (depths == 1)] + 1] -= 1
    between = np.flatnonzero(np.cumsum(edges[:-1], dtype=np.int8) == 0)
    if stray := _NO_ROW.search(codes[between].tobytes()):
        odd.append(int(between[stray.start()]))
    if odd:
        text = block.data[min(odd) : min(odd) + 100].splitlines()[0]
        raise block.error(f"{shown(text)} is not an object of the JSON array, as each row must be.", min(odd))
    codes[between[codes[between] == ord(",")]] = ord(" ")
    return len(codes), codes.tobytes(), bool(depths[-1])
