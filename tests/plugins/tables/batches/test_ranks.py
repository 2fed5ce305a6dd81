"""Which rank a process is. The plugins' tests have the real launchers and process groups."""

import functools
import json
import operator
import pickle

import numpy as np
import pytest

import crossdock as cd
from support.epochs import put_numbered, rows_of

ALL, ODD = list(range(50)), list(range(1, 50, 2))
BOTH = pytest.mark.parametrize("name", ["table", "stream"])
CLUSTER = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]}


def tf_config(task):
    return {"TF_CONFIG": json.dumps({"cluster": CLUSTER, "task": {"type": task, "index": 0}})}


# Each makes this process rank 1 of 2.
GROUPS = {"torchrun": {"RANK": 1, "WORLD_SIZE": 2}, "tensorflow": tf_config("worker")}
LAUNCHERS = {
    "mpich": {"PMI_RANK": 1, "PMI_SIZE": 2},
    "open mpi": {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2},
    "srun": {"SLURM_PROCID": 1, "SLURM_NTASKS": 8, "SLURM_STEP_NUM_TASKS": 2},
    "horovodrun": {"HOROVOD_RANK": 1, "HOROVOD_SIZE": 2},
    "mxnet": {"DMLC_TASK_ID": 1, "DMLC_NUM_WORKER": 2},
}


@pytest.fixture
def get(store):
    put_numbered(store, 50)
    return functools.partial(store.get, framework="numpy", label="y", batch_size=4)


@pytest.fixture
def launch(monkeypatch):
    def launch(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value)) if value is not None else monkeypatch.delenv(name)

    return launch


@BOTH
@pytest.mark.parametrize("launcher", GROUPS | LAUNCHERS)
def test_auto_finds_a_launcher_that_comes_after_the_get(get, launch, name, launcher):
    plain, shuffled = get(name, rank="auto"), get(name, rank="auto", shuffle=True)
    assert "rows" in repr(plain)
    plain.load_state_dict(plain.state_dict())
    launch((GROUPS | LAUNCHERS)[launcher])
    assert rows_of(plain) == ODD
    assert rows_of(shuffled) == rows_of(get(name, rank=1, world_size=2, shuffle=True, seed=0))


def test_an_inner_launcher_counts_and_not_the_one_that_started_it(get, launch):
    launch({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1} | GROUPS["torchrun"])
    assert rows_of(get("table", rank="auto")) == ODD


@pytest.mark.parametrize(
    "variables",
    [{}, {"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, {"TF_CONFIG": "{}"}, tf_config("evaluator")],
    ids=["no launcher", "a batch script", "no cluster", "an evaluator"],
)
def test_a_process_that_works_alone_gets_all_rows(get, launch, variables):
    launch(variables)
    assert rows_of(get("table", rank="auto")) == rows_of(get("table")) == ALL


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_independent_jobs_of_one_launcher_keep_all_rows(get, launch, launcher):
    launch(LAUNCHERS[launcher])
    assert rows_of(get("table")) == ALL


@pytest.mark.parametrize(
    "variables",
    [{"WORLD_SIZE": 2}, {"RANK": 2, "WORLD_SIZE": 2}, {"PMI_RANK": 1}, {"PMIX_RANK": 1}, {"TF_CONFIG": "{"}],
)
def test_auto_refuses_half_a_launcher(get, launch, variables):
    launch(variables)
    batches = pickle.loads(pickle.dumps(get("table", rank="auto")))  # Lightning's ranks begin like this
    with pytest.raises(ValueError, match=next(iter(variables))):
        rows_of(batches)
    assert rows_of(get("table")) == ALL


@pytest.mark.parametrize("use", [len, rows_of])
def test_a_later_answer_that_differs_is_refused_until_the_get_is_run_again(get, launch, use):
    use(batches := get("table", rank="auto"))
    launch(GROUPS["torchrun"])
    with pytest.raises(ValueError, match=r"found rank 0 of 1 .* now rank 1 of 2"):
        rows_of(batches)
    assert rows_of(get("table", rank="auto")) == ODD


def test_a_copy_keeps_the_rank_or_finds_one_if_there_was_none(get, launch):
    early = pickle.dumps(get("table", rank="auto"))
    launch(GROUPS["torchrun"])
    assert rows_of(pickle.loads(early)) == ODD
    known, unsaid = pickle.dumps(get("table", rank="auto")), pickle.dumps(get("table"))
    launch({"RANK": 0})
    with pytest.raises(ValueError, match="found rank 1 of 2"):
        rows_of(pickle.loads(known))
    launch({"RANK": None, "WORLD_SIZE": None})
    assert rows_of(pickle.loads(known)) == ODD
    with pytest.raises(ValueError, match="every rank would get all rows"):
        rows_of(pickle.loads(unsaid))


@BOTH
@pytest.mark.parametrize("group", GROUPS)
def test_batches_in_a_group_must_say_whose_rows_they_are(get, launch, name, group):
    batches = get(name)
    launch(GROUPS[group])
    with pytest.raises(cd.ArgumentValueError, match=r"rank 1 of 2.*rank='auto'.*rank=0"):
        next(iter(batches))
    assert batches.state_dict()["epoch"] == 0
    assert rows_of(get(name, rank=0)) == ALL  # an evaluation that one rank runs


def test_the_group_of_a_registered_framework_comes_first_and_is_missed_by_no_copy(store, launch):
    put_numbered(store, 50)
    group = [None]
    with cd.resolver_context() as resolvers:
        cd.tabular.register(
            resolvers, np.asarray, process_group=functools.partial(operator.getitem, group, 0)
        )
        batches = store.get("table", label="y", batch_size=4, rank="auto")
    launch({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1})  # one task has started both ranks
    group[0] = 1, 2
    assert rows_of(pickle.loads(pickle.dumps(batches))) == ODD
    group[0] = None  # it has been destroyed
    assert rows_of(batches) == ODD


def test_a_world_size_alone_is_refused(get):
    with pytest.raises(cd.ArgumentValueError, match=r"without rank=.*rank='auto'.*rank=0"):
        rows_of(get("table", world_size=2))


def test_whole_arrays_and_the_rows_of_a_host_need_no_rank(get, launch):
    launch(GROUPS["torchrun"])
    assert rows_of(get("table", local=True)) == rows_of([get("table", batch_size=None)]) == ALL
    launch({"LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2})
    with pytest.raises(ValueError, match="2 ranks of this host"):
        rows_of(get("table", local=True))
    assert rows_of(get("table", local=True, rank=1, world_size=2)) == ODD


@pytest.mark.parametrize("rank", range(3))
def test_an_unshuffled_pass_that_does_not_divide_is_refused_on_every_rank(get, rank):
    make = functools.partial(get, rank=rank, world_size=3)
    with pytest.raises(cd.ArgumentValueError, match=r"50 rows .* 3 ranks.*remainder='uneven'"):
        next(iter(make("table")))
    padded = [*ALL, 0][rank::3]
    assert rows_of(make("table", remainder="pad")) == rows_of(make("stream")) == padded
    assert rows_of(make("table", drop_last=True)) == padded[:16]
    assert len(rows_of(make("table", shuffle=True))) == 17


def test_the_rest_of_a_resumed_pass_must_divide_too(get):
    rows_of(stopped := get("table", batch_size=3), 1)
    (resumed := get("table", rank=0, world_size=2)).load_state_dict(stopped.state_dict())
    with pytest.raises(ValueError, match="47 rows"):
        rows_of(resumed)
