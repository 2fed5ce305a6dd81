"""Column labels as feature names that XGBoost allows."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock.tabular import Coding

_FORBIDDEN = str.maketrans({"[": "(", "]": ")", "<": "_lt_", "\0": "_"})


def encodable(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot hold, written out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def feature_names(coding: Coding) -> list[str]:
    """A distinct name for each column of the matrix: XGBoost's own for that frame, wherever it has one."""
    columns = [(label, at) for label in coding.features for at in np.ndindex(coding.shapes.get(label, ()))]
    plain = ["_".join([_text(label), *map(str, at)]) for label, at in columns]
    names = [encodable(name).translate(_FORBIDDEN) for name in plain]
    reserved, given = set(names), set[str]()
    if len(reserved) == len(names):
        return names
    # Not by position: XGBoost could not then tell that two rivals have changed places in another table.
    for at in sorted(range(len(names)), key=lambda at: (names[at] != columns[at][0], repr(columns[at]))):
        name, number = names[at], 1
        while name in given or (number > 1 and name in reserved):
            number += 1
            name = f"{names[at]}~{number}"
        given.add(name)
        names[at] = name
    return names


def _text(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
