"""Every use of a private name of MXNet, which offers the state of a Trainer only as a pickle."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_mxnet._arrays import Array, to_numpy
from crossdock_mxnet._runtime import mx

# Attributes of an optimizer that describe this process or this instance of the model, or are stored apart.
_NOT_SETTINGS = {
    *("aggregate_num", "allow_np_array", "idx2name", "lr_mult", "param_dict", "sym_info", "wd_mult"),
    *("_all_index_update_counts", "_index_update_count", "lr_scheduler"),
}


def has_values(parameter: Any) -> bool:
    return parameter._data is not None


def parameters_of(block: Any) -> dict[str, Any]:
    named: dict[str, Any] = block._collect_params_with_prefix()
    known = set(named.values())
    if hidden := [name for name, parameter in block.collect_params().items() if parameter not in known]:
        raise cd.ConversionError(
            f"{cd.shortlist(hidden, 5)} would be left out, having no stable name. "
            "Make each an attribute of its block."
        )
    if sparse := [key for key, parameter in named.items() if parameter._stype != "default"]:
        raise cd.ConversionError(
            f"{cd.shortlist(sparse, 5)} is a sparse parameter, which lives in a kvstore. "
            "Use a dense one, such as that of Embedding(sparse_grad=True)."
        )
    return named


def values_of(key: str, parameter: Any) -> Array:
    if not has_values(parameter):
        raise cd.ConversionError(f"{key!r} has no values yet. Initialize the block, and run it once.")
    first, *others = map(to_numpy, parameter.list_data())
    # Running statistics differ between devices. Like save_parameters, store their mean.
    return (
        first
        if all(other.tobytes() == first.tobytes() for other in others)
        else to_numpy(parameter._reduce())
    )


def load_parameter(parameter: Any, values: Any) -> None:
    parameter.shape = values.shape
    parameter._load_init(values, None)  # unlike set_data, this also initializes. Both copy.


def arrays_of(dataset: Any) -> list[Any]:
    return [to_numpy(each) if isinstance(each, mx.nd.NDArray) else each for each in dataset._data]


def in_stable_order(trainer: Any) -> list[tuple[int, Any]]:
    """A Trainer sorts names as text, so "dense10_" precedes "dense9_" in one instance and not in the next."""

    def by_number(entry: tuple[int, Any]) -> list[Any]:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", entry[1].name))]

    return sorted(enumerate(trainer._params), key=by_number)


def kind_of(parameter: Any) -> str:
    return re.sub(r"\d+", "", parameter.name)


def class_name(value: Any) -> str | None:
    return None if value is None else type(value).__name__


def check_local(trainer: Any) -> None:
    kvstore = trainer._kvstore_params["kvstore"]
    if "dist" in str(getattr(kvstore, "type", kvstore)):
        raise cd.ConversionError("a distributed Trainer may keep its state on other machines. Leave it out.")


def _updaters(trainer: Any) -> list[Any]:
    return [trainer._kvstore._updater] if trainer._update_on_kvstore else list(trainer._updaters)


def build_trainer(trainer: Any, builders: cd.BuilderContext) -> cd.Node:
    check_local(trainer)
    optimizer, scheduler = trainer.optimizer, trainer.optimizer.lr_scheduler
    settings = {name: value for name, value in vars(optimizer).items() if name not in _NOT_SETTINGS}
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            raise cd.ConversionError(
                f"{class_name(optimizer)} keeps state in its attribute {name!r}, which cannot be matched "
                "to the parameters of another instance. Leave the trainer out."
            )
    states = _updaters(trainer)[0].states
    parameters = [
        {
            "kind": kind_of(parameter),
            "shape": parameter.shape if has_values(parameter) else None,
            "dtype": np.dtype(parameter.dtype).name,
            "updates": optimizer._index_update_count.get(index),
            **({"state": states[index]} if index in states else {}),
        }
        for index, parameter in in_stable_order(trainer)
    ]
    return builders(
        {
            "optimizer": class_name(optimizer),
            "settings": settings,
            "scheduler": class_name(scheduler),
            "schedule": dict(getattr(scheduler, "__dict__", {})),
            "scale": trainer._scale,
            "parameters": parameters,
        }
    )


def load_trainer(trainer: Any, state: dict[Any, Any]) -> None:
    if not trainer._kv_initialized:
        trainer._init_kvstore()
    if trainer._params_to_init:
        trainer._init_params()
    optimizer = trainer.optimizer
    trainer._scale = state["scale"]
    vars(optimizer).update(state["settings"])
    if state["schedule"]:
        vars(optimizer.lr_scheduler).update(state["schedule"])
    stored = dict(zip((index for index, _ in in_stable_order(trainer)), state["parameters"], strict=True))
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
