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
