"""Moves crowds of equal vectors a little apart before they are indexed.

An HNSW index links each vector to its nearest. In a crowd of equal ones all links stay inside
the crowd, and a search that enters it never comes out.
"""

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Floats, Hashes, Mask
from graphembed_service.core.embedding import Geometry
from graphembed_service.numerics.blocks import row_norms, times, unit_rows
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.shards import gathered
from graphembed_service.numerics.threads import single_threaded_blas

CROWD = 16
"""More equal vectors than this can fill a vector's links. Fewer are left exactly as they are."""
SHIFT = 0.01
"""As a share of a vector's length. Twins keep a cosine of 0.9998, which float32 tells from 1."""
# In few dimensions the crowd has near and far members, which is what the index navigates by.
_SHIFT_DIMENSIONS = 8
_CELL = 2e-4


def spread_twins(
    vectors: Floats, hashes: Hashes, geometry: Geometry, suspects: Mask | bool = False
) -> Floats:
    """Shift each member of a crowd, in place, by an amount that its key decides.

    `suspects` may belong to a crowd of other vectors than these.
    """
    if geometry is Geometry.HYPERBOLIC:
        return vectors  # Training parts all points, and near the rim any shift is a long way.
    # A Euclidean index scores 1 / (1 + d²), so what it tells apart does not grow with length.
    lengths = row_norms(vectors)
    if geometry is Geometry.EUCLIDEAN:
        lengths[:] = min(1, float(np.median(lengths)))
    dimensions = vectors.shape[1]
    axes = keyed_noise(np.arange(dimensions, dtype=np.uint64), 6, 0, "twins")
    with single_threaded_blas():
        shadows = gathered(times(vectors, axes))
    cells = np.round(shadows / (_CELL * lengths[:, None])).astype(np.int64)
    groups, _ = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(cells), index=False))
    crowded = np.flatnonzero((np.bincount(groups)[groups] > CROWD) | suspects)
    if len(crowded):
        width = min(_SHIFT_DIMENSIONS, dimensions)
        shifts = unit_rows(keyed_noise(hashes[crowded], _SHIFT_DIMENSIONS, 0, "shift"))
        vectors[crowded, :width] += SHIFT * lengths[crowded, None] * shifts[:, :width]
    return vectors
