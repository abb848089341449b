"""How many of the true nearest neighbours a search found."""

from collections.abc import Sequence

import numpy as np

from graphembed_service.core.arrays import Floats, Integers


def recall_at(
    top: int, scores: Floats, found: Sequence[Integers], tolerance: float = 1e-6
) -> float:
    """Return the mean share of the `top` best that were found; a tie with the last counts.

    `scores` has a row for each query and a column for each node, and higher is nearer.

    >>> recall_at(2, np.array([[0.9, 0.5, 0.5, 0.1]]), [np.array([2, 3])])
    0.5
    """
    top = min(top, scores.shape[1])
    bars = np.partition(scores, -top, axis=1)[:, -top] - tolerance
    hits = [
        np.sum(row[nodes[:top]] >= bar) for row, nodes, bar in zip(scores, found, bars, strict=True)
    ]
    return float(np.mean(hits)) / top
