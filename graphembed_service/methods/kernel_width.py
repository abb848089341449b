"""Reads a count of clusters and an RBF width from the ratios of the kernel's eigenvalues.

The kernel of a sample is divided by its row sums. Its eigenvalues μ then fall from 1, with one
near 1 for each cluster, whatever the clusters' sizes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.clustering import Clarity, Gap
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.kmeans import centres_of, split_directions
from graphembed_service.numerics.threads import parallel_map

_MOST_WIDTHS = 24
# Distances from 1 that are smaller than this say nothing of clusters.
_NEAR_ONE = 2e-4
# Without clusters, 1 - μ grows at most fourfold from one eigenvalue to the next.
_CLEAR_RATIO, _WEAK_RATIO = 5, 2
# A point with less weight than this, its own included, would be a cluster by itself.
_LEAST_COMPANY, _MOST_LEFT_OUT = 3.5, 0.05
_TRIAL_PASSES, _TOLERATED_DRIFT = 8, 0.02


@dataclass(frozen=True)
class Reading:
    """The eigenvalues at one width, among the `members` that are not outliers there."""

    width: float
    values: Floats
    members: Integers

    def separation(self, count: int) -> float:
        """Return the ratio of 1 - μ after this count to 1 - μ at it."""
        if count >= len(self.values):
            return 0
        before, after = 1 + _NEAR_ONE - self.values[count - 1 : count + 1]
        return float(after / before)

    def gap(self, count: int) -> Gap | None:
        if count >= len(self.values):
            return None
        ratio = self.separation(count)
        clarity = Clarity.WEAK if ratio >= _WEAK_RATIO else Clarity.NONE
        before, after = self.values[count - 1 : count + 1].tolist()
        return Gap(before, after, Clarity.CLEAR if ratio >= _CLEAR_RATIO else clarity)


@dataclass(frozen=True)
class WidthSearch:
    """A sample's distances, read at the given width or at a range of them."""

    distances: Floats
    copies: Integers
    width: float | None

    def suggest_count(self, most: int) -> int:
        """Return the count k, from 2, with the largest (1 + μ_k) / (1 + μ_k+1) at any width.

        Without the ones, the largest ratios would be those among vanishing eigenvalues.
        """
        best = np.ones(max(most, 1))
        for reading in self._readings:
            damped = 1 + reading.values[: most + 1]
            ratios = damped[:-1] / damped[1:]
            best[: len(ratios)] = np.maximum(best[: len(ratios)], ratios)
        best[0] = 1 + 1e-6
        return int(best.argmax()) + 1

    def split(self, count: int) -> tuple[Reading, Integers]:
        """Return the reading that best separates `count` clusters, and its members' clusters."""
        reading = max(self._readings, key=lambda reading: reading.separation(count))
        vectors = np.linalg.eigh(self._normalized(reading.width, reading.members))[1]
        found = split_directions(unit_rows(vectors[:, -count:]), self.copies[reading.members])
        return reading, np.unique(found.ids, return_inverse=True)[1]

    def widest_keeping(self, members: Integers, ids: Integers) -> float:
        """Return the greatest width at which kernel K-means about keeps these clusters.

        Too wide, it can only cut straight; too narrow, it gathers all their fringes into one.
        """
        drifts = parallel_map(lambda width: self._drift(width, members, ids), self._widths)
        return self._widths[int(np.argmax(np.array(drifts) <= min(drifts) + _TOLERATED_DRIFT))]

    @cached_property
    def _widths(self) -> list[float]:
        """From the median distance down to half that between neighbours, in steps of about √2."""
        if self.width is not None or not self.distances.any():
            return [self.width or 1.0]
        apart = np.where(self.distances > 0, self.distances, np.inf)
        widest, narrowest = np.median(apart[apart < np.inf]), np.median(apart.min(axis=1)) / 2
        count = min(int(2 * np.log2(widest / narrowest)) + 1, _MOST_WIDTHS)
        return np.geomspace(widest, narrowest, count).tolist()

    @cached_property
    def _readings(self) -> list[Reading]:
        def read(width: float) -> Reading:
            company = self._kernel(width, np.arange(len(self.copies))) @ self.copies
            least = min(_LEAST_COMPANY, np.quantile(company, _MOST_LEFT_OUT, method="lower"))
            members = np.flatnonzero(company >= least)
            values = np.linalg.eigvalsh(self._normalized(width, members))[::-1]
            return Reading(width, values, members)

        return parallel_map(read, self._widths)

    def _kernel(self, width: float, members: Integers) -> Floats:
        return np.exp(-(np.minimum(self.distances[members][:, members] / width, 12) ** 2) / 2)

    def _normalized(self, width: float, members: Integers) -> Floats:
        kernel, copies = self._kernel(width, members), self.copies[members]
        scales = np.sqrt(copies / (kernel @ copies))
        return kernel * np.outer(scales, scales)

    def _drift(self, width: float, members: Integers, start: Integers) -> float:
        """Return the share of points that some passes of kernel K-means move."""
        kernel, copies, ids = self._kernel(width, members), self.copies[members], start
        # A point's pull on itself would hold it in place in a sample, but not among all points.
        np.fill_diagonal(kernel, 1 - 1 / copies)
        for _ in range(_TRIAL_PASSES):
            to_means = centres_of(kernel, copies, ids).T
            costs = centres_of(to_means, copies, ids).diagonal() - 2 * to_means
            ids = np.unique(ids)[costs.argmin(axis=1)]
        return float(np.average(ids != start, weights=copies))
