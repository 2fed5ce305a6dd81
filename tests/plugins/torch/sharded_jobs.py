"""`python sharded_jobs.py FOLDER`: the jobs of test_sharded_jobs.py, which leave their results in FOLDER.

Ranks are forked, so that torch is imported once. They meet through a file, and talk through gloo on loopback.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.distributed.checkpoint as dcp
from torch import distributed, nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import crossdock as cd
from crossdock_torch import StoreReader, StoreWriter

STEPS, SAVED_AT, KILLED_AT = 8, 3, 5  # an epoch has six steps


def network():
    return nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))  # a rank has nothing of the last layer


class Job:
    def __init__(self, style, seed=0):
        torch.manual_seed(seed)
        self.model, ranks = network(), distributed.get_world_size()
        sizes = {"fsdp": (ranks, 1), "tensor": (1, ranks), "both": (2, 2)}[style]
        mesh = init_device_mesh("cpu", sizes, mesh_dim_names=("data", "tensor"))
        if style != "fsdp":
            parallelize_module(self.model, mesh["tensor"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
        if style != "tensor":
            fully_shard(self.model, mesh=mesh["data"])
        self.optimizer, self.step = torch.optim.Adam(self.model.parameters(), 0.1), 0
        share = {"rank": mesh["data"].get_local_rank(), "world_size": sizes[0], "batch_size": 6 // sizes[0]}
        self.batches = cd.get("rows", framework="torch", label="y", shuffle=True, seed=seed, **share)

    def state(self):
        model, optimizer = get_state_dict(self.model, self.optimizer)
        return {"model": model, "optimizer": optimizer, "batches": self.batches, "step": self.step}

    def load(self, reader):
        dcp.load(state := self.state(), storage_reader=reader)
        set_state_dict(
            self.model, self.optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
        )
        self.step = state["step"]
        return self

    def losses(self):
        while True:
            for x, y in self.batches:
                self.optimizer.zero_grad()
                (loss := (self.model(x).ravel() - y).square().mean()).backward()
                self.optimizer.step()
                self.step += 1
                yield loss.item()
                if self.step == STEPS:
                    return

    def numbers(self):
        """The weights, and the optimizer's averages."""
        return [
            [each.full_tensor().tolist(), self.optimizer.state[each]["exp_avg"].full_tensor().tolist()]
            for each in self.model.parameters()
        ]


class DiesAfterWriting(StoreWriter):
    def write_data(self, plan, planner):
        written = super().write_data(plan, planner)
        if distributed.get_rank() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return written


class DiesBeforeNaming(StoreWriter):
    def finish(self, metadata, results):
        os.kill(os.getpid(), signal.SIGKILL)


class Overtaken(StoreReader):
    """Rank 1 looks the name up after another version has taken it."""

    def read_metadata(self):
        metadata = super().read_metadata() if distributed.get_rank() == 0 else None
        if metadata:
            cd.put(cd.connect().handle("fsdp at the end"), name="raced")
        distributed.barrier()
        return metadata or super().read_metadata()


def unbroken(style):
    job, results = Job(style), {"losses": []}
    for loss in job.losses():
        results["losses"].append(loss)
        if job.step == SAVED_AT:
            results["when saved"] = job.numbers()
    return results | {"at the end": job.numbers()}


def killed(style):
    job, dying = Job(style), DiesAfterWriting if style == "fsdp" else DiesBeforeNaming
    for _ in job.losses():
        if job.step in (SAVED_AT, KILLED_AT):
            dcp.save(job.state(), storage_writer=(StoreWriter if job.step == SAVED_AT else dying)(style))


def resumed(style):
    job = Job(style, seed=1).load(StoreReader(style))
    losses = list(job.losses())
    saving = dcp.async_save(job.state(), storage_writer=StoreWriter(f"{style} at the end"))
    with torch.no_grad():
        for each in job.model.parameters():
            each.zero_()
    saving.result()
    return losses


def resharded(style):
    """From each style of two ranks, and from a file."""
    sources = ["fsdp", "tensor", FOLDER / "fsdp.crossdock"]
    jobs = [Job(style, seed=1).load(StoreReader(source)) for source in sources]
    dcp.save(jobs[0].state(), storage_writer=StoreWriter(f"{style} again"))
    return [job.numbers() for job in jobs]


def mishaps(style):
    def failure(work, **how):
        try:
            work(job.state(), **how)
        except dcp.CheckpointException as error:
            return "\n".join(str(each) for each, _ in error.failures.values())

    job, rank = Job(style, seed=1), distributed.get_rank()
    own = cd.connect(FOLDER / "another") if rank else cd.connect()
    own.put(cd.connect().handle(style), name="raced")
    return {
        "saved to two stores": failure(dcp.save, storage_writer=StoreWriter("never", own)),
        "saved to two names": failure(dcp.save, storage_writer=StoreWriter(f"never {rank}")),
        "saved alone": failure(dcp.save, storage_writer=StoreWriter("never"), no_dist=True),
        "loaded from two stores": failure(dcp.load, storage_reader=StoreReader("raced", own)),
        "raced": job.load(Overtaken("raced")).numbers(),
    }


def on_ranks(work, style, ranks):
    def main(rank):
        distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=ranks)
        (FOLDER / f"{work.__name__} {style}.{rank}").write_text(json.dumps(work(style)))
        distributed.barrier()

    meeting = f"{tempfile.mkdtemp(dir=FOLDER)}/group"
    processes = [multiprocessing.get_context("fork").Process(target=main, args=(r,)) for r in range(ranks)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    codes = sorted(process.exitcode for process in processes)
    assert codes == ([-signal.SIGKILL, 1] if work is killed else [0] * ranks), (work, style, codes)


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.optim.Adam(network().parameters())  # which imports much more of torch
    cd.put(pd.DataFrame(np.random.default_rng(0).random((36, 3), "f4"), columns=list("aby")), name="rows")
    cd.get("rows", framework="torch", label="y")
    for style in ("fsdp", "tensor"):
        for work in (unbroken, killed, resumed):
            on_ranks(work, style, 2)
    cd.save(cd.connect().handle("fsdp"), FOLDER / "fsdp.crossdock")
    on_ranks(mishaps, "fsdp", 2)
    for style, ranks in {"fsdp": 3, "tensor": 3, "both": 4}.items():
        on_ranks(resharded, style, ranks)
