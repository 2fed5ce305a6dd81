"""Arrow IPC, as a file or as a stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

import crossdock as cd
from crossdock_files._files import File
from crossdock_files._formats.columnar.reader import Columnar, opened


class _Arrow(Columnar):
    title = "Arrow IPC"
    _mapped = False

    def _open(self, file: File) -> Any:
        # A mapping costs no private memory, however large a batch is. But `read` must not depend on the file.
        source = opened(file, mapped=self._mapped)
        is_file = source.read(6) == b"ARROW1"
        source.seek(0)
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source)

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        self._mapped = True
        return super().put(store, name)

    def _read_schema(self, file: File) -> Any:
        if file.head(4) == b"FEA1":
            raise ValueError("it is in the first Feather format. Write it again with pyarrow.feather")
        return self._open(file).schema

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        source = self._open(file)
        count = getattr(source, "num_record_batches", None)
        for at, batch in enumerate(source if count is None else map(source.get_batch, range(count))):
            batch.validate(full=True)  # Arrow trusts the offsets in the file
            file.reached(at / count if count else 0)
            yield batch


open_arrow = _Arrow
