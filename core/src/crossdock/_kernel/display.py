"""A titled table, as text for a terminal or HTML for a notebook. What it shows always stays text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from crossdock._errors import printable

_MOST_ROWS = 60
_FIGURE = re.compile(
    r"|-?[\d.,]+(e[-+]\d+)?( ?(B|[KMGT]iB|s|min|h|d|\(.*%\)|x [\d, x]+))?|-?inf|nan|null|\(\)"
)
# A notebook sets the colours of text for its theme. These suit a light ground and a dark one.
_FAINT = "opacity:.65"
_BAR = "display:inline-block;vertical-align:bottom;width:6px;margin-right:1px;background-color:#4c8fd6"


class Bars(list[int]):
    """A cell that is a small bar chart of counts. A count above zero never looks like none."""

    def heights(self, most: int) -> list[int]:
        highest = max(self, default=0) or 1
        return [-(-count * most // highest) for count in self]

    def __str__(self) -> str:
        return "".join(" ▁▂▃▄▅▆▇█"[height] for height in self.heights(8))


def size_text(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{nbytes} B"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _escaped(text: str) -> str:
    """A notebook would take what lies between dollars for mathematics."""
    import html  # slow to import

    return html.escape(text).replace("$", "<span>$</span>")


@dataclass(frozen=True)
class TitledTable:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    types: Sequence[str] = ()
    """A second line of the header."""
    note: str = ""
    """It stands below."""

    def _lines(self, most: int | None) -> tuple[list[list[str]], list[list[str]], list[bool], str]:
        """The header, the rows, which columns hold figures, and the note."""
        head = [line for line in (self.header, self.types) if any(line) and (self.rows or self.types)]
        top, body = (
            [[printable(cell, most and 200) for cell in row] for row in part]
            for part in (head, self.rows[:most])
        )
        columns = zip(*body, strict=True) if body else [("text",)] * len(self.header)
        figures = [all(map(_FIGURE.fullmatch, column)) for column in columns]
        more = f"and {len(self.rows) - len(body):,} more" * (len(self.rows) > len(body))
        return top, body, figures, printable(". ".join(filter(None, (more, self.note))))

    def text(self, *, whole: bool = False) -> str:
        top, body, figures, note = self._lines(None if whole else _MOST_ROWS)
        widths = [min(max(map(_width, column)), 60) for column in zip(*top, *body, strict=True)]

        def padded(cell: str, width: int, is_figure: bool) -> str:
            return (cell.rjust if is_figure else cell.ljust)(width + len(cell) - _width(cell))

        lines = ["  ".join(map(padded, row, widths, figures)).rstrip() for row in top + body]
        return "\n".join(filter(None, [printable(self.title), *lines, note]))

    def html(self, *, whole: bool = False) -> str:
        top, body, figures, note = self._lines(None if whole else _MOST_ROWS)

        def cell(tag: str, value: object, text: str, is_figure: bool, style: str) -> str:
            inner = _escaped(text)
            if isinstance(value, Bars):
                inner = "".join(f'<span style="{_BAR};height:{h}px"></span>' for h in value.heights(16))
            style += f";text-align:{'right' if is_figure else 'left'};max-width:none"
            style += ";white-space:pre-wrap;min-width:20em" if len(text) > 60 else ";white-space:pre"
            return f'<{tag} style="{style.lstrip(";")}">{inner}</{tag}>'

        def line(tag: str, values: Sequence[object], texts: list[str], style: str = "") -> str:
            cells = (cell(tag, *each, style) for each in zip(values, texts, figures, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        styles = ("", f"font-weight:normal;padding-top:0;{_FAINT}")[not any(self.header) :]
        head = "".join(line("th", row, row, style) for row, style in zip(top, styles, strict=False))
        rows = "".join(line("td", *each) for each in zip(self.rows, body, strict=False))
        parts = (
            self.title and f'<p style="margin:0 0 .4em"><b>{_escaped(printable(self.title))}</b></p>',
            (head or rows)
            and '<div style="overflow-x:auto"><table style="margin:0 0 .5em;table-layout:auto">'
            f"<thead>{head}</thead><tbody>{rows}</tbody></table></div>",
            note and f'<p style="margin:0 0 .8em;font-size:90%;{_FAINT}">{_escaped(note)}</p>',
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def without_empty_columns(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], note: str = ""
) -> TitledTable:
    used = [at for at in range(len(header)) if any(row[at] for row in rows)]
    return TitledTable(
        title, [header[at] for at in used], [[row[at] for at in used] for row in rows], (), note
    )
