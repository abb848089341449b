"""How one vector spreads over a symmetric matrix's spectrum (Golub and Meurant, 2010)."""

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats

_STEPS = 24


def ritz_pairs(matrix: csr_array, start: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Return Ritz pairs whose span holds the part of `start` outside the `known` eigenvectors.

    They are the nodes of a Gauss rule: on that part, they act as the matrix does under any smooth
    function. The matrix has a norm of at most 1.
    """
    basis = np.empty((_STEPS, len(start)))
    vector, filled = start / np.linalg.norm(start), 0
    while filled < _STEPS:
        for _ in range(2):  # The second pass removes the first one's rounding.
            vector = vector - known @ (vector.astype(known.dtype) @ known)
            vector -= (basis[:filled] @ vector) @ basis[:filled]
        if (length := np.linalg.norm(vector)) < 1e-6:
            break
        basis[filled] = vector / length
        vector, filled = matrix @ basis[filled], filled + 1
    span = basis[:filled].T
    values, rotation = np.linalg.eigh(span.T @ (matrix @ span))
    return values, span @ rotation
