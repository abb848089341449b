"""Clusters of any embedding's vectors."""

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.clustering import Clustering
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.points import Points
from graphembed_service.methods.clustering_base import check_count, to_all_copies
from graphembed_service.methods.spectral_clustering import SpectralClustering
from graphembed_service.numerics.blocks import row_norms, unit_rows
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.kmeans import kmeans
from graphembed_service.numerics.threads import single_threaded_blas


def cluster_vectors(
    vectors: Floats,
    geometry: Geometry,
    clusters: int | None,
    hashes: Hashes,
    seed: int = 0,
    context: Context | None = None,
) -> Clustering:
    """Run K-means as the geometry asks; with no count, for the one spectral clustering finds.

    >>> vectors, hashes = np.array([[1, 0], [9, 1], [0, 2.0]]), np.arange(3, dtype=np.uint64)
    >>> cluster_vectors(vectors, Geometry.COSINE, 2, hashes).ids.tolist()
    [0, 0, 1]
    """
    check_count(clusters, len(vectors), "vectors")
    flat = _flatten(vectors, geometry)
    rows = DistinctRows.of(flat)
    check_count(clusters, len(rows), "different vectors")
    # Keys outlast vectors, so a sample drawn by key changes little from run to run.
    least = np.full(len(rows), np.iinfo(np.uint64).max)
    np.minimum.at(least, rows.positions, hashes)

    eigenvalues: Floats = np.empty(0)
    gap = None
    if clusters is None:
        numbers = np.arange(len(flat))
        points = Points(flat.astype(np.float64), numbers, hashes, numbers)
        judged = SpectralClustering(scale="none", seed=seed).cluster(points, context or Context())
        clusters, eigenvalues, gap = judged.count, judged.eigenvalues, judged.gap
    with single_threaded_blas():
        best = kmeans(rows.values, rows.copies, clusters, least, seed)
    found = Clustering(best.ids, clusters, eigenvalues, gap, best.loss, best.stopped)
    return to_all_copies(found, rows)


def _flatten(vectors: Floats, geometry: Geometry) -> Floats:
    """Return rows whose Euclidean distances say how alike nodes are."""
    if geometry is Geometry.EUCLIDEAN:
        return vectors
    if geometry is Geometry.HYPERBOLIC:
        # In the tangent space at the origin, a point keeps its direction and its true depth.
        return unit_rows(vectors) * 2 * np.arctanh(row_norms(vectors))[:, None]
    # Under the inner product, length is popularity and direction is kind.
    return unit_rows(vectors)
