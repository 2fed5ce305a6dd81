"""Real jobs under torchrun, with gloo on loopback. What each rank does is in rank.py."""

import itertools
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import crossdock as cd
from support.epochs import numbered, put_numbered
from support.processes import environment

ROWS = 49  # a row more than two ranks take in six steps, and 33 after two steps, which three ranks can share


def torchrun(store, job, ranks):
    """Returns its exit status and output."""
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *loopback]
    settings = {"CROSSDOCK_STORE": store.path, "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(
        [
            *command,
            "--rdzv-conf=is_host=1",
            Path(__file__).with_name("rank.py"),
            job,
            Path(store.path).parent,
        ],
        env=environment(settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            output = process.communicate(timeout=280)[0]
        finally:
            process.terminate()  # torchrun ends its ranks
    return process.returncode, output


def results(store, name):
    """What each rank left."""
    files = sorted(Path(store.path).parent.glob(f"{name}.[0-9]"))
    assert len(files) > 1
    return [json.loads(file.read_text()) for file in files]


def joined(shares):
    return sorted(itertools.chain(*shares))


@pytest.fixture(scope="module")
def killed():
    """The store of a job on two ranks, which ended by SIGKILL in its second epoch."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        put_numbered(store := cd.connect(f"{folder}/store"), ROWS)
        with store.stream("bounded", limit="1MiB") as writer:
            job = pool.submit(torchrun, store, "killed", 2)
            for start in range(0, ROWS, 5):
                writer.write(numbered(ROWS)[start : start + 5])
        assert "SIGKILL" in job.result()[1], job.result()[1]
        yield store


@pytest.fixture(scope="module")
def resumed(killed):
    """The same store, after a second job on two ranks."""
    killed.put(numbered(46).rename(columns={"y": "labels"}), name="train")
    status, output = torchrun(killed, "resumed", 2)
    assert status == 0, output
    return killed


def test_a_rank_of_a_process_group_is_warned_that_it_gets_all_rows(killed):
    for [warning] in results(killed, "warnings"):
        assert "one of 2 ranks" in warning


@pytest.mark.parametrize("name", ["table", "stream"])
def test_no_rank_waits_for_another_at_the_end(killed, name):
    for remainder, expected in {"pad": [0, *range(ROWS)], "drop": list(range(ROWS - 1))}.items():
        for shares in zip(*results(killed, f"{name}-{remainder}"), strict=True):
            assert joined(shares) == expected
    assert joined(results(killed, "bounded")) == [0, *range(ROWS)]


def test_a_killed_job_resumes_to_the_weights_of_an_unbroken_one(resumed):
    for unbroken, before, after in zip(
        *(results(resumed, name) for name in ("unbroken", "killed", "resumed-on-2")), strict=True
    ):
        assert (len(before[1]), before[1] + after["rows"][1]) == (8, unbroken["rows"][1])
        assert after["weights"] == unbroken["weights"]


def test_three_ranks_see_each_remaining_row_once(killed):
    status, output = torchrun(killed, "resumed", 3)
    assert status == 0, output
    after = [rank["rows"][1] for rank in results(killed, "resumed-on-3")]
    assert list(map(len, after)) == [11, 11, 11]
    assert joined(after + [rank[1] for rank in results(killed, "killed")]) == list(range(ROWS))


def test_the_manuals_trainers_see_no_row_twice(resumed):
    for trainer, rows in {"lightning": 46, "hugging_face": 40}.items():
        first, second = zip(*results(resumed, trainer), strict=True)
        assert first != second
        for epoch in (first, second):
            assert (len(joined(epoch)), len(set(joined(epoch)))) == (rows, rows)
    unbroken = results(resumed, "lightning")
    assert results(resumed, "epoch=0") == [[[], second] for _, second in unbroken]
    assert results(resumed, "step=8") == [[[], second[8:]] for _, second in unbroken]
