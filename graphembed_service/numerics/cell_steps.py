"""Factorises GraRep's log targets for steps whose Pᵏ is too full to hold.

The columns of a cell's nodes are merged before the logarithm, and the merged column counts
once for each of them. One walk from a batch of cells serves every step.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, slices
from graphembed_service.numerics.blocks import map_rows, mix
from graphembed_service.numerics.cells import CellBatch, deal_cells
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.step_factors import StepFactors, singular_values
from graphembed_service.numerics.streaming_svd import StreamingSVD

_COLUMNS_PER_BATCH = 128
# Steps that do not fit in this together walk again, which changes the time but not the result.
_BYTES_PER_ROUND = 1_600_000_000


class CellSteps:
    """The matrices max(log(n Pᵏ[i, j] / Γ_j), 0), where Γ_j is the sum of column j of Pᵏ."""

    def __init__(
        self, transitions: csr_array, cells: Integers, progress: Callable[[float], None]
    ) -> None:
        self._transitions, self._cells, self._progress = transitions, cells, progress
        self._batches = deal_cells(cells, _COLUMNS_PER_BATCH)
        self._forward = SparseOperator(transitions)

    def factorize(
        self, ranks: dict[int, int], hashes: Hashes, seed: int, *, both: bool
    ) -> Iterator[StepFactors]:
        """Yield the factors of each step in `ranks`, which lists them in rising order."""
        per_step = 4 * len(hashes) * (2 * max(ranks.values()) + _COLUMNS_PER_BATCH)
        steps, at_once = list(ranks), max(1, _BYTES_PER_ROUND // per_step)
        for run in slices(len(steps), at_once):
            chosen = {step: ranks[step] for step in steps[run]}
            arrivals = _powers_of_ones(self._transitions.T, list(chosen))
            sources = self._sources(chosen, arrivals, hashes, seed)
            targets = self._targets(sources, arrivals) if both else {}
            for step, (source, loss) in sources.items():
                yield StepFactors(source, targets.get(step), loss, "solved on cells")

    def _sources(
        self, ranks: dict[int, int], arrivals: dict[int, Floats], hashes: Hashes, seed: int
    ) -> dict[int, tuple[Floats, float]]:
        size = len(hashes)
        svds = {step: StreamingSVD(size, rank, _COLUMNS_PER_BATCH) for step, rank in ranks.items()}
        scales = {step: _ratio(size, self._by_cell(sums)) for step, sums in arrivals.items()}
        weights = {step: np.sqrt(self._by_cell(sums > 0)) for step, sums in arrivals.items()}
        for batch, step, block in self._walk(self._forward, list(ranks)):
            scale, weight = scales[step][batch.cells], weights[step][batch.cells].astype(np.float32)
            _write_columns(block, scale, weight, svds[step].next_columns(batch.width))
            svds[step].absorb()
        return {step: svds.pop(step).left_factor(hashes, seed) for step in ranks}

    def _targets(
        self, sources: dict[int, tuple[Floats, float]], arrivals: dict[int, Floats]
    ) -> dict[int, Floats]:
        """Return V √Σ = Xᵀ U / √Σ, now merging rows, so that each node has a column of its own."""
        size, steps = len(self._cells), list(sources)
        membership = csr_array((np.ones(size, np.float32), (self._cells, np.arange(size))))
        sums = {
            step: mix(membership, left) / singular_values(left)
            for step, (left, _) in sources.items()
        }
        survivals = _powers_of_ones(self._transitions, steps)
        shares = {step: _ratio(1, self._by_cell(survivals[step] > 0)) for step in steps}
        scales = {step: _ratio(size, arrivals[step])[:, None] for step in steps}
        targets = {step: np.zeros_like(sources[step][0]) for step in steps}
        for batch, step, block in self._walk(self._backward, steps):
            _add_product(
                targets[step],
                block,
                scales[step],
                shares[step][batch.cells],
                sums[step][batch.cells],
            )
        return targets

    def _walk(
        self, operator: SparseOperator, steps: list[int]
    ) -> Iterator[tuple[CellBatch, int, Floats]]:
        """Yield the operator's powers times each batch's marks."""
        memory = new_block(operator.n_rows, _COLUMNS_PER_BATCH)
        for batch in self._batches:
            block = batch.mark(memory[:, : batch.width])
            for step, stride in zip(steps, np.diff(steps, prepend=0), strict=True):
                yield batch, step, operator.recur(block, [(1, 0, 0)] * stride, out=block)
            self._progress(len(steps) / len(self._batches))

    @cached_property
    def _backward(self) -> SparseOperator:
        return SparseOperator(self._transitions.T.tocsr())

    def _by_cell(self, values: np.ndarray) -> Floats:
        return np.asarray(np.bincount(self._cells, values), np.float64)


def _powers_of_ones(matrix: csr_array, steps: list[int]) -> dict[int, Floats]:
    vector, powers = np.ones(matrix.shape[0]), {}
    for step in range(1, steps[-1] + 1):
        vector = matrix @ vector
        if step in steps:
            powers[step] = vector
    return powers


def _ratio(numerator: float, denominators: Floats) -> Floats:
    """Stay within float32. What a denominator near 0 would divide is near 0 too."""
    return (numerator / np.maximum(denominators, 1e-25)).astype(np.float32)


def _log_above_one(ratios: Floats) -> Floats:
    return np.log(np.maximum(ratios, 1, out=ratios), out=ratios)


def _write_columns(block: Floats, scales: Floats, weights: Floats, out: Floats) -> None:
    map_rows(lambda rows: _log_above_one(block[rows] * scales) * weights, out)


def _add_product(
    total: Floats, block: Floats, scales: Floats, shares: Floats, small: Floats
) -> None:
    map_rows(
        lambda rows: total[rows] + _log_above_one(block[rows] * shares * scales[rows]) @ small,
        total,
    )
