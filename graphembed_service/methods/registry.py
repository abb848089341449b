"""The methods by name."""

from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.factorization import GraphFactorization
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.grarep import GraRep
from graphembed_service.methods.kernel_kmeans import KernelKMeans
from graphembed_service.methods.kernel_pca import KernelPCA
from graphembed_service.methods.laplacian_eigenmaps import LaplacianEigenmaps
from graphembed_service.methods.mds import MDS
from graphembed_service.methods.netmf import NetMF
from graphembed_service.methods.poincare import Poincare
from graphembed_service.methods.spectral_clustering import SpectralClustering

METHODS: dict[str, type[EmbeddingMethod]] = {
    method.name: method
    for method in (
        NetMF,
        LaplacianEigenmaps,
        FastRP,
        GraRep,
        MDS,
        GraphFactorization,
        Poincare,
        KernelPCA,
    )
}
DEFAULT_METHOD = NetMF.name

CLUSTERINGS: dict[str, type[ClusteringMethod]] = {
    method.name: method for method in (SpectralClustering, KernelKMeans)
}

RIVAL_DIMENSIONS = dict.fromkeys(METHODS, (32, 128)) | {
    GraphFactorization.name: (16, 32, 64, 128),
    MDS.name: (16,),
    Poincare.name: (16,),
}
"""The lengths at which `evaluate --compare` tries each."""

SUITS = {
    "netmf": "Most jobs: similar nodes, classification, clusters. The best vectors in our tests",
    "laplacian-eigenmaps": "Meshes, roads, dense communities; the few smoothest coordinates",
    "fastrp": "Very large or fast-changing graphs, where time matters more than quality",
    "grarep": "Directed graphs and dense ones; keeps each walk length in coordinates of its own",
    "mds": "Layouts and maps, where a distance between vectors should be a distance in the graph",
    "factorization": "Recommendations and missing edges; any similarity, such as Katz or Jaccard",
    "kernel-pca": "Nodes with numeric properties and no useful edges; diffusion distances",
    "poincare": "Taxonomies, org charts and other trees, in few dimensions; edges child to parent",
    "spectral-clustering": "Most clustering: communities in a graph, and shapes among points",
    "kernel-kmeans": "Compact or nested groups of points, or a kernel of your choice",
}
"""When to choose each; docs/methods.md has the measurements."""
