"""Files in and out of crossdock: `read` one, `ingest` it into a store, or `write` a value."""

import crossdock as cd
from crossdock_files._reading import ingest, read
from crossdock_files._writing import write

__all__ = ["ingest", "read", "write"]


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    """Files are stored as the core's own types, so that getting them needs no plugin."""
