"""Jobs under FSDP2 and tensor parallelism that save, die and resume. They are in sharded_jobs.py."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import crossdock as cd
from support.processes import environment, files_in

each_style = pytest.mark.parametrize("style", ["fsdp", "tensor"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("sharded_jobs.py"), folder],
        env=environment({"CROSSDOCK_STORE": str(folder / "store")}),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as jobs:
        try:
            errors = jobs.communicate(timeout=230)[1]
        except BaseException:
            os.killpg(jobs.pid, signal.SIGKILL)
            raise
    assert jobs.returncode == 0, errors
    return folder


@pytest.fixture
def store(folder):
    return cd.connect(folder / "store")


@pytest.fixture
def left_by(folder):
    """What each rank of a job returned."""

    def read(work, style):
        files = sorted(folder.glob(f"{work} {style}.[0-9]"))
        assert len(files) > 1
        return [json.loads(file.read_text()) for file in files]

    return read


@each_style
def test_a_job_that_is_killed_in_a_save_resumes_with_the_losses_of_an_unbroken_one(left_by, style):
    assert left_by("resumed", style) == [rank["losses"][3:] for rank in left_by("unbroken", style)]


@pytest.mark.parametrize("style", ["fsdp", "tensor", "both"])
def test_other_ranks_and_other_shards_get_the_same_numbers(left_by, store, style):
    fsdp, tensor = (left_by("unbroken", each)[0]["when saved"] for each in ("fsdp", "tensor"))
    assert left_by("resharded", style) == [[fsdp, tensor, fsdp]] * (4 if style == "both" else 3)
    again = store.get(f"{style} again")["model"]
    assert [each.tolist() for each in again.values()] == [weights for weights, _ in fsdp]


@each_style
def test_a_process_with_no_group_follows_into_a_plain_model(left_by, store, style):
    def numbers():
        return [[each.tolist(), optimizer.state[each]["exp_avg"].tolist()] for each in model.parameters()]

    model = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))
    optimizer, expected = torch.optim.Adam(model.parameters()), left_by("unbroken", style)[0]
    store.publish(store.node(style), name="followed")
    job = store.follow("followed", framework="torch", into={"model": model, "optimizer": optimizer})
    assert (numbers(), job.value["step"]) == (expected["when saved"], 3)
    store.publish(store.node(f"{style} at the end"), name="followed")  # from async_save
    assert job.refresh()
    assert (numbers(), job.value["step"]) == (expected["at the end"], 8)


def test_all_ranks_load_one_version_though_the_name_changes(left_by):
    saved = left_by("unbroken", "fsdp")[0]["when saved"]
    assert [rank["raced"] for rank in left_by("mishaps", "fsdp")] == [saved, saved]


def test_ranks_that_disagree_all_get_an_error(left_by, store):
    for rank in left_by("mishaps", "fsdp"):
        assert "All ranks must share one store" in rank["saved to two stores"]
        assert "All ranks must share one store" in rank["loaded from two stores"]
        assert "Give all one name" in rank["saved to two names"]
        assert "without no_dist=True" in rank["saved alone"]
    assert store.ls("never*") == []


def test_the_killed_saves_leave_nothing(store, folder, tmp_path):
    subprocess.run(["cp", "-a", store.path, tmp_path], check=True)
    copy = cd.connect(tmp_path / "store")
    assert copy.verify() == []
    for entry in copy.ls():
        copy.delete(entry)
    copy.gc()
    assert files_in(copy.path) == []
