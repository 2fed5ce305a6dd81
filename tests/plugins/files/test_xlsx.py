"""Workbooks, as openpyxl writes them."""

import datetime as dt

import openpyxl
import pytest

import crossdock as cd
import crossdock_files as files

TABLE = [["town", "sold"], ["Köln", 1], ["Oslo", 2], ["Rome", 3]]
EXPECTED = {"town": ["Köln", "Oslo", "Rome"], "sold": [1, 2, 3]}


@pytest.fixture
def book(tmp_path):
    """Save lists of rows as the sheets of a workbook."""

    def save(*sheets, name="book.xlsx"):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for at, rows in enumerate(sheets):
            sheet = workbook.create_sheet(f"S{at}")
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / name)
        return tmp_path / name

    return save


def test_cells_keep_their_types_and_text_stays_text(book, load):
    columns = {
        "zip": ["00123", "10115"],
        "version": ["1.10", " TRUE"],
        "iso": ["2024-01-02", None],
        "n": [2**53, None],
        "price": [1.0, 0.1],
        "paid": [True, False],
        "day": [dt.date(2024, 2, 29), None],
        "at": [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5)],
        "clock": [dt.time(1, 2), None],
        "took": [dt.timedelta(hours=30), None],
    }
    table = load(book([list(columns), *zip(*columns.values(), strict=True)]))
    assert table.to_pydict() == columns
    assert (table["n"].type, table["price"].type) == ("int64", "double")


def test_a_column_of_several_kinds_is_text_unless_types_says_otherwise(book):
    path = book([["id", "n"], [12, 1], ["A7", "2"], [0.5, 3]])
    assert files.read(path).to_pydict() == {"id": ["12", "A7", "0.5"], "n": ["1", "2", "3"]}
    assert files.read(path, types={"n": "int8"}, columns=["n"]).to_pydict() == {"n": [1, 2, 3]}
    with pytest.raises(cd.ConversionError, match="line 3: 'A7' in column 'id'"):
        files.read(path, types={"id": float})


@pytest.mark.parametrize(
    "rows",
    [
        [["Sales"], *TABLE],
        [["Sales"], ["Exported in January"], [], *TABLE],
        [[], [None, "Sales"], [], *([None, *row] for row in TABLE), [], [""]],
    ],
)
def test_titles_and_margins_are_left_out(book, rows):
    assert files.read(book(rows)).to_pydict() == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message", "remedy"),
    [
        (TABLE[1:], "line 1.*header=False", {"names": TABLE[0]}),
        ([*TABLE, ["Total", 6]], "line 5.*skip_footer=1", {"skip_footer": 1}),
        ([*TABLE[:2], [], *TABLE[2:]], "line 3.*keep_empty_rows", {"keep_empty_rows": False}),
        ([["place", "count"], *TABLE], "skip_rows=1", {"skip_rows": 1}),
    ],
)
def test_a_doubt_is_the_error_of_csv(book, rows, message, remedy):
    with pytest.raises(cd.ConversionError, match=message):
        files.read(book(rows))
    assert files.read(book(rows), **remedy).to_pydict() == EXPECTED


def test_nulls(book):
    rows = [["n", "sex", "land"], [1, "male", "DE"], ["NA", "NA", "NA"], ["#DIV/0!", "female", "FR"]]
    assert files.read(book(rows), columns=["n", "sex"]).to_pydict() == {
        "n": [1, None, None],
        "sex": ["male", None, "female"],
    }
    with pytest.raises(cd.ConversionError, match=r"line 3.*'land' it may be a code"):
        files.read(book(rows))
    assert files.read(book(rows), null_values=[])["land"].to_pylist() == ["DE", "NA", "FR"]


def test_one_of_several_sheets_must_be_chosen(book):
    assert files.read(book([], TABLE, [])).to_pydict() == EXPECTED
    path = book([["note"], ["x"]], TABLE)
    with pytest.raises(cd.ConversionError, match=r"'S0', 'S1'.*sheet="):
        files.read(path)
    assert files.read(path, sheet="S1").to_pydict() == files.read(path, sheet=1).to_pydict() == EXPECTED
    for missing in ("s1", 2):
        with pytest.raises(cd.ConversionError, match="there is no sheet"):
            files.read(path, sheet=missing)


def test_a_formula_without_a_value_is_not_a_null(book):
    with pytest.raises(cd.ConversionError, match="formula in cell 'B5'"):
        files.read(book([*TABLE, ["Bern", "=B2+B3"]]))


def test_several_workbooks_are_one_table(book, tmp_path, load):
    book(TABLE, name="1.xlsx")
    book([["sold", "town"], [0.5, "Bern"]], name="2.xlsx")
    assert load(tmp_path / "*.xlsx")["sold"].to_pylist() == [1, 2, 3, 0.5]


def test_a_workbook_is_known_by_its_content(book, saved):
    assert files.read(book(TABLE, name="download")).to_pydict() == EXPECTED
    with pytest.raises(cd.ConversionError, match="format='xlsx'"):
        files.read(book(TABLE, name="book.csv"))
    for content in (b"a,b\n", book(TABLE).read_bytes()[:-100]):
        with pytest.raises(cd.ConversionError, match="cannot be read as"):
            files.read(saved(content, "bad.xlsx"))


def test_a_far_cell_is_refused(book):
    with pytest.raises(cd.ConversionError, match="limit"):
        files.read(book([*TABLE, *[[]] * 700, {"XFD": 1}]))


def test_types_reads_what_people_typed_as_text(book):
    path = book([["price", "day"], ["1.234,5", "01/02/2024"], [1.125, "02/02/2024"]])
    types = {"price": float, "day": "date"}
    with pytest.raises(cd.ConversionError, match="dayfirst="):
        files.read(path, types=types, decimal=",")
    assert files.read(path, types=types, decimal=",", dayfirst=True).to_pydict() == {
        "price": [1234.5, 1.125],
        "day": [dt.date(2024, 2, 1), dt.date(2024, 2, 2)],
    }
