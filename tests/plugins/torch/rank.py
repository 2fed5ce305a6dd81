"""`torchrun rank.py JOB FOLDER`: one rank of a job in test_ranks.py. It leaves its results in FOLDER."""

import json
import os
import re
import signal
import sys
import warnings
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader

import crossdock as cd
from support.processes import ROOT

FOLDER, RANK = Path(sys.argv[2]), os.environ["RANK"]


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


def killed():
    del os.environ["RANK"], os.environ["WORLD_SIZE"]  # only the process group tells from here on
    with warnings.catch_warnings(record=True, action="always") as caught:
        get("table")
    leave(warnings=[str(each.message) for each in caught], unbroken=train())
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
            self.line, self.seen = nn.Linear(1, 1), [[], []]

        def training_step(self, batch):
            self.seen[self.current_epoch] += batch[1].tolist()
            return self.line(batch[0]).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit(**how):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        from_manual("lightning")["fit"](
            model := Model(), accelerator="cpu", devices=2, max_epochs=2, **quiet, **how
        )
        return model.seen

    every = {"dirpath": FOLDER, "save_top_k": -1}
    saving = [
        ModelCheckpoint(filename="{epoch}", **every),
        ModelCheckpoint(filename="{step}", every_n_train_steps=8, **every),
    ]
    leave(lightning=fit(callbacks=saving))
    for checkpoint in ("epoch=0", "step=8"):
        leave(**{checkpoint: fit(checkpoint=FOLDER / f"{checkpoint}.ckpt", enable_checkpointing=False)})


def under_hugging_face():
    seen = []

    class Model(nn.Linear):
        def forward(self, x, labels):
            seen.extend(labels.tolist())
            return {"loss": super().forward(x[:, None]).mean()}

    settings = {"use_cpu": True, "ddp_backend": "gloo", "save_strategy": "no", "report_to": []}
    from_manual("transformers")["train"](
        Model(1, 1), output_dir=FOLDER, per_device_train_batch_size=5, num_train_epochs=2, **settings
    )
    leave(hugging_face=[seen[: len(seen) // 2], seen[len(seen) // 2 :]])


def resumed():
    leave(**{f"resumed-on-{distributed.get_world_size()}": train(resumes=True)})
    if distributed.get_world_size() == 2:  # here, since starting another job takes longer than they do
        under_lightning()
        under_hugging_face()


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    globals()[sys.argv[1]]()
    distributed.barrier()
    distributed.destroy_process_group()
