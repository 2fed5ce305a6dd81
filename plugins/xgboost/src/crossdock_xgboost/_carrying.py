"""What a Booster was trained on, in an attribute, which XGBoost keeps in slices, copies and saved models."""

from __future__ import annotations

import base64
import functools
import json
from typing import Any, NamedTuple

import xgboost

import crossdock as cd
from crossdock.tabular import Coding, MatrixColumns
from crossdock_xgboost._categories import Categories, of_columns

_ATTRIBUTE = "crossdock"


class Training(NamedTuple):
    coding: Coding | None
    categories: Categories  # in the order of the codes that the trees use


def carry(booster: xgboost.Booster, training: Training) -> None:
    node = cd.default_builder_context(training._asdict())
    booster.set_attr(**{_ATTRIBUTE: json.dumps(_plain(node), separators=(",", ":"))})


def carried_by(booster: xgboost.Booster) -> Training | None:
    text = booster.attr(_ATTRIBUTE)
    return None if text is None else _read(text)


def has_codes_of(booster: xgboost.Booster, coding: Coding | None) -> bool:
    """Whether its trees use the very numbers that this Coding gives."""
    text = booster.attr(_ATTRIBUTE)
    return text is not None and _read(text).coding == coding and _has_own_codes(text)


@functools.lru_cache(maxsize=4)
def _has_own_codes(text: str) -> bool:
    coding, categories = _read(text)
    own = {} if coding is None else of_columns(MatrixColumns(coding))
    return own.keys() == categories.keys() and all(own[at].equals(categories[at]) for at in own)


def coding_of(like: Any, ref: Any) -> Any:
    """What `like=` stands for, if it is a model or is left to `ref=`."""
    if like is None:
        return getattr(ref, "coding", None)
    if not isinstance(like, xgboost.Booster):
        return like
    training = carried_by(like)
    if training is None or training.coding is None:
        raise cd.ConversionError(
            "like= is a Booster that was not trained on a table from crossdock, so it has no Coding. "
            "Pass the training table or its .coding."
        )
    return training.coding


@functools.lru_cache(maxsize=4)  # every round of training and every prediction asks
def _read(text: str) -> Training:
    try:
        return Training(**cd.default_resolver_context(_node(json.loads(text))))
    except (cd.CrossdockError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise cd.ConversionError(
            f"the model's attribute {_ATTRIBUTE!r}, which says what it was trained on, cannot be read: "
            f"{error!s:.200}. Upgrade crossdock, or do without with booster.set_attr({_ATTRIBUTE}=None)."
        ) from error


def _plain(node: cd.Node) -> dict[str, Any]:
    return {
        "typename": node.typename,
        "meta": node.meta,
        "buffers": {name: base64.b64encode(data).decode() for name, data in node.buffers.items()},
        "members": {name: _plain(member.open()) for name, member in node.members.items()},
    }


def _node(plain: dict[str, Any]) -> cd.Node:
    buffers = {name: base64.b64decode(text) for name, text in plain["buffers"].items()}
    members = {name: _node(member) for name, member in plain["members"].items()}
    return cd.Node(plain["typename"], plain["meta"], buffers, members)
