"""Keeps node embeddings in Neo4j fresh."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphembed_service.core.errors import GraphEmbedError as GraphEmbedError
    from graphembed_service.jobs.admin import drop_job as drop_job
    from graphembed_service.jobs.export import export_job as export_job
    from graphembed_service.jobs.job import Job as Job
    from graphembed_service.jobs.job_file import load_job as load_job
    from graphembed_service.jobs.pipeline import run_job as run_job
    from graphembed_service.jobs.placer import place_nodes as place_nodes
    from graphembed_service.jobs.queries import cluster_members as cluster_members
    from graphembed_service.jobs.queries import cluster_of as cluster_of
    from graphembed_service.jobs.queries import cluster_sizes as cluster_sizes
    from graphembed_service.jobs.queries import recommend as recommend
    from graphembed_service.jobs.queries import score_pair as score_pair
    from graphembed_service.jobs.queries import similar as similar
    from graphembed_service.jobs.rollback import rollback_job as rollback_job
    from graphembed_service.methods.factorization import GraphFactorization as GraphFactorization
    from graphembed_service.methods.fastrp import FastRP as FastRP
    from graphembed_service.methods.graph_level import GraphEmbedding as GraphEmbedding
    from graphembed_service.methods.grarep import GraRep as GraRep
    from graphembed_service.methods.kernel_kmeans import KernelKMeans as KernelKMeans
    from graphembed_service.methods.kernel_pca import KernelPCA as KernelPCA
    from graphembed_service.methods.laplacian_eigenmaps import (
        LaplacianEigenmaps as LaplacianEigenmaps,
    )
    from graphembed_service.methods.mds import MDS as MDS
    from graphembed_service.methods.neighbour_graph import SimilarityGraph as SimilarityGraph
    from graphembed_service.methods.netmf import NetMF as NetMF
    from graphembed_service.methods.poincare import Poincare as Poincare
    from graphembed_service.methods.spectral_clustering import (
        SpectralClustering as SpectralClustering,
    )
    from graphembed_service.methods.spectrum import spectrum as spectrum
    from graphembed_service.store.credentials import Credentials as Credentials
    from graphembed_service.store.database import Database as Database
    from graphembed_service.store.database import connect as connect

# Imported on first use, so that the command starts without numpy and numba.
_HOMES = {
    "Credentials": "store.credentials",
    "Database": "store.database",
    "FastRP": "methods.fastrp",
    "GraRep": "methods.grarep",
    "GraphEmbedError": "core.errors",
    "GraphEmbedding": "methods.graph_level",
    "GraphFactorization": "methods.factorization",
    "Job": "jobs.job",
    "KernelKMeans": "methods.kernel_kmeans",
    "KernelPCA": "methods.kernel_pca",
    "LaplacianEigenmaps": "methods.laplacian_eigenmaps",
    "MDS": "methods.mds",
    "NetMF": "methods.netmf",
    "Poincare": "methods.poincare",
    "SimilarityGraph": "methods.neighbour_graph",
    "SpectralClustering": "methods.spectral_clustering",
    "cluster_members": "jobs.queries",
    "cluster_of": "jobs.queries",
    "cluster_sizes": "jobs.queries",
    "connect": "store.database",
    "drop_job": "jobs.admin",
    "export_job": "jobs.export",
    "load_job": "jobs.job_file",
    "recommend": "jobs.queries",
    "place_nodes": "jobs.placer",
    "rollback_job": "jobs.rollback",
    "run_job": "jobs.pipeline",
    "score_pair": "jobs.queries",
    "similar": "jobs.queries",
    "spectrum": "methods.spectrum",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
