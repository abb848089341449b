"""Out-of-sample formulas: a new node's vector from those of its neighbours, which stay as they are.

Each formula learns a small array from the published vectors of the largest piece. So it holds in
whatever axes alignment has left them, and needs no other trace of the fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from graphembed_service.core.arrays import Floats, Hashes, Integers, Mask, slices
from graphembed_service.core.graph import Graph, entry_rows
from graphembed_service.numerics.blocks import gram, mix, row_norms, unit_rows
from graphembed_service.numerics.hyperbolic import (
    LARGEST_RADIUS,
    SMALLEST_RADIUS,
    PolarPoints,
    hyperbolic_distances,
    translate,
)
from graphembed_service.numerics.random import draw, keyed_noise
from graphembed_service.numerics.shards import gathered
from graphembed_service.numerics.sparse import scale

_EXAMPLES = 8192
# A longer vector's square matrix would be too large to keep in the database.
_WIDEST_MAP = 1024
_DISCOUNTS = (0, 0.5, 1, 1.5)
# Each is tried on this many nodes, and has to add this much to their mean cosine.
_TRIALS, _LEAST_GAIN = 1024, 2e-4
_EDGES_PER_RUN = 2048
_LANDMARKS, _MAJORISATIONS = 256, 100


@dataclass(frozen=True)
class Ties:
    """Some nodes' edges to nodes that have a vector."""

    sides: list[csr_array]
    """A row for each node and a column for each vector: outgoing, then incoming if directed."""
    vectors: Floats
    in_main: Mask
    """Which vectors lie in the largest piece."""
    hashes: Hashes

    @classmethod
    def of(cls, graph: Graph, rows: Integers, vectors: Floats, in_main: Mask) -> Self:
        sides = (
            [graph.adjacency, graph.adjacency.T.tocsr()] if graph.directed else [graph.adjacency]
        )
        return cls([side[rows] for side in sides], vectors, in_main, graph.hashes[rows])

    def within(self, groups: Integers | Mask, chosen: Integers | Mask) -> Self:
        """Keep each node's edges to the vectors whose group is the one chosen for it."""
        sides = [side.copy() for side in self.sides]
        for side in sides:
            side.data *= groups[side.indices] == chosen[entry_rows(side)]
            side.eliminate_zeros()
        return replace(self, sides=sides)

    def either_way(self) -> csr_array:
        return sum(self.sides[1:], self.sides[0])

    def mix(self, weights: csr_array) -> Floats:
        return mix(weights.astype(self.vectors.dtype), self.vectors)


class Extension(Protocol):
    def learn(self, graph: Graph, vectors: Floats, in_main: Mask) -> Floats: ...

    def extend(self, ties: Ties, learnt: Floats) -> Floats: ...


def shares(weights: csr_array) -> csr_array:
    """Scale each row to a sum of 1, unless it is empty."""
    sums = weights.sum(axis=1)
    return scale(weights, 1 / np.where(sums > 0, sums, 1))


def _examples(
    graph: Graph, vectors: Floats, chosen: Mask, in_main: Mask, count: int = _EXAMPLES
) -> tuple[Ties, Floats]:
    rows = np.flatnonzero(chosen)
    rows = rows[draw(graph.hashes[rows], count, 0)]
    return Ties.of(graph, rows, vectors, in_main), vectors[rows]


@dataclass(frozen=True)
class Nystrom:
    """The mean or the sum of the neighbours' vectors, times a small matrix.

    Least squares finds the matrix that gives back the published vectors. For eigenvectors that is
    exactly Nyström's: the inverse of the eigenvalues.
    """

    summed: bool = False
    guard: float = 0.02
    """A direction that the neighbours carry this faintly, beside the strongest, is not inverted."""
    unit_length: bool = False

    def learn(self, graph: Graph, vectors: Floats, in_main: Mask) -> Floats:
        if vectors.shape[1] > _WIDEST_MAP:
            return np.empty((0, 0), np.float32)
        return self._fit(*_examples(graph, vectors, in_main, in_main))

    def _fit(self, ties: Ties, wanted: Floats) -> Floats:
        given, missing = self._given(ties).astype(np.float64), wanted - self._plain(ties)
        inverse = np.linalg.pinv(gram(given, given), rtol=self.guard**2, hermitian=True)
        return (inverse @ gram(given, missing)).astype(np.float32)

    def extend(self, ties: Ties, learnt: Floats) -> Floats:
        mean = ties.mix(shares(ties.either_way()))
        vectors = self._plain(ties) + self._given(ties) @ learnt if learnt.size else mean
        vectors = np.where(vectors.any(axis=1, keepdims=True), vectors, mean)
        return unit_rows(vectors) if self.unit_length else vectors

    def _given(self, ties: Ties) -> Floats:
        sides = ties.sides if self.summed else map(shares, ties.sides)
        return np.hstack([ties.mix(scale(side, columns=ties.in_main)) for side in sides])

    def _plain(self, ties: Ties) -> Floats:
        """The matrix says nothing of other pieces, whose part stays a plain mean."""
        weights = shares(ties.either_way())
        return ties.mix(scale(weights, columns=~ties.in_main) if self.summed else weights)


@dataclass(frozen=True)
class Saturating(Nystrom):
    """For rows that are the logarithm of a sum, to which a neighbour like the others adds little.

    An edge counts exp(-discount c) times, where c is its end's cosine with the neighbours' mean.
    Too much of that inflates stray edges, and how much depends on the graph. So the discount is
    the one that best gives back the published vectors, and it is kept as the matrix's last row.
    """

    def learn(self, graph: Graph, vectors: Floats, in_main: Mask) -> Floats:
        if vectors.shape[1] > _WIDEST_MAP:
            return super().learn(graph, vectors, in_main)
        discount = self._choose(*_examples(graph, vectors, in_main, in_main, _TRIALS))
        ties, wanted = _examples(graph, vectors, in_main, in_main)
        matrix = self._fit(_discounted(ties, discount), wanted)
        return np.vstack([matrix, np.full(vectors.shape[1], discount, np.float32)])

    def extend(self, ties: Ties, learnt: Floats) -> Floats:
        discount = float(learnt[-1, 0]) if learnt.size else 0
        return super().extend(_discounted(ties, discount), learnt[:-1])

    def _choose(self, ties: Ties, wanted: Floats) -> float:
        best, best_score = 0.0, -np.inf
        for discount in _DISCOUNTS:
            tried = _discounted(ties, discount)
            placed = super().extend(tried, self._fit(tried, wanted))
            score = np.vecdot(unit_rows(placed), unit_rows(wanted)).mean()
            if score < best_score + _LEAST_GAIN:
                break
            best, best_score = discount, score
        return best


def _discounted(ties: Ties, discount: float) -> Ties:
    """The ties are those of an undirected graph."""
    if not discount:
        return ties
    edges = shares(ties.either_way()).astype(np.float64)
    means, rows = unit_rows(ties.mix(edges)), entry_rows(edges)
    for run in slices(edges.nnz, _EDGES_PER_RUN):
        ends = gathered(ties.vectors[edges.indices[run]])
        cosines = np.vecdot(ends, means[rows[run]]) / np.maximum(row_norms(ends), 1e-30)
        edges.data[run] *= np.exp(-discount * cosines)
    return replace(ties, sides=[edges])


@dataclass(frozen=True)
class LeastStress:
    """Majorises one node's stress against its neighbours and some landmarks (Gower, 1968).

    The graph's weights are lengths. The way to a landmark leads through the best neighbour.
    """

    def learn(self, graph: Graph, vectors: Floats, in_main: Mask) -> Floats:
        return vectors[in_main][draw(graph.hashes[in_main], _LANDMARKS, 0)]

    def extend(self, ties: Ties, learnt: Floats) -> Floats:
        edges = ties.either_way()
        placed = unit_rows(keyed_noise(ties.hashes, ties.vectors.shape[1], 0, "newcomer"))
        for row, aside in enumerate(placed):
            entries = slice(*edges.indptr[row : row + 2])
            neighbours, lengths = edges.indices[entries], edges.data[entries]
            anchors = ties.vectors[neighbours].astype(np.float64)
            point = anchors.mean(axis=0) + aside * lengths.min() / 2
            if ties.in_main[neighbours].all():
                onward = (lengths[:, None] + cdist(anchors, learnt)).min(axis=0)
                anchors, lengths = np.vstack([anchors, learnt]), np.append(lengths, onward)
            for _ in range(_MAJORISATIONS):
                offsets = point - anchors
                stretch = lengths / np.maximum(row_norms(offsets), 1e-300)
                point = anchors.mean(axis=0) + stretch @ offsets / len(anchors)
            placed[row] = point
        return placed


@dataclass(frozen=True)
class Offshoot:
    """A step outwards from the hyperbolic centroid of a node's parents, as long as leaves take.

    The centroid is where the node's own pairs pull it. All other nodes push it out and aside.
    """

    is_hierarchy: Callable[[Graph], bool]

    def learn(self, graph: Graph, vectors: Floats, in_main: Mask) -> Floats:
        counts = graph.neighbour_counts()
        is_leaf = (counts <= np.median(counts)) & (graph.degrees > 0)
        ties, points = _examples(graph, vectors, is_leaf if is_leaf.any() else in_main, in_main)
        centres = _centroids(ties.vectors, self._pull(ties))
        climbs = PolarPoints.from_ball(points).radii - PolarPoints.from_ball(centres).radii
        steps = np.median([climbs, hyperbolic_distances(points, centres)], axis=1)
        return np.append(steps, self.is_hierarchy(graph))

    def extend(self, ties: Ties, learnt: Floats) -> Floats:
        start = PolarPoints.from_ball(_centroids(ties.vectors, self._pull(ties)))
        climb, step, is_hierarchy = learnt
        # A node that has children is an inner one, or without parents a root.
        has_parent, has_child = (ties.sides[at].count_nonzero(axis=1) > 0 for at in (0, -1))
        is_inner = has_child & bool(is_hierarchy)
        climbs = np.where(is_inner, np.where(has_parent, 0, -abs(climb)), climb)
        radii = np.clip(start.radii + climbs, SMALLEST_RADIUS, LARGEST_RADIUS)
        spare = np.maximum(np.cosh(step) - np.cosh(radii - start.radii), 0.01) * ~is_inner
        chords = np.sqrt(2 * spare / np.maximum(np.sinh(radii) * np.sinh(start.radii), 1e-12))
        aside = keyed_noise(ties.hashes, ties.vectors.shape[1], 0, "newcomer").astype(np.float64)
        aside -= np.vecdot(aside, start.directions)[:, None] * start.directions
        directions = start.directions + unit_rows(aside) * np.clip(chords, 1e-12, 10)[:, None]
        return PolarPoints(radii, unit_rows(directions)).to_ball()

    def _pull(self, ties: Ties) -> csr_array:
        """Parents alone say where a node belongs, if it has any."""
        has_parent = ties.sides[0].count_nonzero(axis=1) > 0
        return ties.sides[0] + scale(ties.sides[-1], 1.0 * ~has_parent)


def _centroids(points: Floats, weights: csr_array) -> Floats:
    """Return the weighted means on the hyperboloid, as points of the ball (Law et al., 2019)."""
    weights = shares(weights)
    starts = weights.indptr[:-1]
    # Seen from one of them, the others are far from the rim, where sums would lose all digits.
    bases = points[weights.indices[starts]]
    seen = translate(points[weights.indices], -np.repeat(bases, np.diff(weights.indptr), axis=0))
    squares = np.vecdot(seen, seen)
    lifts = weights.data / np.maximum(1 - squares, 1e-15)
    heights = np.add.reduceat(lifts * (1 + squares), starts)
    klein = np.add.reduceat(2 * lifts[:, None] * seen, starts) / heights[:, None]
    means = klein / (1 + np.sqrt(np.maximum(1 - np.vecdot(klein, klein), 1e-15)))[:, None]
    centres = translate(means, bases)
    return (
        centres
        * np.minimum(1, np.tanh(LARGEST_RADIUS / 2) / (row_norms(centres) + 1e-300))[:, None]
    )
