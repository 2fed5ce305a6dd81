"""A Coding as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import crossdock as cd
from crossdock.tabular import Coding


class Coder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a table into a matrix of numbers. In a Pipeline it learns anew in each fold.

    `features`, `exclude`, `missing`, `unknown`, `dtype`, `scale`, `rare`, `onehot`, `categorical` and `times`
    are the options of `crossdock.tabular.coding`. It takes any table, its name or Handle, or a list of
    dicts. The columns of an array are named `x0`, `x1` and so on.

    >>> from crossdock_sklearn import Coder
    >>> boats = pd.DataFrame({"length": [4, None, 8], "port": ["Kiel", "Oslo", "Kiel"]})
    >>> coder = Coder(missing="median", onehot=True).fit(boats)
    >>> coder.transform(boats[1:]).tolist()
    [[6.0, 0.0, 1.0], [8.0, 1.0, 0.0]]
    """

    coding_: Coding
    """What `fit` has learned. It serves as `like=` in every framework."""

    def __init__(
        self,
        *,
        features: Any = None,
        exclude: Any = None,
        missing: Any = None,
        unknown: str | None = None,
        dtype: Any = None,
        scale: Any = None,
        rare: int | None = None,
        onehot: Any = None,
        categorical: Any = None,
        times: Any = None,
    ) -> None:
        self.features, self.exclude, self.dtype = features, exclude, dtype
        self.missing, self.unknown, self.scale, self.rare = missing, unknown, scale, rare
        self.onehot, self.categorical, self.times = onehot, categorical, times

    def fit(self, X: Any, y: Any = None) -> Coder:
        """Learn the categories, means and other steps from the table `X`. `y` is not used."""
        options = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        X = pd.DataFrame(X) if _are_dicts(X) else X
        if _is_stored(X):
            X = cd.connect().handle(X) if isinstance(X, str) else X
            names = list(X.columns)
        elif _is_table(X):
            names = list(getattr(X, "column_names", None) or X.columns)
        else:
            X, names = self._of_array(X, reset=True), None
        self.coding_ = cd.tabular.coding(X, stack=True, note=False, **options)
        if names is not None:
            validate_data(self, pd.DataFrame(columns=names), skip_check_array=True)
        self._columns = names
        return self

    def transform(self, X: Any) -> Any:
        """The matrix of `X`. Its columns are found by their names."""
        check_is_fitted(self)
        if _is_stored(X):
            return cd.get(X, framework="numpy", like=self.coding_, stack=True)[0]
        by_name = _are_dicts(X) or (_is_table(X) and self._columns is not None)
        rows = X if by_name else self._of_array(X, reset=False)
        return self.coding_.transform(rows, framework="numpy")

    def _of_array(self, X: Any, *, reset: bool) -> Any:
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        array = check_array(X, dtype=None, ensure_all_finite=finite, estimator=self, input_name="X")
        validate_data(self, array, reset=reset, skip_check_array=True)
        names = [f"x{at}" for at in range(array.shape[1])] if reset or not self._columns else self._columns
        return pd.DataFrame(array, columns=names, copy=False).infer_objects()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The `feature_names` of `coding_`. `input_features`, if given, must be those that `fit` saw."""
        check_is_fitted(self)
        seen = getattr(self, "feature_names_in_", None)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if input_features is not None and seen is not None and list(input_features) != list(seen):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(self.coding_.feature_names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.allow_nan = self.missing not in (None, "error")
        tags.transformer_tags.preserves_dtype = [np.dtype(self.dtype or np.float32).name]
        return tags


def _is_stored(X: Any) -> bool:
    return isinstance(X, str | cd.Handle)


def _are_dicts(X: Any) -> bool:
    return isinstance(X, list) and all(isinstance(row, dict) for row in X)


def _is_table(X: Any) -> bool:
    return hasattr(X, "columns")
