"""Loads an edge list into a database, for the demo and for trying things out."""

import numpy as np

from graphembed_service.core.arrays import Keys, slices
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.keys import as_keys
from graphembed_service.core.weights import check_weights
from graphembed_service.store.database import Database
from graphembed_service.store.statements import quote, statement

_ROWS_PER_BATCH = 20_000


def count_nodes(database: Database, label: str) -> int:
    return database.read(statement("load/count", label=quote(label)))[0][0]


def load_edges(
    database: Database,
    edges: EdgeList,
    key_properties: dict[str, str],
    relationship: str,
    context: Context,
    weight: str = "weight",
) -> None:
    """Merge the nodes by key and add the edges. Nodes with no label get the first one named."""
    check_weights(edges)
    total = len(edges.keys) + len(edges.sources)
    ids = np.empty(len(edges.keys), object)
    for label, key in key_properties.items():
        slots = {"label": quote(label), "key": quote(key)}
        database.write(statement("load/unique_key", **slots))
        rows = (
            np.arange(len(ids)) if edges.labels is None else np.flatnonzero(edges.labels == label)
        )
        for batch in _batches(rows):
            ((made,),) = database.write(statement("load/nodes", **slots), keys=edges.keys[batch])
            ids[batch] = as_keys(made)
            context.progress(int(batch[-1]), total)
    create = statement("load/edges", type=quote(relationship), weight=quote(weight))
    for batch in _batches(np.arange(len(edges.sources))):
        database.write(
            create,
            sources=ids[edges.sources[batch]],
            targets=ids[edges.targets[batch]],
            weights=None if edges.weights is None else edges.weights[batch],
        )
        context.progress(len(ids) + int(batch[-1]), total)


def _batches(rows: Keys) -> list[Keys]:
    return [rows[run] for run in slices(len(rows), _ROWS_PER_BATCH)]
