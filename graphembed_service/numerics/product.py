"""A sparse matrix times a tall dense block."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, slices
from graphembed_service.numerics import threads
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.numerics.panel_product import LocalProduct, PartitionedProduct, Step
from graphembed_service.numerics.row_kernel import PANEL_WIDTH
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.team import team_for

# Up to here each thread's own panels fit in the cache, and threads need not meet at each step.
_ROWS_FOR_OWN_PANELS = 150_000


class SparseOperator:
    """A square CSR matrix M, applied to a block one panel of columns at a time."""

    def __init__(self, matrix: csr_array, dtype: DTypeLike = np.float32) -> None:
        self.dtype = np.dtype(dtype)
        self.n_rows: int = matrix.shape[0]
        team = team_for(self.n_rows)
        product = (
            PartitionedProduct(matrix, self.dtype, team)
            if team
            else LocalProduct(matrix, self.dtype)
        )
        self._new_panel, self._combine = product.new_panel, product.combine
        self._has_own_panels = not team and self.n_rows <= _ROWS_FOR_OWN_PANELS

    def multiply(self, block: Floats, out: Floats | None = None) -> Floats:
        """Return M times the block. Here and below, `out` may be the block itself."""
        return self.recur(block, [(1, 0, 0)], out)

    def recur(self, block: Floats, steps: Sequence[Step], out: Floats | None = None) -> Floats:
        """Run a three-term recurrence from the block and return its last term."""

        def run(current: Floats) -> Floats:
            previous = self._new_panel()
            for step in steps:
                self._combine(step, current, previous, out=previous)
                previous, current = current, previous
            return current

        return self._map_panels(run, block, out)

    def power_sum(
        self, block: Floats, weights: Sequence[float], out: Floats | None = None
    ) -> Floats:
        """Return the sum of `weights[k]` Mᵏ times the block, from k = 0, by Horner's rule."""

        def run(start: Floats) -> Floats:
            total, spare = self._new_panel(), self._new_panel()
            np.multiply(start, weights[-1], out=total)
            for weight in reversed(weights[:-1]):
                self._combine((1, 0, weight), total, start, out=spare)
                total, spare = spare, total
            return total

        return self._map_panels(run, block, out)

    def _map_panels(
        self, run: Callable[[Floats], Floats], block: Floats, out: Floats | None
    ) -> Floats:
        result = new_block(len(block), block.shape[1], self.dtype) if out is None else out

        def run_columns(columns: slice) -> None:
            width = columns.stop - columns.start
            panel = self._new_panel()
            self._copy(block[:, columns], panel[:, :width])
            self._copy(run(panel)[:, :width], result[:, columns])

        panels = slices(block.shape[1], PANEL_WIDTH)
        # Whole rounds of panels go one to a thread; the rest share their rows among threads.
        shared = len(panels) % threads.THREADS if self._has_own_panels else len(panels)
        threads.parallel_map(run_columns, panels[shared:])
        for columns in panels[:shared]:
            run_columns(columns)
        return result

    def _copy(self, source: Floats, out: Floats) -> None:
        if self._has_own_panels:
            out[:] = source
        else:
            map_rows(source.__getitem__, out)
