"""Kernels between the nodes of a graph, and their principal components."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.laplacians import (
    TOLERANCE,
    as_affinity,
    find_components,
    require_room,
)
from graphembed_service.methods.point_kernels import Coordinates, leading_axes
from graphembed_service.numerics.blocks import gram, times
from graphembed_service.numerics.dense import dense_top
from graphembed_service.numerics.eigensolver import top_eigenpairs
from graphembed_service.numerics.quadrature import ritz_pairs
from graphembed_service.numerics.random import keyed_noise

GRAPH_KERNELS = ("diffusion", "regularized-laplacian", "adjacency")
KernelName = Literal[
    "auto",
    "rbf",
    "polynomial",
    "cosine",
    "linear",
    "diffusion",
    "regularized-laplacian",
    "adjacency",
]

_EXACT_UP_TO = 1000
_SPARE_PAIRS = 8


@dataclass(frozen=True)
class GraphKernel:
    """exp(-t L), (I + t L)⁻¹, or the adjacency itself, which is indefinite."""

    kind: str
    laplacian: str
    width: float | None
    seed: int

    def width_for(self, eigenvalue: float) -> float | None:
        """Return t: if none is given, the one that damps this eigenvalue of L to 1 / e²."""
        if self.kind == "adjacency" or self.width is not None:
            return self.width
        return (2 if self.kind == "diffusion" else float(np.expm1(2))) / max(eigenvalue, 1e-12)

    def of_laplacian(self, values: Floats, width: float) -> Floats:
        """Return the kernel's eigenvalues for those of L."""
        return np.exp(-width * values) if self.kind == "diffusion" else 1 / (1 + width * values)

    def coordinates(
        self, graph: Graph, count: int, context: Context, *, centre: bool
    ) -> Coordinates:
        """Return up to `count` columns Z with ZZᵀ nearest to the kernel, centred or not."""
        require_room(graph.n_nodes, count)
        matrix, unit, known = self._bounded(graph)
        is_exact = graph.n_nodes <= max(_EXACT_UP_TO, 3 * count)
        if is_exact:
            (values, vectors), stopped = dense_top(matrix.toarray()), "solved exactly"
        else:
            values, vectors, stopped = self._top_pairs(matrix, known, count, graph, context)

        if self.kind == "adjacency":
            width, weights = None, unit * values
        else:
            values = unit * np.maximum(1 - values, 0)
            width = self.width_for(float(values[min(count, len(values) - 1)]))
            weights = self.of_laplacian(values, width or 0)
        # In these coordinates the kernel is diagonal, and centring projects out one vector.
        ones = gram(vectors, np.ones((len(vectors), 1), vectors.dtype))[:, 0]
        centring = np.eye(len(ones)) - centre * np.outer(ones, ones) / (ones @ ones)
        spectrum, rotation = dense_top(centring * weights @ centring)
        spectrum[np.abs(spectrum) < 1e-12 * np.abs(weights).max()] = 0
        axes = times(vectors, rotation[:, : count + _SPARE_PAIRS])
        kept, columns = leading_axes(
            spectrum[: axes.shape[1]], axes, count, graph.hashes, self.seed
        )

        total = float(spectrum[spectrum > 0].sum())
        negative = 0.0
        if self.kind == "adjacency":
            negative = _negative_share(spectrum) if is_exact else self._estimate(matrix, graph)
        left_out = max(total - float(kept.sum()), 0) if is_exact else None
        return Coordinates(columns * np.sqrt(kept), kept, left_out, width, stopped, negative)

    def _bounded(self, graph: Graph) -> tuple[csr_array, float, Floats]:
        """Return a matrix of norm at most 1, its unit, and the eigenvectors known to be at 1."""
        if self.kind == "adjacency":
            return *bounded_adjacency(graph), np.empty((graph.n_nodes, 0))
        affinity, unit, masses = as_affinity(graph, self.laplacian)
        member = find_components(graph)
        known = np.zeros((graph.n_nodes, member.max() + 1))
        known[np.arange(graph.n_nodes), member] = np.sqrt(
            masses / np.bincount(member, masses)[member]
        )
        return affinity, unit, known

    def _top_pairs(
        self, matrix: csr_array, known: Floats, count: int, graph: Graph, context: Context
    ) -> tuple[Floats, Floats, str]:
        """Return the top eigenpairs, then Ritz pairs for the part of 1 that they miss.

        Centring leaves every other eigenvector as it is, and below these.
        """
        pairs = top_eigenpairs(
            matrix,
            count + _SPARE_PAIRS,
            known=known,
            hashes=graph.hashes,
            seed=self.seed,
            tolerance=TOLERANCE,
            context=context,
        )
        top = np.hstack([known, pairs.vectors], dtype=pairs.vectors.dtype)
        values, vectors = ritz_pairs(matrix, np.ones(graph.n_nodes), top)
        values = np.concatenate([np.ones(known.shape[1]), pairs.values, values])
        return values, np.hstack([top, vectors], dtype=top.dtype), pairs.stopped

    def _estimate(self, matrix: csr_array, graph: Graph) -> float:
        """Estimate the negative share from how a random centred vector sees the spectrum."""
        probe = np.sign(keyed_noise(graph.hashes, 1, self.seed, "probe")[:, 0], dtype=np.float64)
        constant = np.full((graph.n_nodes, 1), graph.n_nodes**-0.5)
        values, vectors = ritz_pairs(matrix, probe, constant)
        return _negative_share(values * (probe @ vectors) ** 2)


def bounded_adjacency(graph: Graph) -> tuple[csr_array, float]:
    """Return A / u and u, a bound on its norm: the largest row sum of D^-½ A D^½."""
    roots = np.sqrt(graph.degrees)
    unit = float(np.max(graph.adjacency @ roots / np.where(roots > 0, roots, 1)))
    return graph.adjacency / unit, unit


def _negative_share(values: Floats) -> float:
    return float(np.abs(values[values < 0]).sum() / (np.abs(values).sum() or 1))
