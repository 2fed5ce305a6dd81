"""Matrices that refuse a Booster which would misread their categories, classes, steps or bins.

XGBoost re-codes categories by a binary search for each name, and up to 3.2 does not check that it found
that name. It offers no hook for a check. But a Booster must read `matrix.handle` to use a matrix, so these
subclasses look up who is reading it. Nothing in XGBoost is replaced, and other matrices are not affected.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xgboost
from xgboost.core import XGBoostError

import crossdock as cd
from crossdock.tabular import Coding, MatrixColumns
from crossdock_xgboost._bins import Bins
from crossdock_xgboost._carrying import Training, carried_by, carry, has_codes_of
from crossdock_xgboost._categories import Categories, held_by
from crossdock_xgboost._numbers import Array

_USES = {
    inspect.unwrap(getattr(xgboost.Booster, name)).__code__: name
    for name in ("predict", "eval_set", "update", "boost")
}
_PLAIN: Any = xgboost.DMatrix
_NEED_NO_NAMES = {each.__code__ for each in (_PLAIN.num_row, _PLAIN.__del__)}
_replacing = threading.Lock()
_REMEDY = "Get the table with like= the training table, its .coding or the model"


class DMatrix(xgboost.DMatrix):
    """A DMatrix from crossdock."""

    coding: Coding | None = None
    """How the table became numbers, for `like=`. None if it did not come from a table."""

    _categories: Categories | None = None
    _self_coded = False  # it came from a table without like=, so its codes mean nothing to another's model
    _in_full: Callable[[], DMatrix] | None = None  # of a request that has only codes so far
    _names: tuple[str, ...] = ()  # of such a request's features
    _replaced: DMatrix | None = None

    @property
    def handle(self) -> Any:
        if "handle" not in vars(self):
            raise AttributeError("handle")
        if (in_full := self._in_full) is not None:
            caller = sys._getframe(1)
            is_predict = _USES.get(caller.f_code) == "predict"
            if caller.f_code in _NEED_NO_NAMES or (
                is_predict and has_codes_of(caller.f_locals["self"], self.coding)
            ):
                return vars(self)["handle"]
            made = in_full()
            with _replacing:
                if self._in_full is not None:
                    self._replaced = made  # which keeps the old handle, since another thread may be using it
                    vars(made)["handle"], vars(self)["handle"] = vars(self)["handle"], vars(made)["handle"]
                    self._categories, self._in_full = made._categories, None
        if self._is_coded or isinstance(self, _Binned):
            caller = sys._getframe(1)
            # A comprehension, or a function inside the method, has a frame of its own.
            if caller.f_code.co_flags & inspect.CO_NESTED and caller.f_back is not None:
                caller = caller.f_back
            if use := _USES.get(caller.f_code):
                self._meet(caller.f_locals["self"], use)
        return vars(self)["handle"]

    @handle.setter
    def handle(self, handle: Any) -> None:
        vars(self)["handle"] = handle

    @handle.deleter
    def handle(self) -> None:
        del vars(self)["handle"]

    @property
    def feature_names(self) -> Any:
        return _PLAIN.feature_names.fget(self) if self._in_full is None else list(self._names)

    @feature_names.setter
    def feature_names(self, names: Any) -> None:
        _PLAIN.feature_names.fset(self, names)

    @functools.cached_property
    def rows(self) -> Array:
        """The table's row for each of its own. They differ only where `qid=` has brought queries together."""
        return np.arange(self.num_row())

    @property
    def _is_coded(self) -> bool:
        return bool(self._categories) or self.coding is not None

    def __repr__(self) -> str:
        if "handle" not in vars(self):
            return super().__repr__()
        return f"<{type(self).__name__} of {self.num_row():,} rows and {self.num_col():,} features>"

    def _repr_html_(self) -> str | None:
        return f"<p><b>{repr(self)[1:-1]}</b></p>{self.coding._repr_html_()}" if self.coding else None

    def slice(self, rindex: Any, allow_groups: bool = False) -> DMatrix:
        plain = super().slice(rindex, allow_groups)
        part = DMatrix(vars(plain).pop("handle"))
        part.coding, part._categories, part._self_coded = self.coding, self._categories, self._self_coded
        part.rows = self.rows[rindex]
        return part

    def _meet(self, booster: xgboost.Booster, use: str) -> None:
        trained = carried_by(booster)
        ours, theirs = self.coding, trained.coding if trained else None
        if ours and theirs and ours is not theirs and (other := MatrixColumns(ours).other_steps(theirs)):
            raise cd.ConversionError(
                f"this table's Coding has other {' and '.join(other)} than the one the model was trained "
                f"on, so the same values became other numbers. {_REMEDY}."
            )
        known = self._check_features(booster, trained)
        classes, learned = _classes(ours) if use != "predict" else [], _classes(theirs)
        _check_classes(classes, learned)
        # Classes that are added at the end change no number, and later data must agree with them too.
        if use in ("update", "boost") and (
            trained is None or sum(map(len, classes)) > sum(map(len, learned))
        ):
            carry(booster, Training(self.coding, known))

    def _check_features(self, booster: xgboost.Booster, trained: Training | None) -> Categories:
        """Returns the categories that the model's codes stand for."""
        own = self._categories or {}
        try:
            held = held_by(booster)
        except XGBoostError:  # a linear model has none, and an unusable one will say so itself
            held = {}
        if known := held or (trained.categories if trained else {}):
            kinds = self.feature_types if self.coding is not None else None
            check_categories(own, known, self.feature_names, kinds, "the model")
            check_none_is_empty(own, held, self.feature_names)
            same_codes = bool(held) or all(names.equals(known[at][: len(names)]) for at, names in own.items())
        else:
            same_codes = not (own and self._self_coded and _rounds(booster))
        if not same_codes:
            raise cd.ConversionError(
                "the model has no names for its categories, so XGBoost cannot re-code these. It drops the "
                f"names from a slice such as booster[:10], and with save_best=True. {_REMEDY}."
            )
        return known or own


def for_request(x: Array, coding: Coding, names: tuple[str, ...], in_full: Callable[[], DMatrix]) -> DMatrix:
    """Naming the categories takes ten predictions' time, and a model with the same codes needs no names.

    For any other use, the matrix becomes what `in_full` makes.
    """
    matrix = DMatrix(x, nthread=1)
    matrix.coding, matrix._names, matrix._in_full = coding, names, in_full
    return matrix


class _Binned(DMatrix):
    @functools.cached_property
    def _bins(self) -> Bins:
        return Bins(self)

    def _meet(self, booster: xgboost.Booster, use: str) -> None:
        if self._is_coded:
            super()._meet(booster, use)
        self._bins.check(booster, _rounds(booster), use)


class QuantileDMatrix(_Binned, xgboost.QuantileDMatrix):
    """A QuantileDMatrix from crossdock."""


class ExtMemQuantileDMatrix(_Binned, xgboost.ExtMemQuantileDMatrix):
    """An ExtMemQuantileDMatrix from crossdock."""

    _cleanup: ExitStack | None = None  # of the folder of its pages

    def __del__(self) -> None:
        super().__del__()  # first, since XGBoost complains of a page that is gone
        if self._cleanup is not None:
            self._cleanup.close()


def _rounds(booster: xgboost.Booster) -> int:
    try:
        return booster.num_boosted_rounds()
    except XGBoostError:
        return 0


def _classes(coding: Coding | None) -> list[list[Any]]:
    """Those of each coded label."""
    classes = None if coding is None else coding.classes
    return list(classes.values()) if isinstance(classes, dict) else [classes] if classes else []


def _check_classes(ours: list[list[Any]], trained: list[list[Any]]) -> None:
    alike = all(a[: len(b)] == b[: len(a)] for a, b in zip(ours, trained, strict=False))
    if ours and trained and not (alike and len(ours) == len(trained)):
        here, there = (", ".join(map(repr, each)) for each in (ours, trained))
        raise cd.ConversionError(
            f"the label has the classes {here:.200} here, but the model was trained on {there:.200}, so "
            f"their numbers differ. {_REMEDY}."
        )


def check_categories(own: Categories, known: Categories, names: Any, kinds: Any, owner: str) -> None:
    """Raise unless XGBoost can re-code `own` to `known`. With `kinds`, plain numbers are not codes."""
    for at in sorted(own.keys() | known.keys()):
        ours, theirs = own.get(at), known.get(at)
        if ours is None:
            if not kinds or at >= len(kinds) or kinds[at] == "c":
                continue
            problem = f"holds plain numbers, but {owner} has categories for it. {_REMEDY}"
        elif theirs is None:
            problem = f"has categories, but {owner} has none for it. {_REMEDY}"
        elif ours.type != theirs.type:
            problem = (
                f"has categories of type {ours.type}, but those of {owner} are {theirs.type}. Train on a "
                f"matrix from crossdock. {_REMEDY}"
            )
        elif ours.equals(theirs) or not (unseen := _unseen(ours, theirs)):
            continue
        else:
            problem = (
                f"has categories that {owner} never saw: {cd.shortlist(unseen, 5)}. "
                f"{_REMEDY}, and unknown='missing' to treat them as missing"
            )
        raise cd.ConversionError(f"column {names[at] if names else at!r} {problem}.")


def check_none_is_empty(own: Categories, held: Categories, names: Any) -> None:
    """Once it re-codes one column, XGBoost wants names for each. But it takes no empty list of them."""
    if own and (empty := sorted(held.keys() - own.keys())):
        raise cd.ConversionError(
            f"column {names[empty[0]] if names else empty[0]!r} has no categories, as when all its values "
            f"are missing, and XGBoost cannot re-code such a column. {_REMEDY}."
        )


def _unseen(ours: pa.Array, theirs: pa.Array) -> list[Any]:
    return list(ours.filter(pc.invert(pc.is_in(ours, theirs))).to_pylist())
