"""Everything that a job reads from the database, in a form that equal data share."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError, enumerate_some
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import hash_keys, key_order
from graphembed_service.core.points import Points
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_parts import Groups, PointSource
from graphembed_service.methods.laplacians import find_components
from graphembed_service.store.database import Database
from graphembed_service.store.nodes import NodeTable, hashable, pull_nodes
from graphembed_service.store.pull import check_names, pull
from graphembed_service.store.values import pull_numbers, pull_values

type Size = tuple[int, int, int | None]
"""The nodes that get a value, the edges, and the nodes of the largest component if known."""

_USUAL_NEIGHBOURS = 10


@dataclass(frozen=True)
class Inputs:
    data: Graph | Points
    """Its `origins` count from 0, so those of a part of it are rows of the whole."""
    receivers: NodeTable
    """The nodes that may get a value: one for each row of `data`, or for each group."""
    bad_keys: int
    hubs: int
    left_out: list[str]
    """The ids of the nodes that have a bad key or are hubs."""
    features: list[Floats] = field(default_factory=list)
    """Each has a row for each row of `data`."""
    groups: list[Integers] = field(default_factory=list)
    """The rows of each group's members."""

    def size(self) -> Size:
        if isinstance(self.data, Points):
            return self.data.n_nodes, _USUAL_NEIGHBOURS * self.data.n_nodes, None
        largest = np.count_nonzero(find_components(self.data) == 0)
        return int(self.data.has_edge().sum()), self.data.n_edges, int(largest)

    @cached_property
    def names(self) -> Hashes:
        return self.receivers.names()

    @cached_property
    def fingerprint(self) -> str:
        """A digest that ignores element ids and the order of reading."""
        arrays: list[Any] = [self.data.hashes, *self.features, *self.groups]
        if isinstance(self.data, Points):
            arrays.append(self.data.values)
        else:
            matrix = self.data.adjacency
            arrays += [matrix.indptr, matrix.indices, matrix.data]
        if self.groups:
            arrays.append(hash_keys(self.receivers.keys))
        digest = hashlib.sha256(repr([array.shape for array in arrays]).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]


def pull_inputs(job: Job, database: Database, context: Context) -> Inputs:
    data: Graph | Points
    if job.points:
        (data, nodes), hubs = _pull_points(job, job.points, database, context), 0
    else:
        pulled = pull(database, job.projection(), context)
        data, nodes, hubs = pulled.graph, pulled.nodes, pulled.hubs
    rows = nodes.take(data.origins)
    names = job.features.properties if job.features else []
    inputs = Inputs(
        replace(data, origins=np.arange(data.n_nodes)),
        rows,
        len(nodes.skipped),
        hubs,
        [*nodes.skipped, *np.delete(nodes.ids, data.origins)],
        [pull_numbers(database, rows, name) for name in names],
    )
    return _with_groups(job, job.groups, inputs, database, context) if job.groups else inputs


def _pull_points(
    job: Job, source: PointSource, database: Database, context: Context
) -> tuple[Points, NodeTable]:
    check_names(database, list(job.nodes), [])
    nodes = pull_nodes(database, job.projection().nodes, job.parameters, context)
    if not len(nodes.ids):
        raise DataError("The job has no nodes. Check its `where`.")
    columns = {repr(name): pull_numbers(database, nodes, name) for name in source.properties}
    return Points.from_properties(columns, nodes.keys, nodes.labels), nodes


def _with_groups(
    job: Job, groups: Groups, inputs: Inputs, database: Database, context: Context
) -> Inputs:
    members: dict[Any, list[int]] = defaultdict(list)
    for row, value in pull_values(database, inputs.receivers, groups.by):
        members[hashable(value)].append(row)
    check_names(database, [groups.label], [])
    owners = pull_nodes(database, job.targets()[0].nodes, {}, context)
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
    return replace(inputs, receivers=owners, groups=[np.array(members[key]) for key in owners.keys])
