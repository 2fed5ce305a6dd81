"""Stored tables, arrays and datasets as a DMatrix."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xgboost

import crossdock as cd
from crossdock.tabular import Coding, Matrix, MatrixColumns
from crossdock_xgboost import _categories, _guard, _numbers
from crossdock_xgboost._carrying import coding_of
from crossdock_xgboost._matrices import Binning, Contents, make_matrix
from crossdock_xgboost._numbers import Array, accepts_rounding
from crossdock_xgboost._storing import MARK, stored_contents

_WHOLE_CELLS = 64 << 20  # a larger table is binned piece by piece, so that no copy of it all is made
_REQUEST_CELLS = 1 << 14
_PIECE_CELLS = 8 << 20
_FORBIDDEN = {"[": "(", "]": ")", "<": "_lt_", "\0": "_"}
_served: dict[int, tuple[str, ...]] = {}  # by the id of a Coding, which has no hash


def resolve_table(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    quantile: bool = False,
    max_bin: int | None = None,
    ref: xgboost.DMatrix | None = None,
    external_memory: str | os.PathLike[str] | None = None,
    qid: Any = None,
    **options: Any,
) -> xgboost.DMatrix:
    binning = Binning(quantile, max_bin, ref, external_memory)
    if node.typename == "crossdock::Stream" and qid is None:
        return _of_stream(node, resolvers, binning, options)
    numbers, options["like"] = _table_numbers(options), coding_of(options.get("like"), ref)
    table = Matrix(node, resolvers, qid=qid, **options)
    rows, width = len(table), len(table.columns)
    step, by_query = max(_PIECE_CELLS // max(width, 1), 1), table.groups is not None

    def of_rows(x: Array, y: Array | None, weight: Array | None) -> tuple[Array, dict[str, Array]]:
        return numbers((x, y, None if by_query else weight))

    def pieces() -> Iterator[tuple[Array, dict[str, Array]]]:
        for start in range(0, rows, step):
            try:
                yield of_rows(*table.take(start, start + step))
            except cd.ConversionError as error:
                raise cd.ConversionError(f"counting from row {start:,}, {error}") from None

    is_whole = not quantile or (external_memory is None and rows * width <= _WHOLE_CELLS)
    if not rows and not is_whole:
        raise cd.ConversionError("the table has no rows, and external memory needs some.")
    first = of_rows(table.x, table.y, table.weight) if is_whole else of_rows(*table.take(0, 1))
    matrix = make_matrix(
        _table_contents(*first, table.coding, options), binning, None if is_whole else pieces
    )
    if table.groups is not None and rows:
        matrix.set_group(table.groups)
        matrix.rows = table.rows
        if options.get("weight") is not None:
            weights: Any = (
                [table.weight] if is_whole else [table.take(at, at + step)[2] for at in range(0, rows, step)]
            )
            matrix.set_weight(_numbers.of_queries(np.concatenate(weights), table.groups, table.rows))
    return matrix


def _of_stream(
    node: cd.Node, resolvers: cd.ResolverContext, binning: Binning, options: dict[str, Any]
) -> xgboost.DMatrix:
    """It is read to its end."""
    numbers = _table_numbers(options)
    if cd.tabular.stream(node, resolvers).columns is None:  # arrays, for which these only allow rounding
        options.pop("dtype", None)
    else:
        options["like"] = coding_of(options.get("like"), binning.ref)
    stream = cd.tabular.stream(node, resolvers, **options)
    if binning.external_memory is not None and stream.bounded:
        raise cd.ConversionError(
            "external_memory= reads the chunks several times, which a bounded stream cannot give. Write it "
            "without limit=."
        )

    def pieces() -> Iterator[tuple[Array, dict[str, Array]]]:
        return (numbers(batch if isinstance(batch, tuple) else (batch,)) for batch in stream.batches())

    # Only binning can take chunk after chunk, and it reads them several times.
    by_iterator = binning.quantile and not stream.bounded
    kept = [piece for at, piece in enumerate(pieces()) if not (by_iterator and at)]
    if not kept:
        raise cd.ConversionError("the stream has no rows, and a DMatrix needs some.")
    x = np.concatenate([x for x, _ in kept])
    targets = {name: np.concatenate([arrays[name] for _, arrays in kept]) for name in kept[0][1]}
    del kept
    coding = stream.coding  # now that every category has been seen
    contents = Contents(x) if coding is None else _table_contents(x, targets, coding, options)
    return make_matrix(contents, binning, pieces if by_iterator else None)


def _table_numbers(options: Mapping[str, Any]) -> Callable[[Any], tuple[Array, dict[str, Array]]]:
    """A function from `(x, y, weight)` to what XGBoost takes. The options are checked at once."""
    round_x = accepts_rounding("dtype", options.get("dtype"))
    round_y = accepts_rounding("label_dtype", options.get("label_dtype"))
    what = f"the label {options.get('label')!r}"

    def numbers(fields: Any) -> tuple[Array, dict[str, Array]]:
        x, *targets = fields
        if isinstance(x, dict) or x.dtype.hasobject:
            given = f"the column {options['data']!r}" if options.get("data") is not None else "the x of like="
            raise cd.ConversionError(f"XGBoost takes one matrix of numbers, which {given} is not.")
        return _numbers.features(x, may_round=round_x), _targets(
            len(x), *targets, round_label=round_y, what=what
        )

    return numbers


def _table_contents(
    x: Array, targets: dict[str, Array], coding: Coding, options: Mapping[str, Any]
) -> Contents:
    columns = MatrixColumns(coding)
    categories = _categories.of_columns(columns)
    return Contents(
        x,
        targets,
        columns.names(_FORBIDDEN),
        ["c" if at in categories else "float" for at in range(x.shape[1])],
        {at: names for at, names in categories.items() if len(names)},  # XGBoost refuses an empty list
        coding,
        self_coded=options.get("like") is None,
    )


def resolve_array(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    label: Any = None,
    weight: Any = None,
    dtype: Any = None,
    label_dtype: Any = None,
    quantile: bool = False,
    max_bin: int | None = None,
    ref: xgboost.DMatrix | None = None,
    local: bool = False,
    like: Coding | None = None,
) -> xgboost.DMatrix:
    binning = Binning(quantile, max_bin, ref)
    x = _numbers.features(_array(node, resolvers, local), may_round=_only_float32("dtype", dtype))
    is_request = isinstance(x, np.ndarray) and 0 < x.size <= _REQUEST_CELLS and not np.isinf(x).any()
    is_request = is_request and label is None and weight is None and not quantile
    if is_request and isinstance(like, Coding) and len(names := _names_for_requests(like)) == x.shape[1]:
        own, coding = x.copy(), like
        return _guard.for_request(
            own, like, names, lambda: make_matrix(_table_contents(own, {}, coding, {"like": like}), binning)
        )
    if like is not None and not (isinstance(like, Coding) and len(MatrixColumns(like)) == x.shape[1]):
        raise cd.ConversionError(f"for an array, like= takes the Coding that gave its {x.shape[1]} columns.")
    contents = (
        stored_contents(x, node, resolvers) if like is None else _table_contents(x, {}, like, {"like": like})
    )
    contents.arrays |= _targets(
        x.shape[0],
        _given("label", label, resolvers, local),
        _given("weight", weight, resolvers, local),
        round_label=_only_float32("label_dtype", label_dtype),
    )
    return make_matrix(contents, binning)


def _names_for_requests(coding: Coding) -> tuple[str, ...]:
    """As in `transform`, only the first request has the time to read the Coding."""
    if (names := _served.get(id(coding))) is None:
        names = _served[id(coding)] = tuple(MatrixColumns(coding).names(_FORBIDDEN))
        weakref.finalize(coding, _served.pop, id(coding), None)
    return names


def resolve_dataset(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    dtype: Any = None,
    label_dtype: Any = None,
    quantile: bool = False,
    max_bin: int | None = None,
    ref: xgboost.DMatrix | None = None,
) -> xgboost.DMatrix:
    binning, fields = Binning(quantile, max_bin, ref), resolvers.default(node)
    fields = fields if isinstance(fields, tuple) else (fields,)
    if len(fields) > 3 or not all(isinstance(field, np.ndarray) for field in fields):
        shapes = cd.tabular.map_fields(np.shape, fields)
        raise cd.ConversionError(
            f"a DMatrix is made of the arrays x, (x, y) or (x, y, weight), but this dataset has the fields "
            f"{shapes!r:.200}. Put it as a table, or get it with framework='default'."
        )
    x = _numbers.features(fields[0], may_round=_only_float32("dtype", dtype))
    contents, round_label = stored_contents(x, node, resolvers), _only_float32("label_dtype", label_dtype)
    if MARK not in node.members:
        contents.arrays = _targets(len(x), *fields[1:], round_label=round_label)
    return make_matrix(contents, binning)


def resolve_tuple(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    """A tuple as ever, unless it was a sparse DMatrix."""
    if node.meta.get(MARK):
        return resolvers(node.members["0"], **options)
    return resolvers.fallback(node, **options)


def _targets(
    rows: int,
    label: Array | None = None,
    weight: Array | None = None,
    *,
    round_label: bool,
    what: str = "the label",
) -> dict[str, Array]:
    arrays = {}
    if label is not None:
        arrays["label"] = _numbers.labels(label, rows, may_round=round_label, what=what)
    if weight is not None:
        arrays["weight"] = _numbers.weights(weight, rows)
    return arrays


def _array(node: cd.Node, resolvers: cd.ResolverContext, local: bool) -> Any:
    if node.typename == "crossdock::GlobalTensor":
        return cd.tabular.samples(node, resolvers, local=local).arrays
    takes_local = node.typename.removeprefix("crossdock::") in ("GlobalDataFrame", "View", "Join", "Windows")
    return resolvers.default(node, **{"local": local} if takes_local else {})


def _given(option: str, value: Any, resolvers: cd.ResolverContext, local: bool) -> Array | None:
    """The array that an option holds or names."""
    if isinstance(value, cd.Handle):
        value = _array(value.open(), resolvers, local)
    elif isinstance(value, str):
        try:
            value = _array((resolvers.store or cd.connect()).node(value), resolvers, local)
        except cd.ObjectNotFound as error:
            raise cd.ObjectNotFound(
                f"an array has no columns, so {option}= takes an array or the id or name of one, but {error}"
            ) from None
    try:
        return None if value is None else np.asanyarray(value)
    except (TypeError, ValueError) as error:
        raise cd.ConversionError(f"{option}= takes an array, or the id or name of one: {error}") from error


def _only_float32(option: str, dtype: Any) -> bool:
    accepted = accepts_rounding(option, dtype)
    if dtype is not None and not accepted:
        raise cd.ConversionError(f"for an array, {option}= takes only 'float32', which XGBoost holds.")
    return accepted
