"""The parameters of a gluon Block, under the names that `save_parameters` gives them."""

from __future__ import annotations

from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._internals import has_values, parameters_of, values_of
from crossdock_mxnet._runtime import mx


def build_block(block: Any, builders: cd.BuilderContext) -> cd.Node:
    named = parameters_of(block)
    keys = {parameter: key for key, parameter in named.items()}
    values = {parameter: values_of(key, parameter) for parameter, key in keys.items()}  # a shared one once
    return builders({key: values[parameter] for key, parameter in named.items()})


def refuse_parameter_dict(parameters: Any, builders: cd.BuilderContext) -> cd.Node:
    raise cd.ConversionError("the names in a ParameterDict differ for each instance. Put the block itself.")


def check_fit(key: str, parameter: Any, shape: tuple[int, ...], dtype: Any) -> None:
    """A deferred parameter fits any length where it has none yet."""
    wanted, unknown = parameter.shape, () if has_values(parameter) else (0, -1)
    if wanted is not None and (
        len(wanted) != len(shape) or any(a not in (b, *unknown) for a, b in zip(wanted, shape, strict=True))
    ):
        raise cd.ConversionError(
            f"{key!r} is stored with the shape {shape}, but has {tuple(wanted)} in the model. "
            "Make the model with the stored shape."
        )
    if np.dtype(dtype) != np.dtype(parameter.dtype):
        raise cd.ConversionError(
            f"{key!r} is stored with the dtype {np.dtype(dtype)}, but has {np.dtype(parameter.dtype)} in "
            "the model. Use block.cast() first."
        )


def match_block(block: Any, state: dict[Any, Any], matched: dict[Any, tuple[str, Any]]) -> None:
    """Add to `matched` each parameter with its key and stored values. Nothing is changed yet."""
    named = parameters_of(block)
    missing, unknown = [key for key in named if key not in state], [key for key in state if key not in named]
    for key in unknown:
        if isinstance(state[key], dict) and not named.keys().isdisjoint(state[key]):
            raise cd.ConversionError(f"the parameters are under {key!r}. Pass into={{{key!r}: net}}.")
    if missing or unknown:
        faults = [f"the stored parameters lack {cd.shortlist(missing, 5)}"] * bool(missing)
        faults += [f"the model has no {cd.shortlist(unknown, 5)}"] * bool(unknown)
        raise cd.ConversionError(f"{', and '.join(faults)}. Build the model as it was built for the put.")
    for key, parameter in named.items():
        stored = state[key]
        if not isinstance(stored, mx.nd.NDArray) or stored.stype != "default":
            raise cd.ConversionError(f"{key!r} is stored as a {type(stored).__name__}, not as a dense array.")
        check_fit(key, parameter, stored.shape, stored.dtype)
        twin_key, twin = matched.setdefault(parameter, (key, stored))
        if twin is not stored and (
            twin.shape != stored.shape or twin.asnumpy().tobytes() != stored.asnumpy().tobytes()
        ):
            raise cd.ConversionError(
                f"{twin_key!r} and {key!r} are one parameter in the model, but their stored values differ. "
                "Do not share it."
            )
