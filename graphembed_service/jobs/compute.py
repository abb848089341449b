"""From a pulled graph to the nodes that get a vector, and their vectors."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Geometry
from graphembed_service.core.errors import DataError, enumerate_some
from graphembed_service.core.keys import hash_keys, key_order
from graphembed_service.jobs.job import Groups, Job
from graphembed_service.methods.features import join_features
from graphembed_service.numerics.twins import spread_twins
from graphembed_service.store.database import Database
from graphembed_service.store.nodes import NodeTable, hashable, pull_nodes
from graphembed_service.store.pull import Pulled, check_names
from graphembed_service.store.values import pull_numbers, pull_values


@dataclass(frozen=True)
class Vectors:
    """Row i of `values` is to be stored on row i of `nodes`."""

    nodes: NodeTable
    values: Floats
    geometry: Geometry
    halves: bool
    loss: float | None
    stopped: str


def embed_nodes(job: Job, database: Database, pulled: Pulled, context: Context) -> Vectors:
    features = []
    if job.features:
        with context.phase("pull"):
            linked = pulled.nodes.take(pulled.graph.without_lone_nodes().origins)
            features = [pull_numbers(database, linked, name) for name in job.features.properties]
    with context.phase("fit"):
        embedding = job.method.embed(pulled.graph, context)
        if job.features:
            embedding = join_features(
                embedding, features, job.features, context, job.features.properties
            )
        values = spread_twins(embedding.vectors, embedding.graph.hashes, embedding.geometry)
    nodes = pulled.nodes.take(embedding.graph.origins)
    return Vectors(
        nodes, values, embedding.geometry, embedding.halves, embedding.loss, embedding.stopped
    )


def embed_groups(
    job: Job, groups: Groups, database: Database, pulled: Pulled, context: Context
) -> Vectors:
    """Embed the subgraph on each value of the grouping property, for the node with that key."""
    with context.phase("pull"):
        members: dict[Any, list[int]] = defaultdict(list)
        for row, value in pull_values(database, pulled.nodes.take(pulled.graph.origins), groups.by):
            members[hashable(value)].append(row)
        check_names(database, [groups.label], [])
        owners = pull_nodes(database, job.target().nodes, {}, context)
        order = key_order(owners.keys)
        owners = owners.take(order[[key in members for key in owners.keys[order]]])
    if not len(owners.ids):
        raise DataError(
            f"No {groups.label} has a value of {groups.by!r} as its {groups.key}. "
            "Create the groups' nodes."
        )
    if orphans := sorted(map(repr, members.keys() - set(owners.keys))):
        context.note(
            f"These groups have no {groups.label} node to write to: {enumerate_some(orphans)}."
        )
    with context.phase("fit"):
        graphs = pulled.graph.subgraphs([np.array(members[key]) for key in owners.keys])
        method = job.method if "method" in job.model_fields_set else None
        if groups.signature == "concatenated":
            length = sum(graph.n_nodes for graph in graphs) * (method or groups).dimensions
            if length > MOST_DIMENSIONS:
                raise DataError(
                    f"Concatenated, each vector has {length:,} numbers, and Neo4j indexes at most "
                    f"{MOST_DIMENSIONS:,}. Lower the dimensions, or use another signature."
                )
        values = groups.embed_graphs(graphs, context, method)
        values = spread_twins(values, hash_keys(owners.keys, owners.labels), Geometry.COSINE)
    return Vectors(owners, values, Geometry.COSINE, False, None, "closed form")
