"""What the columns of a Coding's matrix are called, and which of them hold the codes of categories."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock.extend import once
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding
from crossdock_tables._frames.basics import Array


class _Other:
    """The category *other*. Stored models of XGBoost may spell out the name of this class."""

    def __repr__(self) -> str:
        return "(other)"


_OTHER = _Other()
_NO_STEPS = {"features", "categories", "classes", "shapes", "data", "text"}


class MatrixColumns:
    """The columns of the matrix that `coding` gives. Those of a window repeat for each of its rows."""

    def __init__(self, coding: Coding) -> None:
        self._coding = coding
        lags = getattr(coding, "windows", {}).get("window", 1)
        self._ends = [f"@-{lag}" for lag in reversed(range(lags))] if lags > 1 else [""]

    def __len__(self) -> int:
        return len(self._places) * len(self._ends)

    @once
    def _counts(self) -> dict[Any, int]:
        return self._coding.cardinalities

    @once
    def _places(self) -> list[tuple[Any, tuple[Any, ...]]]:
        """For each column, its feature, and its place in a vector or its one-hot value."""
        coding, found = self._coding, []
        for column in coding.features:
            for label in [f"{column}_{part}" for part in coding.times.get(column, ())] or [column]:
                places: Any = np.ndindex(coding.shapes.get(label, ()))
                if label in coding.onehot:
                    places = zip(self._values(label))
                found += [(label, at) for at in places]
        return found

    def _values(self, label: Any) -> list[Any]:
        return [*self._coding.categories[label], _OTHER][: self._counts[label]]

    @once
    def categories(self) -> dict[int, list[Any]]:
        """For the position of each column of codes, its values. That of *other* prints as `(other)`."""
        return {
            at: self._values(label)
            for at, (label, _) in enumerate(self._places * len(self._ends))
            if label in self._counts and label not in self._coding.onehot
        }

    def names(self, forbidden: Mapping[str, str]) -> list[str]:
        """A distinct name for each column, with each `forbidden` character replaced by its text there."""
        places, replacements = self._places, str.maketrans(dict(forbidden))
        plain = ("_".join([_text(label), *map(str, at)]) for label, at in places)
        # Lone surrogates, which UTF-8 cannot hold, are written out.
        names = [name.encode(errors="backslashreplace").decode().translate(replacements) for name in plain]
        reserved, given = set(names), set[str]()
        # Not by position: a model could not then tell that two rivals have changed places in another table.
        rivals = range(len(names) if len(reserved) < len(names) else 0)
        for at in sorted(rivals, key=lambda at: (names[at] != places[at][0], repr(places[at]))):
            name, number = names[at], 1
            while name in given or (number > 1 and name in reserved):
                number += 1
                name = f"{names[at]}~{number}"
            given.add(name)
            names[at] = name
        return self._for_each_row(names)

    def _for_each_row(self, names: list[str]) -> list[str]:
        return [name + end for end in self._ends for name in names]

    def other_steps(self, trained: Coding) -> list[str]:
        """The fields, such as learned means, by which `trained` gives other numbers for the same values.

        The order of features, categories and classes is not compared.
        """
        ours = self._coding

        def differs(name: str) -> bool:
            if name == "rare":  # a value that is rare only here would lose its own category
                own, theirs = ours.categories, trained.categories
                return any(
                    rare and set(theirs.get(key, ())) - set(own[key]) for key, rare in ours.rare.items()
                )
            values: Any = getattr(ours, name), getattr(trained, name)
            # A NaN is not equal to itself, nor every time zone to its copy.
            return values[0] != values[1] and len({Coder(features=[], **{name: v}).json for v in values}) > 1

        names = (field.name for field in dataclasses.fields(Coding) if field.compare)
        return [name for name in names if name not in _NO_STEPS and differs(name)]

    def frame(self, x: Array) -> Any:
        """`x` as a DataFrame, whose numbers view it. Codes become categories, and any other number a null."""
        import pandas as pd

        from crossdock_tables._frames.pandas.frames import frame_of_blocks

        if x.ndim < 2 or math.prod(x.shape[1:]) != len(self):
            raise ConversionError(f"the Coding gives {len(self)} columns, but the array is {x.shape}.")
        lines, blocks, start = x.reshape(len(x), len(self)).T, [], 0
        for at in [*self.categories, len(self)]:
            if start < at:
                blocks.append((lines[start:at], np.arange(start, at)))
            if at < len(self):
                blocks.append((_categorical(lines[at], self.categories[at]), np.array([at])))
            start = at + 1
        labels = pd.Index(self._for_each_row(self._coding.feature_names))
        return frame_of_blocks(blocks, pd.RangeIndex(len(x)), labels)


def _text(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _categorical(numbers: Array, values: list[Any]) -> Any:
    import pandas as pd

    if values and values[-1] is _OTHER:
        values = _with_other(values[:-1])
    numbers = np.ascontiguousarray(numbers)
    with np.errstate(invalid="ignore"):
        codes = numbers.astype(np.int32)
    codes[(codes != numbers) | (codes < 0) | (codes >= len(values))] = -1
    return pd.Categorical.from_codes(codes, pd.Index(values, tupleize_cols=False))


def _with_other(values: list[Any]) -> list[Any]:
    """Models take only categories of one kind, so among numbers *other* is a number."""
    if values and all(type(each) in (int, float) for each in values):
        return [*values, next(each for each in itertools.count(-1, -1) if each not in values)]
    texts, name = list(map(str, values)), repr(_OTHER)
    while name in texts:
        name = f"({name})"
    return [*(texts if len(set(texts)) == len(texts) else values), name]
