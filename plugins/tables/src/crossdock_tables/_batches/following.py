"""What the batches of a newer version owe a model that has trained on those of the last."""

from __future__ import annotations

from typing import Any

from crossdock import ConversionError
from crossdock_tables._codings.coding import Coding


def refuse_new_numbers(new: Coding | None, old: Coding | None) -> None:
    """Each version learns its own Coding. Values that only follow those of the other change no number."""
    before = _coded(old)
    for name, values in _coded(new).items():
        for code, (now, was) in enumerate(zip(values, before.get(name, ()), strict=False)):
            if now != was:
                raise ConversionError(
                    f"in {name}, {code} stood for {was!r:.80}, and would stand for {now!r:.80} in the newer "
                    "version. To keep the numbers, follow it with like= a Coding that has all values, or "
                    "one with unknown=."
                )


def _coded(coding: Coding | None) -> dict[str, Any]:
    if coding is None:
        return {}
    classes = coding.classes or {}
    coded = {repr(name): values for name, values in coding.categories.items()}
    if isinstance(classes, dict):
        return coded | {repr(name): values for name, values in classes.items() if values}
    return coded | {"the label": classes}
