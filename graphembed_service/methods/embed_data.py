"""Lets any method embed points."""

from dataclasses import replace

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Embedding
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.kernel_pca import KernelPCA
from graphembed_service.methods.neighbour_graph import SimilarityGraph


def embed_data(
    method: EmbeddingMethod, data: Graph | Points, context: Context, published: Floats | None = None
) -> Embedding:
    """Points are linked to their nearest first, unless the method has a kernel of its own."""
    if isinstance(data, Points):
        if isinstance(method, KernelPCA):
            return method.embed_points(data, context)
        data = SimilarityGraph().build(data, context)
    return method.embed(replace(data, published=published), context)
