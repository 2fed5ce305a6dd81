"""A titled table, as text for a terminal or HTML for a notebook. What it shows always stays text."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from crossdock._errors import printable

_MOST_ROWS = 60


def size_text(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{nbytes} B"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


@dataclass(frozen=True)
class TitledTable:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()

    def _cells(self, most: int | None) -> list[list[str]]:
        rows = [self.header, *self.rows[:most]] if self.rows else []
        if most is not None and len(self.rows) > most:
            rows.append([f"and {len(self.rows) - most:,} more", *[""] * (len(self.header) - 1)])
        return [[printable(cell, most and 100) for cell in row] for row in rows]

    def text(self, *, whole: bool = False) -> str:
        rows = self._cells(None if whole else _MOST_ROWS)
        widths = [min(max(map(_width, column)), 60) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
            for row in rows
        ]
        return "\n".join(filter(None, [printable(self.title), *map(str.rstrip, lines)]))

    def html(self) -> str:
        import html

        def escaped(text: str) -> str:  # a notebook would take what lies between dollars for mathematics
            return html.escape(text).replace("$", "<span>$</span>")

        rows = "".join(
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{escaped(cell)}</{tag}>' for cell in row)
            + "</tr>"
            for at, row in enumerate(self._cells(_MOST_ROWS))
            for tag in ["td" if at else "th"]
        )
        title = f"<p><b>{escaped(printable(self.title))}</b></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{rows and f"<table>{rows}</table>"}</div>'
