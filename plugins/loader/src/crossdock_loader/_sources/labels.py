"""The labels of a source that is not stored, for `sample="balanced"`. No sample is loaded to find them."""

from __future__ import annotations

from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._numbers import as_array
from crossdock_loader._sources.files import Files
from crossdock_loader._sources.stored import Rows
from crossdock_loader._structure import is_sparse


class Labelled:
    """What Epochs take in place of the source."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    @property
    def labels(self) -> Any:
        if (found := _labels_of(self._source)) is None:
            raise cd.ArgumentValueError(
                "sample='balanced' needs the label of each sample: a table with label=, arrays (X, y), Files "
                "with labels=, or a source that lists them in an attribute `targets`."
            )
        if len(found) != len(self):
            raise cd.ArgumentValueError(f"the source has {len(self):,} samples, but {len(found):,} targets.")
        return as_array(found)


def _labels_of(source: Any) -> Any:
    if isinstance(source, Rows):
        found: Any = source.data[1] if isinstance(source.data, tuple) and len(source.data) > 1 else None
        return found.toarray() if is_sparse(found) else found if isinstance(found, np.ndarray) else None
    if isinstance(source, Files):
        return None if source._labels is None else list(source._labels)
    return getattr(source, "targets", None)  # as torchvision's datasets have
