"""Graph factorization."""

from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import block_array, csr_array

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Fit, Geometry, Theory
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.core.weights import GREATEST_WEIGHT, LEAST_WEIGHT
from graphembed_service.methods.extensions import Extension, Nystrom
from graphembed_service.methods.product_placement import embed_apart
from graphembed_service.methods.similarities import OF_NEIGHBOURS, OF_WALKS, SimilarityMethod
from graphembed_service.numerics.edge_fit import EdgeProblem
from graphembed_service.numerics.lanczos import Lanczos, basis_width
from graphembed_service.numerics.linear_map import ImplicitMap, LinearMap, SparseMap, entries_at
from graphembed_service.numerics.low_rank import Factors, symmetric_factors, two_factors, two_sides
from graphembed_service.numerics.sparse import without_loops


class GraphFactorization(SimilarityMethod):
    """Make inner products match a similarity (Ahmed et al., 2013; Ou et al., 2016).

    A symmetric S is fitted by ZZᵀ, and any other by a source half times a target half. In a
    bipartite graph only pairs across the sides count: one side holds the source factor and the
    other the target factor, both at full length.

    >>> bought = np.array([[2.0, 1, 0], [0, 1, 3]])
    >>> graph = np.block([[np.zeros((2, 2)), bought], [bought.T, np.zeros((3, 3))]])
    >>> vectors = GraphFactorization(dimensions=2).fit_transform(graph)
    >>> np.allclose(vectors[:2] @ vectors[2:].T, bought, atol=1e-6)
    True
    """

    name: ClassVar = "factorization"
    theory: ClassVar = Theory(
        similarity="S[i, j]: the edge weight, or the chosen similarity",
        decoder="z_i . z_j, or the source half of z_i times the target half of z_j",
        loss="sum of (S[i, j] - z_i . z_j)^2, over all pairs, or over edges with a ridge term",
    )
    geometry: ClassVar = Geometry.INNER_PRODUCT

    dimensions: int = Field(default=64, ge=1, le=MOST_DIMENSIONS)
    """Length of each vector. Too many learn the known edges by heart and predict no new ones."""

    loss: Literal["all", "edges"] = "all"
    """`all` takes a missing edge as 0, so it predicts which edges will appear. `edges` takes it
    as unknown, so it predicts what an edge would weigh, such as a rating."""

    degree_power: float = Field(default=0.25, ge=0, le=0.5)
    """For `all`: each error is divided by both nodes' degrees in S to this power, so that hubs
    do not take all the dimensions. With 0 every pair counts the same."""

    ridge: float | None = Field(default=None, gt=0)
    """For `edges`: the weight of Σ |z_i|² in the loss. If unset, a quarter of the mean value on
    an edge times the root of the mean number of neighbours."""

    tolerance: float | None = Field(default=None, gt=0, lt=1)
    """For `all`: the largest residual of an eigenpair as a share of its eigenvalue, 0.03 if unset.
    For `edges`: stop when a pass lowers the loss by less than this share, 1e-7 if unset."""

    max_passes: int = Field(default=1000, ge=1)
    """For `edges`: stop after this many passes in any case, with a note."""

    @model_validator(mode="after")
    def _ridge_has_an_effect(self) -> Self:
        if self.ridge is not None and self.loss != "edges":
            raise ValueError("ridge has no effect unless loss is 'edges'")
        return self

    @property
    def _tolerance(self) -> float:
        return self.tolerance or (0.03 if self.loss == "all" else 1e-7)

    def follows_direction(self) -> bool:
        # One number cannot be cut into halves.
        return self.dimensions > 1 and self.similarity not in OF_NEIGHBOURS

    def extension(self) -> Extension:
        return Nystrom(summed=self.loss == "all", guard=1e-3)

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        halves = self.dimensions > 1 and (graph.directed or self.similarity in OF_WALKS)
        width, size = self.dimensions // (1 + halves), graph.n_nodes
        columns = min(basis_width(width), size) + 6 * min(self.dimensions, size) + 128
        if self.loss == "edges":
            columns = 8 * min(self.dimensions, size) + 128
        require_memory(
            4 * size * columns + 40 * graph.adjacency.nnz,
            f"factorization on {size:,} nodes",
            "Lower the dimensions.",
        )
        if (
            self.loss == "edges"
            and self.similarity == "adjacency"
            and not np.ptp(graph.adjacency.data)
        ):
            context.note(
                "All edges weigh the same, which loss = 'edges' fits with nearly equal vectors. "
                "Name a weight, or use loss = 'all'."
            )
        return embed_apart(graph, partial(self._solve, halves), width, halves, self.seed, context)

    def _solve(self, halves: bool, rank: int, graph: Graph, context: Context) -> Fit:
        similarity = self.similarity_matrix(graph, context)
        if isinstance(similarity, ImplicitMap) and not halves:
            similarity = similarity.symmetric_part()
        if self.loss == "edges":
            return self._fit_edges(similarity, halves, rank, graph, context)
        solver = Lanczos(self.seed, self._tolerance, context.progress)
        if halves:
            factors = self._factorize(similarity, rank, solver, graph.hashes, graph.hashes)
            vectors = np.hstack([factors.source, factors.target])
        elif self.similarity == "adjacency" and (side := two_sides(graph.adjacency)) is not None:
            across = SparseMap(graph.adjacency[side][:, ~side])
            factors = self._factorize(across, rank, solver, graph.hashes[side], graph.hashes[~side])
            vectors = np.empty((graph.n_nodes, factors.source.shape[1]), np.float32)
            vectors[side], vectors[~side] = factors.source, factors.target
        else:
            factors = self._factorize(similarity, rank, solver, graph.hashes)
            vectors = factors.source
        if not vectors.size:
            vectors = np.zeros((graph.n_nodes, 1 + halves), np.float32)
        return Fit(vectors, factors.loss, factors.stopped, halves)

    def _factorize(
        self,
        matrix: LinearMap,
        rank: int,
        solver: Lanczos,
        hashes: Hashes,
        column_hashes: Hashes | None = None,
    ) -> Factors:
        """Factorise D^-p S D^-p and put the degrees back. With one set of hashes, as ZZᵀ."""
        out = matrix.row_sums()
        into = out if column_hashes is None else matrix.column_sums()
        # In this unit the matrix's norm is near 1, which keeps its square within float32.
        unit = _check_range(float(max(out.max(), into.max()))) or 1.0
        rows, columns = (
            np.where(sums > 0, sums / unit, 1) ** self.degree_power * unit**0.5
            for sums in (out, into)
        )
        scaled = matrix.scaled(1 / rows, 1 / columns)
        if column_hashes is None:
            factors = symmetric_factors(scaled, rank, hashes, solver)
            source = target = _scale_rows(factors.source, rows)
        else:
            factors = two_factors(scaled, rank, hashes, column_hashes, solver)
            source, target = _scale_rows(factors.source, rows), _scale_rows(factors.target, columns)
        loss = factors.loss * unit ** (2 - 4 * self.degree_power)
        return Factors(source, target, loss, factors.stopped)

    def _fit_edges(
        self, similarity: LinearMap, halves: bool, rank: int, graph: Graph, context: Context
    ) -> Fit:
        values, hashes = self._on_edges(similarity, graph, context), graph.hashes
        if halves:  # A node's two halves are two nodes of a bipartite graph.
            values = block_array([[None, values], [values.T, None]], format="csr")
            hashes = np.append(hashes, ~hashes)
        unit = _check_range(values.data.mean()) or 1.0
        values.data /= unit
        ridge = self.ridge / unit if self.ridge else (values.nnz / len(hashes)) ** 0.5 / 4

        problem = EdgeProblem(values, self.max_passes, context.progress)
        rank, settings = min(rank, len(hashes)), (ridge, self._tolerance, hashes, self.seed)
        if last := graph.last_solution(self.dimensions // (1 + halves) * (1 + halves)):
            points = np.vstack(np.hsplit(last[0], 1 + halves), dtype=np.float64) / unit**0.5
            # Alignment may have spread them over more axes than this component has now.
            axes = np.linalg.eigh(points.T @ points)[1][:, -rank:]
            fit = problem.resume(points @ axes, *settings)
        else:
            fit = problem.solve(rank, *settings)
        stopped = f"the loss settled after {fit.passes} passes"
        if not fit.converged:
            stopped = f"reached the limit of {fit.passes} passes"
            context.note(f"factorization {stopped} while still improving. Raise max_passes.")
        vectors = np.hstack(np.vsplit(fit.vectors * unit**0.5, 1 + halves), dtype=np.float32)
        return Fit(vectors, fit.loss * unit**2, stopped, halves)

    def _on_edges(self, similarity: LinearMap, graph: Graph, context: Context) -> csr_array:
        """Return S at the edges between different nodes."""
        edges = without_loops(graph.adjacency)
        if self.similarity != "adjacency":
            edges.data = entries_at(similarity, edges, context.progress)
        return edges


def _scale_rows(block: Floats, factors: Floats) -> Floats:
    return (block * factors.astype(block.dtype)[:, None]).astype(np.float32, copy=False)


def _check_range(value: float) -> float:
    if value and not LEAST_WEIGHT / 1e3 < value < GREATEST_WEIGHT * 1e6:
        raise DataError(
            f"The similarities are of the size {value:.0e}, and vectors that give such products "
            "do not fit in float32. Rescale the weights."
        )
    return float(value)
