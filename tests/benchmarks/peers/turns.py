"""Sessions take turns round by round, so that a slow spell of the machine hits all alike.

A session's standard input is a socket. It sends a byte when it is idle, and gets one when it is to go on.
"""

import os
import select
import subprocess
import time

TIMEOUT = 600


def wait_for_turn():
    os.write(0, b".")
    if not os.read(0, 1):
        raise SystemExit("the benchmark has ended")


def wait_until_idle(process, socket):
    """False if the session has ended instead. Its servers may keep the socket open."""
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None:
        if select.select([socket], [], [], 1)[0]:
            if socket.recv(1):
                return True
            process.wait(TIMEOUT)
        if time.monotonic() > deadline:
            raise subprocess.TimeoutExpired(process.args, TIMEOUT)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return False
