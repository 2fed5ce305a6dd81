"""`get` as editors and type checkers see it. No program imports this.

Its options are spelt out, since mypy allows no further keywords beside an unpacked TypedDict, and a
stranger's plugin may have any. A test holds them to `DatasetOptions`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

from pyarrow.compute import Expression

from crossdock import Handle, Store
from crossdock_tables._codings.options import Policy


def get(
    store: Store,
    id_or_name: str | Handle,
    *,
    framework: str | None = None,
    timeout: float | None = 0,
    allow_pickle: bool | None = None,
    into: Any = None,
    columns: Any = None,
    qid: Any = None,
    local: bool = False,
    dtype: Any = None,
    missing: Policy | Mapping[Any, Policy] | None = None,
    label: Any = None,
    label_dtype: Any = None,
    features: Any = None,
    exclude: Any = None,
    data: Hashable = None,
    weight: Any = None,
    like: Any = None,
    unknown: Literal["error", "missing", "other"] = "error",
    scale: Any = None,
    rare: int | None = None,
    onehot: Any = None,
    categorical: Any = None,
    times: Any = None,
    inputs: Mapping[Any, Any] | None = None,
    pad: float | Mapping[Any, float] | None = None,
    length: int | None = None,
    pad_side: Literal["left", "right"] | None = "right",
    pad_multiple: int | None = None,
    keep: Any = None,
    batch_size: int | None = None,
    shuffle: bool | Literal["blocks", "length"] = False,
    sample: Literal["uniform", "balanced"] | Sequence[float] | Expression | None = None,
    draws: int | None = None,
    seed: int | None = None,
    drop_last: bool = False,
    rank: int | Literal["auto"] | None = None,
    world_size: int | None = None,
    remainder: Literal["pad", "drop", "uneven"] | None = None,
    stack: bool | None = None,
    **options: Any,
) -> Any:
    """Return a stored object as the type of `framework`, or of the active one.

    Under a framework a table comes as a model's input. `label` names its target, `like` the training table or
    Coding whose numbers it must share, and `batch_size` makes batches. `help(cd.get)` explains the options.

    >>> X, y = cd.get("birds", framework="numpy", label="kind", missing="median", scale=True)
    """
