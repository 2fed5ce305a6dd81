"""The ratios as a chart. It has no background, and its colours can be read on white and on black."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from measure import middle_half

from peers.plan import SYSTEMS
from peers.results import factor

INK, WIN, LOSS = "#767b82", "#2a7de1", "#d4590f"
STYLE = {"font.size": 10, "text.color": INK, "xtick.color": INK, "ytick.color": INK, "svg.hashsalt": "peers"}
TICKS = {0.001: "1/1000", 0.01: "1/100", 0.1: "1/10", 1: "1x", 10: "10x", 100: "100x", 1000: "1000x"}


def draw(results, path):
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(10, 1.3 + 0.29 * len(results)), layout="constrained")
        peers, files = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        _panel(peers, "crossdock against the faster of Vineyard and Ray", results, of_peers=True)
        _panel(files, "against plain files on tmpfs", results, of_peers=False)
        peers.set_yticks(range(len(results)), [result.row.title for result in results])
        peers.set_ylim(len(results) - 0.4, -0.6)
        legend = [
            Patch(color=WIN, label="crossdock is faster"),
            Patch(color=LOSS, label="crossdock is slower"),
            Line2D([], [], color=INK, label="the middle half of the rounds"),
        ]
        figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(path, transparent=True, metadata={"Date": None})


def _panel(axes, title, results, *, of_peers):
    shown = [1]
    for at, result in enumerate(results):
        if at and result.row.work != results[at - 1].row.work:
            axes.axhline(at - 0.5, color=INK, alpha=0.35, linewidth=0.6)
        other = result.peer if of_peers else result.times.get("files")
        if (ratio := result.over(other)) is None:
            continue
        colour = WIN if ratio >= 1 else LOSS
        axes.barh(at, ratio - 1, left=1, height=0.6, color=colour)
        low, high = middle_half(ratio)
        axes.plot([low, high], [at, at], color=INK, linewidth=1.4, solid_capstyle="butt")
        shown += [ratio, low, high]
        label = factor(ratio) + f" than {SYSTEMS[other.system]}" * of_peers
        _beside(axes, at, 6, label, color=colour)
    axes.set_xscale("log")
    axes.set_xticks(list(TICKS), list(TICKS.values()))
    axes.set_xlim(min(0.5, *shown) / 1.3, max(2, *shown) * 1.3)
    axes.minorticks_off()
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.grid(axis="x", color=INK, alpha=0.2)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(title, loc="left", fontsize=10, weight="bold")


def _beside(axes, at, points, text, **style):
    place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points", "va": "center"}
    axes.annotate(text, (1, at), (points, 0), **place, **style)
