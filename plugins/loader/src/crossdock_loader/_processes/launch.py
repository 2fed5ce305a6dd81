"""Starting worker processes."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from crossdock_loader._errors import WorkerError
from crossdock_loader._job import Job
from crossdock_loader._processes import parcel, worker

# Not multiprocessing's spawn, which runs the user's script again, and leaves a process of its own behind.
# Ctrl-C reaches the whole process group, and is the parent's to handle.
_BOOTSTRAP = """\
import json, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:], sys.argv[:], arguments = json.loads(sys.argv[1])
from crossdock_loader._processes.worker import spawned
spawned(*arguments)
"""
# The workers are the parallelism: a pool of threads in each would oversubscribe the machine.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class _Spawned(subprocess.Popen[bytes]):
    def poll(self) -> int | None:
        """Ctrl-C in Popen's own can leave a lock held, for which a later `wait()` then waits for ever."""
        if self.returncode is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # this is a forked copy, or someone else has waited
                pid, status = self.pid, 0
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


class _Forked:
    def __init__(self, *arguments: Any) -> None:
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=worker.forked, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid or 0

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int | None:
        self._process.join(timeout)
        return self._process.exitcode

    def kill(self) -> None:
        self._process.kill()


Process = _Spawned | _Forked


@contextlib.contextmanager
def launcher(
    job: Job, concurrency: int, method: str
) -> Iterator[tuple[Callable[[socket.socket], Process], list[type]]]:
    """A function that starts a worker on one end of a socket pair, and the classes that it will share."""
    if os.name != "posix":
        raise WorkerError("mode='process' needs Linux or macOS. Pass mode='thread', or run under WSL 2.")
    if worker.importing:
        raise WorkerError(
            "a module that the workers import iterates over a Loader at its top level, so each worker would "
            "start more. Move that into a function, or under `if __name__ == '__main__':`."
        )
    if method == "fork":
        classes = parcel.all_classes()
        yield (lambda end: _Forked(os.getpid(), end, job, classes, concurrency)), classes
        return
    descriptor, classes = parcel.pack(job)

    def spawn(end: socket.socket) -> Process:
        arguments = [os.getpid(), end.fileno(), descriptor, concurrency]
        settings = json.dumps([[path for path in sys.path if isinstance(path, str)], sys.argv, arguments])
        warnings = [f"-W{option}" for option in sys.warnoptions]
        command, env = [sys.executable, "-P", *warnings, "-c", _BOOTSTRAP, settings], _ONE_THREAD | os.environ
        return _Spawned(command, stdin=subprocess.DEVNULL, pass_fds=[end.fileno(), descriptor], env=env)

    try:
        yield spawn, classes
    finally:
        os.close(descriptor)
