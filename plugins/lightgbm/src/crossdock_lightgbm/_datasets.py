"""Tables as a Dataset that knows its Coding, and refuses to be used with other codes."""

from __future__ import annotations

import math
import string
from typing import Any

import lightgbm
import numpy as np

import crossdock as cd
from crossdock.tabular import Coding, Matrix, MatrixColumns

Array = np.ndarray[Any, Any]

# LightGBM refuses the marks of JSON in a name, and its model's text separates names by spaces.
_FORBIDDEN = dict.fromkeys(f'",:\0{string.whitespace}', "_") | dict(zip("[]{}", "()()", strict=True))
_LARGEST_LABEL = 1e38  # LightGBM cuts any other down to this
_REMEDY = "Get the table with like= the training table or its .coding"


class Dataset(lightgbm.Dataset):
    """A Dataset from crossdock."""

    coding: Coding
    """How the table became numbers, for `like=`."""
    rows: Array
    """The table's row for each of its own. They differ only where `qid=` has brought queries together."""

    def __repr__(self) -> str:
        return f"<Dataset of {len(self.rows):,} rows and {len(self.feature_name):,} features>"

    def _repr_html_(self) -> str:
        return f"<p><b>{repr(self)[1:-1]}</b></p>{self.coding._repr_html_()}"

    def set_reference(self, reference: lightgbm.Dataset) -> lightgbm.Dataset:
        """`train` calls this for each validation set. LightGBM itself would go by positions and codes."""
        if not isinstance(reference, Dataset):
            self._check_categories(reference.pandas_categorical, "the training set")
        elif other := _differences(self.coding, reference.coding):
            raise cd.ConversionError(
                f"this table's Coding has other {' and '.join(other)} than that of the training set, so the "
                f"same values became other numbers. {_REMEDY}."
            )
        return super().set_reference(reference)

    def _set_predictor(self, predictor: Any) -> lightgbm.Dataset:
        """`train` and `cv` call this with their `init_model`."""
        self._check_categories(getattr(predictor, "pandas_categorical", None), "init_model")
        return super()._set_predictor(predictor)

    def _check_categories(self, theirs: list[list[Any]] | None, owner: str) -> None:
        ours = self.pandas_categorical or []
        if theirs is not None and (len(ours) != len(theirs) or any(map(_differ, ours, theirs))):
            raise cd.ConversionError(f"this table's categories have other codes than in {owner}. {_REMEDY}.")


def _differences(ours: Coding, trained: Coding) -> list[str]:
    if (ours.features, ours.shapes) != (trained.features, trained.shapes):
        return ["features"]
    found = MatrixColumns(ours).other_steps(trained)
    own, theirs = ([each.categories.get(name) for name in ours.features] for each in (ours, trained))
    if any((a is None) != (b is None) or _differ(a or [], b or []) for a, b in zip(own, theirs, strict=True)):
        found.append("categories")
    if _differ(_classes(ours), _classes(trained)):
        found.append("classes")
    return found


def _classes(coding: Coding) -> list[Any]:
    return next(iter(coding.classes.values())) if isinstance(coding.classes, dict) else coding.classes or []


def _differ(ours: list[Any], theirs: list[Any]) -> bool:
    """Categories that are added at the end change no code."""
    return ours[: len(theirs)] != theirs[: len(ours)]


def resolve_table(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    reference: lightgbm.Dataset | None = None,
    params: dict[str, Any] | None = None,
    qid: Any = None,
    **options: Any,
) -> Dataset:
    if not isinstance(reference, lightgbm.Dataset | None):
        raise cd.ArgumentTypeError(f"reference= takes the training Dataset itself, not {reference!r:.80}.")
    if options.get("like") is None:
        options["like"] = getattr(reference, "coding", None)
    table = Matrix(node, resolvers, qid=qid, **options)
    if not len(table):
        raise cd.ConversionError("the table has no rows, and a Dataset needs some.")
    dataset = Dataset(
        _features(table.x),
        _labels(table.y, options),
        weight=table.weight,
        group=table.groups,
        feature_name=table.columns.names(_FORBIDDEN),
        categorical_feature=list(table.columns.categories),
        params=reference.params if params is None and reference is not None else params,
        free_raw_data=False,  # it lies in the store, and LightGBM needs it to bin again or to train on
    )
    dataset.coding, dataset.rows = table.coding, table.rows
    dataset.pandas_categorical = _pandas_categories(table)
    if reference is not None:
        dataset.set_reference(reference)
    return dataset


def _features(x: Array) -> Array:
    """LightGBM would make float32 of any dtype but float64."""
    if x.dtype.kind == "c":
        raise cd.ConversionError("LightGBM takes only real numbers. Leave dtype= out.")
    return x if np.can_cast(x.dtype, np.float32) else x.astype(np.float64, copy=False)


def _labels(y: Array | None, options: dict[str, Any]) -> Array | None:
    if y is None:
        return None
    what, asked = f"the label {options.get('label')!r}", options.get("label_dtype")
    if (width := math.prod(y.shape[1:])) != 1:
        raise cd.ConversionError(f"{what} has {width} numbers for a row, and LightGBM takes one.")
    if asked is not None and y.dtype.kind in "fc" and y.itemsize > 4:
        raise cd.ConversionError(f"LightGBM holds labels as float32. Leave label_dtype={asked!r} out.")
    if not (fits := np.abs(y := y.ravel()) <= np.float32(_LARGEST_LABEL)).all():
        raise cd.ConversionError(
            f"{what} holds {y[~fits][0]}, which LightGBM cannot. Drop or scale such rows."
        )
    with np.errstate(invalid="ignore"):
        rounded = (floats := y.astype(np.float32, copy=False)).astype(y.dtype, copy=False) != y
    if rounded.any():
        raise cd.ConversionError(
            f"{what} holds the integer {y[rounded][0]}, which LightGBM would round to float32. Pass "
            "label_dtype='float32' to accept the rounding."
        )
    return floats


def _pandas_categories(table: Matrix) -> list[list[Any]]:
    """A Booster keeps these as JSON, and by them gives the categories of a DataFrame the codes of training.

    With none, it refuses a DataFrame that has categories. As text, times would all be taken for missing.
    """
    kinds = table.columns.frame(table.x[:0]).dtypes
    found = [kinds.iloc[at].categories.tolist() for at in table.columns.categories]
    own = (each for values in table.coding.categories.values() for each in values)
    return found if {type(each) for each in own} <= {str, int, float} else []


def refuse_dataset(dataset: lightgbm.Dataset, builders: cd.BuilderContext) -> cd.Node:
    raise cd.ConversionError(
        "a lightgbm.Dataset holds the bins of its values, so it cannot be stored. Put the table that it was "
        "made of, and get that under for_lightgbm()."
    )
