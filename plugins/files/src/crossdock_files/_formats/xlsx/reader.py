"""Which sheet, and which of its rows are the header and the data. Those are decided as for CSV."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

import crossdock as cd
from crossdock_files import _limits
from crossdock_files._errors import shown
from crossdock_files._files import File
from crossdock_files._formats.columnar.reader import Columnar
from crossdock_files._formats.csv.header import Row, count_titles, refuse_data
from crossdock_files._formats.csv.layout import distinct
from crossdock_files._formats.csv.readings import Conventions
from crossdock_files._formats.csv.rows import EmptyRows, refuse_totals
from crossdock_files._formats.xlsx.cells import as_text, typed_columns
from crossdock_files._row_ids import with_index
from crossdock_files._tables import arrow_types, require_columns

Line = tuple[int, list[Any]]  # a row's number in the sheet, and its cells

_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


@dataclass(eq=False, kw_only=True)
class _Options:
    sheet: str | int | None = None
    columns: Sequence[str] | None = None
    types: Mapping[str, Any] | None = None
    header: bool | None = None
    names: Sequence[str] | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    keep_empty_rows: bool | None = None
    null_values: Sequence[str] | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    block_size: int | None = None


@dataclass(eq=False)
class _Workbooks(Columnar, _Options):
    files: Sequence[File]
    title = "a workbook"

    def __post_init__(self) -> None:
        self._tables: dict[File, Any] = {}
        Columnar.__init__(self, self.files, columns=self.columns, block_size=self.block_size)

    def _read_schema(self, file: File) -> Any:
        lines = [line for line in _lines(file, self.sheet) if line[0] > (self.skip_rows or 0)]
        while lines and _is_empty(lines[-1]):
            lines.pop()
        del lines[max(0, len(lines) - (self.skip_footer or 0)) :]
        if all(map(_is_empty, lines)):
            raise file.error("the sheet is empty, or skip_rows= and skip_footer= leave nothing of it.")
        cells, lines = self._header(file, lines)
        lines = self._data(file, lines)
        found = [[row[at] for _, row in lines] for at in range(len(cells))]
        used = [at for at, cell in enumerate(cells) if cell or any(value is not None for value in found[at])]
        cells = [cells[at] for at in used]
        if self.names is not None and len(self.names) != len(cells):
            raise file.error(f"names= has {len(self.names)} names for {len(cells)} columns.")
        names, types = list(self.names or distinct(cells)), arrow_types(self.types)
        require_columns(file, types, names, "types")
        columns = {name: found[at] for name, at in zip(names, used, strict=True)}
        numbers = [number for number, _ in lines]
        conventions = Conventions(self.decimal or ".", self.dayfirst, ())
        table = pa.table(
            typed_columns(file, numbers, columns, self.columns, types, conventions, self.null_values)
        )
        is_index = not cells[0] and self.header is not False and self.names is None  # as pandas writes it
        self._tables[file] = with_index(table, {names[0]: None}) if is_index else table
        return self._tables[file].schema

    def _read_batches(self, file: File, columns: list[str] | None) -> Iterator[Any]:
        yield from self._tables[file].to_batches()

    def _header(self, file: File, lines: list[Line]) -> tuple[list[str], list[Line]]:
        """Its cells, and the lines below it."""
        filled = [at for at, line in enumerate(lines) if not _is_empty(line)][:100]
        width = len(lines[0][1])
        if self.header is False or (self.header is None and self.names is not None):
            return [""] * width, lines[filled[0] :]
        margin = min(next(at for at, cell in enumerate(lines[row][1]) if cell is not None) for row in filled)
        rows = [_row(lines[at], margin, after_gap=at > 0 and _is_empty(lines[at - 1])) for at in filled]
        titles = 0 if self.skip_rows is not None else count_titles(file, rows, stated=self.header is True)
        if self.header is None:
            refuse_data(file, rows[titles], rows[titles + 1 :])
        return [""] * margin + rows[titles].cells, lines[filled[titles] + 1 :]

    def _data(self, file: File, lines: list[Line]) -> list[Line]:
        filled = [line for line in lines if not _is_empty(line)]
        if filled and self.skip_footer is None:
            refuse_totals(file, _row(filled[-1]).text, filled[-1][0], 1)
        if self.keep_empty_rows is None:
            empty_rows = EmptyRows([file])
            for line in lines:
                empty_rows.note(file, line[0], empty=_is_empty(line))
            empty_rows.refuse_above_data()
        return lines if self.keep_empty_rows else filled


open_xlsx = _Workbooks


def _is_empty(line: Line) -> bool:
    return line[1].count(None) == len(line[1])


def _row(line: Line, margin: int = 0, after_gap: bool = False) -> Row:
    number, cells = line[0], [(as_text(cell) or "").strip() for cell in line[1][margin:]]
    return Row(number, number, ",".join(cells).encode(), cells, [False] * len(cells), after_gap)


def _lines(file: File, wanted: str | int | None) -> list[Line]:
    with open(file.path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        name = _chosen(file, book, wanted)
        _refuse_uncalculated(file, book.sheet_names.index(name))
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if (cells := sheet.height * sheet.width) > _limits.CELLS + _limits.CELLS_PER_BYTE * file.size:
            raise file.error(
                f"its sheet spans {cells:,} cells. The limit is {_limits.CELLS:,}, and "
                f"{_limits.CELLS_PER_BYTE} more for each byte. Clear what lies far from the table."
            )
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    return [
        (number, [None if cell == "" else cell for cell in row])
        for number, row in enumerate(rows, 1 + (sheet.start or (0, 0))[0])
    ]


def _chosen(file: File, book: Any, wanted: str | int | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is None:
        shown_sheets = [
            each.name
            for each in book.sheets_metadata
            if (each.typ, each.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        ]
        if len(shown_sheets) > 1:
            filled = [
                name for name in shown_sheets if book.get_sheet_by_name(name, load_merged_cells=False).height
            ]
            if len(filled) > 1:
                raise file.error(f"it has the sheets {cd.shortlist(filled)}. Choose one with sheet=.")
            shown_sheets = filled or shown_sheets
        return str((shown_sheets or names)[0])
    if isinstance(wanted, str) and wanted in names:
        return wanted
    if not isinstance(wanted, str) and wanted < len(names):
        return names[wanted]
    raise file.lacks("sheet", str(wanted), names)


def _refuse_uncalculated(file: File, position: int) -> None:
    """Libraries write formulas without their values, and name the sheets in order. Each would be a null."""
    with zipfile.ZipFile(file.path) as archive:
        if (member := f"xl/worksheets/sheet{position + 1}.xml") not in archive.namelist():
            return
        with archive.open(member) as stream:
            last = b""
            while chunk := stream.read(1 << 20):
                if b"<f" in (text := last + chunk) and (cell := _WITHOUT_VALUE.search(text)):
                    raise file.error(
                        f"the formula in cell {shown(cell[1])} has no value, since no spreadsheet has "
                        "calculated it. Open the file in one, and save it."
                    )
                last = chunk[-(1 << 14) :]
