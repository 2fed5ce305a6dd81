"""The results as a page of Markdown."""

import os
import platform
from importlib import metadata

from measure import duration, spread

from peers.environments import PINS
from peers.plan import SYSTEMS
from peers.works import TOUCH

METHOD = """\
- The systems take turns, round by round, while the others' servers are idle. Times are medians. A ratio is
  crossdock's speed over the other's, so under 1x is a loss. It is the median of the rounds' ratios, and its
  brackets hold the middle half of them. Where another system has several ways, the fastest is named.
- The long frame has 1M rows of 16 floats and a text, and the wide frame 1,000 rows of 2,000 floats. The dict
  has 300 arrays of 1 MB. Text has the default dtype of each environment's pandas: objects for Vineyard,
  Arrow strings for the rest.
- A *cold* put takes memory that the store has never used. A *warm* put follows a delete of the same value.
- The reader is another process, and checks every value against the writer's. A get alone reads no data. For
  *put, get and read*, it is a new process each time, whose start is not counted. Ray's reader is an actor.
- A plain *get* is the reader's first of that object, after others of the same shapes and dtypes. *Again* is
  its second of that object. In a *new layout*, the lengths or keys differ from all that the reader has seen.
- *Import and start* includes the server, if there is one, and a first put and get.
- An epoch is a full shuffle in batches of 1,024, right after a pass that is not counted.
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
    return (f"{ratio:,.2f}x" if ratio >= 1 else f"**{ratio:.2f}x**") + spread(ratio)


def _setting(systems):
    ours = [f"{name}=={metadata.version(name)}" for name in ("crossdock-core", "numpy", "pandas", "pyarrow")]
    versions = [ours, *(PINS[system] for system in systems if system in PINS)]
    return (
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, Linux {platform.release()}, "
        f"Python {platform.python_version()}. The environments:\n\n"
    ) + "\n".join(f"- {', '.join(pins).replace('==', ' ')}" for pins in versions)
