"""One step of a recurrence on one panel of columns: on this process's cores, or on a team."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.numerics import threads
from graphembed_service.numerics.row_kernel import PANEL_WIDTH, combine_rows
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.sparse import structure
from graphembed_service.numerics.team import Team

type Step = tuple[float, float, float]
"""The factors (a, b, c) in: next = a M current + b current + c previous."""

# Less work than this is done sooner than a sleeping thread wakes.
_ENTRIES_PER_PIECE = 100_000


class LocalProduct:
    def __init__(self, matrix: csr_array, dtype: np.dtype) -> None:
        self._dtype, (n_rows, self._n_columns) = dtype, matrix.shape
        self._arrays = (
            *structure(matrix),
            matrix.data.astype(dtype, copy=False),
        )
        # Rows are split by their entries, so that hubs do not leave a thread with all the work.
        work = self._arrays[0] + 2 * np.arange(n_rows + 1)
        n_pieces = int(np.clip(work[-1] // _ENTRIES_PER_PIECE, 1, 8 * threads.THREADS))
        bounds = np.searchsorted(work, np.linspace(0, work[-1], n_pieces + 1))
        self._row_ranges = list(pairwise(bounds.tolist()))

    def new_panel(self) -> Floats:
        """Return zeros whose rows start on cache lines: a row across one more line costs more."""
        size = self._n_columns * PANEL_WIDTH
        memory = np.zeros(size + 16, self._dtype)
        skip = -memory.ctypes.data % 64 // self._dtype.itemsize
        return memory[skip : skip + size].reshape(-1, PANEL_WIDTH)

    def combine(self, step: Step, x: Floats, y: Floats, out: Floats) -> None:
        """Set `out`, which may be `y`, to a M x + b x + c y."""
        a, b, c = map(float, step)
        threads.parallel_map(
            lambda rows: combine_rows(*self._arrays, *rows, x, y, out, a, b, c), self._row_ranges
        )


class PartitionedProduct:
    """Each worker keeps its rows of M, and fetches from the others the rows of x that they name."""

    def __init__(self, matrix: csr_array, dtype: np.dtype, team: Team) -> None:
        self._team, self._dtype, self._n_rows = team, dtype, matrix.shape[0]
        self._name = team.name_for(self)
        team.each(self._n_rows, lambda rows: partial(self._keep, matrix[rows].astype(dtype), rows))

    def new_panel(self) -> Floats:
        return new_block(self._n_rows, PANEL_WIDTH, self._dtype)

    def combine(self, step: Step, x: Floats, y: Floats, out: Floats) -> None:
        self._team.each(self._n_rows, lambda rows: partial(self._step, step, x, y, out, rows))

    def _keep(self, part: csr_array, rows: slice) -> None:
        """Number the worker's own rows first, and then the others that it needs."""
        size, is_needed = rows.stop - rows.start, np.zeros(self._n_rows, bool)
        is_needed[part.indices] = True
        is_needed[rows] = False
        others = np.flatnonzero(is_needed)
        places = np.zeros(self._n_rows, np.int32)
        places[rows], places[others] = np.arange(size), size + np.arange(len(others))
        local = csr_array(
            (part.data, places[part.indices], part.indptr), (size, size + len(others))
        )
        self._team.held[self._name] = LocalProduct(local, self._dtype), others

    def _step(self, step: Step, x: Floats, y: Floats, out: Floats, rows: slice) -> None:
        product: LocalProduct
        others: Integers
        product, others = self._team.held[self._name]
        needed, size = product.new_panel(), rows.stop - rows.start
        needed[:size] = x[rows]
        for run in slices(len(others), _ENTRIES_PER_PIECE):
            needed[size:][run] = x[others[run]]
        product.combine(step, needed, y[rows], out[rows])
