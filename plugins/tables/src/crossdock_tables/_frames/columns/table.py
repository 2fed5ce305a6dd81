"""The one way in for the rows of a table, of partitions or of a view: named columns, block by block."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crossdock import ConversionError, CrossdockError, did_you_mean, shortlist
from crossdock.extend import locate, once
from crossdock_tables._frames.columns.arrays import Pieces, Selected, is_arrow, select, values_and_nulls
from crossdock_tables._frames.columns.column import Column, Neighbours, from_numpy, other, spread

T = TypeVar("T")

WHOLE_BYTES = 256 << 20  # a table up to this size is one block, and keeps the Columns that it has read
BLOCK_BYTES = 16 << 20


def canonical(name: Any) -> Any:
    """A NaN is equal to nothing, but lists and dicts do find the very same object."""
    return math.nan if isinstance(name, float) and name != name else name


class ColumnMetadata(NamedTuple):
    """What another library has noted of a column, beside its values."""

    unordered: bool = False  # its categories are in no order of the user's
    class_names: list[str] | None = None  # of its integers


class Table(abc.ABC):
    """A subclass gives `names`, `rows`, `nbytes` and `_array`. Nothing is read before it is needed."""

    names: list[Any]
    rows: int
    nbytes: int
    """Roughly what its values take."""
    index_names: frozenset[Any] = frozenset()
    """The columns in which Arrow keeps the index of a pandas frame. They are no input unless named."""
    is_column = False
    """A Series or an Arrow array is a table of one column."""
    where, first_row = "", 0  # of a block, for an error

    @abc.abstractmethod
    def _array(self, position: int) -> Any:
        """A column as it is stored, in one of the forms of `arrays`."""

    def metadata(self, position: int) -> ColumnMetadata:
        return ColumnMetadata()

    def neighbours(self, position: int) -> tuple[Neighbours, int] | None:
        return None

    def basis(self, name: Any) -> tuple[Table, Any]:
        """The table and column whose categories this column has."""
        return self, name

    def values(self, position: int, found: list[list[Any]]) -> list[Any]:
        """The categories or texts of a column, given those `found` in each block."""
        return found[0] if len(found) == 1 else list(dict.fromkeys(value for each in found for value in each))

    def coded_elsewhere(self, position: int) -> bool:
        """Whether the column holds text or categories in rows that other hosts have."""
        return False

    def check_learnable(self, option: str) -> None:  # noqa: B027
        """Raise unless means and counts may be learned from these rows."""

    @once
    def is_small(self) -> bool:
        return self.nbytes <= WHOLE_BYTES

    @once
    def is_one_block(self) -> bool:
        return self.is_small

    def blocks(self) -> list[Table]:
        """One or more tables that together have all rows, in order. What each has read goes with it."""
        return [self] if self.is_one_block else self.slices()

    def slices(self, where: str = "") -> list[Table]:
        step = max(self.rows * BLOCK_BYTES // max(self.nbytes, 1), 1)
        return [_Slice(self, start, step, where) for start in range(0, max(self.rows, 1), step)]

    def each(self, function: Callable[[Table], T], only: Any = None) -> Iterator[T]:
        """`function(block)` for each block. One that reads `only` one column can run on another host."""
        blocks = [self] if self.is_one_block else self.blocks()[::-1]
        while blocks:
            yield blocks.pop().run(function)

    def run(self, function: Callable[[Table], T]) -> T:
        try:
            return function(self)
        except CrossdockError as error:
            locate(error, self.where)
            raise

    @once
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        try:
            for position, name in enumerate(self.names):
                positions.setdefault(name, []).append(position)
        except TypeError:
            raise ConversionError(f"the column label {name!r} is not hashable. Rename that column.") from None
        return positions

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def no_such_column(self, name: object, option: str) -> ConversionError:
        return ConversionError(
            f"{option}= names the column {name!r}, which the table does not have."
            f"{did_you_mean(name, self.names)} Its columns are {shortlist(self.names)}."
        )

    def position(self, name: object) -> int:
        positions = self._positions[name]
        if len(positions) > 1:
            raise ConversionError(
                f"{len(positions)} columns are named {name!r}. Rename them, or use exclude=."
            )
        return positions[0]

    @once
    def _kept(self) -> dict[Any, Any]:
        return {}

    def computed(self, key: Any, compute: Callable[[], T]) -> T:
        """What `compute()` gives, kept for as long as this table."""
        found: T = self._kept[key] if key in self._kept else self._kept.setdefault(key, compute())
        return found

    def array(self, position: int) -> Any:
        return self.computed(("array", position), lambda: self._array(position))

    def unread(self, position: int) -> Any:
        """As `array`, but a block too leaves its rows where they are."""
        return self.array(position)

    def in_one_piece(self, position: int) -> bool:
        if self.neighbours(position):
            return True
        array = self.array(position)
        return not isinstance(array, Pieces | Selected) and getattr(array, "num_chunks", 1) == 1

    def column(self, position: int) -> Column:
        """All its rows at once, so ask a block."""
        column: Column = self._kept.get(position) or self._kept.setdefault(position, self._column(position))
        return column

    def is_gathered(self, position: int) -> bool:
        """Whether `column` would have to copy its rows from among others, and has not done so yet."""
        return position not in self._kept and isinstance(self.array(position), Selected)

    def _column(self, position: int) -> Column:
        if neighbours := self.neighbours(position):  # as in a frame of thousands of columns
            column = from_numpy(neighbours[0].rows[neighbours[1]], stored=True)
            column.neighbours = neighbours
            return column
        array = self.array(position)
        column = column_of(chosen := select(array))
        column.stored &= chosen is array or isinstance(array, np.ndarray)
        return column

    def __getitem__(self, name: object) -> Column:
        return self.column(self.position(name))


class _Slice(Table):
    def __init__(self, whole: Table, start: int, rows: int, where: str) -> None:
        self._whole, self._rows = whole, slice(start, min(start + rows, whole.rows))
        self.names, self.rows, self.nbytes = whole.names, self._rows.stop - start, 0
        self.where, self.first_row = f"{where}, rows {start:,} to {self._rows.stop - 1:,}", start
        self._neighbours: dict[Neighbours, Neighbours] = {}
        vars(self)["_positions"] = whole._positions

    def _array(self, position: int) -> Any:
        return select(self._whole.array(position), self._rows)

    def unread(self, position: int) -> Any:
        return Selected(self._whole.array(position), range(self._rows.start, self._rows.stop))

    def neighbours(self, position: int) -> tuple[Neighbours, int] | None:
        if (found := self._whole.neighbours(position)) is None:
            return None
        return self._neighbours.setdefault(found[0], Neighbours(found[0].rows[:, self._rows])), found[1]


def column_of(array: Any) -> Column:
    if isinstance(array, np.ndarray):
        return from_numpy(array, stored=True)
    if is_arrow(array):
        from crossdock_tables._frames.columns.arrow import from_arrow

        return from_arrow(array)
    import pandas as pd

    if isinstance(array, pd.Categorical):
        return Column("category", array.codes, categories=array.categories.tolist())
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return Column("number", *values_and_nulls(array), stored=True)
    if not isinstance(array, pd.arrays.SparseArray):
        return other(array.dtype)
    # pandas' own dense form takes a dtype that also suits the fill value, and may round to it.
    values, fill, present = array.sp_values, array.fill_value, np.zeros(len(array), bool)
    present[array.sp_index.indices] = True
    if values.dtype.kind in "biufc" and pd.isna(fill):
        return spread(from_numpy(values, stored=False), present)
    dense = np.full(len(array), fill, values.dtype)
    dense[present] = values
    return from_numpy(dense, stored=False)
