"""crossdock beside Vineyard, Ray and plain files on tmpfs. Writes peers.md, peers.svg and peers.json.

Each option can also be given as a variable, such as BENCH_PEERS_SYSTEMS=crossdock for --systems.
A run of only some systems or works writes peers-part.* instead.
"""

import argparse
import collections
import json
import os
import signal
import sys
from pathlib import Path

from measure import report
from peers import environments, isolation, table
from peers.plan import SYSTEMS, WAYS, WORKS
from peers.results import summarise

BUILD = Path(__file__).resolve().parents[2] / "build"


def options():
    parser = argparse.ArgumentParser(description=__doc__)

    def option(name, kind, default, meaning):
        default = os.environ.get(f"BENCH_PEERS_{name.upper()}") or str(default)
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: {default})")

    def some_of(known):
        def parse(text):
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"no {', '.join(sorted(unknown))} in {','.join(known)}")
            return [name for name in known if name in text.split(",")]

        return parse

    option("systems", some_of(SYSTEMS), ",".join(SYSTEMS), "the systems to run")
    option("works", some_of(WORKS), ",".join(WORKS), "the works to time")
    option("environments", Path, BUILD / "peers", "the folder of the peers' virtual environments")
    option("output", Path, BUILD / "benchmarks", "the folder for the results")
    parser.add_argument("--install", action="store_true", help="only make the environments")
    return parser.parse_args()


def measure(pythons, works):
    """Each work gets new servers, and every such start is a round of `start`."""
    samples = collections.defaultdict(lambda: collections.defaultdict(list))
    digests = {}
    for work in [work for work in works if work != "start"] or ["start"] * 3:
        print(work, file=sys.stderr)
        ways = [way for way in WAYS if way.system in pythons and work in way.works]
        sessions = []
        for way in ways:
            also = ["start"] if "start" in works and "start" in way.works and work != "start" else []
            sessions.append((pythons[way.system], f"{way.system}:{way.client}", [*also, work]))
        for way, results in zip(ways, isolation.run_sessions(sessions), strict=True):
            for name, (kinds, digest) in results.items():
                assert digests.setdefault(name, digest) == digest, f"{way.system} had other data for {name}"
                for kind, times in kinds.items():
                    samples[way, name][kind] += times
    return samples


def write(results, samples, stem):
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text(table.page(results))
    raw = {f"{work}: {way.system}.{way.client}": kinds for (way, work), kinds in samples.items()}
    stem.with_suffix(".json").write_text(json.dumps(raw))
    stem.with_suffix(".svg").unlink(missing_ok=True)
    if any(result.over(result.peer) for result in results):
        from peers import chart  # matplotlib takes longer to load than a short run takes

        chart.draw(results, stem.with_suffix(".svg"))
    print(f"wrote {stem}.*", file=sys.stderr)


def show(result):
    times = ", ".join(
        f"{name} {table.time_of(result.times[system])}"
        for system, name in SYSTEMS.items()
        if system in result.times
    )
    if ratio := result.over(result.peer):
        title = f"{result.row.title}: speed over {SYSTEMS[result.peer.system]}'s"
        report(title, ratio, "x", times, at_least=result.row.target)
    else:
        print(f"| {result.row.title} | | | {times} |")


def main():
    chosen = options()
    # As an exception, so that the servers are stopped.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    pythons = {system: environments.python(system, chosen.environments) for system in chosen.systems}
    if chosen.install:
        return
    samples = measure(pythons, chosen.works)
    results = summarise(samples, chosen.works)
    for result in results:
        show(result)
    whole = (chosen.systems, chosen.works) == (list(SYSTEMS), WORKS)
    write(results, samples, chosen.output / ("peers" if whole else "peers-part"))


if __name__ == "__main__":
    main()
