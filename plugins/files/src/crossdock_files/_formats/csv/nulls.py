"""Words such as NA, which are null among numbers, and in text only if the file shows that it uses them so."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import crossdock as cd
from crossdock_files._formats.csv.columns import NULL_WORDS, Column, Locate
from crossdock_files._formats.csv.readings import keeps_text

# Tells the rows that have one of the given words without quotes, or gives None if none has quotes.
Bare = Callable[[list[str]], Any]
_CAPITALS = pc.ascii_is_upper, pc.ascii_is_alpha


class NullWords:
    """A word counts as it is spelled: R writes NA for a null, and "NA" for Namibia. Threads share this."""

    def __init__(self, stated: bool) -> None:
        """`stated` is for null_values=, which leaves nothing to find out."""
        self._words = ["\\N"] if stated else NULL_WORDS
        self._lookup = pc.SetLookupOptions(pa.array(self._words))
        self._among_values: dict[Column, set[str]] = collections.defaultdict(set)
        self._in_text: set[str] = set()
        self._first_na: dict[tuple[Column, str], Callable[[], str]] = {}
        self._with_codes: set[Column] = set()
        self._with_other_text: set[Column] = set()

    @property
    def shown(self) -> frozenset[str]:
        """The spellings in text that are null in a column of numbers, dates or truth values."""
        found = [words for column, words in self._among_values.copy().items() if column.has_values]
        return frozenset(self._in_text.intersection(set().union(*found)))

    @property
    def unexplained(self) -> bool:
        return self.shown != self._in_text

    def note(self, column: Column, raw: Any, nulls: Any, bare: Bare) -> None:
        """For a block of values, of which `nulls` tells those that have been read as null."""
        spelled = self._spelled(raw, pc.indices_nonzero(nulls), bare)
        self._among_values[column].update(pc.unique(spelled).drop_null().to_pylist())

    def masked(
        self, column: Column, raw: Any, bare: Bare, locate: Locate, *, shown: frozenset[str], quoted: bool
    ) -> Any:
        """A block of text with its nulls. In a `quoted` column, a word without quotes is no text."""
        is_word = pc.is_in(raw, options=self._lookup)
        if column not in self._with_other_text:
            self._look_for_codes(column, raw.filter(pc.invert(is_word)) if is_word.true_count else raw)
        if not is_word.true_count:
            return raw
        rows = pc.indices_nonzero(is_word)
        spelled = self._spelled(raw, rows, bare)
        sure = set(self._words) if quoted else {"\\N"}
        found = set(pc.unique(spelled).to_pylist()) - sure
        self._in_text.update(found)
        for word in found & {"NA", '"NA'} if column not in self._with_other_text else ():
            row = rows[pc.index(spelled, word).as_py()].as_py()
            self._first_na.setdefault((column, word), functools.partial(locate, row))
        nulls = pc.replace_with_mask(is_word, is_word, pc.is_in(spelled, pa.array(sure | shown)))
        return pc.if_else(nulls, pa.scalar(None, pa.string()), raw)

    def refuse_doubts(self, columns: Iterable[Column]) -> None:
        doubtful, shown = self._with_codes.intersection(columns) - self._with_other_text, self.shown
        for (column, word), locate in self._first_na.items():
            if column in doubtful and word in shown and keeps_text(column.reading.type):
                raise cd.ConversionError(
                    f"{locate()}: 'NA' is null in the file's numbers, but in column {column.name!r} it may "
                    "be a code like the others. Pass null_values=['NA'] for a null, or null_values=[] for "
                    "a code."
                )

    def _spelled(self, raw: Any, rows: Any, bare: Bare) -> Any:
        """The text of these rows, with a quote before the words that had quotes."""
        words = raw.take(rows)
        if (is_bare := bare([word for word in pc.unique(words).to_pylist() if word in self._words])) is None:
            return words
        return pc.if_else(is_bare.take(rows), words, pc.binary_join_element_wise('"', words, ""))

    def _look_for_codes(self, column: Column, texts: Any) -> None:
        """NA fits among DE and FR, or EMEA and APAC, but not among codes that all have three letters."""
        if texts.null_count == len(texts):
            return
        shortest, longest = pc.min_max(pc.binary_length(texts)).as_py().values()
        if shortest < 2 or longest > 5 or any(test(texts).false_count for test in _CAPITALS):
            self._with_other_text.add(column)
        elif (shortest, longest) != (3, 3):
            self._with_codes.add(column)
