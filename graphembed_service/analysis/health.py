"""Label-free figures on a result, and the gate that compares them with the published ones."""

from dataclasses import dataclass

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.blocks import row_norms, unit_rows
from graphembed_service.numerics.hyperbolic import hyperbolic_distances

_PAIRS = 4096
# Below these, ordinary days differ as much as bad nights do.
_FEWEST_LOST, _FEWEST_EDGES, _LEAST_SEPARATION = 10, 100, 0.1
_COLLAPSE = 1 / 5
# A graph that is this many times as large has figures of its own.
_OUTGROWN = 1.5


@dataclass(frozen=True)
class Health:
    nodes: int
    edges: int
    main_edges: int = 0
    """The edges of the largest piece, within which the next two are measured."""
    spread: float = 0
    """The median distance between two nodes."""
    separation: float = 0
    """1 minus the mean squared distance over edges, as a share of that over all pairs."""
    main_nodes: int | None = None


def measure_health(
    graph: Graph, values: Floats | Integers, geometry: Geometry | None, halves: bool, main: Mask
) -> Health:
    """`values` are vectors, or with no geometry cluster ids, which are 0 or 1 apart."""
    random = np.random.default_rng(0)
    members, indptr = np.flatnonzero(main), graph.adjacency.indptr

    def distances(first: Integers, second: Integers, across: bool = False) -> Floats:
        a, b = values[first].astype(np.float64), values[second].astype(np.float64)
        if geometry is None:
            return 1.0 * (a != b)
        if geometry is Geometry.HYPERBOLIC:
            return hyperbolic_distances(a, b)
        if across:
            half = a.shape[1] // 2
            a, b = a[:, :half], b[:, half : 2 * half]
        return row_norms(a - b if geometry is Geometry.EUCLIDEAN else unit_rows(a) - unit_rows(b))

    strangers = random.choice(members, (2, _PAIRS))
    spread = float(np.median(distances(*strangers))) if geometry else 0
    counts = np.diff(indptr) * main
    if not (entries := int(counts.sum())):
        return Health(graph.n_nodes, graph.n_edges, 0, spread, main_nodes=len(members))
    sources = random.choice(graph.n_nodes, _PAIRS, p=counts / entries)
    targets = graph.adjacency.indices[indptr[sources] + random.integers(counts[sources])]
    near, far = (
        np.mean(distances(sources, others, halves) ** 2) for others in (targets, strangers[0])
    )
    edges = entries // (2 - graph.directed)
    separation = float(1 - near / far) if far else 0
    return Health(graph.n_nodes, graph.n_edges, edges, spread, separation, len(members))


def objections(
    new: Health, old: Health, same_space: bool, shrinkage: float, quality_fall: float
) -> list[str]:
    """Say why the new result should not replace the old one.

    >>> objections(Health(50, 900), Health(100, 1000), True, 0.3, 0.3)
    ['the nodes fell from 100 to 50']
    """
    found = [
        f"the {name} fell from {before:,} to {after:,}"
        for name, before, after in (
            ("nodes", old.nodes, new.nodes),
            ("edges", old.edges, new.edges),
        )
        if before - after >= _FEWEST_LOST and after < (1 - shrinkage) * before
    ]
    if not same_space or quality_fall >= 1:
        return found
    if old.nodes >= _FEWEST_LOST and new.spread < _COLLAPSE * old.spread:
        found.append(
            f"the vectors collapsed, from a usual distance of {old.spread:.3g} to {new.spread:.3g}"
        )
    is_comparable = old.main_edges >= _FEWEST_EDGES and new.main_edges < _OUTGROWN * old.main_edges
    floor = (1 - quality_fall) * old.separation
    if is_comparable and old.separation >= _LEAST_SEPARATION and new.separation < floor:
        found.append(f"the quality score fell from {old.separation:.2f} to {new.separation:.2f}")
    return found
