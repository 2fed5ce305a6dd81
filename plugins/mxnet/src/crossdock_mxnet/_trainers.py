"""The state of a gluon Trainer as plain values. MXNet itself offers it only as a pickle."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._blocks import check_fit
from crossdock_mxnet._runtime import mx

# Attributes of an optimizer that describe this process or this instance of the model, or are stored apart.
_NOT_SETTINGS = {
    *("aggregate_num", "allow_np_array", "idx2name", "lr_mult", "param_dict", "sym_info", "wd_mult"),
    *("_all_index_update_counts", "_index_update_count", "lr_scheduler"),
}
_KEYS = {"optimizer", "settings", "scheduler", "schedule", "scale", "parameters"}


def _in_stable_order(trainer: Any) -> list[tuple[int, Any]]:
    """A Trainer sorts names as text, so "dense10_" precedes "dense9_" in one instance and not in the next."""

    def by_number(entry: tuple[int, Any]) -> list[Any]:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", entry[1].name))]

    return sorted(enumerate(trainer._params), key=by_number)


def _kind(parameter: Any) -> str:
    return re.sub(r"\d+", "", parameter.name)


def _class_name(value: Any) -> str | None:
    return None if value is None else type(value).__name__


def _check_local(trainer: Any) -> None:
    kvstore = trainer._kvstore_params["kvstore"]
    if "dist" in str(getattr(kvstore, "type", kvstore)):
        raise cd.ConversionError("a distributed Trainer may keep its state on other machines. Leave it out.")


def _updaters(trainer: Any) -> list[Any]:
    return [trainer._kvstore._updater] if trainer._update_on_kvstore else list(trainer._updaters)


def build_trainer(trainer: Any, builders: cd.BuilderContext) -> cd.Node:
    _check_local(trainer)
    optimizer, scheduler = trainer._optimizer, trainer._optimizer.lr_scheduler
    settings = {name: value for name, value in vars(optimizer).items() if name not in _NOT_SETTINGS}
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            raise cd.ConversionError(
                f"{_class_name(optimizer)} keeps state in its attribute {name!r}, which cannot be matched "
                "to the parameters of another instance. Leave the trainer out."
            )
    states = _updaters(trainer)[0].states
    parameters = [
        {
            "kind": _kind(parameter),
            "shape": parameter.shape if parameter._data is not None else None,
            "dtype": np.dtype(parameter.dtype).name,
            "updates": optimizer._index_update_count.get(index),
            **({"state": states[index]} if index in states else {}),
        }
        for index, parameter in _in_stable_order(trainer)
    ]
    return builders(
        {
            "optimizer": _class_name(optimizer),
            "settings": settings,
            "scheduler": _class_name(scheduler),
            "schedule": dict(getattr(scheduler, "__dict__", {})),
            "scale": trainer._scale,
            "parameters": parameters,
        }
    )


def check_trainer(trainer: Any, state: dict[Any, Any], loading: Container[Any]) -> None:
    """`loading` has the parameters that get their values in the same get."""
    _check_local(trainer)
    if not state.keys() >= _KEYS:
        raise cd.ConversionError("what is stored is not the state of a Trainer.")
    for part, ours in (("optimizer", trainer._optimizer), ("scheduler", trainer._optimizer.lr_scheduler)):
        if state[part] != _class_name(ours):
            raise cd.ConversionError(
                f"the stored {part} is {state[part]}, but this Trainer's is {_class_name(ours)}. "
                "Make it with the same."
            )
    if len(state["parameters"]) != len(trainer._params):
        raise cd.ConversionError(
            f"the stored Trainer has {len(state['parameters'])} parameters, but this one has "
            f"{len(trainer._params)}. Give it the same."
        )
    for (_, parameter), stored in zip(_in_stable_order(trainer), state["parameters"], strict=True):
        if stored["kind"] != _kind(parameter):
            raise cd.ConversionError(
                f"the stored Trainer has a {stored['kind']!r} where this one has {parameter.name!r}. "
                "Give the blocks the same prefixes."
            )
        if parameter._data is None and parameter not in loading:
            raise cd.ConversionError(f"{parameter.name!r} has no values yet. Load its block too, or first.")
        if stored["shape"] is not None:
            check_fit(parameter.name, parameter, tuple(stored["shape"]), stored["dtype"])


def load_trainer(trainer: Any, state: dict[Any, Any]) -> None:
    if not trainer._kv_initialized:
        trainer._init_kvstore()
    if trainer._params_to_init:
        trainer._init_params()
    optimizer = trainer._optimizer
    trainer._scale = state["scale"]
    vars(optimizer).update(state["settings"])
    if state["schedule"]:
        vars(optimizer.lr_scheduler).update(state["schedule"])
    stored = dict(zip((index for index, _ in _in_stable_order(trainer)), state["parameters"], strict=True))
    counts = {index: each["updates"] for index, each in stored.items() if each["updates"] is not None}
    devices = {0, *(context.device_id for context in trainer._contexts)}
    optimizer._all_index_update_counts = {device: dict(counts) for device in devices}
    optimizer._set_current_context(trainer._contexts[0].device_id)
    for updater in _updaters(trainer):
        updater.states = {index: _own(each["state"]) for index, each in stored.items() if "state" in each}
        updater.states_synced = dict.fromkeys(updater.states, False)  # so that they move to its device


def _own(state: Any) -> Any:
    """A copy for one device, and of the classic NDArrays that optimizers work on."""
    if isinstance(state, tuple | list):
        return type(state)(map(_own, state))
    return state.as_nd_ndarray().copy() if isinstance(state, mx.nd.NDArray) else state
