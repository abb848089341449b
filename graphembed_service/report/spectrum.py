"""Draws eigenvalues and the gaps between them."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphembed_service.core.errors import ConfigurationError
from graphembed_service.methods.spectrum import Spectrum

_FORMATS = (".png", ".svg", ".pdf")


def check_plot_path(path: Path) -> None:
    if path.suffix.casefold() not in _FORMATS:
        raise ConfigurationError(f"Cannot tell a format from {path}. End it in .png, .svg or .pdf.")


def spectrum_figure(spectrum: Spectrum) -> Figure:
    figure = Figure(figsize=(7, 5), layout="constrained")
    values, gaps = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    ranks = np.arange(1, len(spectrum.eigenvalues) + 1)
    values.plot(ranks, spectrum.eigenvalues, "o")
    values.set_ylabel(f"Eigenvalue of the {spectrum.matrix}")
    values.set_title(
        f"Components: {spectrum.components:,}. Suggested clusters: {spectrum.clusters:,}."
    )
    gaps.bar(ranks[:-1] + 0.5, spectrum.gaps, width=0.6)
    gaps.set(xlabel="Rank", ylabel="Gap")
    gaps.xaxis.set_major_locator(MaxNLocator(integer=True))
    # Tiny components have zeros but no clusters, so beside them the count is not at its gap.
    if spectrum.components <= spectrum.clusters < len(ranks):
        for axes in (values, gaps):
            axes.axvline(spectrum.clusters + 0.5, color="grey", linestyle="--", zorder=0)
    return figure


def plot_spectrum(spectrum: Spectrum, path: Path) -> None:
    try:
        spectrum_figure(spectrum).savefig(path, dpi=150)
    except OSError as error:
        raise ConfigurationError(f"Cannot write {path}: {error.strerror}. Name another.") from None
