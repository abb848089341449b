"""Chebyshev filters: polynomials that are least on [-1, cut] and grow fastest above it."""

import numpy as np

from graphembed_service.numerics.panel_product import Step


def growth_rate(value: float, cut: float) -> float:
    """Return the log of the factor by which each degree lifts `value` above [-1, cut]."""
    return float(np.arccosh(1 + 2 * (value - cut) / (1 + cut)))


def filter_steps(cut: float, degree: int) -> list[Step]:
    """Return the recurrence of the filter, scaled to be 1 at 1."""
    centre, radius = (cut - 1) / 2, (cut + 1) / 2
    top = (1 - centre) / radius
    ratio = 1 / top  # T_(k-1)(top) / T_k(top): scaling by it keeps the terms from overflowing.
    steps = [(ratio / radius, -centre * ratio / radius, 0.0)]
    for _ in range(degree - 1):
        previous, ratio = ratio, 1 / (2 * top - ratio)
        steps.append((2 * ratio / radius, -2 * centre * ratio / radius, -previous * ratio))
    return steps
