import os
import subprocess

import pytest

import crossdock as cd
from crossdock._store import system


# store/test_containers.py runs these tests again, with the temporary directory on an overlay mount.
@pytest.fixture(params=["overlay"] if "TEST_OVERLAY" in os.environ else ["memory", "disk", "portable"])
def any_store(request, memory_path, tmp_path, monkeypatch):
    """A store on tmpfs, one on a disk, and one that makes no Linux-only call. Each is the default store."""
    if request.param == "portable":
        monkeypatch.setattr(system, "LINUX", False)
        monkeypatch.setenv("TEST_PORTABLE", "1")
    if request.param == "overlay":
        assert system.file_system(tmp_path) == "overlay"
    folder = tmp_path if request.param in ("disk", "overlay") else memory_path
    monkeypatch.setenv("CROSSDOCK_STORE", f"{folder}/store")
    return cd.connect()


@pytest.fixture
def mounting(tmp_path):
    """Makes the start of a command line that runs in a mount namespace of its own, after a shell command."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    try:
        subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot mount a file system in a namespace of its own")
    return lambda script, path: [*unshare, "sh", "-c", f'{script} && exec "$@"', str(path)]
