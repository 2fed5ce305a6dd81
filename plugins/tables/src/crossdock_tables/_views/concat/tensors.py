"""Giving tensors one dtype. Only those that have another are copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crossdock import ConversionError
from crossdock_tables._views.concat.pieces import Piece, Source, misfit, staged

if TYPE_CHECKING:
    from crossdock import Store


def fitted_tensors(store: Store, sources: Sequence[Source]) -> list[list[Piece]]:
    dtype = sources[0].sample.dtype
    for source in sources:
        other = source.sample.dtype
        kinds = {"f" if each.name.startswith(("bfloat", "float8")) else each.kind for each in (dtype, other)}
        if other != dtype and not (kinds <= set("iuf") or (len(kinds) == 1 and kinds <= set("cSUmM"))):
            raise misfit(source, sources[0], f"its dtype is {other}, not {dtype}. Convert one of them")
        if other != dtype:
            wide = np.promote_types(*(np.float32 if each.kind == "V" else each for each in (dtype, other)))
            dtype = dtype if wide.kind == "f" and "f" not in kinds else wide

    def changed(source: Source, piece: Piece) -> Piece:
        old = np.asarray(source.value(piece))
        with np.errstate(all="ignore"):
            new = old.astype(dtype)
            differs = ((new.astype(old.dtype) != old) | (new != old)) & (old == old)
        if differs.any():
            raise ConversionError(
                f"{source.title} holds {old[differs][0]}, which {dtype} would change. Give all one dtype."
            )
        return staged(store, new, piece.rows)

    return [
        [piece if source.sample.dtype == dtype else changed(source, piece) for piece in source.pieces]
        for source in sources
    ]
