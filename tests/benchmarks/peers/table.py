"""The results as a page of Markdown."""

import os
import platform
from importlib import metadata

from measure import duration

from peers.environments import PINS
from peers.plan import SYSTEMS
from peers.results import factor
from peers.works import TOUCH

METHOD = """\
- Times are medians from one run, with one system running at a time. A ratio is crossdock's speed over the
  other's, so under 1x is a loss. Where a system has several ways, the fastest is given and named.
- The reader is another process, and checks every value against the writer's. A get alone reads no data. For
  *put, get and read*, it is a new process each time, whose start is not counted. Ray's reader is an actor.
- A *cold* put takes memory that the store has never used. A *warm* put follows a delete of the same value.
- *Import and start* includes the server, if there is one, and a first put and get.
- Text has the default dtype of each environment's pandas: objects for Vineyard, Arrow strings for the rest.
- An epoch is a full shuffle in batches of 1,024, after a first pass that is checked and not counted.
  crossdock uses `batch_size=`, Vineyard its `TensorDataset` in a `DataLoader`, and Ray `iter_torch_batches`.
  Plain files use a loop of `take`, which would be as fast on the arrays of any of these stores.
"""
TOUCHED = """\
- Before each cold put, private memory is written and freed, so that no system waits for a virtual machine's
  host to supply pages. `BENCH_PEERS_TOUCH=0` leaves that out.
"""


def page(results):
    systems = [system for system in SYSTEMS if any(system in result.times for result in results)]
    head = ["work", *map(SYSTEMS.get, systems), "over the better peer", "over plain files"]
    lines = [head, ["---"] * len(head), *(_cells(result, systems) for result in results)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"{table}\n{METHOD}{TOUCHED * TOUCH}\n{_setting(systems)}\n"


def time_of(time):
    return duration(time.seconds) + f" ({time.way})" * bool(time.way)


def _cells(result, systems):
    times = [time_of(result.times[system]) if system in result.times else "" for system in systems]
    peer, files = (_ratio(result.over(other)) for other in (result.peer, result.times.get("files")))
    return [result.row.title, *times, peer, files]


def _ratio(ratio):
    if ratio is None:
        return ""
    return f"{ratio:,.2f}x" if ratio >= 1 else f"**{ratio:.2f}x ({factor(ratio)})**"


def _setting(systems):
    ours = [f"{name}=={metadata.version(name)}" for name in ("crossdock-core", "numpy", "pandas", "pyarrow")]
    versions = [ours, *(PINS[system] for system in systems if system in PINS)]
    return (
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, Linux {platform.release()}, "
        f"Python {platform.python_version()}. The environments:\n\n"
    ) + "\n".join(f"- {', '.join(pins).replace('==', ' ')}" for pins in versions)
