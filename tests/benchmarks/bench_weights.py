"""256 MiB of weights on their way to followers, to a file behind the loop, and in and out of shards.

Name some of the parts handover, refresh, stall and sharded to run only those. Ray runs in the environment of
bench_peers.py, or with the interpreter that BENCH_RAY_PYTHON names.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
import torch.multiprocessing
from bench_peers import BUILD
from measure import MIB, Median, duration, medians, private_bytes, report, scratch_store
from peers import environments, isolation
from peers.handover import FOLLOWERS, acknowledge, change, empty_network, network
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import crossdock as cd
from crossdock_torch import StoreReader, StoreWriter

WEIGHTS = 256 * MIB
WARM_UP, ROUNDS = 2, 11
FORK = torch.multiprocessing.get_context("fork")


def following(answers, name):
    """With `into=`, or else with the very load that Ray's followers make, which checks less."""
    before, model = private_bytes(), empty_network()
    policy = cd.follow(name, framework="torch", **{"into": {"model": model}} if name == "into" else {})
    answers.put(None)
    while policy.refresh(timeout=None):
        if name != "into":
            model.load_state_dict(policy.value["model"], assign=True)
        step = policy.value["step"]
        answers.put((acknowledge(model, step, step % 2), private_bytes() - before))


def queueing(answers, queue):
    before, model = private_bytes(), empty_network().to_empty(device="cpu")
    answers.put(None)
    while True:
        state, step = queue.get()
        model.load_state_dict(state)
        answers.put((acknowledge(model, step, step % 2), private_bytes() - before))


def with_ray():
    python = os.environ.get("BENCH_RAY_PYTHON") or environments.python("ray", BUILD / "peers")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir="/dev/shm") as folder:
        subprocess.run(
            [*isolation._namespace(), python, "-m", "peers.handover", folder, str(WARM_UP + ROUNDS)],
            env=inherited | isolation.LOOPBACK | {"PYTHONPATH": str(Path(__file__).parent)},
            stdout=sys.stderr,
            check=True,
        )
        return json.loads(Path(folder, "result.json").read_text())


def handover(store):
    """In every second round the followers also run the model once, which reads every weight."""

    def put(name):
        return lambda step: store.put({"model": model, "step": step}, name=name)

    def send(step):  # through one shared copy that is used again, so that no page is new
        for key, weight in model.state_dict().items():
            shared[key].copy_(weight)
        for queue in queues:
            queue.put((shared, step))

    answers, queues = FORK.SimpleQueue(), [FORK.SimpleQueue() for _ in range(FOLLOWERS)]
    model, into, assign = network(), put("into"), put("assign")
    into(-1), assign(-1)
    names = ["into", "assign"] * FOLLOWERS
    followers = [FORK.Process(target=following, args=(answers, name), daemon=True) for name in names]
    followers += [FORK.Process(target=queueing, args=(answers, queue), daemon=True) for queue in queues]
    for follower in followers:
        follower.start()
        answers.get()
    torch.set_num_threads(os.cpu_count())
    model = network()  # of which the forks share no page
    shared = {key: weight.clone().share_memory_() for key, weight in model.state_dict().items()}
    times, private = {way: [[], []] for way in (into, assign, send)}, {}
    for step in range(2 * (WARM_UP + ROUNDS)):
        for way, taken in times.items():
            change(model, step)
            start = time.perf_counter()
            way(step)
            ends, grown = zip(*(answers.get() for _ in queues), strict=True)
            taken[step % 2].append(max(ends) - start)
            private[way] = sum(grown)
    for follower in followers:
        follower.kill()
    sides = zip(("have them", "have run the model once"), *times.values(), with_ray(), strict=True)
    for what, *rounds in sides:
        *ours, queue, ray = (Median(each[WARM_UP:]) for each in rounds)
        for how, taken in zip(("`into=`", "`load_state_dict(assign=True)`"), ours, strict=True):
            work = f"put 256 MiB until three followers with {how} {what}, speed over the better peer"
            detail = f"{duration(taken)}; Ray {duration(ray)}; torch's queue {duration(queue)}"
            report(work, min(queue, ray) / taken, "x", detail, at_least=1.5 if what == "have them" else None)
    copies = (store.ls("into")[0].total_nbytes + private[into]) / WEIGHTS
    detail = (
        f"with the queue {1 + private[send] / WEIGHTS:.2f}; the pool keeps earlier versions for the next put"
    )
    report("copies of the weights that the store and three followers hold", copies, "", detail)


def refresh(store):
    def often(work, *arguments):
        return lambda: [work(*arguments) for _ in range(2000)]

    store.put(network(), name="idle")
    policy = store.follow("idle", framework="torch", into=empty_network())
    ours, exists = (
        each / 2000 for each in medians(often(policy.refresh), often(store.exists, "idle"), rounds=9)
    )
    detail = f"{ours * 1e6:.1f} µs and {exists * 1e6:.1f} µs"
    report("`refresh()` when nothing is new, time over `exists`", ours / exists, "x", detail, at_most=2)


def stall(store):
    state, saves, folder = network().state_dict(), [], Path(store.path).parent
    ours, theirs = medians(
        lambda: saves.append(cd.save(state, folder / "weights.crossdock", wait=False)),
        lambda: saves.append(dcp.async_save(state, checkpoint_id=folder / "weights")),
        rounds=ROUNDS,
        after=lambda: saves.pop().result(),
    )
    work = "stall of `save(wait=False)` of 256 MiB, over that of `dcp.async_save`"
    report(work, ours / theirs, "x", f"{duration(ours)} and {duration(theirs)}", at_most=1)


def sharded(store):
    def rank_main(rank, ranks):
        torch.set_num_threads(os.cpu_count() // ranks)
        distributed.init_process_group("gloo", f"file://{folder}/group {ranks}", rank=rank, world_size=ranks)
        state = fully_shard(network(), mesh=init_device_mesh("cpu", (ranks,))).state_dict()
        times = medians(
            lambda: dcp.save(state, storage_writer=StoreWriter("sharded")),
            lambda: dcp.save(state, checkpoint_id=folder / f"on {ranks}"),
            lambda: dcp.load(state, storage_reader=StoreReader("sharded")),
            lambda: dcp.load(state, checkpoint_id=folder / f"on {ranks}"),
            rounds=ROUNDS,
            after=distributed.barrier,
        )
        for verb, target, ours, theirs in [("save", 3, *times[:2]), ("load", 2, *times[2:])] * (rank == 0):
            work = f"`dcp.{verb}` of 256 MiB under FSDP2 on {'two ranks' if ranks > 1 else 'one rank'}"
            detail = f"{duration(ours)} and {duration(theirs)}"
            report(f"{work}, speed over torch's files on tmpfs", theirs / ours, "x", detail, at_least=target)

    folder, os.environ["GLOO_SOCKET_IFNAME"] = Path(store.path).parent, "lo"
    for ranks in (1, 2):
        run(*(FORK.Process(target=rank_main, args=(rank, ranks)) for rank in range(ranks)))


def run(*processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0


def alone(part):
    """Each part has a process of its own, since torch's threads do not survive a fork."""
    torch.set_num_threads(os.cpu_count() if part is stall else 1)
    with scratch_store(pool="1GiB" if part is handover else None) as store:
        part(store)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # torch's, that it overwrites and has no process group
    for part in (handover, refresh, stall, sharded):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            run(FORK.Process(target=alone, args=(part,)))
