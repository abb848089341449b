"""From a job's inputs to its result. Nothing here touches the database."""

from dataclasses import replace

import numpy as np
from scipy.sparse import triu

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.clustering import Clustering
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Geometry
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import hash_keys
from graphembed_service.core.points import Points
from graphembed_service.jobs.inputs import Inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_parts import Groups
from graphembed_service.jobs.result import Result, Summary
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.cluster_vectors import cluster_vectors
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.embed_data import embed_data
from graphembed_service.methods.features import join_features
from graphembed_service.numerics.twins import spread_twins


def compute(job: Job, inputs: Inputs, context: Context) -> Result:
    known_notes = len(context.notes)
    data, links = inputs.data, {}
    if job.points and isinstance(data, Points):
        if job.points.relationship or job.points.names_a_similarity():
            graph = job.points.build(data, context)
            data = graph if job.points.names_a_similarity() else data
        if job.points.relationship:
            edges = triu(graph.adjacency, 1)
            links = {"pairs": np.column_stack(edges.coords), "weights": edges.data}
    if isinstance(job.method, ClusteringMethod):
        found = job.method.cluster(data, context)
        result = _with_clusters(Result(Summary(found.loss, found.stopped), data.origins), found)
    else:
        result = _embed(job, job.method, data, inputs, context)
    return replace(
        result, summary=replace(result.summary, notes=context.notes[known_notes:]), **links
    )


def _embed(
    job: Job, method: EmbeddingMethod, data: Graph | Points, inputs: Inputs, context: Context
) -> Result:
    rows: Integers
    if job.groups and isinstance(data, Graph):
        chosen = method if "method" in job.model_fields_set else None
        vectors = _embed_groups(job.groups, chosen, data.subgraphs(inputs.groups), context)
        rows, hashes = np.arange(len(vectors)), hash_keys(inputs.receivers.keys)
        geometry, summary = Geometry.COSINE, Summary(None, "closed form")
    else:
        embedding = embed_data(method, data, context)
        rows, hashes = embedding.graph.origins, embedding.graph.hashes
        if job.features:
            tables = [table[rows] for table in inputs.features]
            names = job.features.properties
            embedding = join_features(embedding, tables, job.features, context, names)
        vectors, geometry = embedding.vectors, embedding.geometry
        summary = Summary(embedding.loss, embedding.stopped, halves=embedding.halves)
    result = Result(replace(summary, geometry=geometry.value), rows)
    if job.clusters:
        found = cluster_vectors(vectors, geometry, job.clusters.count, hashes, method.seed, context)
        result = _with_clusters(result, found)
    return replace(result, vectors=spread_twins(vectors, hashes, geometry))


def _embed_groups(
    groups: Groups, method: EmbeddingMethod | None, graphs: list[Graph], context: Context
) -> Floats:
    if groups.signature == "concatenated":
        length = sum(graph.n_nodes for graph in graphs) * (method or groups).dimensions
        if length > MOST_DIMENSIONS:
            raise DataError(
                f"Concatenated, each vector has {length:,} numbers, and Neo4j indexes at most "
                f"{MOST_DIMENSIONS:,}. Lower the dimensions, or use another signature."
            )
    return groups.embed_graphs(graphs, context, method)


def _with_clusters(result: Result, found: Clustering) -> Result:
    gap = str(found.gap) if found.gap else None
    summary = replace(result.summary, clusters=found.count, gap=gap, width=found.width)
    return replace(result, summary=summary, cluster_ids=found.ids)
