"""Reads a job's stored values back."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError, GraphEmbedError
from graphembed_service.core.keys import as_keys, key_order
from graphembed_service.core.tables import as_frame
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.keys import with_label
from graphembed_service.jobs.published import vector_type
from graphembed_service.jobs.queries import require_clusters
from graphembed_service.store.database import Database
from graphembed_service.store.ledger import Target, read_record
from graphembed_service.store.nodes import NodeTable, pull_nodes
from graphembed_service.store.values import pull_values, pull_vectors


@dataclass(frozen=True)
class Exported:
    labels: Keys
    keys: Keys
    values: Floats | Integers
    """A vector or a cluster id for each node."""

    def names(self) -> Keys:
        """Return the keys as text, after `Label:` if there are several labels."""
        texts = (
            json.dumps(key, default=str) if isinstance(key, tuple) else str(key)
            for key in self.keys
        )
        if len(set(self.labels)) == 1:
            return as_keys(texts)
        return as_keys(f"{label}:{text}" for label, text in zip(self.labels, texts, strict=True))

    def to_pandas(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_arrays([self.labels, self.keys], names=["label", "node"])
        return as_frame(self.keys, self.values).set_axis(index)


def export_job(
    job: Job,
    database: Database,
    *,
    label: str | None = None,
    clusters: bool = False,
    context: Context | None = None,
) -> Exported:
    """Return the job's vectors or, if asked or if it has no others, its cluster ids."""
    context = context or Context()
    target = require_clusters(job) if clusters else job.targets()[0]
    chosen = [nodes.label for nodes in with_label(target, label)]
    with context.phase("pull"):
        nodes = pull_nodes(database, target.nodes, job.parameters, context)
        order = key_order(nodes.keys, nodes.labels)
        nodes = nodes.take(order[np.isin(nodes.labels[order], chosen)])
        rows, values = read_stored(database, target, nodes)
    return Exported(nodes.labels[rows], nodes.keys[rows], values)


def read_stored(
    database: Database, target: Target, nodes: NodeTable
) -> tuple[Integers, Floats | Integers]:
    """Return the rows of the nodes that have a value, and those values."""
    record = read_record(database, target)
    values: Floats | Integers
    rows = np.empty(0, np.int64)
    if "geometry" in record:
        dtype = vector_type(record["geometry"])
        values = pull_vectors(database, nodes.ids, target.property, record["dimensions"], dtype)
        values = values[rows := np.flatnonzero(np.isfinite(values).all(axis=1))]
    elif record:
        found = pull_values(database, nodes, target.property, required=False)
        rows, values = (
            np.array([each for each in found if type(each[1]) is int], np.int64).reshape(-1, 2).T
        )
    if not len(rows):
        raise DataError(f"The job {target.job!r} has no values yet. Run it first.")
    after = read_record(database, target)
    if any(after.get(name) != record.get(name) for name in ("space", "frame")):
        raise GraphEmbedError("A run changed the vectors' space meanwhile. Try again after it.")
    return rows, values
