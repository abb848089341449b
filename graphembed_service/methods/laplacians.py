"""The smallest eigenpairs of a graph's Laplacians, found component by component."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.numerics.eigensolver import top_eigenpairs
from graphembed_service.numerics.kmeans import number_by_size
from graphembed_service.numerics.sparse import normalize_by_degree

Laplacian = Literal["symmetric", "random-walk", "unnormalized"]

TOLERANCE = 1e-3
"""Largest residual of an eigenpair, as a share of the largest eigenvalue wanted."""


@dataclass(frozen=True)
class Modes:
    """Eigenvalues of a connected graph's Laplacian, rising from 0, and orthonormal vectors."""

    values: Floats
    vectors: Floats
    masses: Floats
    """The M of L z = λ M z, whose solutions z are the vectors over √M."""


def find_components(graph: Graph, sizes: Floats | Integers | None = None) -> Integers:
    """Return each node's component, numbered from the largest. A node counts as its size."""
    return number_by_size(connected_components(graph.adjacency, directed=False)[1], sizes)


def count_sizeable(sizes: Floats | Integers) -> int:
    """Count the components that are not tiny: below the square root of the largest's size.

    >>> count_sizeable(np.array([400, 20, 19, 2]))
    2
    """
    return int(np.count_nonzero(sizes**2 >= sizes.max()))


def group_nodes(member: Integers, count: int) -> list[Integers]:
    """Return the nodes of each of the first `count` components."""
    order, ends = np.argsort(member, kind="stable"), np.cumsum(np.bincount(member)[:count])
    return [order[start:end] for start, end in pairwise([0, *ends])]


def as_affinity(graph: Graph, laplacian: str, raised: float = 0) -> tuple[csr_array, float, Floats]:
    """Return S with eigenvalues in [-1, 1], the u for which u (I - S) is the Laplacian, and M.

    The Laplacian's bottom eigenvectors are the top ones of S, which products alone can reach.
    """
    if laplacian != "unnormalized":
        masses = graph.degrees + raised
        return normalize_by_degree(graph.adjacency, masses), 1.0, masses
    unit = float(graph.degrees.max())
    affinity = (graph.adjacency + diags_array(unit - graph.degrees)) / unit
    return affinity, unit, np.ones(graph.n_nodes)


def require_room(n_nodes: int, count: int) -> None:
    count = min(count, n_nodes)
    require_memory(
        24 * n_nodes * count,
        f"Finding {count:,} eigenvectors of {n_nodes:,} nodes",
        "Ask for fewer clusters, dimensions or eigenvalues.",
    )


def lowest_modes(
    graph: Graph, laplacian: str, count: int, seed: int, context: Context, raised: float = 0
) -> Modes:
    """Solve a connected graph. With its degrees `raised`, eigenvalues are taken from the first."""
    if graph.n_nodes == 1:
        return Modes(np.zeros(1), np.ones((1, 1)), np.ones(1))
    require_room(graph.n_nodes, count)
    affinity, unit, masses = as_affinity(graph, laplacian, raised)
    known = np.empty((graph.n_nodes, 0)) if raised else np.sqrt(masses / masses.sum())[:, None]
    pairs = top_eigenpairs(
        affinity,
        min(count, graph.n_nodes) - known.shape[1],
        known=known,
        hashes=graph.hashes,
        seed=seed,
        tolerance=TOLERANCE,
        context=context,
    )
    tops = pairs.values / pairs.values[0] if raised else np.append(1, pairs.values)
    vectors = np.hstack([known, pairs.vectors], dtype=pairs.vectors.dtype)
    return Modes(unit * np.maximum(1 - tops, 0), vectors, masses)
