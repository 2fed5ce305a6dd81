"""Three hosts that share only a network, which the test makes for itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# With the process namespace, whatever was started inside ends with the test.
PRIVATE = [
    "unshare",
    "--user",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--kill-child",
    "--mount-proc",
]
TRIAL = (
    "ip link add hub type bridge && ip link add one type veth peer name two && mount -t tmpfs tmpfs /dev/shm"
)


def test_three_hosts_in_network_namespaces():
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    if sys.platform != "linux" or not shutil.which("unshare"):
        pytest.skip("network namespaces need Linux and its unshare command")
    trial = subprocess.run([*PRIVATE, "sh", "-c", TRIAL], capture_output=True, text=True, env=environment)
    if trial.returncode:
        pytest.skip(f"network namespaces cannot be made here: {trial.stderr.strip()}")
    script = [sys.executable, Path(__file__).with_name("three_hosts.py"), os.readlink("/proc/self/ns/net")]
    done = subprocess.run([*PRIVATE, *script], capture_output=True, text=True, env=environment, timeout=240)
    assert (done.returncode, done.stdout) == (0, "three hosts\n"), done.stderr[-6000:]
