"""The ways to turn two vectors into one number."""

from enum import StrEnum

from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import ConfigurationError, suggest


class Decoder(StrEnum):
    COSINE = "cosine"
    INNER_PRODUCT = "inner-product"
    SOURCE_TARGET = "source-target"
    """The first vector's source half times the second's target half."""
    DISTANCE = "distance"
    HYPERBOLIC_DISTANCE = "hyperbolic-distance"
    SOFTMAX = "softmax"
    """The probability of the second node among all but the first, by the method's own decoder."""

    @property
    def is_distance(self) -> bool:
        """If so, it is negated wherever a higher score means nearer."""
        return self in {Decoder.DISTANCE, Decoder.HYPERBOLIC_DISTANCE}


def similarity_decoder(geometry: Geometry) -> Decoder:
    """Return the decoder that says how alike two nodes are."""
    return {
        Geometry.COSINE: Decoder.COSINE,
        Geometry.EUCLIDEAN: Decoder.DISTANCE,
        # There, length is popularity: by inner product, every node is most like the hubs.
        Geometry.INNER_PRODUCT: Decoder.COSINE,
        Geometry.HYPERBOLIC: Decoder.HYPERBOLIC_DISTANCE,
    }[geometry]


def edge_decoder(geometry: Geometry, halves: bool, name: str | None = None) -> Decoder:
    """Return the named decoder if it suits the vectors; by default, the one that predicts edges."""
    if name is None:
        if halves:
            return Decoder.SOURCE_TARGET
        by_product = geometry is Geometry.INNER_PRODUCT
        return Decoder.INNER_PRODUCT if by_product else similarity_decoder(geometry)
    unsuited = {
        Decoder.SOURCE_TARGET: not halves,
        Decoder.HYPERBOLIC_DISTANCE: geometry is not Geometry.HYPERBOLIC,
    }
    suited = [decoder.value for decoder in Decoder if not unsuited.get(decoder)]
    if name not in suited:
        raise ConfigurationError(f"These vectors have no decoder {name!r}. {suggest(name, suited)}")
    return Decoder(name)
