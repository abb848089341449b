"""Flat pictures of an embedding."""

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import Decoder, similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.graph import entry_rows
from graphembed_service.numerics.blocks import gram, times, unit_rows
from graphembed_service.numerics.decoders import as_products, decode
from graphembed_service.numerics.hyperbolic import PolarPoints, hyperbolic_distances
from graphembed_service.numerics.layout import lay_out
from graphembed_service.numerics.neighbours import highest_products
from graphembed_service.numerics.spanning_forest import in_depth_first_order, measure_subtrees
from graphembed_service.numerics.threads import single_threaded_blas

NEIGHBOURS = 10


def nearest_rows(vectors: Floats, geometry: Geometry, context: Context) -> tuple[Integers, Floats]:
    """Return each row's nearest others, exactly and in order, and the decoder's values."""
    decoder, count = similarity_decoder(geometry), min(NEIGHBOURS, len(vectors) - 1)
    left, right = as_products(decoder, vectors)
    if decoder is Decoder.COSINE:
        left = right = right.astype(np.float32)
    rows = highest_products(left, right, count, context)
    return rows, np.array([decode(decoder, vectors, vectors[each]) for each in rows.T]).T


def flat_map(vectors: Floats, geometry: Geometry, nearest: Integers, context: Context) -> Floats:
    """Return a point for each row within [-1, 1]², near those of its nearest."""
    if geometry is Geometry.EUCLIDEAN and vectors.shape[1] == 2:
        points: Floats = vectors.astype(np.float64)
    else:
        rows = vectors if geometry is Geometry.EUCLIDEAN else unit_rows(vectors)
        rows = np.pad(rows - rows.mean(axis=0), ((0, 0), (0, 1)))
        with single_threaded_blas():
            start = times(rows, np.linalg.eigh(gram(rows, rows))[1][:, -2:])
        sources = np.repeat(np.arange(len(rows)), nearest.shape[1])
        links = csr_array((np.ones(nearest.size), (sources, nearest.ravel())), [len(rows)] * 2)
        points = lay_out(links + links.T, start.astype(np.float64), context)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return points / (np.abs(points).max() or 1)


def disk_map(points: Floats, links: csr_array) -> Floats:
    """Return points of the unit disk, at radii that grow with the true ones.

    With more than two dimensions no angle can be kept. Each node then stands by its nearest linked
    node that lies further in, so that subtrees fill sectors.
    """
    polar = PolarPoints.from_ball(points)
    directions = polar.directions
    if points.shape[1] > 2:
        rows, columns = entry_rows(links), links.indices
        inward = polar.radii[columns] < polar.radii[rows]
        rows, columns = rows[inward], columns[inward]
        falling = np.argsort(-hyperbolic_distances(points[rows], points[columns]))
        parents = np.full(len(points), -1)
        parents[rows[falling]] = columns[falling]
        order, parents = in_depth_first_order(parents)
        sizes, _ = measure_subtrees(parents)
        angles = ((np.arange(len(points)) + sizes / 2) * 2 * np.pi / len(points))[np.argsort(order)]
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
    # In the true disk all but a few nodes would lie on the rim.
    return directions * np.tanh(1.8 * polar.radii / polar.radii.max())[:, None]
