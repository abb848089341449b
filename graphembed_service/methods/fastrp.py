"""Fast random projection."""

from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit, Theory
from graphembed_service.core.graph import Graph
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.numerics.blocks import add_unit_rows
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import transitions


class FastRP(EmbeddingMethod):
    """Average random vectors over each node's surroundings (Chen et al., 2019).

    Z is the sum over k of `step_weights[k - 1]` times Pᵏ R with its rows scaled to length 1.
    A node's row of R comes from its key, so a small change to the graph moves few vectors, and
    components need no placing: they share no row of R. A directed graph gets the sum of an
    embedding along its edges and an independent one against them.

    >>> FastRP(dimensions=8).fit_transform(np.ones((3, 3))).shape
    (3, 8)
    """

    name: ClassVar = "fastrp"
    theory: ClassVar = Theory(
        similarity="overlap of the nodes' k-step walk distributions",
        decoder="cosine of z_i and z_j",
        loss="none: a random projection keeps cosines in expectation",
    )
    keeps_its_axes: ClassVar = True

    step_weights: list[NonNegativeFloat] = Field(default=[0, 1, 1, 1], min_length=1, max_length=50)
    """The weights of walks of 1, 2, ... steps."""

    @field_validator("step_weights")
    @classmethod
    def _some_step_counts(cls, weights: list[float]) -> list[float]:
        if not any(weights):
            raise ValueError("at least one must be above 0")
        return weights

    def works_by_rows(self) -> bool:
        return True

    def follows_direction(self) -> bool:
        return True

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        vectors = self._project(graph.adjacency, graph, "projection", context)
        if graph.directed:
            vectors += self._project(graph.adjacency.T.tocsr(), graph, "reverse", context)
        return Fit(vectors, None, "closed form")

    def _project(
        self, adjacency: csr_array, graph: Graph, purpose: str, context: Context
    ) -> Floats:
        walk = SparseOperator(transitions(adjacency))
        block = keyed_noise(graph.hashes, self.dimensions, self.seed, purpose)
        total = np.zeros_like(block)
        for step, weight in enumerate(self.step_weights, start=1):
            walk.multiply(block, out=block)
            if weight:
                add_unit_rows(block, weight, total)
            context.progress(step, len(self.step_weights))
        return total
