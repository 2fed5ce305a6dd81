"""`torchrun rank.py JOB FOLDER`: one rank of a job in test_ranks.py. It leaves its results in FOLDER."""

import functools
import json
import os
import re
import signal
import sys
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader

import crossdock as cd
from support.epochs import rows_of
from support.processes import ROOT

FOLDER, RANK = Path(sys.argv[2]), os.environ["LOCAL_RANK"]


def leave(**results):
    for name, result in results.items():
        (FOLDER / f"{name}.{RANK}").write_text(json.dumps(result))


def get(name, **options):
    return cd.get(name, framework="torch", label="y", batch_size=4, **options)


def train(*, resumes=False, dies_at=None):
    """Two epochs. Returns the rows of each, and the weights."""
    torch.manual_seed(0)
    model, batches = nn.Linear(1, 1), get("table", shuffle=True, rank="auto")
    optimizer, seen = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9), [[], []]
    if resumes:
        state = cd.get("checkpoint", framework="torch", into={"model": model, "optimizer": optimizer})
        batches.load_state_dict(state["batches"])
    parallel = nn.parallel.DistributedDataParallel(model)
    for epoch in range(batches.state_dict()["epoch"], 2):
        for step, (x, y) in enumerate(batches):
            optimizer.zero_grad()
            (parallel(x).ravel() - y).square().mean().backward()
            optimizer.step()
            seen[epoch] += y.tolist()
            if (epoch, step) == dies_at:
                state = {"model": model, "optimizer": optimizer, "batches": batches.state_dict()}
                if RANK == "1":
                    cd.put(state, name="checkpoint")
                leave(killed=seen)
                distributed.barrier()
                os.kill(os.getpid(), signal.SIGKILL)
    return {"rows": seen, "weights": [parameter.item() for parameter in model.parameters()]}


def in_step(batches):
    """A rank with a batch more or fewer than the others would hang."""
    rows = []
    for _, y in batches:
        distributed.all_reduce(torch.ones(1))
        rows += y.tolist()
    return rows


def refusal(batches):
    try:
        next(iter(batches))
    except cd.ArgumentValueError as error:
        return str(error)


def killed():
    del os.environ["RANK"], os.environ["WORLD_SIZE"]  # only the process group tells from here on
    spawned = DataLoader(EARLY, batch_size=None, num_workers=1, multiprocessing_context="spawn")
    forked = DataLoader(get("table"), batch_size=None, num_workers=1, multiprocessing_context="fork")
    numpy = functools.partial(cd.get, "table", framework="numpy", label="y", batch_size=4)
    leave(
        refusals=list(map(refusal, [get("table"), forked, numpy(), get("table", rank="auto")])),
        early=in_step(spawned),
        numpy=in_step(numpy(rank="auto", remainder="drop")),
        alone=rows_of(get("table", rank=0)) if RANK == "0" else [],
        single=len(list(DataLoader(cd.get("stream", framework="torch")))),
        unbroken=train(),
    )
    for name in ("table", "stream"):
        for remainder in ("pad", "drop"):
            batches = get(name, rank="auto", remainder=remainder)
            loader = DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork")
            leave(**{f"{name}-{remainder}": [in_step(batches), in_step(loader)]})
    leave(bounded=in_step(get("bounded", rank="auto", remainder="pad")))
    train(dies_at=(1, 1))


def from_manual(library):
    """What the block of the manual that imports `library` defines."""
    blocks = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/epochs.md").read_text(), re.DOTALL | re.MULTILINE)
    [code] = [block for block in blocks if f"import {library}\n" in block]
    exec(code, names := {"__name__": "manual"})
    return names


def under_lightning():
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.line, self.seen, self.validated = nn.Linear(1, 1), [[], []], []

        def training_step(self, batch):
            self.seen[self.current_epoch] += batch[1].tolist()
            return self.line(batch[0]).mean()

        def on_validation_start(self):
            self.validated.clear()

        def validation_step(self, batch):
            self.validated += batch[1].tolist()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit(**how):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        settings = {"accelerator": "cpu", "devices": 2, "max_epochs": 2, "num_sanity_val_steps": 0}
        from_manual("lightning")["fit"](model := Model(), **settings, **quiet, **how)
        leave(**{f"validated-{how['name']}": model.validated})
        return model.seen

    def saving(folder):
        every = {"dirpath": folder, "save_top_k": -1}
        return [
            ModelCheckpoint(filename="{epoch}", **every),
            ModelCheckpoint(filename="{step}", every_n_train_steps=2, **every),
        ]

    for name in ("train", "flow"):
        first, second = FOLDER / f"{name}-first", FOLDER / f"{name}-second"
        runs = {"unbroken": fit(name=name, callbacks=saving(first))}
        runs["epoch"] = fit(name=name, checkpoint=first / "epoch=0.ckpt", callbacks=saving(second))
        for folder, step in [(first, 2), (first, 6), (second, 8)]:  # an epoch has six steps
            runs[step] = fit(name=name, checkpoint=folder / f"step={step}.ckpt", enable_checkpointing=False)
        leave(**{f"lightning-{name}": runs})


def under_accelerate():
    """Three epochs of 48 rows in six steps. Each way of reading resumes in the middle of the second."""
    from accelerate import Accelerator, DataLoaderConfiguration

    class Wrapped(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(self.batches)

    def start(rank="auto", settings=(), wraps=False, **how):
        torch.seed()  # which differs from rank to rank
        accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**dict(settings)))
        (wrapped := Wrapped()).batches = batches = get("even", shuffle=True, rank=rank)
        loader = DataLoader(wrapped if wraps else batches, **{"batch_size": None} | how)
        return accelerator, batches, accelerator.prepare(loader)

    each_reads = {"settings": {"dispatch_batches": False}, "batch_size": 1}
    workers = {"num_workers": 2, "multiprocessing_context": "fork"}
    ways = {
        "auto": {},
        "no rank": {"rank": None},
        "workers": workers,
        "each reads": each_reads | {"rank": None},
        "each has workers": each_reads | workers | {"persistent_workers": True},
    }
    results = {}
    for way, how in ways.items():
        accelerator, batches, loader = start(**how)
        accelerator.register_for_checkpointing(batches)
        steps, first, going = len(loader), rows_of(loader), iter(loader)
        second = rows_of(going, 2)
        state = batches.state_dict()
        accelerator.save_state(FOLDER / way)
        rest, third = rows_of(going), rows_of(loader)
        accelerator.wait_for_everyone()

        accelerator, batches, loader = start(**how)
        accelerator.register_for_checkpointing(batches)
        accelerator.load_state(FOLDER / way)
        next(iter(loader))
        results[way] = {"steps": steps, "state": state, "epochs": [first, second + rest, third]}
        results[way]["resumed"] = [second + rows_of(loader), rows_of(loader)]

    accelerator, _, loader = start()
    loader.set_epoch(1)
    skipped = rows_of(accelerator.skip_first_batches(loader, 2))

    stateful = {"use_stateful_dataloader": True}
    loader = start(settings=stateful)[2]
    states = [[loader.state_dict() for _ in loader] for _ in range(2)]
    distributed.broadcast_object_list(states)  # Accelerate keeps them only on the process that reads
    stateful_rests = []
    for state in (states[1][1], states[0][-1]):
        (loader := start(settings=stateful)[2]).load_state_dict(state)
        stateful_rests.append(rows_of(loader))

    leave(accelerate=results, skipped=skipped, stateful=stateful_rests, wrapped=rows_of(start(wraps=True)[2]))


def under_hugging_face():
    seen = []

    class Model(nn.Linear):
        def forward(self, x, labels):
            seen.extend(labels.tolist())
            return {"loss": super().forward(x[:, None]).mean()}

    def train(**how):
        seen.clear()
        settings = {"use_cpu": True, "ddp_backend": "gloo", "report_to": [], "save_steps": 8}
        settings |= {"output_dir": FOLDER, "per_device_train_batch_size": 4, "num_train_epochs": 2}
        from_manual("transformers")["train"](Model(1, 1), **settings, **how)
        distributed.barrier()
        return seen[:]

    leave(hugging_face=[train(), train(checkpoint=FOLDER / "checkpoint-8")])


def resumed():
    leave(**{f"resumed-on-{distributed.get_world_size()}": train(resumes=True)})
    if distributed.get_world_size() == 2:  # here, since starting another job takes longer than they do
        under_lightning()
        under_hugging_face()
        under_accelerate()


if __name__ == "__main__":
    EARLY = get("table", rank="auto", remainder="drop")
    distributed.init_process_group("gloo")
    globals()[sys.argv[1]]()
    distributed.barrier()
    distributed.destroy_process_group()
