"""The two processes of a job that a framework connects by itself, on loopback."""

import contextlib
import json
import socket
import subprocess

from support.processes import command, environment


def _free_addresses():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return ["{}:{}".format(*each.getsockname()) for each in (one, other)]


_PRELUDE = """import atexit, gc, json, os, sys, warnings
atexit.register(gc.freeze)  # taking a framework apart would take seconds, and nothing here checks the exit
warnings.simplefilter("ignore")  # of the frameworks' imports
import crossdock as cd
from support.epochs import rows_of

RANK, ADDRESSES = int(sys.argv[1]), sys.argv[2:]

def leave(**results):
    print("\\nresults", json.dumps(results), flush=True)

def refusal(call):
    try:
        call()
    except Exception as error:
        return str(error)
"""


def run_on_two(code, env=None):
    """What each has passed to `leave`. `code` has its `RANK`, and two free `ADDRESSES`."""
    addresses, pipes = _free_addresses(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with contextlib.ExitStack() as stack:
        processes = []
        for rank in range(2):
            line = command(code, [rank, *addresses], prelude=_PRELUDE)
            processes.append(
                stack.enter_context(subprocess.Popen(line, env=environment(env), text=True, **pipes))
            )
            stack.callback(processes[-1].kill)
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    assert all("\nresults " in output for output in outputs), "\n".join(outputs)
    found = [json.loads(output.partition("\nresults ")[2].splitlines()[0]) for output in outputs]
    return {name: [rank[name] for rank in found] for name in found[0]}
