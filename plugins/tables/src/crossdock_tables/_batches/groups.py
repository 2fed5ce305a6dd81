"""What process groups and launchers say of this process. No framework is imported to ask it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sized
from typing import NamedTuple

from crossdock import ArgumentValueError
from crossdock_tables._codings.framework import ProcessGroup

_TORCHRUN = ("RANK", "WORLD_SIZE")
# Inner launchers first. These also start jobs that are independent, so only rank="auto" asks them.
_LAUNCHERS = (
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("DMLC_TASK_ID", "DMLC_NUM_WORKER"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),  # not SLURM_NTASKS, which the one batch script has too
)


class Answer(NamedTuple):
    rank: int
    size: int
    source: str

    def __str__(self) -> str:
        return f"rank {self.rank} of {self.size}" + (f" (by {self.source})" if self.source else "")


ALONE = Answer(0, 1, "")


def initialised(own: ProcessGroup | None) -> Answer | None:
    """Of the group of the batches' `own` framework, or else of any that has been imported."""
    groups: dict[str, ProcessGroup | None] = {
        "its framework's process group": own,
        "torch.distributed": _torch,
        "jax.distributed": _jax,
        "tf.distribute": _tensorflow,
        "MPI": _mpi,
    }
    return next((Answer(*found, name) for name, ask in groups.items() if (found := ask and ask())), None)


def announced() -> Answer | None:
    """Of the variables that are set only for a process group, which may not have been made yet."""
    return _of_variables(*_TORCHRUN) or _of_tf_config()


def launched() -> Answer | None:
    """Of the variables of any launcher."""
    return announced() or next(filter(None, (_of_variables(*names) for names in _LAUNCHERS)), None)


def on_this_host() -> int:
    """How many ranks torchrun has started here."""
    return (_of_variables("LOCAL_RANK", "LOCAL_WORLD_SIZE") or ALONE).size


def has_tensorflow_cluster() -> bool:
    return bool(_tensorflow() or _of_tf_config())


def refuse_half_a_launcher() -> None:
    """Where no launcher has given an answer, its traces must not pass for a process that is alone."""
    for problem in _traces():
        raise ArgumentValueError(f"rank='auto' needs {problem}. Mend that, or give rank= and world_size=.")


def _traces() -> Iterator[str]:
    for names in (_TORCHRUN, *_LAUNCHERS, ("PMIX_RANK", "PMI_SIZE")):
        rank, size = map(os.environ.get, names)
        if size or (rank and names[0] != "SLURM_PROCID"):
            yield f"a rank and a larger count in {names[0]} and {names[1]}, which hold {rank!r} and {size!r}"
    if (config := os.environ.get("TF_CONFIG", "")).strip() not in ("", "{}"):
        yield f"a cluster and a task in TF_CONFIG, which holds {config!r:.200}"


def _of_variables(rank_name: str, size_name: str) -> Answer | None:
    rank, size = os.environ.get(rank_name, ""), os.environ.get(size_name, "")
    if rank.isdecimal() and size.isdecimal() and int(rank) < int(size):
        return Answer(int(rank), int(size), f"{rank_name} and {size_name}")
    return None


def _of_tf_config() -> Answer | None:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        rank, size = _in_cluster(config["cluster"], config["task"]["type"], int(config["task"]["index"]))
    except (KeyError, TypeError, ValueError, AttributeError):
        return None
    return Answer(rank, size, "TF_CONFIG") if 0 <= rank < size else None


def _in_cluster(jobs: Mapping[str, Sized], job: str, index: int) -> tuple[int, int]:
    """The chief trains too, and comes first. An evaluator works alone."""
    chiefs = len(jobs.get("chief", ()))
    if job not in ("chief", "worker"):
        return 0, 1
    return index + chiefs * (job == "worker"), chiefs + len(jobs.get("worker", ()))


def _torch() -> tuple[int, int] | None:
    group = sys.modules.get("torch.distributed")
    if group and hasattr(group, "is_initialized") and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return None


def _jax() -> tuple[int, int] | None:
    jax, group = sys.modules.get("jax"), sys.modules.get("jax.distributed")
    if jax and group and hasattr(group, "is_initialized") and group.is_initialized():
        return jax.process_index(), jax.process_count()
    return None


def _tensorflow() -> tuple[int, int] | None:
    """Outside the scope of a strategy, TensorFlow has no public way to ask."""
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    if (server := getattr(context, "_collective_ops_server_def", None)) is None:
        return None
    return _in_cluster(
        {job.name: job.tasks for job in server.cluster.job}, server.job_name, server.task_index
    )


def _mpi() -> tuple[int, int] | None:
    mpi = sys.modules.get("mpi4py.MPI")
    # The import alone makes a world of one, also under another launcher.
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        return mpi.COMM_WORLD.rank, mpi.COMM_WORLD.size
    return None
