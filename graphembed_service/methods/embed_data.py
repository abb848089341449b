"""Lets any method embed points."""

from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Embedding
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.kernel_pca import KernelPCA
from graphembed_service.methods.neighbour_graph import SimilarityGraph


def embed_data(method: EmbeddingMethod, data: Graph | Points, context: Context) -> Embedding:
    """Points are linked to their nearest first, unless the method has a kernel of its own."""
    if isinstance(data, Graph):
        return method.embed(data, context)
    if isinstance(method, KernelPCA):
        return method.embed_points(data, context)
    return method.embed(SimilarityGraph().build(data, context), context)
