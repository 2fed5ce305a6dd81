"""The npz files that scipy writes for a sparse matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from scipy import sparse

from crossdock_files import _limits
from crossdock_files._content import Content
from crossdock_files._files import File


class SparseNpz(Content):
    """scipy reads each file whole."""

    def __init__(self, files: Sequence[File], block_size: int) -> None:
        self._files, self._block_size = files, block_size

    def load(self, spilled: bool = False) -> Any:
        matrices = list(self._matrices())
        return matrices[0] if len(matrices) == 1 else sparse.vstack(matrices)

    def chunks(self) -> Iterator[Any]:
        for file, matrix in zip(self._files, self._matrices(), strict=True):
            yield from sparse_row_blocks(file, matrix, self._block_size)

    def _matrices(self) -> Iterator[Any]:
        first = None
        for file in self._files:
            with file.reading("a sparse matrix"), open(file.path, "rb") as stream:
                matrix = sparse.load_npz(stream)
                if hasattr(matrix, "check_format"):
                    matrix.check_format()
            first = first or matrix.shape
            if matrix.shape[1:] != first[1:]:
                raise file.error(f"its matrix of shape {matrix.shape} cannot be joined to one of {first}.")
            file.reached(1)
            yield matrix


def sparse_row_blocks(file: File, matrix: Any, block_size: int) -> Iterator[Any]:
    if matrix.format != "csr" and matrix.shape[0] - matrix.nnz > _limits.EMPTY_ROWS:
        raise file.error(
            f"it claims {matrix.shape[0]:,} rows for {matrix.nnz:,} entries, and the limit for a stream is "
            f"{_limits.EMPTY_ROWS:,} empty rows. Leave out stream=True."
        )
    matrix = matrix.tocsr()
    total = matrix.shape[0]
    rows = max(1, block_size * total // max(1, matrix.data.nbytes + matrix.indices.nbytes + 4 * total))
    for start in range(0, max(1, total), rows):
        yield matrix[start : start + rows]
