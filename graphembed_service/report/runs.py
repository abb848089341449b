"""Draws how far the vectors moved in each run, and where its time went."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphembed_service.store.runs import timings_in

_PHASES = ["check", "pull", "fit", "align", "save", "write", "index", "record"]


def runs_figure(runs: list[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(7, 5), layout="constrained")
    drift, time = figure.subplots(2, sharex=True)
    places, below = np.arange(len(runs)), np.zeros(len(runs))
    drift.plot(places, [run.get("drift", np.nan) for run in runs], "o-")
    drift.set(ylabel="Median move", ylim=(0, None))
    for phase in _PHASES:
        seconds = np.array([timings_in(run).get(phase, 0) for run in runs])
        time.bar(places, seconds, bottom=below, label=phase)
        below += seconds
    time.set(ylabel="Seconds", xlabel="Start of the run, UTC", xlim=(-1, len(runs)))
    time.legend(fontsize="small", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    starts = dict(enumerate(run["startedAt"].strftime("%d %b\n%H:%M") for run in runs))
    time.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    time.xaxis.set_major_formatter(lambda place, _: starts.get(place, ""))
    return figure
