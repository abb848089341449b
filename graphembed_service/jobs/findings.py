"""Gathers what a report shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import triu

from graphembed_service.analysis.maps import disk_map, flat_map, nearest_rows
from graphembed_service.core.arrays import Floats, Hashes, Integers, Keys, spaced
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import Decoder, similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import DataError, GraphEmbedError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.jobs.evaluation import Evaluation, evaluate
from graphembed_service.jobs.export import read_stored
from graphembed_service.jobs.sources import Source, Stored
from graphembed_service.methods.cluster_vectors import cluster_vectors
from graphembed_service.methods.embed_data import embed_data
from graphembed_service.methods.spectrum import Spectrum, spectrum
from graphembed_service.numerics.random import draw
from graphembed_service.store.ledger import read_record
from graphembed_service.store.runs import Runs
from graphembed_service.store.values import pull_values

MOST_SHOWN = 100_000
_CLUSTERS, _EIGENVALUES, _RUNS = 12, 20, 60


@dataclass(frozen=True)
class NodeMap:
    """Each array has a row for each node shown."""

    names: Keys
    points: Floats
    nearest: Integers
    scores: Floats
    decoder: Decoder
    colourings: dict[str, Keys]
    """By title: each node's class, or None."""
    edges: Integers | None
    """Pairs of rows, for the Poincaré disk."""
    total: int


@dataclass(frozen=True)
class Findings:
    name: str
    method: str
    dimensions: int
    nodes: int
    edges: int
    map: NodeMap
    spectrum: Spectrum | None
    evaluation: Evaluation | None
    runs: list[dict[str, Any]]
    """The records of the runs that succeeded, oldest first."""
    notes: list[str]


def gather(source: Source, caption: str | None, context: Context) -> Findings:
    """A job's map shows its stored vectors; a file's, a fit."""
    stored, graph, runs = source.stored, source.graph(context), []
    if stored:
        target = stored.job.targets()[0]
        with context.phase("pull"):
            origins, vectors = read_stored(stored.database, target, stored.inputs.receivers)
            geometry = Geometry(read_record(stored.database, target)["geometry"])
            runs = Runs(stored.database, stored.job.name).history(10_000)
    else:
        with context.phase("fit"):
            embedding = embed_data(source.method, source.data, context)
        origins, vectors, geometry = embedding.graph.origins, embedding.vectors, embedding.geometry
    if len(origins) < 2:
        raise DataError("A map needs at least two nodes with a vector.")
    with context.phase("map"):
        node_map = _map(source, graph, origins, np.asarray(vectors), geometry, caption, context)

    found = scores = None
    try:
        with context.phase("spectrum"):
            found = spectrum(
                graph.without_lone_nodes(), "laplacian", "symmetric", _EIGENVALUES, context
            )
        scores = evaluate(source.subject(graph), source.method, context)
    except GraphEmbedError as error:
        context.note(f"A part of the report is left out. {error}")
    succeeded = [run for run in runs if run.get("status") == "succeeded"][:_RUNS][::-1]
    method = stored.job.method_name() if stored else source.method.name
    sizes = vectors.shape[1], graph.n_nodes, graph.n_edges
    return Findings(source.name, method, *sizes, node_map, found, scores, succeeded, context.notes)


def _map(
    source: Source,
    graph: Graph,
    origins: Integers,
    vectors: Floats,
    geometry: Geometry,
    caption: str | None,
    context: Context,
) -> NodeMap:
    stored, total = source.stored, len(origins)
    rows = np.argsort(graph.origins)[origins]
    shown = draw(graph.hashes[rows], MOST_SHOWN, 0)
    rows, origins, vectors = rows[shown], origins[shown], vectors[shown]
    nodes = stored.inputs.receivers.take(origins) if stored else None
    names = as_keys(map(str, (nodes.keys if nodes else graph.keys[rows]).tolist()))
    colourings = {}
    if source.classes:
        classes = map(source.classes.get, origins.tolist())
        colourings["Class"] = as_keys(
            each[0] if isinstance(each, list) else each for each in classes
        )
    colourings["Cluster"] = _clusters(stored, origins, vectors, geometry, graph.hashes[rows])
    if stored and nodes:
        if len(set(nodes.labels)) > 1:
            colourings["Label"] = nodes.labels
        for row, text in pull_values(stored.database, nodes, caption) if caption else ():
            names[row] = f"{text} ({names[row]})"

    nearest, scores = nearest_rows(vectors, geometry, context)
    edges = None
    if geometry is Geometry.HYPERBOLIC:
        links = graph.subgraph(rows).undirected().adjacency
        points, edges = disk_map(vectors, links), np.column_stack(triu(links, 1).coords)
        edges = edges[spaced(len(edges), 2 * MOST_SHOWN)]
    else:
        points = flat_map(vectors, geometry, nearest, context)
    decoder = similarity_decoder(geometry)
    return NodeMap(names, points, nearest, scores, decoder, colourings, edges, total)


def _clusters(
    stored: Stored | None, origins: Integers, vectors: Floats, geometry: Geometry, hashes: Hashes
) -> Keys:
    """Return the job's own cluster ids, or else some for the eye."""
    ids = np.full(len(origins), None, object)
    if stored and (target := stored.job.cluster_target()):
        rows, found = read_stored(stored.database, target, stored.inputs.receivers.take(origins))
        ids[rows] = found
        return ids
    try:
        count = min(_CLUSTERS, round(len(vectors) ** 0.5 / 2))
        return cluster_vectors(vectors, geometry, count, hashes).ids.astype(object)
    except GraphEmbedError:  # Too few of the vectors differ.
        return ids
