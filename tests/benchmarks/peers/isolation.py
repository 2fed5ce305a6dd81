"""Run sessions on loopback alone, and leave no process or file of them behind."""

import contextlib
import ctypes
import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from peers.turns import wait_until_idle

PR_SET_CHILD_SUBREAPER = 36
LOOPBACK = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def run_sessions(sessions):
    """The results of `peers.session` for each `(python, client, works)`. They take turns."""
    # Orphans become children of this process, so the servers of a session that crashed can still be found.
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")
    with contextlib.ExitStack() as stack:
        scratch = functools.partial(tempfile.TemporaryDirectory, prefix="crossdock-bench-", dir="/dev/shm")
        folders = [Path(stack.enter_context(scratch())) for _ in sessions]
        stack.callback(_stop_descendants)
        running = [_turns(folder, *session) for folder, session in zip(folders, sessions, strict=True)]
        while running:
            running = [session for session in running if next(session, False)]
        return [json.loads((folder / "result.json").read_text()) for folder in folders]


def _turns(folder, python, client, works):
    """Each step lets one session work until it is idle again. Its output is shown only if it fails."""
    # The user's own settings could point a client at a server that is not this benchmark's.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "VINEYARD_"))}
    ours, theirs = socket.socketpair()
    with theirs, (folder / "log").open("w") as output:
        process = subprocess.Popen(
            [*_namespace(), python, "-m", "peers.session", client, folder, *works],
            env=inherited | LOOPBACK | {"PYTHONPATH": str(Path(__file__).parents[1])},
            cwd=folder,
            stdin=theirs,
            stdout=output,
            stderr=output,
        )
    with ours:
        try:
            while wait_until_idle(process, ours):
                yield True
                ours.send(b".")
        except subprocess.SubprocessError as error:
            sys.exit(f"{(folder / 'log').read_text(errors='replace')[-6000:]}\n{client} failed: {error}")


@functools.cache
def _namespace():
    """The start of a command line that has a network of its own, if this user can make one."""
    for user in ([], ["--map-root-user"]):
        prefix = ["unshare", *user, "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        with contextlib.suppress(FileNotFoundError):
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                return prefix
    print("no network namespace can be made: only their settings keep the peers on loopback", file=sys.stderr)
    return []


def _stop_descendants():
    while processes := psutil.Process().children(recursive=True):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=1)
