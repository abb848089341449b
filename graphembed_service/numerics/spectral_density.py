"""A histogram of eigenvalues from products alone, by the kernel polynomial method."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.row_kernel import PANEL_WIDTH

# Past this, memory traffic costs more than the last digits are worth.
_ENTRIES_IN_DOUBLE_PRECISION = 2_000_000


def chebyshev_moments(
    matrix: csr_array,
    starts: Integers,
    probes: list[Integers],
    steps: int,
    progress: Callable[[float], None],
) -> Floats:
    """Return the mean of T_k(S)[i, i] over each block's probes i, for k = 0 to 2 `steps`.

    S is symmetric and block diagonal, with eigenvalues in [-1, 1]. Blocks begin at `starts`, and
    probes count from there. No walk leaves its block, so one column serves a probe of each.
    """
    counts = np.array([len(nodes) for nodes in probes])
    rows = np.repeat(starts, counts) + np.concatenate(probes)
    panels, columns = np.divmod(np.concatenate([np.arange(count) for count in counts]), PANEL_WIDTH)
    small = matrix.nnz <= _ENTRIES_IN_DOUBLE_PRECISION
    operator = SparseOperator(matrix, np.float64 if small else np.float32)

    def products(left: Floats, right: Floats) -> Floats:
        return np.add.reduceat(np.einsum("ij,ij->i", left, right), starts, dtype=np.float64)

    sums = np.zeros((len(starts), 2 * steps + 1))
    sums[:, 0] = counts
    n_panels = int(panels.max()) + 1
    for panel in range(n_panels):
        previous, current, following = np.zeros((3, operator.n_rows, PANEL_WIDTH), operator.dtype)
        current[rows[panels == panel], columns[panels == panel]] = 1
        for step in range(1, steps + 1):
            operator.recur(current, [(min(step, 2), 0, 0)], out=following)
            following -= previous
            sums[:, 2 * step - 1] += products(following, current)
            sums[:, 2 * step] += products(following, following)
            previous, current, following = current, following, previous
            progress((panel + step / steps) / n_panels)
    # Each product gave two moments: T_2k = 2 T_k T_k - T_0, and T_2k-1 = 2 T_k T_k-1 - T_1.
    means = sums / counts[:, None]
    return 2 * means - means[:, np.arange(2 * steps + 1) % 2]


def eigenvalue_shares(moments: Floats, bins: int) -> Floats:
    """Return the share of eigenvalues cos θ in each of `bins` equal ranges of θ from 0 to π.

    Jackson's damping blurs each eigenvalue by about π over the number of moments, and keeps a
    truncated series from going negative.
    """
    orders, span = np.arange(1, moments.shape[1]), moments.shape[1] + 1
    angles = np.pi * orders / span
    damping = ((span - orders) * np.cos(angles) + np.sin(angles) / np.tan(np.pi / span)) / span
    integrals = np.diff(np.sin(np.outer(orders, np.linspace(0, np.pi, bins + 1)))) / orders[:, None]
    return np.maximum(1 / bins + 2 / np.pi * (moments[:, 1:] * damping) @ integrals, 0)
