"""`crossdock.map`: a function over the rows of a table, whose finished work is not done again."""

import crossdock as cd
from crossdock_map._verb import map

__all__ = ["map"]


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    """Results are ordinary tables and views, so that getting them needs no plugin but `tables`."""
