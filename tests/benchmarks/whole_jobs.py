"""Measuring a whole job: a command with all the processes that it starts."""

import contextlib
import os
import resource
import shutil
import subprocess
import tempfile
import time
from typing import NamedTuple

import psutil
from measure import MIB, report


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    printed: str


def whole_job(*command):
    """Run `command` with a new default store.

    Its memory is the PSS of its processes, but shared memory counts in full, whether or not it is mapped.
    """
    folder, shared_before = tempfile.mkdtemp(prefix="crossdock-bench-", dir="/dev/shm"), _shared_memory()
    environment = os.environ | {"CROSSDOCK_STORE": f"{folder}/store"}
    cpu_before, own_before, start, peak = _busy_seconds(), _own_seconds(), time.perf_counter(), 0
    try:
        with tempfile.TemporaryFile("w+") as output:
            job = psutil.Popen(command, env=environment, stdout=output)
            while job.poll() is None:
                peak = max(peak, _other_memory(job) + _shared_memory() - shared_before)
                with contextlib.suppress(psutil.TimeoutExpired):
                    job.wait(0.2)
            seconds = time.perf_counter() - start
            if job.returncode:
                raise subprocess.CalledProcessError(job.returncode, command)
            output.seek(0)
            cpu_seconds = _busy_seconds() - cpu_before - (_own_seconds() - own_before)
            return Cost(seconds, cpu_seconds, peak, output.read())
    finally:
        shutil.rmtree(folder)


def compare(work, ours, theirs):
    """Print what crossdock's Cost is of the usual way's."""
    for what, unit, scale, field in (
        ("wall time", "s", 1, 0),
        ("CPU time", "s", 1, 1),
        ("memory", "MiB", MIB, 2),
    ):
        detail = f"{ours[field] / scale:,.1f} and {theirs[field] / scale:,.1f} {unit}"
        report(
            f"{work}: {what}", ours[field] / theirs[field], "x", detail, at_most=0.5 if field == 2 else None
        )


def _other_memory(job):
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (job, *job.children(recursive=True)):
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup") as lines:
                total += sum(
                    int(line.split()[1]) for line in lines if line.startswith(("Pss_Anon", "Pss_File"))
                )
    return total * 1024


def _shared_memory():
    return psutil.virtual_memory().shared


def _busy_seconds():
    """Of the whole machine, which is idle otherwise. A parent's count lacks the workers that it leaves."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _own_seconds():
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
