"""Loading a state dict into a module. Its tensors stay the same objects, and only their memory changes."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

import crossdock as cd
from crossdock_torch._internals import EXTRA_STATE, give_versions, rekeyed, set_memory, with_own_loading
from crossdock_torch._overwriting import overwrite, stays
from crossdock_torch._placing import Memory, Weight, tied_groups


class Loading:
    """A module and a state dict that fits it. `undo` always gets the steps that take a change back."""

    def __init__(self, module: nn.Module, state: dict[Any, Any], device: torch.device | None) -> None:
        """With `device`, all of the module moves there."""
        self._module = module
        self._entries = entries = module.state_dict(keep_vars=True)
        own: dict[str, torch.Tensor] = dict(module.named_parameters(remove_duplicate=False))
        own |= module.named_buffers(remove_duplicate=False)
        paths = [path for path, _ in module.named_modules(remove_duplicate=False)]
        self._state = state = rekeyed(state, entries | own, paths)
        # Buffers that are not persistent are loaded too, if someone added them to the state dict.
        targets = entries | {key: own[key] for key in state if key in own and key not in entries}
        _check_keys(targets, state)
        identities = set(map(id, own.values()))
        for key, target in targets.items():
            if isinstance(target, torch.Tensor) and key.rpartition(".")[2] != EXTRA_STATE:
                _check_fit(key, target, state[key])
        # The other entries are extra state, or computed by a hook.
        weights = [
            Weight(key, each, state[key], device) for key, each in targets.items() if id(each) in identities
        ]
        self._loaded = loaded = {id(weight.target) for weight in weights}
        rest = [
            Weight(key, tensor, tensor.detach(), device)
            for key, tensor in own.items()
            if id(tensor) not in loaded
        ]
        _check_none_stays_meta(rest)
        attributes = _plain_attributes(module, identities)
        _check_none_is_meta(attributes, own)
        # Loading code of the model's own may write to its tensors while it still reads the state dict.
        self.written = with_own_loading(module)
        self.viewed = _viewed(own.values(), attributes.values())
        self.weights = weights + [
            each for each in rest if id(each.target) in self.written or each.home != each.target.device
        ]

    def finish(self, undo: ExitStack) -> None:
        """After `set_weights`, let torch do the rest: hooks, versions and extra state."""
        for child in self._module.modules():
            if type(child).set_extra_state is not nn.Module.set_extra_state:
                undo.callback(child.set_extra_state, copy.deepcopy(child.get_extra_state()))
        done = self._loaded - self.written  # torch skips copying a tensor to itself
        given: Any = OrderedDict(
            (key, entry.detach() if id(entry) in done else self._state[key])
            for key, entry in self._entries.items()
        )
        give_versions(given, self._state, self._entries)
        self._module.load_state_dict(given)


def set_weights(loadings: list[Loading], memory: Memory, undo: ExitStack) -> None:
    """For all modules at once, since weights may be tied between them."""
    weights = [weight for loading in loadings for weight in loading.weights]
    written = {identity for loading in loadings for identity in loading.written}
    viewed = {identity for loading in loadings for identity in loading.viewed}
    kept, placed = [], {}
    for weight in weights:
        if weight.target.layout != torch.strided:  # torch resizes the parts of these in place
            placed[id(weight.target)] = weight.target, weight.stored.to(weight.home, copy=True)
    for group in tied_groups([weight for weight in weights if weight.target.layout == torch.strided]):
        identities, (_, first, _, _), home = {id(each.target) for each in group}, group[0], group[0].home
        if stays(first, home) or (first.device == home and identities & viewed):
            kept.append([each._replace(stored=memory.apart(each.stored)) for each in group])
        else:
            tensors = memory.place(group, copy=bool(identities & written))
            placed |= {id(each.target): (each.target, new) for each, new in zip(group, tensors, strict=True)}
    for target, values in placed.values():
        undo.callback(set_memory, target, target.detach())
        set_memory(target, values)
    for group in kept:
        overwrite(group, undo)


def _plain_attributes(module: nn.Module, registered: set[int]) -> dict[str, torch.Tensor]:
    """The tensors of the model that are neither parameters nor buffers."""
    return {
        f"{path}.{name}".removeprefix("."): value
        for path, child in module.named_modules()
        for name, value in vars(child).items()
        if isinstance(value, torch.Tensor) and id(value) not in registered
    }


def _viewed(own: Iterable[torch.Tensor], attributes: Iterable[torch.Tensor]) -> set[int]:
    """The ids of the CPU tensors that lie in a flat buffer, or that a plain attribute of the model views."""
    own, attributes = (list(filter(_is_plain_memory, each)) for each in (own, attributes))
    held = {each.untyped_storage() for each in attributes}
    for group in tied_groups([Weight("", each, each) for each in own]):
        if group[0].target.storage_offset():  # something else lies before it
            held.add(group[0].target.untyped_storage())
    return {id(each) for each in own if each.untyped_storage() in held}


def _is_plain_memory(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and tensor.layout == torch.strided
    return is_plain and tensor.is_cpu and not tensor.is_nested and tensor.numel() > 0


def _check_keys(targets: dict[str, Any], state: dict[Any, Any]) -> None:
    missing, unknown = [key for key in targets if key not in state], [k for k in state if k not in targets]
    if not missing and not unknown:
        return
    for key in unknown:
        if isinstance(state[key], dict) and not targets.keys().isdisjoint(rekeyed(state[key], targets, [])):
            raise cd.ConversionError(f"the weights are under {key!r}. Pass into={{{key!r}: model}}.")
    faults = [f"the stored weights lack {cd.shortlist(missing, 5)}"] * bool(missing)
    faults += [f"the model has no {cd.shortlist(unknown, 5)}"] * bool(unknown)
    remedy = "No key is common to both, so load them into the model that they are from."
    if len(unknown) < len(state):
        remedy = (
            "To load only some, get them without into=, give them the model's keys, and call "
            "model.load_state_dict(weights, strict=False)."
        )
    raise cd.ConversionError(f"{', and '.join(faults)}. {remedy}")


def _check_fit(key: str, target: torch.Tensor, stored: Any) -> None:
    if nn.parameter.is_lazy(target):
        raise cd.ConversionError(f"{key!r} has no shape yet. Run the lazy model once before you load it.")
    if type(target).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise cd.ConversionError(
            f"{key!r} is a {type(target).__name__} in the model, whose memory cannot be replaced. "
            "Load the model before you quantize or wrap its tensors."
        )
    if not isinstance(stored, torch.Tensor):
        raise cd.ConversionError(f"{key!r} is stored as a {type(stored).__name__}, not as a tensor.")
    for trait in ("shape", "dtype", "layout"):
        ours, theirs = (getattr(tensor, trait) for tensor in (stored, target))
        if ours != theirs:
            ours, theirs = (tuple(each) if trait == "shape" else each for each in (ours, theirs))
            raise cd.ConversionError(
                f"{key!r} is stored with the {trait} {ours}, but has {theirs} in the model. "
                f"Make the model with the stored {trait}."
            )


def _check_none_stays_meta(rest: list[Weight]) -> None:
    # Many operations accept a meta tensor beside real ones, and return whatever was in memory.
    if keys := [weight.key for weight in rest if weight.target.is_meta]:
        raise cd.ConversionError(
            f"{cd.shortlist(keys, 5)} would stay on the meta device: a state dict leaves out buffers that "
            "are not persistent. Give them values first, or add them before the put: "
            "state.update(model.named_buffers())."
        )


def _check_none_is_meta(attributes: dict[str, torch.Tensor], own: dict[str, torch.Tensor]) -> None:
    # weight_norm, spectral_norm and prune compute such an attribute anew before each call.
    keys = [k for k, v in attributes.items() if v.is_meta and f"{k}_v" not in own and f"{k}_orig" not in own]
    if keys:
        raise cd.ConversionError(
            f"{cd.shortlist(keys, 5)} would stay on the meta device: a state dict leaves out plain "
            "attributes. Give them values first, or make them buffers with register_buffer."
        )
