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
    labelled = numbered(48).rename(columns={"y": "labels"})
    killed.put(labelled, name="train")
    killed.put(labelled[:45], name="valid")
    killed.put(numbered(48), name="even")
    with killed.stream("flow") as writer:
        for start in range(0, 48, 12):
            writer.write(labelled[start : start + 12])
    status, output = torchrun(killed, "resumed", 2)
    assert status == 0, output
    return killed


def test_a_pass_that_would_repeat_rows_is_refused_on_every_rank(killed):
    for *unsaid, uneven in results(killed, "refusals"):
        assert ["of 2" in said and "rank='auto'" in said for said in unsaid] == [True] * 3
        assert "remainder=" in uneven


def test_one_rank_evaluates_and_single_rows_need_no_rank(killed):
    assert results(killed, "alone") == [list(range(ROWS)), []]
    assert results(killed, "single") == [ROWS, ROWS]


@pytest.mark.parametrize("batches", ["early", "numpy"])
def test_the_group_counts_for_a_get_before_it_and_in_another_framework(killed, batches):
    assert results(killed, batches) == [list(range(rank, ROWS - 1, 2)) for rank in range(2)]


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


def check_epochs(ranks):
    """Each rank has a list of rows for each epoch."""
    epochs = list(zip(*ranks, strict=True))
    assert [joined(shares) for shares in epochs] == [list(range(48))] * len(epochs)
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("name", ["train", "flow"], ids=["table", "stream"])
def test_lightning_sees_each_row_once_from_any_checkpoint(resumed, name):
    ranks = results(resumed, f"lightning-{name}")
    check_epochs(runs["unbroken"] for runs in ranks)
    assert joined(results(resumed, f"validated-{name}")) == list(range(45))
    assert joined(runs["epoch"][1] for runs in ranks) == list(range(48))
    for runs in ranks:
        first, second = runs["unbroken"]
        assert (runs["2"], runs["6"]) == ([first[8:], second], [[], second])
        assert runs["8"] == [[], runs["epoch"][1][8:]]  # a job that is resumed twice
        assert runs["epoch"] == [[], second if name == "train" else first]


def test_hugging_faces_trainer_sees_each_row_once_and_resumes(resumed):
    ranks = results(resumed, "hugging_face")
    check_epochs([unbroken[:24], unbroken[24:]] for unbroken, _ in ranks)
    assert [rest for _, rest in ranks] == [unbroken[32:] for unbroken, _ in ranks]


@pytest.mark.parametrize("way", ["auto", "no rank", "workers", "each reads", "each has workers"])
def test_accelerate_sees_each_row_once_and_resumes(resumed, way):
    ranks = [rank[way] for rank in results(resumed, "accelerate")]
    check_epochs(rank["epochs"] for rank in ranks)
    for rank in ranks:
        assert (rank["steps"], rank["state"]["epoch"], rank["state"]["rows"]) == (6, 1, 16)
        assert rank["resumed"] == rank["epochs"][1:]


def test_accelerates_own_ways_to_resume_work_too(resumed):
    second = [rank["auto"]["epochs"][1] for rank in results(resumed, "accelerate")]
    assert results(resumed, "skipped") == [rows[8:] for rows in second]
    assert results(resumed, "stateful") == [[rows[8:], rows] for rows in second]


def test_accelerate_is_noticed_through_another_dataset(resumed):
    assert joined(results(resumed, "wrapped")) == list(range(48))
