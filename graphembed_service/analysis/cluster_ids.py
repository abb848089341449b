"""Keeps a cluster's id from one run to the next."""

import numpy as np

from graphembed_service.core.arrays import Integers


def carry_ids(new_ids: Integers, old_ids: Integers, next_unused_id: int) -> tuple[Integers, int]:
    """Give each old id to the new cluster that shares most nodes with it, greatest overlap first.

    `old_ids` is -1 for a node that had none. A cluster that inherits no id gets one that was
    never used. Return each node's id, and the next unused id for the run after.

    >>> ids, unused = carry_ids(np.array([0, 0, 1, 2]), np.array([4, 4, 4, 1]), 7)
    >>> ids.tolist(), unused
    ([4, 4, 7, 1], 8)
    """
    clusters, new = np.unique(new_ids, return_inverse=True)
    known = old_ids >= 0
    olds, old = np.unique(old_ids[known], return_inverse=True)
    pairs, overlaps = np.unique(new[known] * len(olds) + old, return_counts=True)
    heirs, claimed = np.divmod(pairs[np.argsort(-overlaps, kind="stable")], max(len(olds), 1))

    inherited, taken = [-1] * len(clusters), set()
    for heir, old_id in zip(heirs.tolist(), olds[claimed].tolist(), strict=True):
        if inherited[heir] < 0 and old_id not in taken:
            inherited[heir] = old_id
            taken.add(old_id)

    names = np.array(inherited, np.int64)
    fresh = np.flatnonzero(names < 0)
    first = max(next_unused_id, int(olds.max(initial=-1)) + 1)
    names[fresh] = first + np.arange(len(fresh))
    return names[new], first + len(fresh)
