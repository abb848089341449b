"""One basis for each eigenspace, whichever basis the solver happened to return."""

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.numerics.blocks import gram, times
from graphembed_service.numerics.random import keyed_noise


def group_end(values: Floats, position: int) -> int:
    """Return the end of the run of equal eigenvalues that holds `position`."""
    ends = _group_ends(values)
    return int(ends[ends > position][0])


def canonical_basis(
    values: Floats, vectors: Floats, count: int, hashes: Hashes, seed: int
) -> Floats:
    """Return the first `count` vectors of a basis that depends only on the eigenspaces and keys.

    Within each eigenspace it is the Gram-Schmidt basis of fixed random vectors projected onto
    it. For a single eigenvector that is a sign rule, and one that symmetry cannot tie.
    """
    used = group_end(values, count - 1)
    ends, vectors = _group_ends(values[:used]), vectors[:, :used]
    starts = np.append(0, ends[:-1])
    widest = min(int((ends - starts).max()), count)
    overlaps = gram(vectors, keyed_noise(hashes, widest, seed, "basis").astype(vectors.dtype))
    signs = np.where(overlaps[:count, 0] < 0, -1, 1).astype(vectors.dtype)
    basis = vectors[:, :count] * signs
    for start, end in zip(starts, ends, strict=True):
        if end - start > 1:
            kept = min(end, count) - start
            axes, triangle = np.linalg.qr(overlaps[start:end, :kept])
            axes *= np.where(np.diag(triangle) < 0, -1, 1)
            basis[:, start : start + kept] = times(vectors[:, start:end], axes)
    return basis


def _group_ends(values: Floats) -> np.ndarray:
    """Values count as equal when they differ by a tiny share of their size."""
    differs = np.abs(np.diff(values)) > 1e-6 * np.abs(values[1:]) + 1e-14
    return np.flatnonzero(np.append(differs, True)) + 1
