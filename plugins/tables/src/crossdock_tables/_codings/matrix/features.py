"""One feature of one block as numbers, by what a Coding says of it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Container
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock_tables._codings import numbers
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.matrix import codes
from crossdock_tables._codings.matrix.integers import are_integers
from crossdock_tables._codings.matrix.row_major import OneHot
from crossdock_tables._codings.numbers import FLOAT32, FLOAT64, INT64, Target, not_numbers
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.padding import fitted_lists
from crossdock_tables._codings.profiles import Feature, Profile
from crossdock_tables._frames.basics import DType
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.repeated import repeated
from crossdock_tables._frames.columns.table import Table


class ServingSettings(Settings):
    """Of `transform`, whose numbers must be finite, and are read in the dtype that they had in training."""

    after_advice = " That option is given when the Coding is made."


class FeatureReader:
    def __init__(self, table: Table, coder: Coder, settings: Settings, fractional: Container[Any]) -> None:
        self._table, self._coder, self._settings, self._fractional = table, coder, settings, fractional
        self._counts, self._is_served = coder.cardinalities, isinstance(settings, ServingSettings)

    def shape(self, feature: Feature) -> tuple[int, ...]:
        """Of its numbers in one row."""
        name = feature.name
        return (self._counts[name],) if feature.is_onehot else self._coder.shapes.get(name, ())

    def _target(self, feature: Feature, dtype: DType, block: Table) -> Target:
        settings = self._settings
        return Target(
            feature.name,
            dtype,
            may_round=settings.dtype is not None,
            missing=self._coder.fill(feature, settings.default_missing),
            first_row=block.first_row,
            after_advice=settings.after_advice,
            is_integers=lambda: self._is_integers(feature),
        )

    def _is_integers(self, feature: Feature) -> bool:
        if self._coder.trained_dtype(feature.name).kind in "iu":
            return True
        is_unknown = not self._is_served and feature.part is None and feature.name not in self._fractional
        return is_unknown and are_integers(self._table, feature.name)

    def numbers(self, feature: Feature, dtype: DType, block: Table) -> tuple[Column, Any]:
        """Its column, and numbers that are safe to cast to `dtype`."""
        if found := repeated(block, feature.column):
            with contextlib.suppress(ConversionError):  # the block's own rows tell whether one is at fault
                column, values = self._numbers(feature, dtype, found[0])
                values = values if isinstance(values, OneHot) else values.astype(dtype, copy=False)
                return column, values.take(found[1], axis=0)
        return self._numbers(feature, dtype, block)

    def _numbers(self, feature: Feature, dtype: DType, block: Table) -> tuple[Column, Any]:
        coder, name, column = self._coder, feature.name, feature.read(block)
        target, shape = self._target(feature, dtype, block), coder.shapes.get(name, ())
        if column.kind == "other":
            raise not_numbers(name, column.values)
        if column.shape != shape and not column.is_all_null:
            raise target.fault(
                f"has rows of shape {column.shape} here, but of shape {shape} in like=, or in another "
                "partition or chunk. Pad or cut them."
            )
        column = column.with_shape(shape)
        if name in coder.categories:
            return column, self._codes(feature, column, target)
        if column.kind != "number":
            raise target.fault(
                f"holds {column.kind} values here, but like= has no codes for it. Convert it to numbers."
            )
        if self._is_served:
            numbers.refuse_infinity(column, target)
            column = _as_trained(column, coder.trained_dtype(name), target)
        if name in coder.scales:
            return column, numbers.scaled(column, *coder.scales[name], target)
        return column, numbers.fitted(column, target)

    def _codes(self, feature: Feature, column: Column, target: Target) -> Any:
        as_codes = dataclasses.replace(target, dtype=FLOAT64) if feature.is_onehot else target
        found = codes.coded(column, codes.of_feature(self._coder, feature), as_codes)
        if not feature.is_onehot:
            return found
        if target.dtype.kind not in "fc" and (found != found).any():
            raise target.fault(
                f"cannot have its missing values set to nan as {target.dtype}. Choose another missing=."
            )
        return OneHot(found, self._counts[feature.name])

    def dtype_alone(self, feature: Feature, found: Profile) -> DType:
        """Outside a matrix, numbers keep their dtype unless that cannot be."""
        coder, name, asked = self._coder, feature.name, self._settings.dtype
        if name in coder.scales or feature.is_onehot:
            return asked or FLOAT32
        if name in coder.categories or found.kind != "number":
            dtype, has_nulls = INT64, found.may_lack_code or coder.on_unknown == "missing"
        elif asked is not None:
            return asked
        else:  # a learned fill decides alone, so that all tables that are coded with it agree
            dtype, has_nulls = found.dtype, found.has_nulls or name in coder.fills
        missing = coder.fill(feature, self._settings.default_missing)
        fits = not has_nulls or missing == "error" or numbers.holds_all(dtype, missing)
        return dtype if fits else FLOAT64

    def check_text(self, feature: Feature, block: Table) -> None:
        column, target = feature.read(block), self._target(feature, INT64, block)
        if column.kind == "text":
            nulls = column.nulls
        elif column.kind == "category" and all(isinstance(each, str | bytes) for each in column.categories):
            nulls = column.values < 0
        elif column.is_all_null:
            nulls = np.ones(block.rows, bool)
        else:
            raise target.fault("does not hold text here, but does in like=. Convert it to text.")
        if nulls is not None and nulls.any():
            target.fill(nulls)

    def stays_decimal(self, name: Any, found: Profile) -> bool:
        """Outside a matrix, decimals become floats only if an option asks for that."""
        coder = self._coder
        is_asked_for = any(name in each for each in (coder.categories, coder.scales, coder.fills))
        return found.decimal and not is_asked_for and self._settings.dtype is None

    def lists(self, feature: Feature, dtype: DType, block: Table) -> Any:
        """Of a padded column, as Arrow lists that are safe to cast to `dtype`."""
        target = dataclasses.replace(self._target(feature, dtype, block), is_integers=None)
        return fitted_lists(block, target, finite=self._is_served)


def _as_trained(column: Column, trained: DType, target: Target) -> Column:
    """JSON writes the fewest digits that round to a float, and a whole float as an integer."""
    own = column.values.dtype
    if trained.kind in "iu" and own.kind == "f" and target.dtype.kind in "iu":
        sizes = np.abs(column.values[~column.null_or_nan()])
        if sizes.max(initial=0) >= 2 ** (np.finfo(own).nmant + 1):
            raise target.fault(f"takes integers, not floats of the size {sizes.max()}. {codes.LOST_DIGITS}")
    is_wider = own.kind in "iu" or (own.kind == "f" and own.itemsize > trained.itemsize)
    if trained.kind != "f" or not is_wider:
        return column
    with np.errstate(over="ignore"):
        rounded = column.values.astype(trained)
    if (overflows := np.isinf(rounded)).any():
        rounded = np.where(overflows, column.values, rounded)
    return Column("number", rounded, column.nulls, decimal=column.decimal)
