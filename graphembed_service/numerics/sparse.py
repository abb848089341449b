"""Scalings of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphembed_service.core.arrays import Floats, Mask


def scale(
    matrix: csr_array, rows: Floats | None = None, columns: Floats | Mask | None = None
) -> csr_array:
    """Return diag(rows) M diag(columns), sharing M's structure."""
    data = matrix.data
    if rows is not None:
        data = data * np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        data = data * columns[matrix.indices]
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def normalize_by_degree(adjacency: csr_array, degrees: Floats) -> csr_array:
    """Return D^-½ A D^-½, whose eigenvalues lie in [-1, 1]."""
    return scale(adjacency, degrees**-0.5, degrees**-0.5)


def transitions(adjacency: csr_array) -> csr_array:
    """Return P = D⁻¹ A, in which a walk that reaches a node with no way out stays there."""
    degrees = adjacency @ np.ones(adjacency.shape[1])
    if (stuck := degrees == 0).any():
        adjacency = adjacency + diags_array(stuck.astype(np.float64))
    return scale(adjacency, 1 / (degrees + stuck))
