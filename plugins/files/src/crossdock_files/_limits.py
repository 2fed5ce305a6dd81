"""How much a small file may ask for. Each error states its limit."""

from __future__ import annotations

import crossdock as cd

LINE_BYTES = 64 << 20  # of a line, a CSV record or a JSON object, unless block_size= is larger
COLUMNS = 1 << 16  # that are read from text; the keys inside JSON's objects count too
FIELDS = 1 << 20  # in a CSV line, of which columns= chooses some
JSON_DEPTH = 63  # Arrow passes on no type that is nested deeper
GROUP_DEPTH = 100  # in HDF5
# JSON's objects leave out keys for free, but a table has a cell for each.
CELLS, CELLS_PER_BYTE = 10_000_000, 32
SPARSE_VECTOR_LENGTH = 4096  # up to which Spark's sparse vectors are filled with zeros unasked
# HDF5 stores no chunk that was never written, and no second copy of a group that has two names.
UNWRITTEN_BYTES, WRITTEN_SHARE = 1 << 30, 0.001
REPEATED_NAMES = 10_000
EMPTY_ROWS = 1 << 28  # of a sparse matrix that is read as a stream


class TooLarge(cd.ConversionError, MemoryError):
    """A program that catches MemoryError, to try again with stream=True, catches this."""


def line_bytes(block_size: int | None) -> int:
    return max(LINE_BYTES, block_size or 0)


def too_long(what: str, limit: int) -> str:
    return f"{what} is longer than the limit of {limit:,} bytes, which a larger block_size= raises."
