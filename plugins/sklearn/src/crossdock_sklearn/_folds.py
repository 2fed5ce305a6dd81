"""`crossdock.folds` as a scikit-learn splitter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

import crossdock as cd

_ROW = "\0row"  # which is no column's name


class Folds(BaseCrossValidator):  # type: ignore[misc]
    """A `cv=` whose `k` folds have the rows that `crossdock.folds` gives for the same options.

    `stratify`, `group` and `time` each take the name of a column of X, or an array. `stratify=True` stands
    for y, and the `groups=` of scikit-learn for `group`. `gap` is left out before each validation part in
    `time`, and `seed` chooses the shuffle.

    >>> from crossdock_sklearn import Folds
    >>> days = pd.DataFrame({"day": [3, 1, 2]})
    >>> [(train.tolist(), valid.tolist()) for train, valid in Folds(2, time="day").split(days)]
    [([1], [2]), ([1, 2], [0])]
    """

    __metadata_request__split: ClassVar[dict[str, Any]] = {"groups": True}

    def __init__(
        self,
        k: int = 5,
        *,
        stratify: Any = None,
        group: Any = None,
        time: Any = None,
        gap: Any = None,
        seed: int = 0,
    ) -> None:
        self.k, self.stratify, self.group, self.time, self.gap, self.seed = (
            k,
            stratify,
            group,
            time,
            gap,
            seed,
        )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """`k`, whatever `X`, `y` and `groups` are."""
        return self.k

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """The positions in `X` of each fold's training and validation rows. `y` and `groups` may decide."""
        if groups is not None and self.group is not None:
            raise cd.ArgumentValueError("Folds has group=, so groups= cannot be given with it.")
        if self.stratify is True and y is None:
            raise cd.ArgumentValueError("stratify=True stands for y, but there is none.")
        by = {
            "stratify": y if self.stratify is True else None if self.stratify is False else self.stratify,
            "group": self.group if groups is None else groups,
            "time": self.time,
        }
        by = {option: each.array if isinstance(each, pd.Series) else each for option, each in by.items()}
        for fold in cd.folds(_numbered(X, by), self.k, gap=self.gap, seed=self.seed, **by):
            train, valid = (cd.get(part, framework="pandas", columns=[_ROW])[_ROW] for part in fold)
            yield np.array(train), np.array(valid)


def _numbered(X: Any, by: dict[str, Any]) -> Any:
    """A table with the columns that decide, and the number of each row."""
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if isinstance(X, cd.Handle):  # which knows what a copy would not: rows that repeat, windows that overlap
        return cd.view(X, add={_ROW: np.arange(rows)})
    named = [_columns(X, option, given) for option, given in by.items() if _is_names(given, rows)]
    keys = pd.concat([pd.Series(np.arange(rows), name=_ROW), *named], axis=1)
    return keys.loc[:, ~keys.columns.duplicated()]


def _is_names(given: Any, rows: int) -> bool:
    return given is not None and (
        not np.ndim(given) or (isinstance(given, list | tuple) and len(given) < rows)
    )


def _columns(X: Any, option: str, names: Any) -> Any:
    if not hasattr(X, "columns"):
        raise cd.ArgumentTypeError(
            f"{option}={names!r} names a column, but X is a {type(X).__name__}, which has no names. Pass X "
            f"as a table, or {option}= as an array."
        )
    return cd.convert(X, framework="pandas", columns=names).reset_index(drop=True)
