"""Vectors for whole graphs that depend on their shape, and not on keys, order or size.

Each function takes a batch of graphs and works on their disjoint union, so that thousands of
small graphs cost no more than one graph of their total size.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.local_structure import (
    clustering_coefficients,
    representative_nodes,
)
from graphembed_service.numerics.sparse import normalize_by_degree, transitions
from graphembed_service.numerics.spectral_density import chebyshev_moments, eigenvalue_shares
from graphembed_service.numerics.threads import parallel_map

_POOLED_STEPS = 2
# Two nodes count as alike while their descriptions, each number in [0, 1], are about this near.
_BANDWIDTH = 0.3
_NUMBERS_PER_RUN = 250_000
# Products of an entry and a probe that a step may take before nodes are sampled.
_EXACT_WORK = 200_000_000


def pooled_signatures(graphs: Sequence[Graph], dimensions: int, seed: int) -> Floats:
    """Return the mean over each graph's nodes of random Fourier features of their descriptions.

    The inner product of two such means estimates the mean Gaussian kernel between a node of one
    graph and a node of the other.
    """
    descriptions, starts = _describe_nodes(graphs)
    sizes = np.diff(starts, append=len(descriptions))
    member = np.repeat(np.arange(len(graphs)), sizes)
    # Columns come in pairs, the cosine and sine of one frequency.
    pair, is_sine = np.divmod(np.arange(dimensions), 2)
    shape = (pair[-1] + 1, descriptions.shape[1])
    frequencies = np.random.default_rng(seed).normal(0, 1 / _BANDWIDTH, shape)[pair].T

    def add_up(rows: slice) -> tuple[Integers, Floats]:
        waves = np.cos(descriptions[rows] @ frequencies - is_sine * np.pi / 2)
        owners, firsts = np.unique(member[rows], return_index=True)
        return owners, np.add.reduceat(waves, firsts)

    sums = np.zeros((len(graphs), dimensions))
    for owners, part in parallel_map(add_up, slices(len(member), _NUMBERS_PER_RUN // dimensions)):
        sums[owners] += part
    return sums / sizes[:, None]


def spectral_signatures(
    graphs: Sequence[Graph],
    dimensions: int,
    steps: int,
    samples: int,
    progress: Callable[[float], None],
) -> Floats:
    """Return the roots of the shares of the normalised Laplacian's eigenvalues in each bin.

    The cosine of two such vectors is the Bhattacharyya overlap of the two spectra.
    """
    matrices = [graph.undirected().adjacency for graph in graphs]
    adjacency, starts = _disjoint_union(matrices)
    # A loop gives a lone node the eigenvalue 0, which every component has.
    adjacency = adjacency + diags_array((np.diff(adjacency.indptr) == 0).astype(np.float64))
    affinity = normalize_by_degree(adjacency, adjacency.sum(axis=1))
    probes = [_probes(matrix, steps, samples) for matrix in matrices]
    moments = chebyshev_moments(affinity, starts, probes, steps, progress)
    return np.sqrt(eigenvalue_shares(moments, dimensions))


def _probes(adjacency: csr_array, steps: int, samples: int) -> Integers:
    # The usual random probes would make the result depend on the nodes' order or keys.
    size = adjacency.shape[0]
    count = max(samples, _EXACT_WORK // (adjacency.nnz + 10 * size))
    return np.arange(size) if size <= count else representative_nodes(adjacency, count, steps + 1)


def _describe_nodes(graphs: Sequence[Graph]) -> tuple[Floats, Integers]:
    """Return five numbers in [0, 1] for each node, then their means 1 and 2 steps away."""
    directed, starts = _disjoint_union([graph.adjacency for graph in graphs])
    adjacency = directed
    if any(graph.directed for graph in graphs):
        adjacency, _ = _disjoint_union([graph.undirected().adjacency for graph in graphs])
    walk = transitions(adjacency)
    counts = np.diff(adjacency.indptr)
    outgoing, incoming = directed.sum(axis=1), directed.sum(axis=0)
    own = [
        # Bounded, so that the hubs of a small and a large star are alike.
        (1.0 + counts) ** -0.5,
        (1 + counts) / (2 + counts + walk @ counts),
        clustering_coefficients(adjacency),
        # How evenly the weight is spread over the edges.
        1 / (walk.power(2).sum(axis=1) * np.maximum(counts, 1)),
        np.divide(outgoing, outgoing + incoming, out=np.full(len(counts), 0.5), where=counts > 0),
    ]
    levels = [np.column_stack(own)]
    for _ in range(_POOLED_STEPS):
        levels.append(walk @ levels[-1])
    return np.hstack(levels), starts


def _disjoint_union(matrices: list[csr_array]) -> tuple[csr_array, Integers]:
    """Return the block diagonal matrix and each block's first row; scipy's is slow for many."""
    if len(matrices) == 1:
        return matrices[0], np.zeros(1, np.int64)
    bounds = np.cumsum([0] + [matrix.shape[0] for matrix in matrices])
    counts = np.concatenate([np.diff(matrix.indptr) for matrix in matrices])
    indices = np.concatenate([matrix.indices for matrix in matrices])
    indices = indices + np.repeat(bounds[:-1], [matrix.nnz for matrix in matrices])
    data = np.concatenate([matrix.data for matrix in matrices])
    indptr = np.append(0, np.cumsum(counts))
    return csr_array((data, indices, indptr), shape=(len(counts), len(counts))), bounds[:-1]
