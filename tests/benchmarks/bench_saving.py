"""Saving and loading distilgpt2, beside safetensors. The copies that four processes hold are in `models`."""

import os
import tempfile

import safetensors.torch
import torch
import transformers
from measure import duration, medians, report

import crossdock as cd

MODEL = "distilbert/distilgpt2"


def saving(model, ours, theirs, place):
    """Each round replaces the file of the last, as checkpoints do. safetensors does not sync its file."""

    def synced():
        safetensors.torch.save_model(model, theirs)
        with open(theirs, "rb") as file:
            os.fsync(file.fileno())

    works = {
        "`save_model`": lambda: safetensors.torch.save_model(model, theirs),
        "`save_model` and `fsync`": synced,
    }
    # One way's unwritten pages must not slow the next.
    taken, *others = medians(lambda: cd.save(model, ours), *works.values(), after=os.sync)
    for name, other in zip(works, others, strict=True):
        work = f"speed of `save` of distilgpt2 {place}, over safetensors' {name}"
        report(work, other / taken, "x", f"{duration(taken)} and {duration(other)}", at_least=1)


def loading(model, ours, theirs, place):
    """The files are in the page cache. Only crossdock checks what it loads."""
    ways = {
        "crossdock": lambda target: cd.load(ours, framework="torch", into=target),
        "mapped": lambda target: cd.load(ours, framework="torch", into=target, mmap=True),
        "`load_model`": lambda target: safetensors.torch.load_model(target, theirs),
        "`load_file` and `assign=True`, which read no weight": lambda target: target.load_state_dict(
            safetensors.torch.load_file(theirs), strict=False, assign=True
        ),
    }
    with torch.device("meta"):
        targets = [transformers.GPT2LMHeadModel(model.config) for _ in ways]
    for target in targets:
        target.to_empty(device="cpu").tie_weights()
    works = [lambda way=way, to=to: way(to) for way, to in zip(ways.values(), targets, strict=True)]
    copied, mapped, *others = medians(*works, rounds=9)
    assert all(map(torch.equal, targets[0].parameters(), model.parameters()))
    for name, other in zip(list(ways)[2:], others, strict=True):
        for call, taken in {"load(into=)": copied, "load(into=, mmap=True)": mapped}.items():
            work = f"time of `{call}` of distilgpt2 {place}, over safetensors' {name}"
            target = 1.2 if name == "`load_model`" and taken is mapped else None
            report(work, taken / other, "x", f"{duration(taken)} and {duration(other)}", at_most=target)


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(MODEL)
    for weight in model.parameters():  # in the process's own memory, as after training
        weight.data = weight.data.clone()
    for place, parent in {"in memory": "/dev/shm", "on a disk": "/var/tmp"}.items():
        with tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir=parent) as folder:
            paths = f"{folder}/model.crossdock", f"{folder}/model.safetensors"
            saving(model, *paths, place)
            loading(model, *paths, place)
