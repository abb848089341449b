"""K-means by scikit-learn, from several starts, with one result whatever the thread count."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.numerics.openmp import map_without_openmp
from graphembed_service.numerics.random import draw

_RANDOM_STARTS = 8
_MOST_PASSES = 300
# Random starts compete on a sample of this many rows, and only the winner sees them all.
_SAMPLE, _SAMPLE_PER_CLUSTER = 5000, 50

_Start = tuple[int, dict[str, Floats | int]]


@dataclass(frozen=True)
class Partition:
    ids: Integers
    centres: Floats
    loss: float
    """The weighted sum of squared distances to the centres."""
    passes: int

    @property
    def stopped(self) -> str:
        if not self.passes:
            return "no component needed cutting"
        if self.passes < _MOST_PASSES:
            return f"K-means settled after {self.passes} passes"
        return f"K-means reached its limit of {self.passes} passes"


def kmeans(
    rows: Floats,
    weights: Floats | Integers,
    count: int,
    hashes: Hashes,
    seed: int,
    starts: Sequence[Floats] = (),
) -> Partition:
    """Return the best partition reached from random starts and from the given centres."""
    sample = draw(hashes, max(_SAMPLE, _SAMPLE_PER_CLUSTER * count), seed)
    seeds = np.random.SeedSequence(seed).generate_state(_RANDOM_STARTS).tolist()
    winner = _best(rows[sample], weights[sample], [(count, {"random_state": s}) for s in seeds])
    return refine(rows, weights, [*starts, winner.centres])


def refine(rows: Floats, weights: Floats | Integers, starts: Sequence[Floats]) -> Partition:
    """Run Lloyd's algorithm from each set of centres, and return the best result."""
    return _best(rows, weights, [(len(start), {"init": start}) for start in starts])


def spanning_rows(rows: Floats) -> Floats:
    """Return as many rows as there are columns, each the farthest from the span of the earlier.

    Among Laplacian eigenvectors that is one row of each cluster, however small (Damle, Minden
    and Ying, 2019).
    """
    return rows[qr(rows.T, mode="r", pivoting=True)[1][: rows.shape[1]]]


def split_directions(rows: Floats, weights: Floats | Integers) -> Partition:
    """Quickly cluster unit rows of eigenvectors, into as many clusters as there are columns."""
    return refine(rows, weights, [spanning_rows(rows)])


def centres_of(rows: Floats, weights: Floats | Integers, ids: Integers) -> Floats:
    """Return the weighted mean of each cluster that has a row."""
    _, ids = np.unique(ids, return_inverse=True)
    shares = (weights / np.bincount(ids, weights)[ids]).astype(rows.dtype)
    return csr_array((shares, (ids, np.arange(len(ids))))) @ rows


def number_by_size(ids: Integers, weights: Floats | Integers | None = None) -> Integers:
    """Renumber from 0, the largest cluster first and equal ones in order of their first row.

    >>> number_by_size(np.array([7, 2, 5, 5])).tolist()
    [1, 2, 0, 0]
    """
    _, firsts, ids = np.unique(ids, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((firsts, -np.bincount(ids, weights))))[ids]


def _best(rows: Floats, weights: Floats | Integers, starts: Sequence[_Start]) -> Partition:
    from sklearn.cluster import KMeans  # It takes a second to import.
    from sklearn.exceptions import ConvergenceWarning

    def descend(start: _Start) -> Partition:
        count, options = start
        model = KMeans(count, n_init=1, max_iter=_MOST_PASSES, **options)
        model.fit(rows, sample_weight=weights)
        return Partition(model.labels_, model.cluster_centers_, model.inertia_, model.n_iter_)

    with warnings.catch_warnings():
        # It warns of fewer different rows than clusters. Callers count the clusters they get.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return min(map_without_openmp(descend, starts), key=lambda found: found.loss)
