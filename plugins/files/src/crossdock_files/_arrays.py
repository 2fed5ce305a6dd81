"""Dense arrays in files: one in each file, or several with names."""

from __future__ import annotations

import math
import mmap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossdock as cd
from crossdock_files import _scratch
from crossdock_files._content import Content
from crossdock_files._files import File

Array = NDArray[Any]


@dataclass(frozen=True)
class Part:
    """An array that has not been read. It keeps no file open, so there can be thousands."""

    file: File
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # Yields the array in blocks of about so many rows: at least one. An array with no axes is one block.
    blocks: Callable[[int], Iterator[Array]]
    # Gives the whole array as a view of the file, if it lies there as in memory.
    view: Callable[[], Array] | None = None
    # Reads about so many rows at a time straight into an array, and yields each piece of it.
    read_into: Callable[[Array, int], Iterator[Array]] | None = None

    def rows_in(self, nbytes: int) -> int:
        row = math.prod(self.shape[1:]) * self.dtype.itemsize
        return max(
            1, nbytes // row if row else sum(self.shape[:1])
        )  # a file may claim any number of empty rows

    def fill(self, out: Array, block_size: int) -> None:
        start, rows = 0, self.rows_in(block_size)
        for block in self.blocks(rows) if self.read_into is None else self.read_into(out, rows):
            if not self.shape:
                out[...] = block
                return
            if self.read_into is None:
                out[start : start + len(block)] = block
            start += len(block)
            self.file.reached(start / max(1, len(out)))


def mapped_part(file: File, view: Callable[[], Array], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Part:
    return Part(file, shape, dtype, lambda rows: row_blocks(view(), rows), view)


def map_file(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def row_blocks(array: Any, rows: int) -> Iterator[Array]:
    if not array.shape:
        yield np.asarray(array[...])
        return
    for start in range(0, max(1, array.shape[0]), rows):
        yield array[start : start + rows]


class Arrays(Content):
    """One array from each file, joined along the first axis."""

    def __init__(self, parts: Sequence[Part], block_size: int) -> None:
        self._parts, self._block_size = _of_one_width(parts), block_size
        _joined(self._parts, "its array")

    def load(self, spilled: bool = False) -> Any:
        if not spilled and len(self._parts) == 1 and self._parts[0].view is not None:
            return np.array(self._parts[0].view())
        return _whole({"": self._parts}, self._block_size, spilled)[""]

    def chunks(self) -> Iterator[Any]:
        for part in self._parts:
            done = 0
            for block in part.blocks(part.rows_in(self._block_size)):
                part.file.require_unchanged()
                yield np.array(block)
                done += block.size
                part.file.reached(done / max(1, math.prod(part.shape)))

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        if len(self._parts) > 1:
            staged = []
            for part in self._parts:
                staged.append(store.stage(_whole({"": [part]}, self._block_size, spilled=True)[""]))
                part.file.reached(1)
            return store.assemble(staged, name=name)
        (part,) = self._parts
        if part.dtype.hasobject or (part.view is not None and not part.view().flags.c_contiguous):
            return super().put(store, name)
        with store.create(part.shape, part.dtype, name) as draft:
            part.fill(draft.array, self._block_size)
        return draft.id


class NamedArrays(Content):
    """A dict of arrays. Files with the same names are joined along the first axis, if `stack` allows it.
    Files with different names are the shards of one dict.
    """

    def __init__(
        self, found: Mapping[File, Mapping[str, Part]], block_size: int, *, stack: bool = True
    ) -> None:
        self._block_size = block_size
        self._parts: dict[str, list[Part]] = {}
        for parts in found.values():
            for name, part in parts.items():
                self._parts.setdefault(name, []).append(part)
        repeated = [name for name, parts in self._parts.items() if len(parts) > 1]
        if repeated and not stack:
            first, second = self._parts[repeated[0]][:2]
            raise second.file.error(f"{repeated[0]!r} is also in {first.file.name!r}. Read one at a time.")
        for file, parts in found.items() if repeated else ():
            if lacking := [name for name in self._parts if name not in parts]:
                raise file.error(
                    f"it lacks {cd.shortlist(lacking)}, unlike other files. Choose with dataset=."
                )
        self._parts = {name: _of_one_width(parts) for name, parts in self._parts.items()}
        self._layouts = {name: _joined(parts, repr(name)) for name, parts in self._parts.items()}

    def load(self, spilled: bool = False) -> Any:
        return _whole(self._parts, self._block_size, spilled)

    def chunks(self) -> Iterator[Any]:
        lengths = {shape[:1] for shape, _ in self._layouts.values()}
        if len(lengths) != 1 or lengths == {()}:
            raise cd.ConversionError(
                f"a stream is blocks of rows, but {cd.shortlist(self._parts, 5)} differ in length. "
                "Choose one with dataset=, or leave out stream=True."
            )
        arrays = self.load(spilled=True)
        mapped = {parts[0].file for parts in self._parts.values() if parts[0].view is not None}
        rows = max(1, min(parts[0].rows_in(self._block_size) for parts in self._parts.values()))
        for blocks in zip(*(row_blocks(array, rows) for array in arrays.values()), strict=True):
            for file in mapped:
                file.require_unchanged()
            yield {name: np.array(block) for name, block in zip(arrays, blocks, strict=True)}


def _whole(found: Mapping[str, Sequence[Part]], block_size: int, spilled: bool) -> dict[str, Array]:
    views = {name: parts[0].view for name, parts in found.items() if spilled and len(parts) == 1}
    arrays = {name: view() for name, view in views.items() if view is not None}
    layouts = {name: _joined(parts, repr(name)) for name, parts in found.items() if name not in arrays}
    empty = (_empty(found[name][0].file, *layout) for name, layout in layouts.items())
    for name, out in zip(layouts, _scratch.allocate([*layouts.values()]) if spilled else empty, strict=True):
        arrays[name], start = out, 0
        for part in found[name]:
            part.fill(out[start : (start := start + part.shape[0])] if part.shape else out, block_size)
    return {name: arrays[name] for name in found}


def _of_one_width(parts: Sequence[Part]) -> list[Part]:
    """The width of numpy's text is only that of its longest value, so shards differ in it."""
    if {part.dtype.kind for part in parts} not in ({"U"}, {"S"}):
        return list(parts)
    dtype = max((part.dtype for part in parts), key=lambda dtype: dtype.itemsize)

    def widened(part: Part) -> Part:
        def blocks(rows: int) -> Iterator[Array]:
            return (block.astype(dtype) for block in part.blocks(rows))

        return replace(part, dtype=dtype, blocks=blocks, view=None, read_into=None)

    return [part if part.dtype == dtype else widened(part) for part in parts]


def _joined(parts: Sequence[Part], what: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    first = parts[0]
    if len(parts) == 1:
        return first.shape, first.dtype
    for part in parts[1:]:
        if not (part.shape and first.shape) or (part.shape[1:], part.dtype) != (first.shape[1:], first.dtype):
            raise part.file.error(
                f"{what} is {part.dtype} of shape {part.shape}, which cannot be joined along the first axis "
                f"to the {first.dtype} of shape {first.shape} in {first.file.name!r}."
            )
    return (sum(part.shape[0] for part in parts), *first.shape[1:]), first.dtype


def _empty(file: File, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:
        raise file.too_large(error) from error
