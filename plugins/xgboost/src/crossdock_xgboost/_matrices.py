"""Making a DMatrix or QuantileDMatrix of numbers that are ready."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
import xgboost
from xgboost.core import XGBoostError

import crossdock as cd
from crossdock.tabular import Coding
from crossdock_xgboost import _guard
from crossdock_xgboost._categories import Categories, held_by, named
from crossdock_xgboost._failures import reason
from crossdock_xgboost._numbers import Array
from crossdock_xgboost._pages import private_prefix

Pieces = Callable[[], Iterator[tuple[Array, dict[str, Array]]]]


@dataclass
class Contents:
    x: Any  # float32, dense with NaN for missing, or CSR
    arrays: dict[str, Array] = field(default_factory=dict)  # by the keyword of DMatrix, such as "label"
    feature_names: list[str] | None = None
    feature_types: list[str] | None = None
    categories: Categories = field(default_factory=dict)
    coding: Coding | None = None
    self_coded: bool = False  # by the table's own categories, not by those of like=


@dataclass(frozen=True)
class Binning:
    """The options that choose between the kinds of matrix."""

    quantile: bool
    max_bin: int | None
    ref: xgboost.DMatrix | None
    external_memory: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.quantile, bool | np.bool_):
            raise cd.ConversionError(f"quantile= takes True or False, not {self.quantile!r}.")
        if not self.quantile and (self.max_bin is not None or self.ref is not None):
            raise cd.ConversionError("max_bin= and ref= are options of a QuantileDMatrix. Add quantile=True.")
        if self.max_bin is not None and not (isinstance(self.max_bin, numbers.Integral) and self.max_bin > 1):
            raise cd.ConversionError(f"max_bin= takes a whole number from 2 up, not {self.max_bin!r}.")
        if not isinstance(self.ref, xgboost.DMatrix | None):
            raise cd.ConversionError(
                f"ref= takes the training QuantileDMatrix itself, not {self.ref!r:.80}. Get that first."
            )
        if (folder := self.external_memory) is None:
            return
        if not self.quantile:
            raise cd.ConversionError("external_memory= says where the bins are kept. Add quantile=True.")
        if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
            raise cd.ConversionError(f"external_memory= takes a directory that exists, not {folder!r:.200}.")


def densified(rows: Any) -> Array:
    """A CSR matrix without duplicates, with NaN where it has no entry."""
    if rows.nnz == rows.shape[0] * rows.shape[1] and rows.has_sorted_indices:
        return np.asarray(rows.data.reshape(rows.shape))
    dense = np.full(rows.shape, np.nan, np.float32)
    dense[np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr)), rows.indices] = rows.data
    return dense


class _Pieces(xgboost.DataIter):
    """XGBoost makes several passes. Every piece has all the categories, or it would code each by its own."""

    def __init__(
        self, pieces: Pieces, categories: Categories, feature_types: Any, cache_prefix: str | None
    ) -> None:
        self._make, self._names, self._types = pieces, categories, feature_types
        self._rest = pieces()
        super().__init__(cache_prefix, on_host=False)

    def reset(self) -> None:
        self._rest = self._make()

    def next(self, input_data: Callable[..., None]) -> bool:
        for x, arrays in self._rest:
            input_data(data=named(x, self._names) if self._names else x, feature_types=self._types, **arrays)
            return True
        return False


def make_matrix(contents: Contents, binning: Binning, pieces: Pieces | None = None) -> _guard.DMatrix:
    """With `pieces`, a QuantileDMatrix is made of those, and `contents` need hold only the first."""
    x, categories = contents.x, contents.categories
    if not x.shape[1]:
        raise cd.ConversionError("the input has no columns. Get it with framework='default'.")
    data = named(densified(x) if scipy.sparse.issparse(x) else x, categories) if categories else x
    arguments: dict[str, Any] = {"feature_types": contents.feature_types, **contents.arrays}
    if binning.quantile:
        max_bin = getattr(binning.ref, "max_bin", None) if binning.max_bin is None else int(binning.max_bin)
        arguments |= {"max_bin": max_bin, "ref": binning.ref}
    if binning.ref is not None:
        # Its bins go by its own kinds and codes, so ours must be the same before they are sorted into them.
        if (known := _check_ref(contents, binning.ref)) and categories:
            arguments["feature_types"], categories = binning.ref.get_categories(), known
        elif contents.feature_types is None:
            arguments["feature_types"] = binning.ref.feature_types
    folder = binning.external_memory
    binned = _guard.QuantileDMatrix if folder is None else _guard.ExtMemQuantileDMatrix
    with ExitStack() as cleanup:
        if pieces is not None:
            prefix = None if folder is None else private_prefix(folder, cleanup)
            data = _Pieces(pieces, contents.categories, arguments["feature_types"], prefix)
            arguments = {name: arguments[name] for name in ("max_bin", "ref")}
        try:
            cls = binned if binning.quantile else _guard.DMatrix
            matrix = cls(data, enable_categorical=True, **arguments)
        except XGBoostError as error:
            raise _refusal(contents, error, pieces) from error
        if isinstance(matrix, _guard.ExtMemQuantileDMatrix):
            matrix._cleanup = cleanup.pop_all()
    matrix.feature_names = contents.feature_names
    matrix.coding, matrix._categories, matrix._self_coded = contents.coding, categories, contents.self_coded
    return matrix


def _check_ref(contents: Contents, ref: xgboost.DMatrix) -> Categories:
    """The categories of `ref`, once it is clear that its bins are those of the same features."""
    ours, theirs = contents.feature_names, ref.feature_names
    if ref.num_col() != contents.x.shape[1] or (ours and theirs and ours != theirs):
        raise cd.ConversionError(
            f"ref= has the features {theirs or ref.num_col()!r:.200}, but the input has "
            f"{ours or contents.x.shape[1]!r:.200}. Get both with the same options."
        )
    known = held_by(ref)
    if known:
        kinds = None if contents.coding is None else contents.feature_types
        _guard.check_categories(contents.categories, known, ours, kinds, "ref=")
        _guard.check_none_is_empty(contents.categories, known, ours)
    if contents.feature_types and _categorical(contents.feature_types) != _categorical(ref.feature_types):
        raise cd.ConversionError(
            f"the categorical columns of ref= are at {_categorical(ref.feature_types)}, but those of the "
            f"input are at {_categorical(contents.feature_types)}. Get both with the same options."
        )
    return known


def _categorical(kinds: Any) -> list[int]:
    return [at for at, kind in enumerate(kinds or ()) if kind == "c"]


def _infinite_columns(x: Any) -> Any:
    return x.indices[np.isinf(x.data)] if scipy.sparse.issparse(x) else np.flatnonzero(np.isinf(x).any(0))


def _refusal(contents: Contents, error: XGBoostError, pieces: Pieces | None) -> cd.ConversionError:
    matrices = [contents.x] if pieces is None else (x for x, _ in pieces())
    if (columns := next(filter(len, map(_infinite_columns, matrices)), None)) is None:
        return cd.ConversionError(f"XGBoost refuses this data: {reason(error)}.")
    column = int(columns[0]) if contents.feature_names is None else contents.feature_names[columns[0]]
    return cd.ConversionError(
        f"column {column!r} holds infinity, which XGBoost refuses. Replace it with NaN or a finite number."
    )
