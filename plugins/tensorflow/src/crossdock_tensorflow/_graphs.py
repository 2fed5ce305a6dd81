"""A repair to the configs of functional models that share a layer, which Keras cannot read back.

A config counts a layer's calls within its own model. Keras looks them up among all calls of that layer.
"""

from __future__ import annotations

from collections import Counter
from typing import Any


def renumber_calls(architecture: Any) -> None:
    _visit(architecture, Counter(), set())


def _visit(config: Any, calls: Counter[int], made: set[int]) -> None:
    """In the order in which Keras makes them: a model's layers, then their calls."""
    if isinstance(config, list):
        for item in config:
            _visit(item, calls, made)
    if not isinstance(config, dict) or config.get("shared_object_id") in made:
        return
    if "shared_object_id" in config:
        made.add(config["shared_object_id"])
    _visit(list(config.values()), calls, made)
    if "output_layers" in config and "layers" in config:
        shared = [layer for layer in config["layers"] if "shared_object_id" in layer]
        earlier = {layer["name"]: calls[layer["shared_object_id"]] for layer in shared}
        _shift([config["output_layers"], *(layer["inbound_nodes"] for layer in config["layers"])], earlier)
        for layer in shared:
            calls[layer["shared_object_id"]] += len(layer["inbound_nodes"])


def _shift(config: Any, earlier: dict[str, int]) -> None:
    """A tensor is named by `[layer, call, output]`."""
    if isinstance(config, list) and list(map(type, config)) == [str, int, int]:
        config[1] += earlier.get(config[0], 0)
    elif isinstance(config, dict | list):
        for item in config.values() if isinstance(config, dict) else config:
            _shift(item, earlier)
