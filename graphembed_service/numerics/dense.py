"""The top eigenpairs of a symmetric matrix that is held whole."""

from contextlib import suppress

import numpy as np
from scipy.linalg import eigh

from graphembed_service.core.arrays import Floats


def dense_top(matrix: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Return the `count` largest eigenvalues, or all, falling, and their vectors."""
    size = len(matrix)
    if count and 5 * count < size:
        # LAPACK's quicker route may fail among many equal eigenvalues, or return too few.
        with suppress(np.linalg.LinAlgError):
            values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1))
            if len(values) == count:
                return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]
