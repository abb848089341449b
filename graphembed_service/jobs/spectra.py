"""The spectrum of what a job or a file holds."""

from collections.abc import Mapping
from typing import Any, cast

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.jobs.inputs import pull_inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.settings import make_method, validate
from graphembed_service.methods.laplacians import Laplacian
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.methods.spectral_clustering import SpectralClustering
from graphembed_service.methods.spectrum import Matrix, Spectrum, spectrum
from graphembed_service.store.database import Database


def spectrum_of_job(
    job: Job, database: Database, matrix: Matrix, laplacian: str, count: int, context: Context
) -> Spectrum:
    with context.phase("pull"):
        data = pull_inputs(job, database, context).data
    settings: dict[str, Any] = {}
    if job.points:
        has_its_own = isinstance(job.method, SpectralClustering)
        source = job.method if has_its_own and not job.points.names_a_similarity() else job.points
        settings = source.model_dump(include=set(SimilarityGraph.model_fields))
    return spectrum_of_data(data, settings, matrix, laplacian, count, context)


def spectrum_of_data(
    data: Graph | Points,
    similarity: Mapping[str, Any],
    matrix: Matrix,
    laplacian: str,
    count: int,
    context: Context,
) -> Spectrum:
    make_method({"name": SpectralClustering.name, "laplacian": laplacian})
    linking = validate(SimilarityGraph, similarity, "The similarity")
    if similarity and isinstance(data, Graph):
        raise ConfigurationError(f"--{next(iter(similarity))} is for points. Add --points.")
    with context.phase("fit"):
        kind = cast(Laplacian, laplacian)
        return spectrum(data, matrix, kind, count, context, similarity=linking)
