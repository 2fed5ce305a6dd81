"""Run a session on loopback alone, and leave no process or file of it behind."""

import contextlib
import ctypes
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36
TIMEOUT = 600
LOOPBACK = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def run_session(python, client, works):
    """The result of one `peers.session`. Its output is shown only if it fails."""
    # Orphans become children of this process, so the servers of a session that crashed can still be found.
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")
    # The user's own settings could point a client at a server that is not this benchmark's.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "VINEYARD_"))}
    benchmarks = str(Path(__file__).parents[1])
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir="/dev/shm") as folder:
        log = Path(folder, "log")
        try:
            with log.open("w") as output:
                subprocess.run(
                    [*_namespace(), python, "-m", "peers.session", client, folder, *works],
                    env=inherited | LOOPBACK | {"PYTHONPATH": benchmarks},
                    cwd=folder,
                    stdout=output,
                    stderr=output,
                    timeout=TIMEOUT,
                    check=True,
                )
        except subprocess.SubprocessError as error:
            sys.exit(f"{log.read_text(errors='replace')[-6000:]}\n{client} failed: {error}")
        finally:
            _stop_descendants()
        return json.loads(Path(folder, "result.json").read_text())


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
