"""From samples to medians and ratios."""

from typing import NamedTuple

from measure import Median

from peers.plan import PEERS, ROWS, Row


class Time(NamedTuple):
    seconds: Median
    system: str
    way: str


class Result(NamedTuple):
    row: Row
    times: dict[str, Time]

    @property
    def peer(self):
        """The faster of the peers that ran, or None."""
        return min((self.times[system] for system in PEERS if system in self.times), default=None)

    def over(self, other):
        """crossdock's speed over that of another Time, or None unless both ran."""
        ours = self.times.get("crossdock")
        return ours and other and other.seconds / ours.seconds


def summarise(samples, works):
    """A Result for each row of `works`, from `samples[way, work][kind]`: a time for each round."""
    results = []
    for row in ROWS:
        if row.work in works:
            times = [
                Time(Median(kinds[row.samples]), way.system, way.label * (way.system != "crossdock"))
                for (way, work), kinds in samples.items()
                if work == row.work and (way.system != "crossdock" or way.client == row.ours)
            ]
            # A system's fastest way comes last, and so stays.
            results.append(Result(row, {time.system: time for time in sorted(times, reverse=True)}))
    return results


def factor(ratio):
    """A win or a loss in the same form: `3.0x faster` or `3.0x slower`."""
    size = max(ratio, 1 / ratio)
    return f"{size:,.{0 if size >= 100 else 1 if size >= 10 else 2}f}x {'faster' if ratio >= 1 else 'slower'}"
