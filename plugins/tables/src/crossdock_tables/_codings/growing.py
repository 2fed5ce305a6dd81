"""One Coding for the chunks of a stream, which come one after another."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from crossdock import ConversionError, Node, default_resolver_context
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding, coder_of, copied
from crossdock_tables._codings.learning.learner import make_coding
from crossdock_tables._codings.matrix import codes
from crossdock_tables._codings.matrix.integers import has_fractions
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.selection import labels_of
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.partitions.table import JoinedTable


def chunk_table(chunk: Node, names: list[Any] | None = None) -> Table:
    if chunk.typename == "crossdock::Bytes":
        raise ConversionError("a stream of bytes has no rows. Get it with framework='default'.")
    return StoredTable(chunk, default_resolver_context, names)


class GrowingCoding:
    """The Coding of chunk after chunk. A new value gets the next code, so no code ever changes."""

    def __init__(self, settings: Settings, like: Coding | None) -> None:
        self._settings, self._like = settings, like
        self._numbers: set[Any] = set()
        self._filled: set[Any] = set()  # the features whose nulls have become a number that could be a code
        self._current: Coding | None = None  # whose lists grow in place, as do the codes worked out from them
        self._growths = 0
        self._shown: tuple[int, Coding | None] = 0, None  # a copy, as it was after that many
        self._has_rows = False
        self.names: list[Any] | None = None  # of the columns of every chunk
        self.fractional: set[Any] = set()  # the columns that had fractions in the first chunk with rows

    @property
    def coding(self) -> Coding | None:
        """Of the chunks so far. Later ones leave it as it is."""
        if self._shown[0] != self._growths and self._current is not None:
            self._shown = self._growths, copied(self._current)
        return self._like if self._like is not None and self.names is not None else self._shown[1]

    def add(self, table: Table) -> Coding:
        """The Coding with which to prepare this chunk. The next chunk may change it."""
        own, self.names = make_coding(table, self._settings, self._like), table.names
        is_first, self._has_rows = not self._has_rows, self._has_rows or table.rows > 0
        if is_first:
            names = {*own.features, *labels_of(table, self._settings)[0]} - {*own.uncoded, *own.pad}
            self.fractional = {name for name in names if has_fractions(table[name])}
        if self._like is not None:
            return own
        self._refuse_mixed(table, own)
        if own.pad:  # by chance, the lists of another column may differ in length in a later chunk
            steps = self._settings.steps | {"pad": own.pad}
            self._settings = dataclasses.replace(self._settings, steps=steps)
        earlier = self._current
        current = _expecting_nulls(table, copied(own)) if earlier is None else _with_columns(earlier, own)
        if _add_values(current, own) or current is not earlier:
            # The Node of a Coding is made once, and only the first chunk with rows passes its own on.
            self._current = copied(current) if is_first else current
            self._growths += 1
        assert self._current is not None
        self._refuse_taken_codes(table, own, coder_of(self._current))
        return self._current

    def _refuse_taken_codes(self, table: Table, own: Coding, coder: Coder) -> None:
        """The number that the nulls of earlier chunks became must not be the code of a later category."""
        for feature in coder.all_features if coder.missing is not None else ():
            name, fill = feature.name, coder.fill(feature, self._settings.default_missing)
            if not isinstance(fill, int | float) or fill < 0 or name in own.pad or feature.is_uncoded:
                continue
            if name not in self._filled:
                column = feature.read(table)
                if (column.factorized[0] < 0).any() if name in own.categories else column.is_all_null:
                    self._filled |= {name} if table.rows else set()
            elif name in coder.categories and codes.of_feature(coder, feature).is_taken(fill):
                raise codes.taken_code(name, fill, "nulls in an earlier chunk")

    def _refuse_mixed(self, table: Table, own: Coding) -> None:
        """A column of objects may hold numbers in one chunk, which the codes of another would pass for."""
        lists = {*own.pad, *(self._current or own).uncoded}
        for name in (*own.features, *labels_of(table, self._settings)[0]):
            if name in lists:
                continue
            column, held_numbers = table[name], name in self._numbers
            if column.kind != "number" and held_numbers:
                raise ConversionError(f"column {name!r} held numbers in an earlier chunk, but does not here.")
            if column.kind == "number" and not held_numbers and not column.is_all_null:
                self._numbers.add(name)


def nullable(table: Table, coding: Coding) -> list[Any]:
    """The features that may have nulls in some chunk. Only a plain numpy column cannot."""
    features = coder_of(coding).all_features
    return [each.name for each in features if each.part or not table[each.column].neighbours]


def _expecting_nulls(table: Table, coding: Coding) -> Coding:
    for name in nullable(table, coding):
        if name in coding.dtypes or name in coding.categories:
            coding.dtypes[name] = coding.dtypes.get(name, ["int64"])[0], True
    return coding


def _with_columns(earlier: Coding, later: Coding) -> Coding:
    """A column that has had only nulls shows late what it holds. If none does, this is `earlier` itself."""
    classes: Any = earlier.classes
    if isinstance(later.classes, dict):
        classes = classes | {name: [] for name in later.classes if name not in classes}
    elif classes is None and later.classes is not None:
        classes = []
    grown = {
        "categories": earlier.categories | {n: [] for n in later.categories if n not in earlier.categories},
        "classes": classes,
        "text": list(dict.fromkeys([*earlier.text, *later.text])),
        "shapes": {k: v for k, v in later.shapes.items() if k not in earlier.uncoded} | earlier.shapes,
    }
    # Comparing a list with itself takes no time inside a tuple or dict.
    is_same = all((value,) == (getattr(earlier, name),) for name, value in grown.items())
    return earlier if is_same else dataclasses.replace(earlier, **grown)


def _add_values(coding: Coding, later: Coding) -> bool:
    """In place, so that a chunk costs only as much as its own values. Whether any was new."""
    coder = coder_of(coding)
    lists = [(coder.categories[name], coder.codes[name], new) for name, new in later.categories.items()]
    for name, new in _by_label(later).items():
        lists.append((_by_label(coding)[name], codes.of_label(coder, name).codes, new))
    is_new = False
    for values, index, new in lists:
        for value in new:
            if value not in index:
                index[value], is_new = len(values), True
                values.append(value)
    return is_new


def _by_label(coding: Coding) -> dict[Any, list[Any]]:
    if isinstance(coding.classes, dict):
        return coding.classes
    return {} if coding.classes is None else {None: coding.classes}


def coding_of_chunks(chunks: Iterable[Node], settings: Settings, like: Coding | None) -> Coding | None:
    growing = GrowingCoding(settings, like)
    for chunk in chunks:
        growing.add(chunk_table(chunk, growing.names))
    return growing.coding


def coding_of_stream(node: Node, settings: Settings, like: Coding | None) -> Coding:
    """It waits for the end, since any chunk may bring new categories."""
    from crossdock.extend import Chunks

    chunks = Chunks(node)
    if chunks.bounded:
        raise ConversionError(
            "finding the coding of a bounded stream would use it up. Read its dataset's `coding`."
        )
    if like is None and settings.needs_all_rows:
        members = {at: chunk.handle or chunk for at, chunk in enumerate(chunks.read())}
        joined = JoinedTable(members, default_resolver_context, "chunk")
        found = make_coding(joined, settings, None) if members else None
    else:
        found = coding_of_chunks(chunks.read(), settings, like)
    if found is None:
        raise ConversionError("a stream with no chunks has no coding.")
    return found
