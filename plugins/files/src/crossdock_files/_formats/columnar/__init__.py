"""Parquet, Arrow IPC and ORC, which state their own schema."""

from crossdock_files._formats.columnar.reader import open_arrow, open_orc, open_parquet
from crossdock_files._formats.columnar.writer import write_arrow, write_orc, write_parquet

__all__ = ["open_arrow", "open_orc", "open_parquet", "write_arrow", "write_orc", "write_parquet"]
