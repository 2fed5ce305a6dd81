"""Parquet, Arrow IPC and ORC, which state their own schema."""

from crossdock_files._formats.columnar.arrow import open_arrow
from crossdock_files._formats.columnar.orc import open_orc
from crossdock_files._formats.columnar.parquet import open_parquet
from crossdock_files._formats.columnar.writer import write_arrow, write_orc, write_parquet

__all__ = ["open_arrow", "open_orc", "open_parquet", "write_arrow", "write_orc", "write_parquet"]
