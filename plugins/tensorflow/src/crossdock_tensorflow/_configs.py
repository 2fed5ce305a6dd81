"""A model's architecture as JSON, and back, without importing or running anything that the JSON names."""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Iterator
from typing import Any

import keras

import crossdock as cd
from crossdock_tensorflow._graphs import renumber_calls
from crossdock_tensorflow._internals import ObjectSharingScope, SafeModeScope
from crossdock_tensorflow._layers import is_keras_own, layers_of
from crossdock_tensorflow._optimizers import optimizers_of

_VALUES = {
    "__keras_tensor__",
    "__tensor__",
    "__numpy__",
    "__bytes__",
    "__slice__",
    "__ellipsis__",
    "__tuple__",
}
_NOT_ARGUMENTS = ("_", "name", "seed", "built", "stop_")
_FUNCTION_MODULES = ("activations", "losses", "metrics", "ops", "random")


def _dicts_in(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict):
        yield config
    if isinstance(config, dict | list):
        for item in config.values() if isinstance(config, dict) else config:
            yield from _dicts_in(item)


def _objects_in(config: Any) -> Iterator[dict[str, Any]]:
    return (each for each in _dicts_in(config) if "class_name" in each and each["class_name"] not in _VALUES)


def describe(model: Any) -> dict[str, Any]:
    layers = layers_of(model)
    with ObjectSharingScope():
        # A layer is marked as shared when it is met again, which for one in a Sequential is too late.
        keras.saving.serialize_keras_object(model)
        architecture = json.loads(json.dumps(keras.saving.serialize_keras_object(model)))
    ids = {id(layer): at for at, layer in enumerate(layers.values())}
    for entry in _objects_in(architecture):
        entry.pop("compile_config", None)  # Keras would build each optimizer before the weights are frozen
        if (shared := entry.pop("shared_object_id", None)) in ids:
            entry["shared_object_id"] = ids[shared]
    settings = {key: _settings(layer) for key, layer in layers.items()}
    config: dict[str, Any] = json.loads(json.dumps({"architecture": architecture, "layers": settings}))
    return config


def _has_stock_compile(layer: Any) -> bool:
    return bool(type(layer).compile is keras.Model.compile)


def _settings(layer: Any) -> dict[str, Any]:
    """What a config leaves out for the layers that a subclass makes itself, and for a Sequential."""
    settings = {"trainable": layer.trainable, "dtype_policy": layer.dtype_policy.name}
    if getattr(layer, "compiled", False):
        how = layer.get_compile_config()
        if _has_stock_compile(layer):  # the optimizer in use, which compile() may have wrapped
            how |= {"optimizer": layer.optimizer, "auto_scale_loss": False}
        settings["compile"] = keras.saving.serialize_keras_object(how)
    return settings


def check_alike(model: Any, config: dict[str, Any], twin: Any) -> None:
    """Refuse a `twin`, made from the `config` of `model`, that would compute something else."""
    if _wiring(describe(twin)) != _wiring(config):
        raise ValueError("its config gives a model whose layers are connected differently")
    twins = layers_of(twin)
    for key, layer in layers_of(model).items():
        ours, theirs = _arguments(layer), _arguments(twins[key])
        for name in sorted(ours.keys() & theirs.keys()):
            if repr(ours[name]) != repr(theirs[name]) and ours[name] != theirs[name]:  # repr, for NaN
                raise ValueError(
                    f"its config gives {key or layer.name!r} {name}={theirs[name]!r}, not {ours[name]!r}"
                )


def _arguments(layer: Any) -> dict[str, Any]:
    if not is_keras_own(type(layer)):
        found = vars(layer)
    else:
        found = {} if isinstance(layer, keras.Model) else layer.get_config()
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, int | float | str) and not name.startswith(_NOT_ARGUMENTS)
    }


def _wiring(config: dict[str, Any]) -> list[Any]:
    """The order of the layers in each graph, and what feeds each."""
    return [
        [each.get("name") if "inbound_nodes" in each else None, each.get("keras_history")]
        for each in _dicts_in(config["architecture"])
        if "inbound_nodes" in each or "keras_history" in each
    ]


def _names(entry: dict[str, Any]) -> tuple[str, str]:
    """The name of a class or function in its module, and the name that Keras looks it up under."""
    if entry["class_name"] == "function":
        return str(entry.get("config")), str(entry.get("config"))
    return str(entry["class_name"]), str(entry.get("registered_name", entry["class_name"]))


def own_objects(model: Any, config: dict[str, Any]) -> dict[str, Any]:
    """The user's classes and functions in a config that was just made from `model`."""
    parts = [*layers_of(model).values(), *optimizers_of(model).values()]
    found = {keras.saving.get_registered_name(type(part)): type(part) for part in parts}
    objects = {}
    for entry in _objects_in(config):
        name, registered = _names(entry)
        if not _is_from_keras(entry):
            # The registered ones too, since a custom_object_scope hides the one around it.
            known = keras.saving.get_registered_object(registered) or found.get(registered)
            module = sys.modules.get(entry.get("module") or "__main__")
            objects[registered] = known or getattr(module, name, None)
    return {name: each for name, each in objects.items() if each is not None}


def _is_from_keras(entry: dict[str, Any]) -> bool:
    package, *inner = str(entry.get("module")).split(".")
    if package != "keras":
        return False
    # From what is loaded already: Keras would import any module of its own or of keras_hub.
    found = getattr(sys.modules.get(entry["module"]), _names(entry)[0], None)
    if inspect.isclass(found):
        return hasattr(found, "from_config")
    return callable(found) and bool(inner) and inner[0] in _FUNCTION_MODULES


def _check_code(config: dict[str, Any]) -> None:
    for entry in _objects_in(config):
        name, registered = _names(entry)
        if name == "__lambda__":
            raise cd.ConversionError(
                "the model holds a Python lambda, which is code and is never stored or run. Use a named "
                "function with @keras.saving.register_keras_serializable(), or pass weights_only=True."
            )
        if keras.saving.get_registered_object(registered) is None and not _is_from_keras(entry):
            raise cd.ConversionError(
                f"the model needs {registered!r}, which is neither a part of Keras nor registered. Define it "
                "with @keras.saving.register_keras_serializable() for both the put and the get, or name it "
                f"in keras.saving.custom_object_scope({{{registered!r}: ...}}), or use into= or "
                "weights_only=True."
            )


def create(config: dict[str, Any]) -> Any:
    """The described model, compiled if it was, with new weights and optimizers that are not built."""
    _check_code(config)
    renumber_calls(config["architecture"])
    # The scope overrules keras.config.enable_unsafe_deserialization(), which safe_mode= does not.
    with SafeModeScope(True), ObjectSharingScope():
        model = keras.saving.deserialize_keras_object(config["architecture"], safe_mode=True)
        layers = layers_of(model)
        if layers.keys() != config["layers"].keys():
            odd = sorted(layers.keys() ^ config["layers"].keys())
            raise ValueError(f"its config gives a model that differs in the layer {odd[0]!r}")
        for _ in range(2):  # a second parent's flag overwrites that of a shared layer
            for key, layer in layers.items():
                if layer.trainable != config["layers"][key]["trainable"]:
                    layer.trainable = config["layers"][key]["trainable"]
        for key, layer in reversed(layers.items()):
            _configure(layer, config["layers"][key])
    return model


def _configure(layer: Any, settings: dict[str, Any]) -> None:
    if layer.dtype_policy.name != settings["dtype_policy"]:
        layer.dtype_policy = settings["dtype_policy"]
    if "compile" not in settings:
        return
    if _has_stock_compile(layer):
        layer.compile(**keras.saving.deserialize_keras_object(settings["compile"], safe_mode=True))
    elif type(layer).compile_from_config is keras.Model.compile_from_config:
        raise ValueError(
            f"{type(layer).__name__} has its own compile(), but no get_compile_config() and "
            "compile_from_config()"
        )
    else:
        layer.compile_from_config(settings["compile"])
