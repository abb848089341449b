"""Keeps a cluster's id from one run to the next."""

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from graphembed_service.core.arrays import Integers


def carry_ids(new_ids: Integers, old_ids: Integers, next_unused_id: int) -> tuple[Integers, int]:
    """Rename the new clusters so that as many nodes as possible keep their old id.

    `old_ids` is -1 for a node that had none. A cluster that inherits no id gets one that was
    never used. Return each node's id, and the next unused id for the run after.

    >>> ids, unused = carry_ids(np.array([0, 0, 1, 2]), np.array([4, 4, 4, 1]), 7)
    >>> ids.tolist(), unused
    ([4, 4, 7, 1], 8)
    """
    clusters, new = np.unique(new_ids, return_inverse=True)
    known = old_ids >= 0
    olds, old = np.unique(old_ids[known], return_inverse=True)
    names = np.full(len(clusters), -1, np.int64)
    if len(olds):
        overlaps = csr_array((np.ones(len(old)), (new[known], old)), (len(clusters), len(olds)))
        heirs, inherited = _match(overlaps)
        names[heirs] = olds[inherited]
        next_unused_id = max(next_unused_id, int(olds[-1]) + 1)
    fresh = np.flatnonzero(names < 0)
    names[fresh] = next_unused_id + np.arange(len(fresh))
    return names[new], next_unused_id + len(fresh)


def _match(overlaps: csr_array) -> tuple[Integers, Integers]:
    """Pair rows with columns for the greatest total overlap."""
    # Most of many clusters meet just one old cluster, and it only them. The solver, whose time
    # grows with the square of its rows, sees the rest.
    sharers = np.bincount(overlaps.indices)
    is_contested = (np.diff(overlaps.indptr) > 1) | (overlaps.sign() @ (sharers > 1) > 0)
    plain = np.flatnonzero(~is_contested & (np.diff(overlaps.indptr) == 1))
    contested = np.flatnonzero(is_contested)
    # A column of its own lets each row stay unpaired. Every row then takes one entry, so adding
    # 1 to all changes no choice.
    gains = overlaps[contested]
    gains.data += 1
    choices = hstack([gains, eye_array(len(contested))], format="csr")
    rows, columns = min_weight_full_bipartite_matching(choices, maximize=True)
    paired = columns < overlaps.shape[1]
    return (
        np.append(plain, contested[rows[paired]]),
        np.append(overlaps.indices[overlaps.indptr[plain]], columns[paired]),
    )
