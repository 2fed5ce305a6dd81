"""One call of `append`: from the present version of a name to the Node of the next."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from crossdock import (
    ArgumentValueError,
    ConversionError,
    Node,
    default_resolver_context,
)
from crossdock.extend import offered
from crossdock_tables._frames.typenames import TENSOR, VIEW
from crossdock_tables._views.concat import arriving, keys
from crossdock_tables._views.concat.fitting import fitted
from crossdock_tables._views.concat.merging import mergeable, merged
from crossdock_tables._views.concat.pieces import Piece, Source, common_part, finished, linked, source_of
from crossdock_tables._views.drafts import ViewDraft

if TYPE_CHECKING:
    from crossdock import Store

_APPENDED = "appended"  # in the meta of a version: the bytes of each piece, and the rows that have gone


class Appending:
    def __init__(
        self, store: Store, name: str, new: Source | list[Any], digest: Any, most: int | None
    ) -> None:
        """`new` may be lists of numbers, or no rows at all."""
        self._store, self._name, self._new, self._most = store, name, new, most
        self._digest = digest
        self._resolvers = default_resolver_context.bound(store, store.allow_pickle)

    def next_version(self, version: Node | None) -> Node | None:
        if version is not None and self._digest is not None and keys.has_taken(version, self._digest):
            return None
        old, skipped = (None, 0) if version is None else self._old(version)
        noted = {} if version is None else version.meta.get(_APPENDED, {})
        sources = [each for each in (old, self._source(old, noted.get("gone", 0))) if each is not None]
        if not sources:
            raise ArgumentValueError(f"{self._name!r} has no columns yet, and an empty list gives it none.")
        pieces = [each for some in fitted(self._store, sources, appending=True) for each in some]

        total = sum(piece.rows for piece in pieces)
        skipped = max(skipped, total - (self._most or total))
        pieces, skipped = self._newest(pieces, skipped)
        sizes = [piece.nbytes or piece.member.open().nbytes for piece in pieces]
        count = mergeable([piece.rows for piece in pieces], sizes, self._most)
        if count and (one := merged(self._store, pieces[-count:], sources[0])):
            pieces[-count:], sizes[-count:] = [one], [one.nbytes or 0]

        gone = noted.get("gone", 0) + total - sum(piece.rows for piece in pieces)
        about = common_part(sources) | {_APPENDED: {"bytes": sizes, "gone": gone}}
        node = finished(linked(pieces, sources[0]), about, skipped)
        node.members |= keys.with_key(self._store, version, self._digest)
        return node

    def _old(self, version: Node) -> tuple[Source, int]:
        """With the number of its first rows that `max_rows` has left out."""
        title = repr(self._name)
        if _APPENDED not in version.meta:
            if (offer := offered(version)) is not version:
                raise ConversionError(
                    f"{title} is a {version.typename}, and would become a {offer.typename}."
                )
            return source_of(version, title, self._resolvers), 0
        is_view = version.typename == VIEW
        old = source_of(version.members["base"].open() if is_view else version, title, self._resolvers)
        sizes = version.meta[_APPENDED]["bytes"]
        old.pieces = [
            Piece(each.member, each.rows, False, n) for each, n in zip(old.pieces, sizes, strict=True)
        ]
        old.part = version.meta.get("part")
        return old, version.meta["range"][0] if is_view else 0

    def _source(self, old: Source | None, gone: int) -> Source | None:
        new = self._new
        if isinstance(new, Source) and new.columns is not None and old is None:
            if odd := [name for name in new.columns if not isinstance(name, str)]:
                raise ConversionError(f"the columns of a new table are named by text, not by {odd[0]!r}.")
            value = pa.table(new.columns)
        elif isinstance(new, Source):
            return dataclasses.replace(new, first_label=gone + (0 if old is None else old.rows))
        elif new:
            value = arriving.as_tensor(new, old.sample.dtype if old and old.of == TENSOR else None)
        else:
            return None
        return source_of(self._store.stage(value).open(), arriving.NEW, self._resolvers)

    def _newest(self, pieces: list[Piece], skipped: int) -> tuple[list[Piece], int]:
        """Those that still have a row. A view is copied, so that the name does not keep all its source."""
        kept: list[Piece] = []
        seen = set()
        for piece in pieces:
            if not kept and piece.rows <= skipped and (skipped or not piece.rows):
                skipped -= piece.rows
            elif piece.rows:
                cut = 0 if kept else skipped
                is_too_long = self._most is not None and cut > self._most
                if piece.is_view or is_too_long or piece.member in seen:
                    piece, skipped = self._copy(piece, cut), skipped - cut
                kept.append(piece)
                seen.add(piece.member)
        return kept or [self._copy(pieces[0], 0) if pieces[0].is_view else pieces[0]], skipped

    def _copy(self, piece: Piece, start: int) -> Piece:
        view = ViewDraft.same_as(piece.member.open(), {}).taking(range(start, piece.rows)).node()
        return Piece(self._store.stage(view), piece.rows - start)  # which stores its copy
