"""A DMatrix under neutral typenames, so that it can be read where XGBoost is not installed.

It is `(x, y, weight)`: a Dataset or, if `x` is sparse, a Tuple. What only XGBoost understands is in one more
member, where other readers do not look: on the Dataset, or on the Tensor of the sparse values.
"""

from __future__ import annotations

from typing import Any

import xgboost
from xgboost.core import XGBoostError

import crossdock as cd
from crossdock_xgboost._categories import Categories, garbled, held_by
from crossdock_xgboost._failures import reason
from crossdock_xgboost._matrices import Contents, densified

MARK = "xgboost"

_ARRAYS = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound", "feature_weights")
_ALWAYS_DENSE = 1 << 20  # cells
_SPARSE_FROM = 8  # cells for each value. Below that, dense takes at most four times the room


def build_matrix(
    matrix: xgboost.DMatrix, builders: cd.BuilderContext, *, sparse: bool | None = None
) -> cd.Node:
    if not isinstance(sparse, bool | None):
        raise cd.ConversionError(f"sparse= takes True, False or None, not {sparse!r}.")
    try:
        x = matrix.get_data()
    except XGBoostError as error:
        raise cd.ConversionError(
            f"XGBoost cannot read this DMatrix back: {reason(error)}. Put the data it was made of."
        ) from error
    x.sort_indices()
    if not x.has_canonical_format:
        raise cd.ConversionError(
            "this DMatrix has two values for one cell. Call sum_duplicates() on the matrix it is made of."
        )
    arrays = {name: values for name in _ARRAYS if (values := matrix.get_float_info(name)).size}
    if (groups := matrix.get_group()).size:
        arrays["group"] = groups
    extras = builders(
        {
            "arrays": arrays,
            "feature_names": matrix.feature_names,
            "feature_types": matrix.feature_types,
            "categories": _categories(matrix),
            "coding": getattr(matrix, "coding", None),
        }
    )
    rows, columns = x.shape
    targets = _targets(arrays, rows)
    if sparse is None:
        sparse = rows * columns > max(_ALWAYS_DENSE, _SPARSE_FROM * x.nnz)
    if not sparse:
        dataset = cd.tabular.build_dataset((densified(x), *targets), builders)
        dataset.members[MARK] = extras
        return dataset
    members = [builders(field) for field in (x, *targets)]
    _holder(members[0]).members[MARK] = extras
    return cd.Node("crossdock::Tuple", {MARK: True}, members={str(at): m for at, m in enumerate(members)})


def _holder(node: cd.Node) -> cd.Node:
    """Not a SparseMatrix itself, since a reader may take each of its members for an array."""
    return node.members["data"].open() if node.typename == "crossdock::SparseMatrix" else node


def _targets(arrays: dict[str, Any], rows: int) -> list[Any]:
    """The label and weight, as far as they belong to rows. With groups, a weight belongs to a group."""
    targets = []
    for name in ("label",) if "group" in arrays else ("label", "weight"):
        if name not in arrays or len(arrays[name]) != rows:
            break
        targets.append(arrays[name])
    return targets


def _categories(matrix: xgboost.DMatrix) -> Categories:
    categories = held_by(matrix)
    if (at := garbled(categories)) is not None:
        column = matrix.feature_names[at] if matrix.feature_names else at
        raise cd.ConversionError(
            f"XGBoost has garbled the categories of column {column!r}, as it does with text from pandas "
            "that is not ASCII. Put the DataFrame itself, and get that under for_xgboost()."
        )
    return categories


def refuse_bins(
    matrix: xgboost.DMatrix, builders: cd.BuilderContext, *, sparse: bool | None = None
) -> cd.Node:
    raise cd.ConversionError(
        f"this {type(matrix).__name__} holds only the bins of its values, so it cannot be stored. Put the "
        "data it was made of, and get that under for_xgboost() with quantile=True."
    )


def stored_contents(x: Any, node: cd.Node, resolvers: cd.ResolverContext) -> Contents:
    """`x` with whatever else `node` kept of a DMatrix."""
    member = _holder(node).members.get(MARK)
    if member is None:
        return Contents(x)
    extras = resolvers.default(member)
    arrays = {name: values for name, values in extras["arrays"].items() if name in (*_ARRAYS, "group")}
    return Contents(
        x, arrays, extras["feature_names"], extras["feature_types"], extras["categories"], extras["coding"]
    )
