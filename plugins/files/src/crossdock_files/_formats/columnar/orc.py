"""ORC."""

from __future__ import annotations

import collections
import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from crossdock_files._files import File
from crossdock_files._formats.columnar.reader import Columnar, opened

# The numbers of fields in ORC's messages. The extremes are in milliseconds, local and in UTC.
_FOOTER, _STATISTICS, _TIMES, _EXTREMES = 2, 7, 9, (1, 2, 3, 4)


class _Orc(Columnar):
    title = "ORC"

    def _read_schema(self, file: File) -> Any:
        from pyarrow import orc

        return orc.ORCFile(opened(file)).schema

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        from pyarrow import orc

        source = orc.ORCFile(opened(file))
        _refuse_distant_times(file, source, columns)
        for stripe in range(source.nstripes):
            yield source.read_stripe(stripe, columns)
            file.reached((stripe + 1) / source.nstripes)


open_orc = _Orc


def _refuse_distant_times(file: File, source: Any, columns: list[str] | None) -> None:
    """Arrow reads ORC's times as nanoseconds, and its older releases wrap those that overflow into another
    century. The footer has the extremes of each column.
    """
    if "timestamp" not in str(source.schema.types):
        return
    footer = _fields(_fields(source.reader.serialized_file_tail())[_FOOTER][0])
    first = 1  # columns are numbered depth first, after the table itself
    for field in source.schema:
        count = _count_columns(field.type)
        for statistics in (
            footer[_STATISTICS][first : first + count] if field.name in (columns or [field.name]) else ()
        ):
            extremes = (_fields(times)[key] for times in _fields(statistics)[_TIMES] for key in _EXTREMES)
            if any(zigzag // 2 > 2**63 // 10**6 for found in extremes for zigzag in found):
                raise file.error(
                    f"column {field.name!r} has times outside the years 1678 to 2262, which Arrow cannot "
                    "read from ORC. Leave it out with columns=, or use Parquet."
                )
        first += count


def _count_columns(type: Any) -> int:
    inner = sum(_count_columns(type.field(at).type) for at in range(type.num_fields))
    return inner + (not pa.types.is_map(type))  # Arrow has a struct between a map and its keys


def _fields(message: bytes) -> dict[int, list[Any]]:
    """The integers and the inner messages of a Protocol Buffers message, by their numbers."""
    found: dict[int, list[Any]] = collections.defaultdict(list)
    stream = io.BytesIO(message)

    def integer() -> int:
        number, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            (byte,) = stream.read(1)
            number, shift = number | (byte & 0x7F) << shift, shift + 7
        return number

    while stream.tell() < len(message):
        key, kind = divmod(integer(), 8)
        found[key].append(integer() if kind == 0 else stream.read({1: 8, 5: 4}.get(kind) or integer()))
    return found
