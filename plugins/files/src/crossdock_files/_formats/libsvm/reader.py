"""scikit-learn parses each block. What it would decide for each block is decided here, once."""

from __future__ import annotations

import bisect
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import crossdock as cd
from crossdock_files import _text
from crossdock_files._arrays import Array
from crossdock_files._content import Content
from crossdock_files._errors import reason, shown
from crossdock_files._files import File
from crossdock_files._scratch import growing
from crossdock_files._text import Block


class _Rows(NamedTuple):
    x: Any  # with the indices as they are written
    y: Any
    queries: Array | None


class _Libsvm(Content):
    def __init__(
        self,
        files: Sequence[File],
        *,
        n_features: int | None = None,
        zero_based: bool = False,
        multilabel: bool = False,
        query_id: bool = False,
        dtype: Any = np.float64,
        block_size: int = 1 << 20,
    ) -> None:
        self._files, self._n_features, self._zero_based = files, n_features, zero_based
        self._multilabel, self._query_id, self._block_size = multilabel, query_id, block_size
        if dtype not in (np.float32, np.float64, "float32", "float64", float):
            raise cd.ArgumentValueError(f"dtype= takes 'float32' or 'float64', not {dtype!r}.")
        self._dtype = np.dtype(dtype)
        self._highest = -1

    def chunks(self) -> Iterator[Any]:
        if self._n_features is None:
            for _ in self._parsed():
                pass
        for x, y, queries in self._parsed():
            base, width = self._extent()
            x = _csr(x.data, x.indices.astype(np.int32) - base, x.indptr.astype(np.int32), width)
            yield (x, y) if queries is None else (x, y, queries)

    def load(self, spilled: bool = False) -> Any:
        dtypes = self._dtype, np.int32, np.int64, np.float64, np.int64
        with growing(*dtypes, spilled=spilled) as (data, indices, indptr, labels, queries):
            label_sets: list[tuple[float, ...]] = []
            indptr.append(np.zeros(1))
            for rows in self._parsed():
                indptr.append(rows.x.indptr[1:].astype(np.int64) + data.size)
                data.append(rows.x.data)
                indices.append(rows.x.indices)
                if self._multilabel:
                    label_sets += rows.y
                else:
                    labels.append(rows.y)
                if rows.queries is not None:
                    queries.append(rows.queries)
            base, width = self._extent()
            index_type = np.int32 if max(data.size, indptr.size, width) < 2**31 else np.int64
            columns = indices.array(index_type)
            columns -= base
            x = _csr(data.array(), columns, indptr.array(index_type), width)
            y = label_sets if self._multilabel else labels.array()
            return (x, y, queries.array()) if self._query_id else (x, y)

    def _extent(self) -> tuple[int, int]:
        """The index of the first column, and the number of columns, for all that has been parsed."""
        base = int(not self._zero_based)
        needed = max(1, self._highest + 1 - base)
        if self._n_features is not None and needed > self._n_features:
            limit = self._n_features + base
            for block in self._blocks():
                self._refuse(block, limit)
        return base, self._n_features or needed

    def _blocks(self) -> Iterator[Block]:
        for file in self._files:
            # Only comments can be other than ASCII, and they may be in any encoding.
            for block in _text.blocks(file, self._block_size, lenient=True):
                yield block.with_line_feeds()

    def _parsed(self) -> Iterator[_Rows]:
        any_rows = False
        for block in self._blocks():
            try:
                rows = self._parse(block.data)
            except (ValueError, OverflowError):
                self._refuse(block)
                raise
            if rows.x.nnz:
                self._highest = max(self._highest, int(rows.x.indices.max()))
            if rows.x.shape[0]:
                any_rows = True
                yield rows
        if not any_rows:
            raise self._files[0].error("the file has no rows.")

    def _parse(self, data: bytes, limit: int | None = None) -> _Rows:
        from sklearn.datasets import load_svmlight_file

        x, y, *queries = load_svmlight_file(
            io.BytesIO(data),
            dtype=self._dtype,
            multilabel=self._multilabel,
            zero_based=True,
            query_id=self._query_id,
        )
        if queries and len(queries[0]) != x.shape[0]:
            raise ValueError("it has no qid, which query_id=True needs on every line")
        if not self._zero_based and x.nnz and x.indices.min() == 0:
            raise ValueError(
                "it has the index 0, but indices start at 1. Pass zero_based=True, for this file and for all "
                "others of the same task"
            )
        if limit is not None and x.nnz and x.indices.max() >= limit:
            raise ValueError(
                f"it has the index {x.indices.max()}, but with n_features={self._n_features} the last is "
                f"{limit - 1}"
            )
        return _Rows(x, y, queries[0] if queries else None)

    def _refuse(self, block: Block, limit: int | None = None) -> None:
        """Raise an error about the first bad line, if there is one."""

        def fault(count: int) -> Exception | None:
            try:
                self._parse(b"".join(lines[:count]), limit)
            except (ValueError, OverflowError) as error:
                return error
            return None

        lines = block.data.splitlines(keepends=True)
        if (error := fault(len(lines))) is None:
            return
        at = bisect.bisect_left(range(1, len(lines) + 1), True, key=lambda count: fault(count) is not None)
        problem = reason(fault(at + 1) or error)
        label = lines[at].split()[0]
        if not self._multilabel and (b"," in label or b":" in label) and len(lines[at].split()) > 1:
            problem = "it does not start with one label. For several labels or none, pass multilabel=True"
        elif "unpack" in problem or "convert" in problem or "literal" in problem:
            problem = f"a line is a label and then index:value pairs ({problem})"
        raise block.file.error(
            f"cannot read {shown(lines[at].strip())}: {problem}.", block.line + at
        ) from error


open_libsvm = _Libsvm


def _csr(data: Array, indices: Array, indptr: Array, width: int) -> Any:
    """scipy's constructor could copy the arrays, so it does not see them."""
    matrix = sparse.csr_matrix((len(indptr) - 1, width), dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix
