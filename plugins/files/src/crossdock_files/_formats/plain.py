"""Any files as a table: a row for each line, or a row for each file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from crossdock_files import _text
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._files import File
from crossdock_files._tables import Tables, require_columns
from crossdock_files._text import Block
from crossdock_files._urls import base_name, is_url

Item = TypeVar("Item")

_MOST_FILES = 1024  # in a block, since the size of a download may not be known


class _Lines(Tables[list[Block]]):
    declared = True

    def __init__(
        self, files: Sequence[File], *, encoding: str | None = None, block_size: int = BLOCK_SIZE
    ) -> None:
        super().__init__(files, None)
        self._encoding, self._block_size = encoding, block_size

    def pieces(self) -> Iterator[tuple[File, list[Block]]]:
        blocks = (
            block for file in self.files for block in _text.blocks(file, self._block_size, self._encoding)
        )
        yield from _grouped(blocks, lambda block: (block.file, len(block.data)), self._block_size)
        yield self.files[0], []

    def convert(self, file: File, blocks: list[Block]) -> tuple[Any, object]:
        for block in blocks:
            if (nul := block.data.find(b"\0")) >= 0:
                raise block.error(
                    "it has a zero byte, as no text does. See encoding=, or format='files'.", nul
                )
        data = b"".join(block.with_line_feeds().data for block in blocks)
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        offsets = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.replace(b"\n", b""))]
        return pa.table({"text": pa.Array.from_buffers(pa.string(), len(ends), buffers)}), None


class _Files(Tables[list[File]]):
    declared = True

    def __init__(
        self, files: Sequence[File], *, columns: Sequence[str] | None = None, block_size: int = 4 * BLOCK_SIZE
    ) -> None:
        super().__init__(files, columns)
        require_columns(files[0], columns or (), ["path", "folder", "bytes", *self._keys], "columns")
        self._block_size, self._reads = block_size, columns is None or "bytes" in columns

    def pieces(self) -> Iterator[tuple[File, list[File]]]:
        return _grouped(self.files, lambda file: (file, file.size if self._reads else 0), self._block_size)

    def convert(self, file: File, files: list[File]) -> tuple[Any, object]:
        for each in files:
            if each.name != each.name.encode(errors="replace").decode():
                raise each.error("its name is not UTF-8 text, which a table needs. Rename it.")
        columns = {
            "path": pa.array([each.name for each in files], pa.string()),
            "folder": pa.array([_folder(each.name) for each in files], pa.string()),
        }
        if self._reads:
            columns["bytes"] = pa.array([each.as_it_is() for each in files], pa.large_binary())
        return pa.table(columns), None


open_lines, open_files = _Lines, _Files


def _folder(path: str) -> str:
    if not is_url(path):
        return os.path.basename(os.path.dirname(os.path.abspath(path)))
    return path.rpartition(f"/{base_name(path)}")[0].rpartition("/")[2]


def _grouped(
    items: Iterable[Item], about: Callable[[Item], tuple[File, int]], size: int
) -> Iterator[tuple[File, list[Item]]]:
    """Small files share a block, unless their folders stand for different values of a column."""
    group: list[Item] = []
    filled = 0
    for item in items:
        file, nbytes = about(item)
        if group and (
            filled + nbytes > size or len(group) == _MOST_FILES or file.keys != about(group[0])[0].keys
        ):
            yield about(group[0])[0], group
            group, filled = [], 0
        group.append(item)
        filled += nbytes
    if group:
        yield about(group[0])[0], group
