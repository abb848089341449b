"""How many held-out edges a ranking by inner product recommends."""

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats

_SCORES_PER_BATCH = 8_000_000


def held_out_recall(
    sources: Floats, targets: Floats, known: csr_array, held_out: csr_array, top: int = 20
) -> float:
    """Return the share of a source's held-out targets among its `top`, averaged over sources.

    Both matrices have a row for each source and a column for each target. Known targets are
    not ranked, and a source with nothing held out does not count. Targets that tie for the last
    places share them, so equal scores earn no more than chance.

    >>> known, held_out = csr_array([[1, 0, 0, 0]]), csr_array([[0, 1, 0, 1]])
    >>> held_out_recall(np.ones((1, 1)), np.array([[4.0], [3], [2], [1]]), known, held_out, top=2)
    0.5
    """
    asked = np.flatnonzero(held_out.count_nonzero(axis=1))
    if not len(asked):
        raise ValueError("No edge is held out, so there is no recall to measure.")
    top, recalls = min(top, len(targets)), []
    step = max(1, _SCORES_PER_BATCH // len(targets))
    for batch in np.split(asked, range(step, len(asked), step)):
        scores = sources[batch] @ targets.T
        scores[known[batch].nonzero()] = -np.inf
        bars = np.partition(scores, -top, axis=1)[:, -top, None]
        above, level = scores > bars, scores == bars
        chances = (top - above.sum(axis=1)) / level.sum(axis=1)
        rows, columns = held_out[batch].nonzero()
        hits = above[rows, columns] + level[rows, columns] * chances[rows]
        recalls.append(np.bincount(rows, hits) / np.bincount(rows))
    return float(np.mean(np.concatenate(recalls)))
