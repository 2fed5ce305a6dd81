"""The Coding: which columns are the input, and all that turns their values into numbers."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, ConversionError, Node, default_resolver_context, shortlist
from crossdock.extend import checked, inline, once
from crossdock_tables._codings import display
from crossdock_tables._codings.coder import CODING_WITH_STEPS, Coder
from crossdock_tables._codings.learned import Learned, fields_in
from crossdock_tables._codings.serving.transform import transform
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._frames.typenames import ITEMS


@dataclass(frozen=True, kw_only=True, repr=False)
class Coding(Learned):
    """How a table became numbers. Pass it as `like=` to code another table the same way.

    Two Codings are equal if they agree in all but `missing`, `unknown`, `dtype`, `stack`, `has_boolean_label`
    and `dtypes`. A number is one category whether it comes as a float32, a float64 or a decimal.
    """

    @property
    def cardinalities(self) -> dict[Any, int]:
        """The number of codes of each coded feature, *other* included."""
        return Coder.of(self).cardinalities

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of the feature matrix. A vector `v` is spread into `v_0`, `v_1`, ...

        A name that is already taken ends in `~2`.
        """
        return display.feature_names(self)

    def transform(
        self, rows: Any, *, framework: str | None = None, stack: bool | None = None, dtype: Any = None
    ) -> Any:
        """The input of a model, as in training. `rows` is a dict for one row, a list of dicts, or a table.

        A Coding of windows gives the newest window of each group. `framework` is by default the active one,
        and `stack` and `dtype` are those of training.

        >>> coding = cd.tabular.coding(pd.DataFrame({"km": [1.0, 3.0], "line": ["a", "b"]}), scale=True)
        >>> coding.transform({"km": 3, "line": "a"}).tolist()
        [[1.0, 0.0]]
        """
        stack = self.stack is not False if stack is None else stack
        return transform(self._serving, rows, framework, stack, self.dtype if dtype is None else dtype, self)

    def decode(self, codes: Any) -> Any:
        """The classes that `codes` stand for, in lists of the same shape. Several labels lie side by side.

        >>> cd.tabular.coding(pd.DataFrame({"km": [1, 3], "y": ["no", "yes"]}), label="y").decode([1, 0])
        ['yes', 'no']
        """
        array = np.asarray(codes.tolist() if hasattr(codes, "tolist") else codes)
        if self.has_boolean_label:
            return _decoded(array, [False, True]).tolist()
        if self.classes is None:
            raise ArgumentValueError("this Coding has no classes: its label holds numbers, or it had none.")
        if not isinstance(self.classes, dict):
            return _decoded(array, self.classes).tolist()
        if array.shape[-1:] != (len(self.classes),):
            raise ArgumentValueError(
                f"the last axis must have a code for each of {shortlist(self.classes)}, but the codes have "
                f"the shape {array.shape}."
            )
        labels = [_decoded(array[..., at], classes) for at, classes in enumerate(self.classes.values())]
        return np.stack(labels, axis=-1).tolist()

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_table(self, f"Coding of {len(self.features)} features").html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(display.as_table(self, f"Coding of {len(self.features)} features").text())

    def __getstate__(self) -> dict[str, Any]:
        return fields_in(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(fields_in(Learned(features=[])) | state)

    @once
    def _coder(self) -> Coder:
        vars(self)["_as_worked_out"] = fields_in(copied(self))
        return Coder.of(self)

    @once
    def _serving(self) -> Coder:
        """Only the first request has the time to look for edits."""
        return coder_of(self, refresh=True)


Coding.__module__ = "crossdock.tabular"  # which pickles name, wherever the class is defined


def coder_of(coding: Coding, *, refresh: bool = False) -> Coder:
    """The lists of a Coding can be edited. To `refresh` takes as long as its categories are many."""
    if refresh and "_coder" in vars(coding) and vars(coding)["_as_worked_out"] != fields_in(coding):
        for name in ("_coder", "_serving"):
            vars(coding).pop(name, None)
    return coding._coder


def copied(coding: Coding) -> Coding:
    """With lists and dicts of its own."""

    def own(value: Any) -> Any:
        return {k: copy.copy(v) for k, v in value.items()} if isinstance(value, dict) else copy.copy(value)

    return Coding(**{name: own(each) for name, each in fields_in(coding).items()})


def _decoded(codes: Any, classes: list[Any]) -> Any:
    if codes.dtype.kind not in "biuf" or not (is_code := np.isin(codes, np.arange(len(classes)))).all():
        stranger = codes.flat[0] if codes.dtype.kind not in "biuf" else codes[~is_code][0]
        raise ConversionError(
            f"{stranger} is not the code of one of the {len(classes)} classes. From scores or probabilities, "
            "take the argmax first."
        )
    return np.fromiter(classes, object, len(classes))[codes.astype(np.intp).ravel()].reshape(codes.shape)


def build_coding(coding: Coding, builders: object = None) -> Node:
    node = coder_of(coding, refresh=True).node
    return Node(node.typename, members=node.members)


def coding_from_json(json: bytes) -> Coding:
    fields = Node(ITEMS, {"layout": "inline"}, {"json": json})
    return resolve_coding(Node(CODING_WITH_STEPS, members={"fields": fields}), default_resolver_context)


@checked
def resolve_coding(node: Node, resolvers: Any) -> Coding:
    (fields,) = resolvers.default(node.members["fields"])
    fields["features"] = list(map(canonical, fields["features"]))
    fields["zones"] = {name: inline.decode_zone(zone) for name, zone in fields.get("zones", {}).items()}
    return Coding(**{name: fields[name] for name in Learned.__dataclass_fields__ if name in fields})
