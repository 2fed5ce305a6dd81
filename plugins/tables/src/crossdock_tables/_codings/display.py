"""How a Coding is shown: as text, as a table, and as the names of its matrix's columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossdock import shortlist
from crossdock.extend import TitledTable
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.learned import Learned, telling_fields
from crossdock_tables._codings.options import LEARNED
from crossdock_tables._codings.profiles import Feature

_UNSHOWN = ("dtypes", "has_boolean_label")


def as_text(learned: Learned) -> str:
    fields = telling_fields(learned).items()
    shown = [
        (name, each) for name, each in fields if name not in _UNSHOWN and (name, each) != ("stack", True)
    ]
    return f"Coding({', '.join(f'{name}={each!r}' for name, each in shown)})"


def as_table(learned: Learned, title: str) -> TitledTable:
    coder = Coder.of(learned)
    counts, inputs = coder.cardinalities, {key: set(names) for key, names in coder.inputs.items()}
    rows = [(each.name, *_described(coder, each, counts, inputs)) for each in coder.all_features]
    classes = coder.classes if isinstance(coder.classes, dict) else {"": coder.classes or []}
    rows += [(name, "label", shortlist(values, 8), "") for name, values in classes.items() if values]
    width = 3 + any(row[3] for row in rows)
    header = ("column", "role", "codes from 0 up", "steps")
    return TitledTable(title, header[:width], [row[:width] for row in rows], note=_windows(learned.windows))


def _windows(windows: Mapping[str, Any]) -> str:
    given = (key for key in ("window", "horizon", "group", "time", "every") if windows.get(key))
    return f"For windows with {', '.join(f'{key}={windows[key]!r}' for key in given)}" if windows else ""


def _described(
    coder: Coder, feature: Feature, counts: Mapping[Any, int], inputs: Mapping[Any, set[Any]]
) -> tuple[str, str, str]:
    name, policy, steps = feature.name, coder.policy(feature), []
    values = coder.categories.get(name)
    role = "text" if feature.is_text else "number" if values is None else "category"
    if name in coder.pad:
        role, length = "list", coder.steps.get("length", "the longest in the batch")
        side, multiple = (
            " on the left" * (coder.steps.get("pad_side") == "left"),
            coder.steps.get("pad_multiple"),
        )
        rounded = f", rounded up to a multiple of {multiple}" * bool(multiple)
        steps.append(f"padded{side} with {coder.pad[name]} to {length}{rounded}")
    elif name in coder.shapes or feature.is_uncoded:
        role = f"vector {coder.shapes[name]}" if name in coder.shapes else "uncoded"
    if name in coder.fills and policy in LEARNED:
        steps.append(f"nulls are the {policy}, {_short(coder.fills[name])}")
    elif policy != "error" and name not in coder.pad and not feature.is_uncoded:
        steps.append(f"nulls are {'other' if policy in LEARNED else policy}")
    if name in coder.scales:
        steps.append("scaled by mean {} and deviation {}".format(*map(_short, coder.scales[name])))
    if values is not None and counts[name] > len(values):
        rare = found if isinstance(found := coder.rare.get(name, 0), int) else len(found)
        steps.append(f"other is {len(values)}" + f", with {rare:,} rare values" * bool(rare))
    steps += ["one-hot"] * feature.is_onehot
    steps += [f"in {feature.zone}"] * (feature.zone is not None)
    steps += [f"in the input {key!r}" for key, names in inputs.items() if name in names]
    return role, shortlist(values, 8) if values else "", "; ".join(steps)


def feature_names(learned: Learned) -> list[str]:
    coder = Coder.of(learned)
    counts = coder.cardinalities
    names: list[str] = []
    plain: dict[str, int] = {}
    for feature in coder.all_features:
        ends: Any = np.ndindex(coder.shapes.get(name := feature.name, ()))
        if feature.is_onehot:
            ends = [(value,) for value in [*coder.categories[name], "(other)"][: counts[name]]]
        elif name not in coder.shapes:
            plain.setdefault(str(name), len(names))
        names += ["_".join(map(str, (name, *end))) for end in ends]
    return _distinct(names, plain)


def _distinct(names: list[str], owners: dict[str, int]) -> list[str]:
    """The place in `owners`, or else the first, keeps each name. The others end in ~2, ~3 and so on."""
    taken, numbers = set(names), dict.fromkeys(names, 1)
    for at, name in enumerate(names):
        if owners.setdefault(name, at) != at:
            while names[at] in taken:
                numbers[name] += 1
                names[at] = f"{name}~{numbers[name]}"
            taken.add(names[at])
    return names


def _short(numbers: Any) -> str:
    return "[...]" if isinstance(numbers, list) else f"{numbers:.6g}"
