"""A whole job: three actors follow a learner's policy, and fill the replay buffer that it samples.

Both sides play 300,000 steps of 1 KiB into a buffer of 200,000, and train on 300 batches. An argument scales
that. Ray runs in the environment of bench_peers.py, or with the interpreter that BENCH_RAY_PYTHON names.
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


def with_crossdock(scale):
    from peers.actors import ACTORS, BATCH, BUFFER, EPISODES, ROUNDS, Work

    cd.put((work := Work(ACTORS)).net, name="policy")
    cd.append("replay", work.play(), max_rows=BUFFER)
    with ProcessPoolExecutor(ACTORS, multiprocessing.get_context("fork")) as pool:
        actors = [pool.submit(act, seed, int(EPISODES * scale)) for seed in range(ACTORS)]
        options = {"batch_size": BATCH, "sample": "uniform", "draws": 2 * BATCH}
        replay = cd.follow("replay", framework="torch", **options)
        for _ in range(int(ROUNDS * scale)):
            for batch in replay.value:
                work.train(batch)
            cd.put(work.net, name="policy")
            replay.refresh()
        work.report([actor.result() for actor in actors])


def main(scale="1"):
    from bench_peers import BUILD
    from measure import report
    from peers import environments, isolation
    from whole_jobs import compare, whole_job

    python = os.environ.get("BENCH_RAY_PYTHON") or environments.python("ray", BUILD / "peers")
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        del os.environ[name]
    os.environ |= isolation.LOOPBACK
    ours = whole_job(sys.executable, __file__, "crossdock", scale)
    path = f"PYTHONPATH={Path(__file__).parent}"
    theirs = whole_job(*isolation._namespace(), "env", path, python, "-m", "peers.actors", scale)
    compare(work := "three actors and a learner, over Ray", ours, theirs)
    (own, wins), (other, other_wins) = (map(float, side.printed.split()[-2:]) for side in (ours, theirs))
    rest, other_rest = ours.cpu_seconds - own, theirs.cpu_seconds - other
    detail = f"{rest:.1f} and {other_rest:.1f} s; the policies win {wins:.0%} and {other_wins:.0%} of games"
    report(f"{work}: CPU time outside the game and the model", rest / other_rest, "x", detail, at_most=0.33)


if __name__ == "__main__":
    with_crossdock(float(sys.argv[2])) if sys.argv[1:2] == ["crossdock"] else main(*sys.argv[1:])
