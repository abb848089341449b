"""A graph of a few thousand landmarks that stands for very many points."""

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Integers
from graphembed_service.core.context import Context
from graphembed_service.methods.neighbour_graph import by_row, tuned_weights
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.neighbours import nearest
from graphembed_service.numerics.random import draw, keyed_noise

_LANDMARKS_PER_POINT = 5
# One landmark in this many goes where the others are far, so that small groups get their own.
_REMOTE_EVERY = 8


def tie_to_landmarks(
    rows: DistinctRows, count: int, seed: int, context: Context
) -> tuple[csr_array, Integers]:
    """Return Z, which shares each point among its nearest landmarks, and the landmarks' rows.

    ZᵀZ links landmarks by the points between them, so every point has a say in where the cuts
    fall (Chen and Cai, 2011).
    """
    landmarks = draw(rows.hashes, count - count // _REMOTE_EVERY, seed)
    distances, chosen = nearest(rows.values[landmarks], rows.values, _LANDMARKS_PER_POINT, context)

    # The least of exponential draws, each over a weight, are a sample by that weight.
    luck = -np.log(np.abs(keyed_noise(rows.hashes, 1, seed, "remote")[:, 0]))
    waits = luck / np.maximum(distances[:, -1] ** 4, 1e-200)
    waits[landmarks] = np.inf
    remote = np.sort(np.argsort(waits, kind="stable")[: count // _REMOTE_EVERY])
    more = nearest(rows.values[remote], rows.values, _LANDMARKS_PER_POINT, context)
    distances = np.hstack([distances, more[0]])
    best = np.argsort(distances, axis=1, kind="stable")[:, :_LANDMARKS_PER_POINT]
    distances = np.take_along_axis(distances, best, 1)
    chosen = np.take_along_axis(np.hstack([chosen, more[1] + len(landmarks)]), best, 1)

    landmarks = np.append(landmarks, remote)
    widths = distances.mean(axis=1)
    shares = tuned_weights(distances, widths[:, None], widths[landmarks][chosen])
    return by_row(shares / shares.sum(axis=1, keepdims=True), chosen, count), landmarks


def vote(shares: csr_array, ids: Integers) -> Integers:
    """Give each point the id that most of its share lies with, from the landmarks' ids."""
    choices = ids[shares.indices].reshape(-1, _LANDMARKS_PER_POINT)
    agree = choices[:, :, None] == choices[:, None]
    totals = np.einsum("pij,pj->pi", agree, shares.data.reshape(choices.shape))
    return choices[np.arange(len(choices)), totals.argmax(axis=1)]
