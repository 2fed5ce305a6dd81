"""The small values that turn up in checkpoints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.torch_version import TorchVersion

import crossdock as cd
from crossdock_torch._tensors import build_tensor, resolve_tensor


def _build_generator(generator: torch.Generator, builders: cd.BuilderContext) -> cd.Node:
    state = build_tensor(generator.get_state(), builders)
    return cd.Node("torch::Generator", {"device": str(generator.device)}, members={"state": state})


def _resolve_dtype(node: cd.Node, resolvers: cd.ResolverContext) -> torch.dtype:
    dtype = vars(torch).get(node.meta["name"])  # getattr would import a submodule of that name
    if not isinstance(dtype, torch.dtype):
        raise cd.ConversionError(f"this torch has no dtype {node.meta['name']!r}. Upgrade torch.")
    return dtype


def _resolve_generator(node: cd.Node, resolvers: cd.ResolverContext) -> torch.Generator:
    device = node.meta["device"]
    try:
        generator = torch.Generator(device)
        generator.set_state(resolve_tensor(node.members["state"], resolvers))
    except RuntimeError as error:
        raise cd.ConversionError(
            f"its generator for the device {device!r} cannot be made here ({error}). To read it on any "
            "machine, put generator.get_state()."
        ) from error
    return generator


BUILDERS: dict[type, Callable[[Any, cd.BuilderContext], cd.Node]] = {
    torch.Size: lambda size, _: cd.Node("torch::Size", {"size": list(size)}),
    # Not as plain text, to which 2.13 is older than 2.6.
    TorchVersion: lambda version, _: cd.Node("torch::Version", {"text": str(version)}),
    torch.dtype: lambda dtype, _: cd.Node("torch::DType", {"name": str(dtype).removeprefix("torch.")}),
    torch.device: lambda device, _: cd.Node("torch::Device", {"name": str(device)}),
    torch.Generator: _build_generator,
}
RESOLVERS: dict[str, Callable[[cd.Node, cd.ResolverContext], Any]] = {
    "torch::Size": lambda node, _: torch.Size(node.meta["size"]),
    "torch::Version": lambda node, _: TorchVersion(node.meta["text"]),
    "torch::DType": _resolve_dtype,
    "torch::Device": lambda node, _: torch.device(node.meta["name"]),
    "torch::Generator": _resolve_generator,
}
