"""A whole job: three actors follow a learner's policy, and fill the replay buffer that it samples.

Both sides play 300,000 steps of 1 KiB into a buffer of 200,000, and train on 300 batches. An argument scales
that. Ray runs in the environment of bench_peers.py, or with the interpreter that BENCH_RAY_PYTHON names.

Forked actors share the learner's import of torch, while each of Ray's makes its own. So crossdock's side also
runs with spawned actors. The limit is the same game and training with nothing exchanged. A second argument,
`fork` or `spawn`, runs only that way.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import crossdock as cd


def act(seed, episodes):
    from peers.actors import BUFFER, Work

    work = Work(seed)
    policy = cd.follow("policy", framework="torch", into=work.net)
    for _ in range(episodes):
        cd.append("replay", work.play(), max_rows=BUFFER)
        policy.refresh()
    return work.seconds


def with_crossdock(scale, start):
    from peers.actors import ACTORS, BATCH, BUFFER, EPISODES, ROUNDS, Work

    cd.put((work := Work(ACTORS)).net, name="policy")
    cd.append("replay", work.play(), max_rows=BUFFER)
    with ProcessPoolExecutor(ACTORS, multiprocessing.get_context(start)) as pool:
        actors = [pool.submit(act, seed, int(EPISODES * scale)) for seed in range(ACTORS)]
        options = {"batch_size": BATCH, "sample": "uniform", "draws": 2 * BATCH}
        replay = cd.follow("replay", framework="torch", **options)
        for _ in range(int(ROUNDS * scale)):
            for batch in replay.value:
                work.train(batch)
            cd.put(work.net, name="policy")
            replay.refresh()
        work.report([actor.result() for actor in actors])


def play_alone(seed, episodes):
    from peers.actors import Work

    work = Work(seed)
    for _ in range(episodes):
        work.play()
    return work.seconds


def with_no_exchange(scale, start):
    import torch
    from peers.actors import ACTORS, BATCH, EPISODES, ROUNDS, Work

    work = Work(ACTORS)
    batch = {name: torch.from_numpy(each[:BATCH]) for name, each in work.play().items()}
    with ProcessPoolExecutor(ACTORS, multiprocessing.get_context(start)) as pool:
        actors = [pool.submit(play_alone, seed, int(EPISODES * scale)) for seed in range(ACTORS)]
        for _ in range(2 * int(ROUNDS * scale)):
            work.train(batch)
        work.report([actor.result() for actor in actors])


def main(scale="1", *starts):
    from bench_peers import BUILD
    from measure import report
    from peers import environments, isolation
    from whole_jobs import compare, whole_job

    def compare_rest(work, ours, **target):
        (own, wins), (other, other_wins) = (map(float, side.printed.split()[-2:]) for side in (ours, theirs))
        rest, other_rest = ours.cpu_seconds - own, theirs.cpu_seconds - other
        detail = (
            f"{rest:.1f} and {other_rest:.1f} s; the policies win {wins:.0%} and {other_wins:.0%} of games"
        )
        report(f"{work}: CPU time outside the game and the model", rest / other_rest, "x", detail, **target)

    python = os.environ.get("BENCH_RAY_PYTHON") or environments.python("ray", BUILD / "peers")
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        del os.environ[name]
    os.environ |= isolation.LOOPBACK
    path = f"PYTHONPATH={Path(__file__).parent}"
    theirs = whole_job(*isolation._namespace(), "env", path, python, "-m", "peers.actors", scale)
    for start in starts or ("fork", "spawn"):
        ours = whole_job(sys.executable, __file__, "with_crossdock", scale, start)
        compare(work := f"three {start}ed actors and a learner, over Ray", ours, theirs)
        compare_rest(work, ours, at_most=0.33)
        alone = whole_job(sys.executable, __file__, "with_no_exchange", scale, start)
        work = f"the limit: {start}ed, with nothing exchanged"
        report(f"{work}: wall time", alone.seconds / theirs.seconds, "x", f"{alone.seconds:.1f} s")
        report(f"{work}: memory", alone.peak_bytes / theirs.peak_bytes, "x", f"{alone.peak_bytes >> 20} MiB")
        compare_rest(work, alone)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].startswith("with_"):
        globals()[sys.argv[1]](float(sys.argv[2]), sys.argv[3])
    else:
        main(*sys.argv[1:])
