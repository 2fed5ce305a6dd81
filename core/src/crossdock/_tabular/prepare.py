"""All that is computed from a table for a model, as one Node, and the fields of samples that it gives.

Stored as a derived object, the Node is shared. Its members are "coding", then "x" or else "0", "1" and so on
for the features or inputs, then "y", "weight", and "k0" and so on for kept columns. What the table already
holds is no member: `meta["stored"]` and `meta["uncoded"]` give its position there.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._errors import ArgumentValueError, ConversionError
from crossdock._kernel.active import default_builder_context
from crossdock._kernel.buffers import Array
from crossdock._node import Node
from crossdock._tabular import numbers, survey
from crossdock._tabular.fields import as_lists, items_of
from crossdock._tabular.matrix import OneHot, Parts, row_major
from crossdock._tabular.numbers import Target, not_numbers
from crossdock._tabular.options import LEARNED, Request
from crossdock._tabular.selection import labels_of, listed
from crossdock._tabular.survey import Feature
from crossdock._tabular.threads import for_each
from crossdock._types.columns.arrays import is_arrow, select
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import Table
from crossdock._types.numpy.dtypes import DType

if TYPE_CHECKING:
    from crossdock._tabular.coding import Coding

_FLOAT32, _FLOAT64, _INT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)

Settled = Mapping[Any, tuple[Any, bool]]
"""For features that other rows decide: their dtype (or None for their own), and whether they have nulls."""


def prepare(table: Table, request: Request, coding: Coding, settled: Settled | None = None) -> Node:
    return _Preparation(table, request, coding, settled or {}).node


class _Preparation:
    def __init__(self, table: Table, request: Request, coding: Coding, settled: Settled) -> None:
        self._table, self._request, self._coding, self._settled = table, request, coding, settled
        self._counts = coding.cardinalities
        self._unknown = coding.unknown or ("other" if "rare" in coding.steps else "error")
        meta: dict[str, Any] = {"rows": table.rows, "stored": {}, "uncoded": {}, "single": table.is_column}
        self.node = Node("crossdock::Prepared", meta, members={"coding": coding._worked_out.node})
        features = {feature.name: feature for feature in coding._features}
        if coding.inputs:
            for at, names in enumerate(coding.inputs.values()):
                self._add_matrix(str(at), [features[name] for name in names], may_be_codes=True)
        elif not request.stack:
            for at, feature in enumerate(features.values()):
                self._add_alone(str(at), feature)
        elif coding.data in coding.pad or coding.data in coding.uncoded:
            self._add_alone("x", features[coding.data])
        elif coding.data is not None and len(features) == 1:
            self._add_numbers("x", *features.values(), request.dtype or _FLOAT32, contiguous=True)
        else:
            self._add_matrix("x", list(features.values()), may_be_codes=False)
        if request.label is not None:
            self.node.members["y"] = self._labels()
        if request.weight is not None:
            self.node.members["weight"] = row_major(table, self._weights, _FLOAT32, ())
        self.node.meta["keep"] = [table.position(name) for name in listed(request.keep, table)]
        for at, position in enumerate(self.node.meta["keep"]):
            self._add_kept(f"k{at}", position)

    def _shape(self, name: Any) -> tuple[int, ...]:
        return (self._counts[name],) if name in self._coding.onehot else self._coding.shapes.get(name, ())

    def _missing(self, feature: Feature) -> Any:
        """What a null becomes: "error", "nan" or numbers."""
        coding, policy = self._coding, self._coding._policy(feature, self._request.default_missing)
        if policy not in LEARNED:
            return policy
        is_coded = feature.name in coding.categories
        return len(coding.categories[feature.name]) if is_coded else coding.fills.get(feature.name, "nan")

    def _add_matrix(self, key: str, features: list[Feature], *, may_be_codes: bool) -> None:
        coding, dtype = self._coding, self._request.dtype or _FLOAT32
        for feature in features:
            if feature.name in coding.uncoded:
                raise not_numbers(
                    feature.name, survey.profile(self._table, feature).holds or "uncoded values"
                )
        if may_be_codes and all(
            f.name in coding.categories and f.name not in coding.onehot for f in features
        ):
            dtype = _INT64

        def parts(block: Table) -> Parts:
            return for_each(lambda feature: self._numbers(feature, dtype, block), features, block)

        width = sum(math.prod(self._shape(feature.name)) for feature in features)
        self.node.members[key] = row_major(self._table, parts, dtype, (width,))

    def _add_numbers(self, key: str, feature: Feature, dtype: DType, *, contiguous: bool = False) -> None:
        numbers_of = functools.partial(self._numbers, feature, dtype)
        self._add_column(key, feature, dtype, self._shape(feature.name), numbers_of, contiguous)

    def _add_column(
        self,
        key: str,
        feature: Feature,
        dtype: DType,
        shape: tuple[int, ...],
        numbers_of: Callable[[Table], tuple[Column, Any]],
        contiguous: bool = False,
    ) -> None:
        def is_unchanged(block: Table) -> bool:
            own = feature.read(block)
            is_usable = own.stored and own.values.dtype == dtype
            return (
                is_usable
                and (own.values.flags.c_contiguous or not contiguous)
                and numbers_of(block)[1] is own.values
            )

        table, position = self._table, self._table.position(feature.column)
        if table.rows and table.in_one_piece(position) and all(table.each(is_unchanged)):
            self.node.meta["stored"][key] = position
        else:
            self.node.members[key] = row_major(table, lambda block: [numbers_of(block)], dtype, shape)

    def _numbers(self, feature: Feature, dtype: DType, block: Table) -> tuple[Column, Any]:
        coding, name, column = self._coding, feature.name, feature.read(block)
        may_round, shape = self._request.dtype is not None, coding.shapes.get(name, ())
        target = Target(name, dtype, may_round, self._missing(feature), first_row=block.first_row)
        if column.kind == "other":
            raise not_numbers(name, column.values)
        if column.shape != shape:
            if not column.is_all_null:
                raise target.fault(
                    f"has rows of shape {column.shape} here, but of shape {shape} in like=, or in another "
                    "partition or chunk. Pad or cut them."
                )
            column = _shaped(column, shape)
        if name in coding.categories:
            index, count = coding._worked_out.codes[name], len(coding.categories[name])
            if name not in coding.onehot:
                return column, numbers.coded(column, index, count, target, self._unknown)
            codes = numbers.coded(
                column, index, count, dataclasses.replace(target, dtype=_FLOAT64), self._unknown
            )
            if dtype.kind not in "fc" and (codes != codes).any():
                raise target.fault(
                    f"cannot have its missing values set to nan as {dtype}. Choose another missing=."
                )
            return column, OneHot(codes, self._counts[name])
        if column.kind != "number":
            raise target.fault(
                f"holds {column.kind} values here, but like= has no codes for it. Convert it to numbers."
            )
        if name in coding.scales:
            return column, numbers.scaled(column, *coding.scales[name], target)
        return column, numbers.fitted(column, target)

    def _add_alone(self, key: str, feature: Feature) -> None:
        """One feature by itself. Text stays text, and numbers keep their dtype unless that cannot be."""
        coding, name, asked = self._coding, feature.name, self._request.dtype
        if name in coding.pad:
            return self._add_padded(key, feature)
        found = None if name in coding.uncoded else survey.profile(self._table, feature)
        is_stepped = name in coding.scales or name in coding.onehot
        if (
            found is not None
            and found.decimal
            and asked is None
            and not is_stepped
            and name not in coding.categories
        ):
            if self._request.uncoded == "none":
                raise ConversionError(
                    f"column {name!r} holds decimals, which floats would round. Pass dtype= or exclude=."
                )
            found = found if name in coding.fills else None
        if found is None or name in coding.text:
            if found is not None:
                list(self._table.each(functools.partial(self._check_text, feature)))
            self.node.meta["uncoded"][key] = self._table.position(name)
            return None
        settled, may_have_nulls = self._settled.get(name, (None, False))
        dtype, has_nulls = np.dtype(settled or found.dtype), found.has_nulls or may_have_nulls
        if is_stepped:
            dtype, has_nulls = asked or _FLOAT32, False
        elif name in coding.categories or found.kind != "number":
            dtype, has_nulls = (
                _INT64,
                has_nulls or self._unknown == "missing" or self._has_nan(feature, found),
            )
        elif asked is not None:
            dtype, has_nulls = asked, False
        missing = self._missing(feature)
        if name in coding.fills and dtype.kind != "f" and asked is None:
            has_nulls = True  # or the dtype would depend on whether the rows at hand have a null
        fills = np.ravel(np.array(np.nan if missing == "nan" else missing, object))
        if has_nulls and missing != "error" and not all(numbers.holds(dtype, fill) for fill in fills):
            dtype = _FLOAT64
        return self._add_numbers(key, feature, dtype)

    def _has_nan(self, feature: Feature, found: survey.Profile) -> bool:
        is_float = found.kind == "number" and found.dtype.kind == "f"
        return is_float and any(self._table.each(lambda block: feature.read(block).null_or_nan().any()))

    def _check_text(self, feature: Feature, block: Table) -> None:
        column = feature.read(block)
        target = Target(feature.name, _INT64, False, self._missing(feature), first_row=block.first_row)
        is_category = column.kind == "category" and all(isinstance(v, str | bytes) for v in column.categories)
        if not (column.kind == "text" or is_category or column.is_all_null):
            raise target.fault("does not hold text here, but does in like=. Convert it to text.")
        nulls = (
            column.nulls
            if column.kind == "text"
            else column.values < 0
            if is_category
            else np.ones(block.rows, bool)
        )
        if nulls is not None and nulls.any():
            target.fill(nulls)

    def _add_padded(self, key: str, feature: Feature) -> None:
        table, name, fill = self._table, feature.name, self._coding.pad[feature.name]
        position, dtype = table.position(name), np.dtype(self._coding.dtypes[name][0])
        if self._request.dtype is not None and self._coding.data is not None:
            dtype = self._request.dtype
        if not numbers.holds(dtype, fill):
            raise ArgumentValueError(f"column {name!r} holds {dtype}, so pad={fill} cannot fill it.")

        def checked_lists(block: Table) -> Any:
            lists = as_lists(select(block.array(position)), name)
            target = Target(name, dtype, False, self._missing(feature), first_row=block.first_row)
            if lists.null_count:  # where nulls are allowed, they are empty lists
                target.fill(lists.is_null().to_numpy())
            numbers.fitted(
                Column("number", items_of(lists, name)), dataclasses.replace(target, missing="nan")
            )
            return lists

        self.node.meta.setdefault("padded", {})[key] = dtype.name
        empty = select(table.array(position), slice(0, 0))
        if is_arrow(empty) and "list" in str(empty.type):
            list(table.each(lambda block: len(checked_lists(block))))
            self.node.meta["uncoded"][key] = position
            return
        import pyarrow as pa

        found = list(table.each(checked_lists))
        kind = pa.large_list(pa.from_numpy_dtype(dtype))
        if nested := [lists.type for lists in found if lists.type.value_type.num_fields]:
            kind = nested[0]
        chunks = [chunk for lists in found for chunk in lists.cast(kind, safe=False).chunks]
        self.node.members[key] = default_builder_context(pa.chunked_array(chunks, kind))

    def _add_kept(self, key: str, position: int) -> None:
        feature = Feature(*[self._table.names[position]] * 2)
        found = survey.profile(self._table, feature)
        if found.kind != "number" or found.has_nulls or found.decimal:
            self.node.meta["uncoded"][key] = position
        else:
            self._add_column(
                key, feature, found.dtype, found.shape, lambda b: (c := feature.read(b), c.values)
            )

    def _target(self, name: Any, dtype: DType, may_round: bool, option: str, block: Table) -> Target:
        by_column = self._coding.missing if isinstance(self._coding.missing, dict) else {}
        if by_column.get(name) in LEARNED:
            raise ArgumentValueError(
                f"missing= cannot fill {name!r} with a mean or median: it is no feature."
            )
        return Target(name, dtype, may_round, by_column.get(name, "error"), option, False, block.first_row)

    def _labels(self) -> Node:
        table, coding, asked = self._table, self._coding, self._request.label_dtype
        names, as_list = labels_of(table, self._request)
        if isinstance(coding.classes, dict):
            classes = coding.classes
        elif coding.classes is not None and len(names) > 1:
            raise ConversionError(
                f"like= has the classes of one label, but label= names {len(names)}. Make the coding with "
                "the same label=."
            )
        else:
            classes = {} if coding.classes is None else {names[0]: coding.classes}
        found = {name: survey.profile(table, Feature(name, name)) for name in names}
        for name, each in found.items():
            if each.kind == "other":
                raise not_numbers(name, each.holds, "Convert it to numbers first.")
        whole = all(
            name in classes or each.kind != "number" or each.dtype.kind in "iu"
            for name, each in found.items()
        )
        dtype = asked or (_INT64 if whole else _FLOAT32)

        def label(name: Any, block: Table) -> tuple[Column, Array]:
            column, target = block[name], self._target(name, dtype, asked is not None, "label_dtype", block)
            own, values = table.notes(table.position(name)).class_names, classes.get(name)
            if own is not None and values not in (None, own) and isinstance(values[0], str):
                codes = np.where(column.null_or_nan() | (column.values >= len(own)), -1, column.values)
                column, own = Column("category", codes, categories=own), None
            if values is not None and values != own and not column.shape:
                index = {value: code for code, value in enumerate(values)}
                return column, numbers.coded(column, index, len(values), target, "error")
            if column.kind != "number":
                raise target.fault(
                    f"holds {column.kind} values here, but like= has no codes for it. Make the coding with "
                    "the same label=."
                )
            return column, numbers.fitted(_shaped(column, found[name].shape), target)

        shape = (sum(math.prod(found[name].shape) for name in names),) if as_list else found[names[0]].shape
        return row_major(table, lambda block: [label(name, block) for name in names], dtype, shape)

    def _weights(self, block: Table) -> Parts:
        name, column = self._request.weight, block[self._request.weight]
        target = self._target(name, _FLOAT32, True, "", block)
        if column.kind == "other":
            raise not_numbers(name, column.values, "Convert it to numbers first.")
        if column.kind != "number" or column.shape:
            raise target.fault("cannot be the weight, since it does not hold one number for each row.")
        return [(column, numbers.fitted(column, target))]


def _shaped(column: Column, shape: tuple[int, ...]) -> Column:
    """A column that is all null may have lost its shape."""
    if column.shape == shape:
        return column
    rows = (len(column.values), *shape)
    return Column("number", np.zeros(rows, bool), np.ones(rows, bool))
