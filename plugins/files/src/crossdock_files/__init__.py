"""Files in and out of crossdock: `read` one, `ingest` it into a store, or `write` a value."""

from crossdock_files._reading import ingest, read
from crossdock_files._writing import write

__all__ = ["ingest", "read", "write"]
