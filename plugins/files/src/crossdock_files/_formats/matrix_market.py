"""Matrix Market. scipy parses each block, under a header of its own."""

from __future__ import annotations

import inspect
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
from scipy import sparse

import crossdock as cd
from crossdock_files import _limits, _text, _values
from crossdock_files._arrays import row_blocks
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._errors import reason, shown
from crossdock_files._files import File
from crossdock_files._formats.sparse_npz import sparse_row_blocks
from crossdock_files._scratch import growing
from crossdock_files._text import Block

_REAL = r"-?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))"
# What follows the indices on a line, and its dtype. scipy would read 1,5 as 1, and 2.5 as the integer 2.
_FIELDS: dict[str, tuple[list[str], Any]] = {
    "real": ([_REAL], np.float64),
    "double": ([_REAL], np.float64),
    "complex": ([_REAL, _REAL], np.complex128),
    "integer": ([r"-?\d+"], np.int64),
    "unsigned-integer": ([r"\d+"], np.uint64),
    "pattern": ([], np.float64),
}
_BANNER = re.compile(
    rf"\s*%%?MatrixMarket\s+matrix\s+(coordinate|array)\s+({'|'.join(_FIELDS)})\s+"
    r"(general|symmetric|skew-symmetric|hermitian)\s*",
    re.IGNORECASE,
)


class _Header(NamedTuple):
    file: File
    dense: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int
    lines: int


class _MatrixMarket(Content):
    def __init__(self, files: Sequence[File], *, block_size: int = BLOCK_SIZE) -> None:
        self._block_size = block_size
        self._headers = [_header(file, block_size) for file in files]
        first = self._headers[0]
        self._dtype = _FIELDS[first.field][1]
        for header in self._headers:
            if (header.dense, header.field, header.shape[1]) != (first.dense, first.field, first.shape[1]):
                raise header.file.error(
                    f"its matrix differs from that of {first.file.name!r} in its layout, its type or its "
                    "number of columns, so their rows cannot be joined."
                )

    def chunks(self) -> Iterator[Any]:
        matrix = self.load(spilled=True)  # the entries are in no order of rows
        if sparse.issparse(matrix):
            return sparse_row_blocks(self._headers[0].file, matrix, self._block_size)
        rows = self._block_size // matrix[0].nbytes if matrix.size else len(matrix)
        return map(np.array, row_blocks(matrix, max(1, rows)))

    def load(self, spilled: bool = False) -> Any:
        if self._headers[0].dense:
            arrays = [self._dense(header, spilled) for header in self._headers]
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        shape = sum(header.shape[0] for header in self._headers), self._headers[0].shape[1]
        index_type = np.int32 if max(shape) < 2**31 else np.int64
        with growing(self._dtype, index_type, index_type, spilled=spilled) as (data, rows, columns):
            above = 0
            for header in self._headers:
                for part in self._parsed(header):
                    data.append(part.data)
                    rows.append(part.row.astype(index_type) + above)
                    columns.append(part.col)
                above += header.shape[0]
            return sparse.coo_matrix((data.array(), (rows.array(), columns.array())), shape)

    def _dense(self, header: _Header, spilled: bool) -> Any:
        with growing(self._dtype, spilled=spilled) as (numbers,):
            for part in self._parsed(header):
                numbers.append(part.ravel())
            values = numbers.array()
        if header.symmetry == "general":
            return values.reshape(header.shape, order="F")
        matrix = np.zeros(header.shape, values.dtype)
        skew = header.symmetry == "skew-symmetric"
        columns, rows = np.triu_indices(len(matrix), int(skew))
        matrix[columns, rows] = (
            -values if skew else values.conj() if header.symmetry == "hermitian" else values
        )
        matrix[rows, columns] = values
        return matrix

    def _parsed(self, header: _Header) -> Iterator[Any]:
        seen = 0
        blocks = _text.blocks(header.file, self._block_size, lenient=True)
        for block in _text.without_first_lines(blocks, header.lines):
            block = block._replace(data=_normal(block.with_line_feeds().data))
            if count := _count_entries(header, block):
                seen += count
                yield _parse(header, block, count)
        if seen != header.entries:
            raise header.file.error(f"its header promises {header.entries:,} entries, but it has {seen:,}.")


open_mtx = _MatrixMarket


def _header(file: File, block_size: int) -> _Header:
    blocks = _text.blocks(file, 1 << 14, lenient=True, limit=_limits.line_bytes(block_size))
    lines = (line for block in blocks for line in block.data.splitlines())
    first = next(lines, b"")
    if not (banner := _BANNER.fullmatch(first.decode("latin-1"))):
        raise file.error(
            f"{shown(first)} is no banner such as '%%MatrixMarket matrix coordinate real general'.", 1
        )
    layout, field, symmetry = (word.lower() for word in banner.groups())
    dense = layout == "array"
    for number, line in enumerate(lines, 2):
        if not line.strip() or line.lstrip().startswith(b"%"):
            continue
        if len(line.split()) != 3 - dense or not all(
            word.isdigit() and len(word) < 19 for word in line.split()
        ):
            wanted = "rows and columns" if dense else "rows, columns and entries"
            raise file.error(f"{shown(line)} should be the numbers of {wanted}.", number)
        rows, columns, *stated = map(int, line.split())
        if symmetry != "general" and rows != columns:
            raise file.error(f"a {symmetry} matrix must be square.", number)
        triangle = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
        entries = stated[0] if stated else rows * columns if symmetry == "general" else triangle
        return _Header(file, dense, field, symmetry, (rows, columns), entries, number)
    raise file.error("it ends before the size of the matrix.")


def _normal(data: bytes) -> bytes:
    """Without comments, and without the spellings of Fortran that scipy stops at."""
    if b"%" in data:
        data = re.sub(rb"(?m)^[ \t]*%.*", b"", data)
    if b"D" in data or b"d" in data:
        data = data.translate(bytes.maketrans(b"Dd", b"ee"))
    return (
        re.sub(rb"(?<!\S)\+(?=[\d.])", b"", data)
        if b" +" in data or b"\n+" in data or data[:1] == b"+"
        else data
    )


def _count_entries(header: _Header, block: Block) -> int:
    words = [r"\d+"] * (0 if header.dense else 2) + _FIELDS[header.field][0]
    lines = pc.split_pattern(pa.array([block.data], pa.large_binary()), b"\n").flatten()
    good = pc.match_substring_regex(lines, r"^[ \t]*" + r"[ \t]+".join(words) + r"[ \t]*$")
    for at in pc.indices_nonzero(pc.invert(good)).to_pylist():
        if line := lines[at].as_py().strip():
            indices = "" if header.dense else "a row, a column and "
            value = "nothing more" if header.field == "pattern" else f"one {header.field} value"
            raise block.file.error(f"{shown(line)} should be {indices}{value}.", block.line + at)
    return int(good.true_count)


def _parse(header: _Header, block: Block, count: int) -> Any:
    if header.dense:
        top = f"%%MatrixMarket matrix array {header.field} general\n{count} 1\n"
    else:
        size = " ".join(map(str, (*header.shape, count)))
        top = f"%%MatrixMarket matrix coordinate {header.field} {header.symmetry}\n{size}\n"
    # The default of spmatrix= is changing, and only the newer releases take it.
    options = {"spmatrix": False} if "spmatrix" in inspect.signature(scipy.io.mmread).parameters else {}
    try:
        return scipy.io.mmread(io.BytesIO(top.encode() + block.data), **options)
    except (ValueError, OverflowError) as error:
        found = re.match(r"Line (\d+): (.*)", reason(error))
        line = block.line + int(found[1]) - 3 if found else None
        raise block.file.error(f"{found[2] if found else reason(error)}.", line) from error


def write_mtx(value: Any, path: str) -> None:
    if _values.is_stream(value):
        chunks = list(value)
        value = sparse.vstack(chunks) if any(map(_values.is_sparse, chunks)) else _values.array(iter(chunks))
    value = _values.plain(value)
    matrix = value if _values.is_sparse(value) else _values.array(value)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufc":
        raise cd.ConversionError(f"it holds a matrix of numbers, not {matrix.dtype} of shape {matrix.shape}.")
    # The file is read back as 64 bits, where the shortest text of a float32 would be another number.
    wide = {"f": np.float64, "c": np.complex128, "u": np.uint64}.get(matrix.dtype.kind, np.int64)
    if wide is np.uint64 and matrix.dtype.itemsize < 8:
        wide = np.int64
    with open(path, "wb") as file:
        scipy.io.mmwrite(file, matrix.astype(wide, copy=False), symmetry="general")
