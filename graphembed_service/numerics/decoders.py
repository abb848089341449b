"""Scores pairs of vectors. cypher/decoders holds the same formulas for the database."""

import numpy as np
from scipy.special import logsumexp

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.decoder import Decoder
from graphembed_service.numerics.hyperbolic import hyperbolic_distances


def decode(decoder: Decoder, a: Floats, b: Floats) -> Floats:
    """Decode each row of `a` with the same row of `b`; either may be a single vector."""
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    half = a.shape[-1] // 2
    match decoder:
        case Decoder.COSINE:
            return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
        case Decoder.INNER_PRODUCT:
            return np.vecdot(a, b)
        case Decoder.SOURCE_TARGET:
            return np.vecdot(a[..., :half], b[..., half : 2 * half])
        case Decoder.DISTANCE:
            return np.linalg.norm(a - b, axis=-1)
        case Decoder.HYPERBOLIC_DISTANCE:
            return hyperbolic_distances(a, b)
    raise ValueError(f"{decoder} needs all the vectors, not a pair")


def score(decoder: Decoder, a: Floats, b: Floats) -> Floats:
    """Decode so that higher is nearer."""
    return -decode(decoder, a, b) if decoder.is_distance else decode(decoder, a, b)


def softmax(decoder: Decoder, vectors: Floats, sources: Integers, targets: Integers) -> Floats:
    """Return each target's share of exp(score), among all rows but its source."""
    vectors = vectors.astype(np.float64, copy=False)
    distinct, which = np.unique(sources, return_inverse=True)
    totals = np.array(
        [logsumexp(np.delete(score(decoder, vectors[row], vectors), row)) for row in distinct]
    )
    shares = np.exp(score(decoder, vectors[sources], vectors[targets]) - totals[which])
    return np.where(sources == targets, 0, shares)


def as_products(decoder: Decoder, vectors: Floats) -> tuple[Floats, Floats]:
    """Return two tables such that row i of the first, times the second, ranks as node i does.

    >>> left, right = as_products(Decoder.DISTANCE, np.array([[0.0], [1], [5]]))
    >>> np.argsort(-left @ right.T)[2].tolist()
    [2, 1, 0]
    """
    z, half = vectors.astype(np.float64), vectors.shape[1] // 2
    squares, ones = np.vecdot(z, z)[:, None], np.ones((len(z), 1))
    match decoder:
        case Decoder.COSINE:
            return z, z / np.sqrt(squares)
        case Decoder.SOURCE_TARGET:
            return z[:, :half], z[:, half : 2 * half]
        case Decoder.DISTANCE:
            return np.hstack([2 * z, ones]), np.hstack([z, -squares])
        case Decoder.HYPERBOLIC_DISTANCE:
            right = np.hstack([z, -squares, -ones]) / (1 - squares)
            return np.hstack([2 * z, ones, squares]), right
    return z, z
