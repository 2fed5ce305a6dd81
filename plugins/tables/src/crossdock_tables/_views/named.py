"""The argument `columns=`. A worker's get comes here, so this imports no pandas."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Set
from typing import Any

from crossdock import ArgumentTypeError, ArgumentValueError, ResolverContext, shortlist
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._views.arguments import position_of, table_for
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.view import View


def with_columns(draft: ViewDraft, names: Any, resolvers: ResolverContext) -> ViewDraft:
    if names is None:
        return draft
    table = table_for(View(draft.node(), resolvers), "columns=")
    if isinstance(names, Set):
        raise ArgumentTypeError("columns= takes a list of names. A set has no order.")
    is_one = isinstance(names, str | bytes) or not isinstance(names, Iterable)
    is_one = is_one or (isinstance(names, tuple) and names in table.names)
    names = [names] if is_one else list(itertools.islice(names, len(table.names) + 1))  # more cannot be right
    chosen = [position_of(table, canonical(name), "columns") for name in names]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ArgumentValueError(f"columns= takes one or more names, each once, not {shortlist(names)}.")
    columns = draft.columns or range(len(table.names))
    return dataclasses.replace(draft, columns=[columns[at] for at in chosen])
