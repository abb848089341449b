"""The methods by name."""

from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.laplacian_eigenmaps import LaplacianEigenmaps
from graphembed_service.methods.netmf import NetMF

METHODS: dict[str, type[EmbeddingMethod]] = {
    method.name: method
    for method in (
        NetMF,
        LaplacianEigenmaps,
        FastRP,
    )
}
DEFAULT_METHOD = NetMF.name

SUITS = {
    "netmf": "Most jobs: similar nodes, classification, clusters. The best vectors in our tests",
    "laplacian-eigenmaps": "Meshes, roads, dense communities; the few smoothest coordinates",
    "fastrp": "Very large or fast-changing graphs, where time matters more than quality",
}
"""When to choose each; docs/methods.md has the measurements."""
