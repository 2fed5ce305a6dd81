"""A table as CSV.

Arrow's own writer gives 3 for 3.0, and an empty line for a row of nulls. Read back, the first changes its
type and the second is lost. So Arrow formats the values, and they are joined here.
"""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import crossdock as cd
from crossdock_files._errors import shown
from crossdock_files._formats.csv.columns import NULL_WORDS
from crossdock_files._formats.csv.numbers import PLAIN_VALUE
from crossdock_files._row_ids import unnamed_index
from crossdock_files._values import batches

# Spreadsheets skip spaces before a formula, and those of East Asia take the wide forms of its signs too.
_FORMULA = r"^(\s*[-=+@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|[\t\r])"
_HARMLESS = r"^\s*[-+]?[\d.,]*$"  # a number, or a dash for none


def _write(
    preferred: str,
    value: Any,
    path: str,
    *,
    delimiter: str | None = None,
    header: bool = True,
    escape_formulas: bool | None = None,
) -> None:
    delimiter = delimiter or preferred
    with open(path, "wb") as file:
        for batch in batches(value):
            if not batch.num_columns:
                raise cd.ConversionError("the table has no columns.")
            if header:
                names = _without_formulas(
                    pa.array(batch.schema.names), "the header", escape_formulas
                ).to_pylist()
                if len(names) > 1 and batch.schema.names[0] in unnamed_index(batch.schema):
                    names[0] = ""
                file.write(f"{delimiter.join(_header(names, delimiter))}\n".encode())
                header = False
            if batch.num_rows:
                file.write(_lines(batch, delimiter, escape_formulas))


def _without_formulas(texts: Any, where: str, escape: bool | None) -> Any:
    if escape:
        return pc.replace_substring_regex(texts, _FORMULA, r"'\1", max_replacements=1)
    if escape is None:
        found = texts.filter(pc.match_substring_regex(texts, _FORMULA))
        if len(found := found.filter(pc.invert(pc.match_substring_regex(found, _HARMLESS)))):
            raise cd.ConversionError(
                f"{where} has {shown(found[0].as_py())}, which a spreadsheet would run as a formula. Pass "
                "escape_formulas=True to put an apostrophe before such text, or escape_formulas=False if "
                "only programs read the file."
            )
    return texts


write_csv = functools.partial(_write, ",")
write_tsv = functools.partial(_write, "\t")


def _header(names: list[str], delimiter: str) -> list[str]:
    """Quotes tell a reader that names such as 0 and 1 are not data."""
    if all(re.fullmatch(r"[^\W\d][\w .()/-]*", name) and delimiter not in name for name in names):
        return names
    return ['"' + name.replace('"', '""') + '"' for name in names]


def _lines(batch: Any, delimiter: str, escape_formulas: bool | None) -> Any:
    fields = [
        _field(name, array, delimiter, escape_formulas)
        for name, array in zip(batch.schema.names, batch.columns, strict=True)
    ]
    lines = pc.binary_join_element_wise(*fields, _text(delimiter), null_handling="replace")
    empty = delimiter * (len(fields) - 1)
    lines = pc.if_else(pc.equal(lines, empty), _text(f'""{empty}'), lines)
    lines = pc.binary_join_element_wise(lines, _text(""), _text("\n"))
    return lines.buffers()[2][: np.frombuffer(lines.buffers()[1], np.int64)[len(lines)]]


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())


def _has_offset_with_seconds(moments: Any) -> bool:
    """Arrow's text drops them, and would name another instant. Many zones had one before 1972."""
    local, utc = pc.local_timestamp(moments), moments.cast(pa.timestamp(moments.type.unit))
    return bool(pc.any(pc.not_equal(pc.second(local), pc.second(utc))).as_py())


def _field(name: str, array: Any, delimiter: str, escape_formulas: bool | None) -> Any:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    type = array.type
    is_text = type in (pa.string(), pa.large_string())
    is_number = pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)
    is_moment = pa.types.is_timestamp(type) or pa.types.is_date(type) or pa.types.is_time(type)
    if not (is_text or is_number or is_moment or type in (pa.bool_(), pa.null())):
        raise cd.ConversionError(f"column {name!r} holds {type}, which text cannot. Use Parquet or Arrow.")
    if pa.types.is_timestamp(type) and type.tz is not None and _has_offset_with_seconds(array):
        array = array.cast(pa.timestamp(type.unit, "UTC"))
    texts = (array.cast(pa.float32()) if type == pa.float16() else array).cast(pa.large_string())
    if pa.types.is_floating(type):
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        texts = pc.if_else(whole, pc.binary_join_element_wise(texts, _text("0"), _text(".")), texts)
    if is_text:
        texts = _without_formulas(texts, f"column {name!r}", escape_formulas)
    if not is_text and delimiter in ",;\t|":
        return texts
    pattern = rf'["\r\n,;\t|\x{ord(delimiter):02x}]|^[\s\x{{feff}}]|\s$|^$'
    if is_text:  # quotes tell text such as 1.10 from a number, and NA from a null
        pattern += f"|^({'|'.join(map(re.escape, NULL_WORDS))})$|{PLAIN_VALUE}"
    special = pc.match_substring_regex(texts, pattern)
    if not pc.any(special).as_py():
        return texts
    quoted = pc.binary_join_element_wise(
        _text('"'), pc.replace_substring(texts, '"', '""'), _text('"'), _text("")
    )
    return pc.if_else(special, quoted, texts)
