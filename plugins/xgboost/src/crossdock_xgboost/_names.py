"""Column labels as feature names that XGBoost allows."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock.tabular import Coding

_FORBIDDEN = str.maketrans({"[": "(", "]": ")", "<": "_lt_", "\0": "_"})


class _Other:
    """The name that is reserved for the category *other*."""

    def __repr__(self) -> str:
        return "(other)"


OTHER = _Other()


def encodable(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot hold, written out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def columns_of(coding: Coding) -> list[tuple[Any, tuple[Any, ...]]]:
    """For each column of the matrix, its feature, and its place in a vector or its one-hot value."""
    counts, columns = coding.cardinalities, []
    for column in coding.features:
        for label in [f"{column}_{part}" for part in coding.times.get(column, ())] or [column]:
            places: Any = np.ndindex(coding.shapes.get(label, ()))
            if label in coding.onehot:
                places = zip([*coding.categories[label], OTHER][: counts[label]])
            columns += [(label, at) for at in places]
    return columns


def feature_names(coding: Coding) -> list[str]:
    """A distinct name for each column of the matrix: XGBoost's own for that frame, wherever it has one."""
    columns = columns_of(coding)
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
