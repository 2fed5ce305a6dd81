"""All that is computed from a table for a model, as one Node.

Stored as a derived object, the Node is shared. Its members are "coding", then "x" or else "0", "1" and so on
for the features or inputs, then "y", "weight", and "k0" and so on for kept columns. What the table already
holds is no member: `meta["stored"]` and `meta["uncoded"]` give its position there.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, Node, default_builder_context
from crossdock_tables._codings import profiles
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.matrix import targets
from crossdock_tables._codings.matrix.features import FeatureReader
from crossdock_tables._codings.matrix.row_major import Parts, row_major
from crossdock_tables._codings.numbers import FLOAT32, INT64, holds, not_numbers
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._codings.selection import listed
from crossdock_tables._codings.threads import for_each
from crossdock_tables._frames.basics import DType
from crossdock_tables._frames.columns.arrays import is_arrow, select
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.table import BLOCK_BYTES, Table

PREPARED = "crossdock::Prepared"

Settled = Mapping[Any, tuple[Any, bool]]
"""For features that other rows decide: their dtype (or None for their own), and whether they have nulls."""


def prepare(
    table: Table,
    settings: Settings,
    coder: Coder,
    settled: Settled | None = None,
    fractional: Container[Any] = (),
) -> Node:
    """Other rows have shown that the `fractional` columns hold no integers, however whole these rows are."""
    made, features = _Members(table, settings, coder, fractional), coder.all_features
    if coder.inputs:
        for at, of_input in enumerate(coder.matrices.values()):
            made.add_matrix(str(at), of_input)
    elif not settings.stack:
        for at, feature in enumerate(features):
            made.add_alone(str(at), feature, (settled or {}).get(feature.name))
    elif coder.data is None or len(features) > 1:
        made.add_matrix("x", features)
    elif coder.data in coder.pad or features[0].is_uncoded:
        made.add_alone("x", features[0], None)
    else:
        made.add_numbers("x", features[0], settings.dtype or FLOAT32)
    if padded := targets.padded_label(table, settings, coder):
        made.add_padded("y", *padded)
        made.meta["label_in_pad"] = list(coder.pad).index(padded[0])
    elif settings.label is not None:
        made.members["y"] = targets.labels(table, settings, coder, fractional)
    if settings.weight is not None:
        made.members["weight"] = targets.weights(table, settings.weight, coder)
    for at, name in enumerate(listed(settings.keep, table)):
        made.add_kept(f"k{at}", name)
    return Node(PREPARED, made.meta, members=made.members)


class _Members:
    """The members and the meta of a prepared Node, field by field."""

    def __init__(self, table: Table, settings: Settings, coder: Coder, fractional: Container[Any]) -> None:
        self._table, self._settings, self._coder = table, settings, coder
        self._reader = FeatureReader(table, coder, settings, fractional)
        self.members = {"coding": coder.node}
        self.meta: dict[str, Any] = {"rows": table.rows, "single": table.is_column, "keep": []}
        self.meta |= {"stored": {}, "uncoded": {}, "padded": {}}

    def add_matrix(self, key: str, features: list[Feature]) -> None:
        reader = self._reader
        for feature in features:
            if feature.is_uncoded:
                found = profiles.profile(self._table, feature)
                raise not_numbers(feature.name, found.holds or "uncoded values")
        dtype = INT64 if self._coder.is_all_codes(features) else self._settings.dtype or FLOAT32

        def parts(block: Table) -> Parts:
            return for_each(lambda feature: reader.numbers(feature, dtype, block), features, block)

        width = sum(math.prod(reader.shape(feature)) for feature in features)
        table = self._table
        # Whole columns of a view would be private copies, which the allocator keeps once they are freed.
        in_slices = table.is_one_block and table.nbytes > 2 * BLOCK_BYTES
        in_slices = in_slices and all(table.is_gathered(table.position(each.column)) for each in features)
        self.members[key] = row_major(table, parts, dtype, (width,), in_slices=in_slices)

    def add_alone(self, key: str, feature: Feature, settled: tuple[Any, bool] | None) -> None:
        """One feature by itself. Text stays text."""
        table, reader, name = self._table, self._reader, feature.name
        if name in self._coder.pad:
            dtype = self._settings.dtype or self._coder.trained_dtype(name)
            self.add_padded(key, name, dtype, functools.partial(reader.lists, feature, dtype))
        elif feature.is_text:
            list(table.each(functools.partial(reader.check_text, feature)))
            self.meta["uncoded"][key] = table.position(name)
        elif feature.is_uncoded or reader.stays_decimal(name, found := profiles.profile(table, feature)):
            self.meta["uncoded"][key] = table.position(name)
        else:
            if settled is not None:
                dtype = found.dtype if settled[0] is None else np.dtype(settled[0])
                found = found._replace(dtype=dtype, has_nulls=found.has_nulls or settled[1])
            self.add_numbers(key, feature, reader.dtype_alone(feature, found))

    def add_numbers(self, key: str, feature: Feature, dtype: DType) -> None:
        numbers_of = functools.partial(self._reader.numbers, feature, dtype)
        self._add_column(key, feature, dtype, self._reader.shape(feature), numbers_of)

    def add_kept(self, key: str, name: Any) -> None:
        feature, position = Feature(name, name), self._table.position(name)
        found = profiles.profile(self._table, feature)
        self.meta["keep"].append(position)
        if found.kind != "number" or found.has_nulls or found.decimal:
            self.meta["uncoded"][key] = position
        else:
            self._add_column(key, feature, found.dtype, found.shape, lambda b: (b[name], b[name].values))

    def _add_column(
        self,
        key: str,
        feature: Feature,
        dtype: DType,
        shape: tuple[int, ...],
        numbers_of: Callable[[Table], tuple[Column, Any]],
    ) -> None:
        def is_unchanged(block: Table) -> bool:
            own = feature.read(block)
            fits = own.stored and own.values.dtype == dtype and (key != "x" or own.values.flags.c_contiguous)
            return fits and numbers_of(block)[1] is own.values

        table, position = self._table, self._table.position(feature.column)
        if table.rows and table.in_one_piece(position) and all(table.each(is_unchanged)):
            self.meta["stored"][key] = position
        else:
            self.members[key] = row_major(table, lambda block: [numbers_of(block)], dtype, shape)

    def add_padded(self, key: str, name: Any, dtype: DType, lists_of: Callable[[Table], Any]) -> None:
        """Arrow lists are padded from where they are. Lists of Python's become Arrow lists once."""
        table, position, fill = self._table, self._table.position(name), self._coder.pad[name]
        if not holds(dtype, fill):
            raise ArgumentValueError(
                f"column {name!r} holds {dtype}, so pad={fill} cannot fill it. Choose another pad= or "
                f"{'label_' * (key == 'y')}dtype=."
            )
        self.meta["padded"][key] = dtype.name
        if is_arrow(empty := select(table.array(position), slice(0, 0))) and "list" in str(empty.type):
            list(table.each(lambda block: len(lists_of(block))))
            self.meta["uncoded"][key] = position
            return
        import pyarrow as pa

        found, kind = list(table.each(lists_of)), pa.from_numpy_dtype(dtype)
        for _ in range(max(str(lists.type).count("list<") for lists in found)):  # the items may be vectors
            kind = pa.large_list(kind)
        chunks = [chunk for lists in found for chunk in lists.cast(kind, safe=False).chunks]
        self.members[key] = default_builder_context(pa.chunked_array(chunks, kind))
