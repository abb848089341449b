"""Turns a projection of the database into a graph."""

from dataclasses import dataclass

import numpy as np

from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import ConfigurationError, DataError, enumerate_some, suggest
from graphembed_service.core.graph import Graph
from graphembed_service.core.weights import note_unweighted
from graphembed_service.store.database import Database
from graphembed_service.store.edges import Chunk, EdgeReader
from graphembed_service.store.nodes import NodeTable, pull_nodes
from graphembed_service.store.projection import Projection
from graphembed_service.store.statements import quote, statement


@dataclass(frozen=True)
class Pulled:
    graph: Graph
    nodes: NodeTable
    """Indexed by the graph's `origins`."""
    hubs: int
    """Nodes left out by `max_degree`."""


def names_in_use(database: Database) -> tuple[list[str], list[str]]:
    """Return the user's labels and relationship types."""
    ((labels, types),) = database.read(statement("schema/names"))
    return [label for label in labels if not label.startswith("_GraphEmbed")], types


def relationship_properties(database: Database, kind: str) -> list[str]:
    return database.read(statement("schema/relationship_properties", type=quote(kind)))[0][0]


def check_names(database: Database, labels: list[str], types: list[str]) -> None:
    """Refuse a label or type that is not in use, which Cypher would match to nothing in silence."""
    known_labels, known_types = names_in_use(database)
    for kind, names, known in (
        ("node has the label", labels, known_labels),
        ("relationship has the type", types, known_types),
    ):
        for name in names:
            if name not in known:
                raise ConfigurationError(f"No {kind} {name!r}. {suggest(name, known)}")


def pull(database: Database, projection: Projection, context: Context) -> Pulled:
    patterns = projection.patterns
    labels = [nodes.label for nodes in projection.nodes]
    labels += [label for pattern in patterns for label in pattern.labels if label]
    check_names(database, labels, [name for pattern in patterns for name in pattern.types])
    nodes = pull_nodes(database, projection.nodes, projection.parameters, context)
    graph = Graph.from_edges(
        _edges(database, projection, nodes, context), directed=projection.directed
    )
    hubs = 0
    if projection.max_degree is not None:
        graph, hubs = _leave_out_hubs(database, projection, projection.max_degree, graph, context)
    if not graph.adjacency.nnz:
        raise DataError("No edge is left: each has weight 0, or ends at a node above max_degree.")
    return Pulled(graph, nodes, hubs)


def _edges(
    database: Database, projection: Projection, nodes: NodeTable, context: Context
) -> EdgeList:
    reader = EdgeReader(database, projection, nodes)
    chunks: list[tuple[Chunk, float]] = []
    if projection.query:
        chunks = [(chunk, 1.0) for chunk in reader.by_query()]
    for pattern in projection.patterns:
        found = list(reader.by_pattern(pattern, context))
        chunks += [(chunk, projection.factor_of(pattern)) for chunk in found]
        if not any(len(chunk.sources) for chunk in found):
            context.note(f"{', '.join(pattern.types)} joins none of the job's nodes.")

    total = sum(len(chunk.sources) for chunk, _ in chunks)
    outside = sum(chunk.outside for chunk, _ in chunks)
    if not total:
        cause = f"all {outside:,} found end at other nodes" if outside else "none was found"
        raise DataError(
            f"There are no edges between the job's {len(nodes.ids):,} nodes: {cause}. Check "
            "that `nodes` has the labels at both ends, and any `where` or `query`."
        )
    if outside and projection.query:
        context.note(f"Left out {outside:,} rows of the query that name nodes outside the job.")
    unweighted = sum(chunk.unweighted for chunk, _ in chunks)
    if unweighted == total:
        raise _no_weights(database, projection)
    note_unweighted(unweighted, context)
    return join_chunks(nodes, chunks)


def join_chunks(nodes: NodeTable, chunks: list[tuple[Chunk, float]]) -> EdgeList:
    """Each chunk comes with a factor for its weights."""
    weights = None
    if any(chunk.weights is not None or factor != 1 for chunk, factor in chunks):
        weights = np.concatenate(
            [
                np.full(len(chunk.sources), factor)
                if chunk.weights is None
                else factor * chunk.weights
                for chunk, factor in chunks
            ]
        )
    sources = np.concatenate([chunk.sources for chunk, _ in chunks])
    targets = np.concatenate([chunk.targets for chunk, _ in chunks])
    return EdgeList(nodes.keys, sources, targets, weights, nodes.labels)


def _no_weights(database: Database, projection: Projection) -> ConfigurationError:
    if not projection.weight:
        return ConfigurationError("The query's weight is null in every row. Check its spelling.")
    kinds = {kind for pattern in projection.patterns for kind in pattern.types}
    known = {name for kind in kinds for name in relationship_properties(database, kind)}
    return ConfigurationError(
        f"No relationship has the weight {projection.weight!r}. {suggest(projection.weight, known)}"
    )


def _leave_out_hubs(
    database: Database, projection: Projection, most: int, graph: Graph, context: Context
) -> tuple[Graph, int]:
    counts = graph.neighbour_counts()
    hubs = np.flatnonzero(counts > most)
    if len(hubs):
        largest = hubs[np.argsort(-counts[hubs], kind="stable")]
        names = enumerate_some([f"{graph.describe(hub)} ({counts[hub]:,})" for hub in largest])
        context.note(f"Left out nodes with more than {most:,} neighbours: {names}.")
    total = len(hubs)
    for pattern in projection.patterns:
        for position in range(1, len(pattern.types)):
            slots = {
                "label": pattern.label_at(position),
                "degree": pattern.degree_at(position, "hub"),
            }
            ((count,),) = database.read(statement("pull/inner_hubs", **slots), _max_degree=most)
            if count:
                kind = pattern.labels[position] or "inner"
                context.note(f"Paths do not pass {count:,} {kind} nodes above max_degree.")
                total += count
    return graph.subgraph(np.flatnonzero(counts <= most)), total
