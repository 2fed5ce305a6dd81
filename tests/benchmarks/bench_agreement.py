"""What it costs a first get to hold its Coding against the notes, and to note it."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from measure import Median, duration, report, scratch_store, seconds

from crossdock_tables._batches import entry

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import flights


def share_of_checks(store, work, table, rounds, **options):
    check, spent, shares, totals = entry.checks.check, [], [], []
    with mock.patch.object(
        entry.checks, "check", lambda *given: spent.append(seconds(lambda: check(*given)))
    ):
        for _ in range(rounds):
            store.put(table, name="table")
            totals.append(seconds(lambda: store.get("table", framework="numpy", **options)))
            shares.append(100 * spent[-1] / (totals[-1] - spent[-1]))
    store.delete("table")
    detail = f"{duration(Median(spent))} of {duration(Median(totals))}"
    report(f"what the notes add to a first get of {work}", Median(shares), "%", detail, at_most=5)


if __name__ == "__main__":
    with scratch_store() as scratch:
        frame = flights.read().drop(columns=["time_hour", "tailnum"])
        for rows, rounds in ((len(frame), 9), (10_000, 31), (200, 31)):
            share_of_checks(scratch, f"{rows:,} flights", frame[:rows], rounds, label="origin", missing=-1)
        wide = pd.DataFrame(np.random.default_rng(0).random((1000, 2000)))
        share_of_checks(scratch, "2,000 columns", wide, 15, label=0)
        users = pd.DataFrame({"user": [f"u{at % 100_000}" for at in range(300_000)], "y": 1})
        share_of_checks(scratch, "100,000 categories", users, 9, label="y")
