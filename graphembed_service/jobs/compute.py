"""From a job's inputs and its published values to its result. Nothing here touches the database."""

from dataclasses import replace

import numpy as np
from scipy.sparse import triu

from graphembed_service.analysis.alignment import align
from graphembed_service.analysis.cluster_ids import carry_ids
from graphembed_service.analysis.health import Health, measure_health
from graphembed_service.analysis.movement import median_move, moved
from graphembed_service.core.arrays import Floats, Hashes, Integers, Learnt
from graphembed_service.core.clustering import Clustering
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Embedding, Geometry
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import hash_keys
from graphembed_service.core.points import Points
from graphembed_service.jobs.inputs import Inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_parts import Groups
from graphembed_service.jobs.published import Published
from graphembed_service.jobs.result import Result, Summary
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.cluster_vectors import cluster_vectors
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.embed_data import embed_data
from graphembed_service.methods.features import join_features
from graphembed_service.methods.kernel_pca import KernelPCA
from graphembed_service.methods.kernels import KernelSettings
from graphembed_service.methods.landmarks import learn_landmarks
from graphembed_service.methods.newcomers import MAIN, learn
from graphembed_service.numerics.twins import spread_twins


def compute(job: Job, inputs: Inputs, published: Published, context: Context) -> Result:
    known_notes, data, links = len(context.notes), inputs.data, None
    with context.phase("fit"):
        if job.points and isinstance(data, Points):
            if job.points.relationship or job.points.names_a_similarity():
                links = job.points.build(data, context)
            data = links if links and job.points.names_a_similarity() else data
    if isinstance(job.method, ClusteringMethod):
        result, rows = _cluster(job, job.method, data, inputs, published, context)
    elif job.groups and isinstance(data, Graph):
        result, rows = _embed_groups(job, job.groups, data, inputs, published, context)
    else:
        result, rows = _embed(job, job.method, data, inputs, published, context)
    if job.points and isinstance(inputs.data, Points):
        result = replace(result, learnt=_landmarks(job, inputs.data, result, rows))
        if links and job.points.relationship:
            edges = triu(links.adjacency[rows][:, rows], 1)
            result = replace(result, pairs=np.column_stack(edges.coords), weights=edges.data)
    return replace(result, summary=replace(result.summary, notes=context.notes[known_notes:]))


def _cluster(
    job: Job,
    method: ClusteringMethod,
    data: Graph | Points,
    inputs: Inputs,
    published: Published,
    context: Context,
) -> tuple[Result, Integers]:
    with context.phase("fit"):
        found = method.cluster(data, context)
        graph = data.as_graph() if isinstance(data, Points) else data
        health = measure_health(graph, found.ids, None, False, np.ones(graph.n_nodes, bool))
        summary = Summary(found.loss, found.stopped, job.space(), health)
        result = Result(summary, inputs.names[data.origins], np.zeros(data.n_nodes, np.int64))
        return _with_clusters(result, found, published, data.origins), data.origins


def _embed(
    job: Job,
    method: EmbeddingMethod,
    data: Graph | Points,
    inputs: Inputs,
    published: Published,
    context: Context,
) -> tuple[Result, Integers]:
    with context.phase("fit"):
        embedding = embed_data(method, data, context, published.vectors)
    with context.phase("align"):
        graph, rows = embedding.graph, embedding.graph.origins
        pieces = method.pieces(graph)
        embedding, frame = _aligned(method, embedding, pieces, published, inputs)
        if job.features:
            tables = [table[rows] for table in inputs.features]
            names = job.features.properties
            embedding = join_features(embedding, tables, job.features, context, names)
        geometry, halves = embedding.geometry, embedding.halves
        health = measure_health(graph, embedding.vectors, geometry, halves, pieces == MAIN)
        summary = Summary(
            embedding.loss, embedding.stopped, job.space(), health, frame, geometry.value, halves
        )
        learnt = {} if job.points else learn(method, embedding, pieces)
        result = Result(summary, inputs.names[rows], pieces, learnt=learnt)
        return _settle(job, result, embedding.vectors, graph.hashes, published, rows, context), rows


def _aligned(
    method: EmbeddingMethod, embedding: Embedding, pieces: Integers, old: Published, inputs: Inputs
) -> tuple[Embedding, str]:
    """Return the embedding in the published axes if there are any, and the name of its axes."""
    if method.keeps_its_axes:
        return embedding, ""
    if old.vectors is not None and old.pieces is not None:
        rows = embedding.graph.origins
        before = np.where(np.isnan(old.vectors[rows, 0]), -1, old.pieces[rows])
        # Of pieces that merge, the largest stays; of one that splits, the largest part.
        if (anchors := carry_ids(pieces, before, 0)[0] == before).any():
            vectors = align(embedding, old.vectors[rows], anchors, pieces)
            embedding = replace(embedding, vectors=vectors)
            # Near the rim, points that have all turned a little are far from all the old ones.
            if method.geometry is not Geometry.HYPERBOLIC or (
                (median_move(vectors, old.vectors[rows], method.geometry) or 0) < 1
            ):
                return embedding, old.frame
    return embedding, inputs.fingerprint


def _settle(
    job: Job,
    result: Result,
    vectors: Floats,
    hashes: Hashes,
    published: Published,
    rows: Integers,
    context: Context,
) -> Result:
    """Add the vectors, with the stored one for each that has hardly moved, and their clusters."""
    geometry = Geometry(result.summary.geometry or "")
    if job.clusters:
        count, seed = job.clusters.count, job.method.seed
        found = cluster_vectors(vectors, geometry, count, hashes, seed, context)
        result = _with_clusters(result, found, published, rows)
    vectors, stored = spread_twins(vectors, hashes, geometry), published.vectors
    summary = replace(result.summary, dimensions=vectors.shape[1])
    if (
        stored is not None
        and stored.shape[1] == summary.dimensions
        and published.frame == summary.frame
    ):
        stored = stored[rows]
        summary = replace(summary, drift=median_move(vectors, stored, geometry))
        stays = ~moved(vectors, stored, geometry, result.pieces, job.write_tolerance)
        vectors[stays] = stored[stays]
    return replace(result, summary=summary, vectors=vectors)


def _embed_groups(
    job: Job, groups: Groups, graph: Graph, inputs: Inputs, published: Published, context: Context
) -> tuple[Result, Integers]:
    is_chosen = "method" in job.model_fields_set
    method = job.method if is_chosen and isinstance(job.method, EmbeddingMethod) else None
    with context.phase("fit"):
        graphs, frame = graph.subgraphs(inputs.groups), ""
        if groups.signature == "concatenated":
            length = sum(each.n_nodes for each in graphs) * (method or groups).dimensions
            if length > MOST_DIMENSIONS:
                raise DataError(
                    f"Concatenated, each vector has {length:,} numbers, and Neo4j indexes at most "
                    f"{MOST_DIMENSIONS:,}. Lower the dimensions, or use another signature."
                )
            frame = inputs.fingerprint  # A new node shifts the columns of all after it.
        vectors = groups.embed_graphs(graphs, context, method)
        health, rows = Health(len(vectors), graph.n_edges), np.arange(len(vectors))
        summary = Summary(None, "closed form", job.space(), health, frame, Geometry.COSINE.value)
        result = Result(summary, inputs.names, np.zeros_like(rows))
        hashes = hash_keys(inputs.receivers.keys)
        return _settle(job, result, vectors, hashes, published, rows, context), rows


def _with_clusters(result: Result, found: Clustering, old: Published, rows: Integers) -> Result:
    before = np.full(len(rows), -1) if old.cluster_ids is None else old.cluster_ids[rows]
    ids, unused = carry_ids(found.ids, before, old.next_cluster)
    gap = str(found.gap) if found.gap else None
    summary = replace(
        result.summary, clusters=found.count, next_cluster=unused, gap=gap, width=found.width
    )
    return replace(result, summary=summary, cluster_ids=ids)


def _landmarks(job: Job, points: Points, result: Result, rows: Integers) -> Learnt:
    assert job.points
    settings: KernelSettings = job.points
    kernel = None
    if not job.points.names_a_similarity() and isinstance(job.method, KernelSettings):
        settings = job.method
        kernel = job.method.point_kernel if isinstance(job.method, KernelPCA) else None
    learnt = learn_landmarks(settings, points.values[rows], kernel)
    arrays = {"vectors": result.vectors, "clusters": result.cluster_ids, "piece_of": result.pieces}
    chosen = learnt.pop("rows")
    return learnt | {name: each[chosen] for name, each in arrays.items() if each is not None}
