"""Scalings and other forms of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphembed_service.core.arrays import Floats, Integers, Mask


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


def ending_transitions(adjacency: csr_array) -> csr_array:
    """Return P = D⁻¹ A, in which a walk ends at a node with no way out."""
    degrees = adjacency @ np.ones(adjacency.shape[1])
    return scale(adjacency, 1 / np.where(degrees > 0, degrees, 1))


def without_loops(edges: csr_array) -> csr_array:
    return edges - diags_array(edges.diagonal(), format="csr")


def structure(matrix: csr_array) -> tuple[Integers, Integers]:
    """Return the row pointers and columns in fixed types, so that a loop is compiled only once."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
