"""A sparse matrix times a tall dense block, on all cores."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats
from graphembed_service.numerics import threads
from graphembed_service.numerics.row_kernel import PANEL_WIDTH, combine_rows

Step = tuple[float, float, float]
"""The factors (a, b, c) in: next = a M current + b current + c previous."""

# Less work than this is done sooner than a sleeping thread wakes.
_ENTRIES_PER_PIECE = 100_000
# Up to here each thread's own panels fit in the cache, and threads need not meet at each step.
_ROWS_FOR_OWN_PANELS = 150_000


class SparseOperator:
    """A CSR matrix M, applied to a block one panel of columns at a time."""

    def __init__(self, matrix: csr_array, dtype: DTypeLike = np.float32) -> None:
        self.dtype = np.dtype(dtype)
        self.n_rows: int = matrix.shape[0]
        # Fixed index types, so that one compiled loop serves every matrix.
        self._arrays = (
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(self.dtype, copy=False),
        )
        # Rows are split by their entries, so that hubs do not leave a thread with all the work.
        work = self._arrays[0] + 2 * np.arange(self.n_rows + 1)
        n_pieces = int(np.clip(work[-1] // _ENTRIES_PER_PIECE, 1, 8 * threads.THREADS))
        bounds = np.searchsorted(work, np.linspace(0, work[-1], n_pieces + 1))
        self._row_ranges = list(pairwise(bounds.tolist()))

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

    def _combine(self, step: Step, x: Floats, y: Floats, out: Floats) -> None:
        a, b, c = map(float, step)
        threads.parallel_map(
            lambda rows: combine_rows(*self._arrays, *rows, x, y, out, a, b, c), self._row_ranges
        )

    def _map_panels(
        self, run: Callable[[Floats], Floats], block: Floats, out: Floats | None
    ) -> Floats:
        result = np.empty(block.shape, self.dtype) if out is None else out

        def run_columns(columns: slice) -> None:
            width = columns.stop - columns.start
            panel = self._new_panel()
            panel[:, :width] = block[:, columns]
            result[:, columns] = run(panel)[:, :width]

        panels = threads.slices(block.shape[1], PANEL_WIDTH)
        # Whole rounds of panels go one to a thread; the rest share their rows among threads.
        shared = (
            len(panels) % threads.THREADS if self.n_rows <= _ROWS_FOR_OWN_PANELS else len(panels)
        )
        threads.parallel_map(run_columns, panels[shared:])
        for columns in panels[:shared]:
            run_columns(columns)
        return result

    def _new_panel(self) -> Floats:
        """Return zeros whose rows start on cache lines: a row across one more line costs more."""
        size = self.n_rows * PANEL_WIDTH
        memory = np.zeros(size + 16, self.dtype)
        skip = -memory.ctypes.data % 64 // self.dtype.itemsize
        return memory[skip : skip + size].reshape(self.n_rows, PANEL_WIDTH)
