"""Real processes, and what they leave in a store."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import textwrap
import time
from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent

_PRELUDE = """import os, sys
import numpy as np
import crossdock as cd
if os.environ.get("TEST_PORTABLE"):
    import crossdock._store.system
    crossdock._store.system.LINUX = False
"""


# For a mount namespace: a container's root file system at "$0/root", over the image "$0/image".
MOUNT_OVERLAY = (
    'mkdir -p "$0/image" "$0/upper" "$0/work" "$0/root" && mount -t overlay overlay '
    '-o "userxattr,lowerdir=$0/image,upperdir=$0/upper,workdir=$0/work" "$0/root"'
)


def command(code, args, python=sys.executable, prelude=_PRELUDE):
    return [python, "-W", "error", "-c", prelude + textwrap.dedent(code), *map(str, args)]


def environment(extra=None):
    """The variables of a child, which imports the same source as this process, and `support`."""
    extra = extra or {}
    path = filter(None, [str(TESTS), extra.get("PYTHONPATH"), os.environ.get("PYTHONPATH")])
    return os.environ | extra | {"PYTHONPATH": os.pathsep.join(path)}


def run(code, *args, env=None, wrapper=(), quiet=True, **how):
    """Run `code`, with os, sys, np and cd imported, and return what it printed. Warnings are errors."""
    done = subprocess.run(
        [*wrapper, *command(code, args, **how)],
        capture_output=True,
        text=True,
        env=environment(env),
        timeout=240,
    )
    assert (done.returncode, done.stderr if quiet else "") == (0, ""), done.stdout + done.stderr
    return done.stdout.strip()


@contextlib.contextmanager
def started(code, *args, env=None):
    """Start `code` with pipes to its input and output. It is killed at the end, if it still runs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        command(code, args), text=True, bufsize=1, env=environment(env), **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def holding(name):
    """Start a process that holds the value `name` until it reads a line."""
    with started("held = cd.get(sys.argv[1]); print('holding', flush=True); input()", name) as holder:
        assert holder.stdout.readline() == "holding\n"
        yield holder


def pytest_passes(folder):
    """Run the tests in `folder` in a new process, as a plugin's author would, and return how many passed."""
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) passed", done.stdout)[1])


def eventually(condition, seconds=30):
    """Wait for what another process or thread brings about."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(0.02)


def files_in(path):
    """Every file and link under `path` but the ledger."""
    found = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    return sorted(str(file.relative_to(path)) for file in found if file.name != "ledger")


def bytes_in(path):
    """The size of all files under `path` but the ledger, each counted once."""
    files = [Path(path, name) for name in files_in(path)]
    return sum({file.stat().st_ino: file.stat().st_size for file in files if not file.is_symlink()}.values())


def mapping_of(address, nbytes=1):
    """The line of this process's memory map that holds the whole range, or an empty one."""
    with open("/proc/self/maps") as maps:
        for line in maps:
            start, stop = (int(number, 16) for number in line.split()[0].split("-"))
            if start <= address and address + nbytes <= stop:
                return line
    return ""


def is_mapped(address):
    """Whether `address` lies in a mapping of a store's file, and not in a copy."""
    line = mapping_of(address)
    return "/objects/" in line or "/retired/" in line


def locks_on(path):
    """How many locks this process has on the file at `path`."""
    ours = f" {os.getpid()} \\w+:\\w+:{os.stat(path).st_ino} "
    # The list is read in pieces, so a row can come twice or not at all while other processes lock files.
    return statistics.mode(len(re.findall(ours, Path("/proc/locks").read_text())) for _ in range(9))


def calls_of(monkeypatch, owner, *names):
    """A list that grows by one with each call of these functions of `owner`."""
    calls = []
    for name in names:
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real, **k: calls.append(a) or real(*a, **k))
    return calls


def private_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024


def run_as_on_windows(framework, code):
    """Run `code` where only `framework` has been imported with fork and file locks."""
    prelude = (
        f"import os, sys, warnings\nwith warnings.catch_warnings(action='ignore'): import {framework}\n"
        "del os.fork, os.register_at_fork\nsys.modules['fcntl'] = None\n"
        "import numpy as np\nimport crossdock as cd\n"
    )
    return run(code, prelude=prelude)
