import subprocess

import pytest


@pytest.fixture
def mounting(tmp_path):
    """Makes the start of a command line that runs in a mount namespace of its own, after a shell command."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    try:
        subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot mount a file system in a namespace of its own")
    return lambda script, path: [*unshare, "sh", "-c", f'{script} && exec "$@"', str(path)]
