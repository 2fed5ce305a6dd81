"""What is done with a Coding once it is learned: it is held against the notes, and noted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock import ConversionError, Node
from crossdock_tables._codings.agreement.differences import adds_values, are_strangers, covers, difference
from crossdock_tables._codings.agreement.precedents import Precedent, Precedents
from crossdock_tables._codings.agreement.versions import check_followed
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding, coder_of, coding_from_json
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._views.view import TRAINING

_MOST_PASSED = 4096
_passed: set[tuple[str, str]] = set()  # tables and recipes whose notes stay for as long as they do


def note_asked_for(node: Node, settings: Settings, coding: Coding) -> None:
    """For `coding()`, which is never refused."""
    Precedents(node, settings, Coder.of(coding)).keep_own()


def check(node: Node, recipe: Recipe, coding: Callable[[], Any]) -> None:
    """For a get that was given no Coding. Reading `coding()` takes as long as its categories are many."""
    check_followed(node, recipe.settings, coding)
    key = (node.handle.key, recipe.key) if node.handle and recipe.has_key else None
    if key in _passed:
        return
    if recipe.like_table is not None:
        check_like(recipe.like_table, recipe.settings, coding())
    elif not check_own(node, recipe.settings, coding()):
        return
    if key is not None:
        if len(_passed) >= _MOST_PASSED:
            _passed.clear()
        _passed.add(key)


def check_own(node: Node, settings: Settings, coding: Coding) -> bool:
    """For a get without like=. Returns whether the table now has a note that lets this get pass for good."""
    precedents = Precedents(node, settings, coder_of(coding), is_got=True)
    own, earlier, shorter, conflicts = precedents.own, [], [], []
    for other in () if own.table.part == TRAINING else precedents:
        is_itself = other.table.sample == own.table.sample
        is_version = other.table.name == own.table.name and other.table.owner != own.table.owner
        if is_version or are_strangers(own, other):
            continue
        if is_itself:
            earlier.append(other)
        if found := difference(own, other):
            # A model that has been chosen on folds is trained once more, on all rows.
            if not (is_itself and other.asked != own.asked) and own.table.sample not in other.table.sources:
                conflicts.append((other, found))
        elif covers(other, own) and adds_values(own, other):
            shorter.append(other)
        elif covers(other, own):
            # A table that follows another gets no note, or it would still pass once that one has changed.
            if is_itself:
                precedents.keep_own()
            return is_itself
    for other, found in conflicts:
        # A note with fewer values excuses only the differences that it has too. Two tables that already
        # differ under the same steps each have a model of their own.
        excuses = shorter + [each for each in earlier if each.steps == other.steps]
        if not any(difference(each, other) for each in excuses):
            raise ConversionError(_conflict(own, other, found))
    precedents.keep_own()
    return True


def check_like(like: Node, settings: Settings, coding: Coding) -> None:
    """For like= a table, which is learned from anew: training may have had other options."""
    precedents = Precedents(like, settings, Coder.of(coding))
    own, conflict = precedents.own, None
    for other in precedents:
        if other.table.sample != own.table.sample or are_strangers(own, other):
            continue
        found, lacking = difference(own, other), [step for step in other.steps if step not in own.steps]
        if found is None and "missing" in lacking and settings.default_missing != "error":
            found = "nulls are filled only there"
        # With further steps, this is another model's input, whose training rows may be got next.
        if found is None or not (lacking or (other.asked and own.steps == other.steps)):
            conflict = None
            break
        conflict = conflict or _other_options(own, found, lacking)
    if conflict:
        raise ConversionError(conflict)
    precedents.keep_own()


def check_given(part: Node, settings: Settings, coding: Coding) -> None:
    """For like= a Coding: a part must not be given what was learned from rows that its split holds out."""
    if not (coding.scales or coding.fills or coding.rare):
        return
    precedents = Precedents(part, settings, coder_of(coding))
    own, leak = precedents.own.table, None
    for other in precedents:
        is_training = other.table.part == TRAINING
        if not (is_training or other.table.sample in own.sources) or not _learned_alike(coding, other):
            continue
        # Means of other rows can be the same by chance, as for a constant column.
        if is_training and (own.part == TRAINING or not precedents.shares_rows(other)):
            return
        leak = f"{other.table.title} in another split" if is_training else f"all of {other.table.title}"
    if leak:
        raise ConversionError(
            f"like= was learned from {leak}, and so from rows that this split holds out. Make the Coding of "
            "this split's training part."
        )


def _learned_alike(coding: Coding, other: Precedent) -> bool:
    theirs = coding_from_json(other.json)
    return all(getattr(coding, each) == getattr(theirs, each) for each in ("scales", "fills", "rare"))


def _conflict(own: Precedent, other: Precedent, found: str) -> str:
    this, that = own.table.title, other.table.title
    if this == that:
        that = "another" + that.removeprefix("a") if that.startswith("a ") else f"an earlier {that}"
    options = [f"{step}=" for step in other.steps]
    if other.labels and not own.labels:
        options.append(f"exclude={other.labels[0] if len(other.labels) == 1 else '<its labels>'}")
    like = f"like={other.table.as_argument or '<its Handle>'}{' with ' * bool(options)}{', '.join(options)}"
    alone = (
        " If this table stands alone, pass "
        f"like=crossdock.tabular.coding({own.table.as_argument or '<this table>'}, ...) with these options."
    )
    return (
        f"{this} would get other numbers than {that} got for the same features: {found}. If a model was "
        f"trained on that, pass like= its Coding, or {like}.{alone if own.table.part is None else ''}"
    )


def _other_options(own: Precedent, found: str, lacking: list[str]) -> str:
    options = f"with {'=, '.join(lacking)}=, which this get lacks" if lacking else "with other options"
    return (
        f"like= names {own.table.title}, which has been coded only {options}: {found}. Pass the options of "
        "training here too, or pass like= the Coding of training, which remembers them."
    )
