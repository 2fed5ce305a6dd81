"""Whether a model can read a matrix of bins.

XGBoost takes each value of such a matrix for the lower edge of its bin. So a tree that splits inside a bin
sends some of that bin's rows the wrong way.
"""

from __future__ import annotations

import hashlib
import itertools
import json

import numpy as np
import xgboost

import crossdock as cd

_ATTRIBUTE = "crossdock_bins"  # "DIGEST ROUNDS": that many rounds split only at the edges of those bins


class Bins:
    def __init__(self, matrix: xgboost.DMatrix) -> None:
        starts, edges = matrix.get_quantile_cut()
        self._edges = [edges[start:stop] for start, stop in itertools.pairwise(starts.tolist())]
        self._names = matrix.feature_names
        self._digest = hashlib.sha256(starts.tobytes() + edges.tobytes()).hexdigest()[:32]

    def check(self, booster: xgboost.Booster, rounds: int, use: str) -> None:
        """Reading every tree in each round would take quadratic time, so training notes how far it got."""
        digest, _, count = (booster.attr(_ATTRIBUTE) or "").partition(" ")
        done = int(count) if digest == self._digest and count.isdecimal() and int(count) <= rounds else 0
        if done < rounds and (at := self._split_inside(booster[done:] if done else booster)) is not None:
            raise cd.ConversionError(
                f"the model splits column {self._names[at] if self._names else at!r} inside a bin of this "
                "quantile matrix, so it would misread that bin's rows. Get the matrix with ref= the "
                "quantile matrix of training, or without quantile=True."
            )
        if use != "predict":  # predictions may run in several threads
            booster.set_attr(**{_ATTRIBUTE: f"{self._digest} {rounds + (use != 'eval_set')}"})

    def _split_inside(self, booster: xgboost.Booster) -> int | None:
        """The position of a feature that is split inside a bin, if there is one."""
        method = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
        trees = method.get("gbtree", method)["model"].get("trees", ())
        features, values, children, kinds = (
            np.array([each for tree in trees for each in tree[part]])
            for part in ("split_indices", "split_conditions", "left_children", "split_type")
        )
        by_number = (children != -1) & (kinds == 0)
        features, values = features[by_number], values[by_number].astype(np.float32)
        order = features.argsort()
        used, starts = np.unique(features[order], return_index=True)
        for at, splits in zip(used.tolist(), np.split(values[order], starts[1:]), strict=False):
            edges = (
                self._edges[at] if at < len(self._edges) else np.empty(0)
            )  # XGBoost refuses too few columns
            if len(edges) and not np.isin(splits[(edges[0] < splits) & (splits < edges[-1])], edges).all():
                return int(at)
        return None
