"""Laplacian eigenmaps."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit, Theory
from graphembed_service.core.graph import Graph
from graphembed_service.methods.base import ComponentwiseMethod
from graphembed_service.methods.extensions import Extension, Nystrom
from graphembed_service.methods.similarities import SimilarityMethod
from graphembed_service.numerics.eigensolver import top_eigenpairs
from graphembed_service.numerics.linear_map import ImplicitMap, SparseMap


class LaplacianEigenmaps(SimilarityMethod, ComponentwiseMethod):
    """Place strongly linked nodes close together (Belkin and Niyogi, 2003).

    The coordinates are the eigenvectors of L z = λ D z with the smallest λ after the zero.
    L = D - S and D holds the row sums of S. The loss sees only the symmetric part of S.

    >>> path = np.eye(3, k=1) + np.eye(3, k=-1)
    >>> method = LaplacianEigenmaps(dimensions=1).fit(path)
    >>> abs(method.embedding_).round(2).ravel(), round(method.loss_, 6)
    (array([0.71, 0.  , 0.71], dtype=float32), 1.0)
    """

    name: ClassVar = "laplacian-eigenmaps"
    theory: ClassVar = Theory(
        similarity="S[i, j]: the edge weight, or the chosen similarity",
        decoder="|z_i - z_j|^2",
        loss="sum over pairs of S[i, j] |z_i - z_j|^2, with Z'DZ = I and Z'D1 = 0",
    )

    laplacian: Literal["normalized", "unnormalized"] = "normalized"
    """`unnormalized` solves L z = λ z, with Z'Z = I. Hubs make that much slower."""

    tolerance: float = Field(default=5e-4, gt=0, lt=1)
    """Largest residual accepted for an eigenpair, as a share of the largest λ returned."""

    def extension(self) -> Extension:
        # On a tree, many an eigenvalue is 1, and neighbours then say nothing of that axis.
        return Nystrom(guard=0.1)

    def works_by_rows(self) -> bool:
        return self.similarity == "adjacency"

    def embed_component(self, graph: Graph, context: Context) -> Fit:
        similarity = self.similarity_matrix(graph, context)
        if isinstance(similarity, ImplicitMap):
            similarity = similarity.symmetric_part()
        degrees = similarity.row_sums()
        # The Laplacian's bottom eigenvectors are the affinity's top ones, which a solver
        # reaches by products alone, with no factorisation to store.
        if self.laplacian == "normalized":
            unit, masses = 1.0, degrees
            affinity = similarity.scaled(masses**-0.5, masses**-0.5)
        else:
            unit, masses = float(degrees.max()), np.ones(graph.n_nodes)
            shrink = masses * unit**-0.5
            affinity = similarity.scaled(shrink, shrink).plus_diagonal(1 - degrees / unit)
        count, guess = min(self.dimensions, graph.n_nodes - 1), None
        if last := graph.last_solution(count):
            guess = last[0] * np.sqrt(masses, dtype=np.float32)[:, None]
        pairs = top_eigenpairs(
            affinity.matrix if isinstance(affinity, SparseMap) else affinity,
            count,
            # This one would give every node the same coordinate.
            known=np.sqrt(masses / masses.sum())[:, None],
            hashes=graph.hashes,
            seed=self.seed,
            tolerance=self.tolerance,
            context=context,
            guess=guess,
        )
        coordinates = pairs.vectors * (masses**-0.5).astype(pairs.vectors.dtype)[:, None]
        return Fit(coordinates, unit * float(np.sum(1 - pairs.values)), pairs.stopped)
