"""`sample=` and `draws=`: their checks, and what they need to know of a source."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import numbers
import pickle
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import (
    ArgumentTypeError,
    ArgumentValueError,
    ConversionError,
    Handle,
    Node,
    ResolverContext,
    default_builder_context,
    did_you_mean,
    shortlist,
)
from crossdock_tables._batches.draws import alias_table
from crossdock_tables._batches.mixing import LEAST_SHARE
from crossdock_tables._codings.fields import Field
from crossdock_tables._codings.options import whole
from crossdock_tables._codings.padding import Padded
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.typenames import GLOBAL_FRAME, TABLES, WINDOWS
from crossdock_tables._views.sources import kind_of, table_of
from crossdock_tables._views.view import View
from crossdock_tables._views.window_lists import last_inputs

_WORDS = ("uniform", "balanced")
_FORMS = "'uniform', 'balanced', a list of shares or a pyarrow.compute expression of weights"


@dataclass(frozen=True, eq=False)
class Sampling:
    """Shares and weights are of no use before `of` has read their source."""

    kind: str  # one of the words, "shares" or "weights"
    given: Any = None
    draws: int | None = None
    sizes: Sequence[int] | None = None  # of a concat's sources
    aliases: Node | Handle | None = None
    matrix: Recipe | None = None  # for uniform draws from pieces to go over to

    def of(self, node: Node, resolvers: ResolverContext, local: bool) -> Sampling:
        if self.kind == "shares":
            return dataclasses.replace(self, sizes=_sizes(node, self.given))
        if self.kind == "weights":
            aliases = _aliases(node, self.given, resolvers, local)
            return dataclasses.replace(self, given=str(self.given), aliases=aliases.handle or aliases)
        return self

    def is_like(self, other: Sampling) -> bool:
        return (self.kind, str(self.given), self.draws) == (other.kind, str(other.given), other.draws)

    def __str__(self) -> str:
        """What a state says of it."""
        details = "" if self.given is None else f" {self.given!s:.200}"
        if self.given is not None:
            details += f" #{zlib.crc32(ascii((self.given, self.sizes)).encode()):08x}"
        return f"{self.kind}{details}" + ("" if self.draws is None else f", {self.draws} draws")


def read_sampling(options: Mapping[str, Any]) -> Sampling | None:
    sample, draws = options.get("sample"), options.get("draws")
    draws = None if draws is None else whole("draws", draws, 1)
    if draws is not None and draws > sys.maxsize:
        raise ArgumentValueError(f"draws= takes at most {sys.maxsize:,} rows, not {draws:,}.")
    if sample is None:
        if draws is not None:
            raise ArgumentValueError("draws= is the number of rows that sample= draws, so it needs sample=.")
        return None
    if isinstance(sample, str):
        if sample not in _WORDS:
            raise ArgumentValueError(
                f"sample= takes {_FORMS}, not {sample!r:.80}.{did_you_mean(sample, _WORDS)}"
            )
        return Sampling(sample, None, draws)
    if isinstance(sample, getattr(sys.modules.get("pyarrow.compute"), "Expression", ())):
        return Sampling("weights", sample, draws)
    return Sampling("shares", _shares(sample), draws)


def _shares(given: Any) -> list[float]:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
    if not is_list or not all(
        isinstance(each, numbers.Real) and not isinstance(each, bool) for each in given
    ):
        raise ArgumentTypeError(f"sample= takes {_FORMS}, not {given!r:.80}.")
    shares = list(map(float, given))
    if not (all(0 <= share < math.inf for share in shares) and any(shares)):
        raise ArgumentValueError(
            f"the shares in sample= are 0 or more, and not all 0, unlike {shares!r:.200}."
        )
    total = math.fsum(shares)
    if abs(total - 1) > 1e-6 and not all(isinstance(each, numbers.Integral) for each in given):
        raise ArgumentValueError(
            f"the shares {shares!r:.200} in sample= add up to {total:g}. Give fractions that add up to 1, or "
            "whole numbers such as [3, 1], with one for each source of a concat."
        )
    if (least := min(filter(None, shares)) / total) < LEAST_SHARE * 0.999:
        raise ArgumentValueError(f"a share in sample= is 0, or at least {LEAST_SHARE:g}, not {least:g}.")
    return [share / total for share in shares]


def _sizes(node: Node, shares: list[float]) -> list[int]:
    sizes: list[int] | None = node.meta.get("concat")
    if sizes is None:
        raise ConversionError(
            "a list in sample= has the shares of the sources of a concat, and this is not what concat() "
            "gave. Split, filter, join and map each source first, and concat last. For a weight for each "
            "row, pass an expression such as pyarrow.compute.field('weight')."
        )
    if len(sizes) != len(shares):
        raise ArgumentValueError(
            f"sample= has {len(shares)} shares, but the concat has {len(sizes)} sources."
        )
    if empty := [at for at, share in enumerate(shares) if share and not sizes[at]]:
        raise ArgumentValueError(
            f"source {empty[0]} of the concat has no rows, so its share in sample= must be 0."
        )
    return sizes


def _aliases(node: Node, expression: Any, resolvers: ResolverContext, local: bool) -> Node:
    """Made once for all processes."""
    import pyarrow as pa

    if kind_of(node) not in (*TABLES, GLOBAL_FRAME):
        raise ConversionError(
            f"an expression in sample= needs the columns of a table, not a {kind_of(node)}."
        )
    # A window has the weight of its last input row, as with weight=.
    rows = last_inputs(View(node, resolvers)).node() if node.typename == WINDOWS else node
    table = table_of(rows, resolvers, local)

    def build() -> Node:
        return default_builder_context(alias_table(_weights(expression, table)))

    try:  # its text leaves out the middle of a long set of values
        key = hashlib.sha256(pickle.dumps(expression)).hexdigest()
    except pa.ArrowException:  # it names a column by its position
        return build()
    return build() if node.handle is None else node.handle.derived(f"aliases 1 {key}", build)


def _weights(expression: Any, table: Table) -> Array:
    import pyarrow as pa

    from crossdock_tables._views.expressions import computed

    values, shown = computed(expression, table, "sample="), f"sample={expression!s:.200}"
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    if not any(is_kind(values.type) for is_kind in kinds):
        raise ConversionError(f"{shown} gives {values.type}, but a weight is a number.")
    weights: Array = values.cast(pa.float64(), safe=False).to_numpy()
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        value = "a null or NaN" if np.isnan(weights[wrong[0]]) else weights[wrong[0]]
        raise ConversionError(
            f"{shown} gives {value} in row {wrong[0]:,}, but a weight is finite, and 0 or more."
        )
    if not weights.any():
        raise ConversionError(f"{shown} gives no row a weight above 0, so none can be drawn.")
    return weights


def classes_of(fields: Any) -> Array:
    """A code from 0 up for the label of each row."""
    import pandas as pd

    label = fields[1] if isinstance(fields, tuple) and len(fields) > 1 else None
    if not isinstance(label, np.ndarray | Field):
        raise ArgumentValueError(
            "sample='balanced' needs a label: a table with label=, or a dataset whose samples are (x, y)."
        )
    if isinstance(label, Padded):
        raise ConversionError("sample='balanced' needs a label of classes, not one of padded lists.")
    values = label[:] if isinstance(label, Field) else label
    if values.dtype.kind in "fc" and len(odd := values[(values != np.round(values)) & (values == values)]):
        raise ConversionError(
            f"sample='balanced' needs a label of classes, but this one holds {shortlist(odd[:3].tolist())}. "
            "To draw rare values more often, give sample= an expression of weights."
        )
    codes = np.zeros(len(values), np.intp)
    for column in values.reshape(len(values), math.prod(values.shape[1:])).T:  # each combination is a class
        own = pd.factorize(column, use_na_sentinel=False)[0]
        codes = pd.factorize(codes * len(values) + own)[0] if codes.any() else own
    return codes
