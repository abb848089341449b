"""The route for long, thin graphs, whose top eigenvalues lie too close for products to part."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from graphembed_service.core.arrays import Floats, slices
from graphembed_service.numerics.panel_product import Step
from graphembed_service.numerics.shards import gathered
from graphembed_service.numerics.threads import parallel_map


class ShiftInverted:
    """The operator 2s (I - S + sI)⁻¹ - I for a shift s.

    It has the eigenvectors of S, in the same order and with eigenvalues in [-1, 1] again, but
    those within about s of the top are spread over that whole range.
    """

    def __init__(self, matrix: csr_array, shift: float) -> None:
        self.shift = shift
        shifted = (1 + shift) * eye_array(matrix.shape[0]) - matrix
        # Minimum degree gives half the fill, but takes time quadratic in the largest degree.
        has_hub = np.diff(matrix.indptr).max() > 20_000
        # Positive definite, so no pivoting is needed to spoil the symmetric ordering.
        self._factors = splu(
            shifted.tocsc(),
            permc_spec="COLAMD" if has_hub else "MMD_AT_PLUS_A",
            relax=1,  # Merged supernodes are mostly zeros on trees.
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def spread(self, value: float) -> float:
        """Return this operator's eigenvalue for an eigenvalue of S."""
        return 2 * self.shift / (max(1 - value, 0) + self.shift) - 1

    def recur(self, block: Floats, steps: Sequence[Step], out: Floats) -> Floats:
        def run(columns: slice) -> None:
            current = np.asfortranarray(gathered(block[:, columns]))
            previous = np.zeros_like(current)
            for a, b, c in steps:
                following = 2 * a * self.shift * self._factors.solve(current)
                following += (b - a) * current + c * previous
                previous, current = current, following
            out[: len(out), columns] = current

        parallel_map(run, slices(block.shape[1], 8))
        return out


def separator_size(matrix: csr_array) -> int:
    """Bound how many nodes must go to split a connected graph; its factors grow as the square."""
    position = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    spans = np.abs(np.repeat(position, np.diff(matrix.indptr)) - position[matrix.indices])
    # A tree has a wide band, but falls apart without any one node.
    cycles = np.count_nonzero(spans) // 2 - matrix.shape[0] + 1
    return int(min(spans.max(), max(cycles, 0) + 1))
