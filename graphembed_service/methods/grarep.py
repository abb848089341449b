"""GraRep."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, groupby, pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Fit, Theory
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.methods.base import ComponentwiseMethod
from graphembed_service.methods.placement import largest_stays
from graphembed_service.numerics.blocks import change_columns, row_norms, unit_rows
from graphembed_service.numerics.cell_steps import CellSteps
from graphembed_service.numerics.cells import assign_cells
from graphembed_service.numerics.gaps import fill_gaps
from graphembed_service.numerics.linear_map import Product
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.sparse import ending_transitions
from graphembed_service.numerics.step_factors import (
    StepFactors,
    factorize_dense,
    factorize_products,
)

# A power of P is formed while that takes no more terms than this. Then cells are quicker.
_TERMS_PER_NODE, _MOST_TERMS = 100, 30_000_000
# A vector this much shorter than is typical holds little but rounding.
_FAINT = 1e-5


class GraRep(ComponentwiseMethod):
    """Factorise the matrix of each walk length, and join the factors (Cao, Lu and Xu, 2015).

    For k = 1 to `order`, X[i, j] = max(log(Pᵏ[i, j] / Σ_t Pᵏ[t, j]) - log β, 0) with β = 1/n,
    and step k's part of the vectors is U √Σ from the SVD of X. A directed graph keeps V √Σ too:
    all steps' source parts come first, then all steps' target parts.

    >>> cycle = np.roll(np.eye(3), 1, axis=1)
    >>> source, target = np.hsplit(GraRep(order=1, dimensions=6).fit_transform(cycle), 2)
    >>> np.allclose(source @ target.T, np.log(3) * cycle, atol=1e-6)
    True
    """

    name: ClassVar = "grarep"
    theory: ClassVar = Theory(
        similarity="for each k, log of how much likelier than others i is to reach j in k steps",
        decoder="for each k, source part of z_i times target part of z_j",
        loss="share of a step's squared norm that its factors leave out, averaged over the steps",
    )

    order: int = Field(default=4, ge=1, le=100)
    """The longest walk. The steps share `dimensions` evenly, and the first ones get the rest."""

    target: Literal["log", "transition"] = "log"
    """`log` is the paper's matrix; `transition` is Pᵏ itself."""

    columns: int = Field(default=1024, ge=1)
    """A component of up to this many nodes is solved exactly. A larger one is cut into this many
    cells for the `log` steps that are not sparse, or 16 for each of a step's dimensions if more."""

    tolerance: float = Field(default=0.01, gt=0, lt=1)
    """A step that is iterated stops when a pass explains less than this share more of it."""

    def works_by_rows(self) -> bool:
        return True

    def follows_direction(self) -> bool:
        # One number cannot be cut into halves.
        return self.dimensions > 1

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        size, widest = graph.n_nodes, self._ranks(graph.directed)[0]
        needed = 4 * size * (3 * self.dimensions + 3 * widest + 400)
        needed += 50 * min(size, self.columns) ** 2
        require_memory(needed, f"grarep on {size:,} nodes", "Lower the dimensions or the columns.")
        fit = super().embed_graph(graph, context)
        sizes = np.bincount(self.pieces(graph)).tolist()
        if len(sizes) > 1 and not largest_stays(sizes):
            return fit
        ends = pairwise([0, *accumulate(self._ranks(graph.directed))])
        return replace(fit, blocks=tuple(slice(*pair) for pair in ends))

    def embed_component(self, graph: Graph, context: Context) -> Fit:
        ranks = self._ranks(graph.directed)
        vectors = new_block(graph.n_nodes, (1 + graph.directed) * sum(ranks))
        start, losses, solvers = 0, [], []
        for rank, step in zip(ranks, _Steps(self, graph, ranks, context).solve(), strict=True):
            for at, part in ((start, step.source), (sum(ranks) + start, step.target)):
                if part is not None:
                    vectors[:, at : at + part.shape[1]] = part
            start += rank
            losses.append(step.loss)
            solvers.append(step.solver)
        _cover(vectors, graph, context)
        return Fit(vectors, float(np.mean(losses)), _describe(solvers), halves=graph.directed)

    def arrange(self, fits: list[Fit], hashes: Hashes) -> Floats:
        # No step has more columns than the component has nodes. Turning only those is quicker,
        # and leaves an axis for the offset.
        ranks = self._ranks(fits[0].halves)
        depths = np.tile(np.concatenate([np.arange(rank) for rank in ranks]), 1 + fits[0].halves)
        packed = [
            replace(fit, vectors=fit.vectors[:, depths < len(fit.vectors)])
            if 1 < len(fit.vectors) < ranks[0] and (position or len(fit.vectors) <= 50)
            else fit
            for position, fit in enumerate(fits)
        ]
        return super().arrange(packed, hashes)

    def _ranks(self, directed: bool) -> list[int]:
        """Return each step's number of columns in a half, for the steps that have any."""
        length = self.dimensions // 2 if directed else self.dimensions
        each, spare = divmod(length, self.order)
        return [each + (step < spare) for step in range(min(self.order, length))]


def log_target(power: Floats) -> Floats:
    """Return the paper's matrix for a dense Pᵏ.

    >>> path = np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    >>> np.exp(log_target(path)).round(6)
    array([[1. , 1.5, 1. ],
           [3. , 1. , 3. ],
           [1. , 1.5, 1. ]])
    """
    return _shifted_log(power, power.sum(axis=0), len(power))


def _shifted_log(chances: Floats, column_sums: Floats, size: int) -> Floats:
    return np.log(np.maximum(chances / np.where(column_sums > 0, column_sums, 1) * size, 1))


@dataclass
class _Steps:
    """Picks the cheapest way to factorise each step of one component."""

    method: GraRep
    graph: Graph
    ranks: list[int]
    context: Context
    done: float = 0

    def solve(self) -> Iterator[StepFactors]:
        if self.graph.n_nodes <= self.method.columns:
            return self._dense()
        return self._logarithms() if self.method.target == "log" else self._transitions()

    @cached_property
    def walk(self) -> csr_array:
        return ending_transitions(self.graph.adjacency)

    def _dense(self) -> Iterator[StepFactors]:
        graph, power = self.graph, np.eye(self.graph.n_nodes)
        for rank in self.ranks:
            power = self.walk @ power
            matrix = log_target(power) if self.method.target == "log" else power
            yield factorize_dense(matrix, rank, graph.hashes, self.method.seed, both=graph.directed)
            self._advance(1)

    def _transitions(self) -> Iterator[StepFactors]:
        operators = SparseOperator(self.walk), SparseOperator(self.walk.T.tocsr())
        for step, rank in enumerate(self.ranks, start=1):
            yield self._iterate(*operators, step, rank)

    def _logarithms(self) -> Iterator[StepFactors]:
        graph, waiting = self.graph, dict(enumerate(self.ranks, start=1))
        for step, power in zip(list(waiting), self._sparse_powers(), strict=False):
            logs = _shifted_log(power.data, power.sum(axis=0)[power.indices], graph.n_nodes)
            matrix = csr_array((logs.astype(np.float32), power.indices, power.indptr), power.shape)
            operators = SparseOperator(matrix), SparseOperator(matrix.T.tocsr())
            yield self._iterate(*operators, 1, waiting.pop(step))
        if waiting:
            count = max(self.method.columns, min(16 * self.ranks[0], 2 * MOST_DIMENSIONS))
            cells = assign_cells(
                graph.undirected().adjacency, graph.hashes, count, self.method.seed
            )
            steps = CellSteps(
                self.walk, cells, lambda work: self._advance(work / (1 + graph.directed))
            )
            yield from steps.factorize(waiting, graph.hashes, self.method.seed, both=graph.directed)

    def _sparse_powers(self) -> Iterator[csr_array]:
        power, counts = self.walk, np.diff(self.walk.indptr)
        yield power
        most = min(_TERMS_PER_NODE * self.graph.n_nodes, _MOST_TERMS)
        while counts[power.indices].sum(dtype=np.int64) <= most:
            power = power @ self.walk
            yield power

    def _iterate(
        self, forward: SparseOperator, backward: SparseOperator, power: int, rank: int
    ) -> StepFactors:
        def product(operator: SparseOperator) -> Product:
            return lambda block: operator.recur(block, [(1, 0, 0)] * power, out=block)

        factors = factorize_products(
            product(forward),
            product(backward),
            rank,
            self.graph.hashes,
            self.method.seed,
            both=self.graph.directed,
            tolerance=self.method.tolerance,
            progress=partial(self._advance, 0),
        )
        self._advance(1)
        return factors

    def _advance(self, steps: float) -> None:
        self.done += steps
        self.context.progress(min(self.done, len(self.ranks)), len(self.ranks))


def _cover(vectors: Floats, graph: Graph, context: Context) -> None:
    """Point the nodes that the leading singular vectors miss the way that their neighbours do.

    They stay faint, so their cosines gain a meaning and no decoded product changes.
    """
    norms = row_norms(vectors)
    floor = _FAINT * np.sqrt(np.mean(norms**2))
    if (missed := norms < floor).any():
        directions = unit_rows(vectors)
        change_columns(partial(fill_gaps, graph.undirected().adjacency, known=~missed), directions)
        vectors[missed] = floor * unit_rows(directions[missed])
        context.note(
            "Nodes that grarep's dimensions do not reach take their neighbours' direction."
        )


def _describe(solvers: list[str]) -> str:
    """Name each run of steps that were solved in one way.

    >>> _describe(["iterated", "on cells", "on cells"])
    'step 1 iterated; steps 2-3 on cells'
    """
    if len(set(solvers)) == 1:
        return solvers[0]
    parts, last = [], 0
    for solver, run in groupby(solvers):
        first, last = last + 1, last + len(list(run))
        parts.append(f"step {last} {solver}" if first == last else f"steps {first}-{last} {solver}")
    return "; ".join(parts)
