"""Writes a similarity graph as relationships. Each carries the name of the job that owns it."""

from collections import Counter

import numpy as np

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.keys import as_keys
from graphembed_service.store.batches import write_in_batches
from graphembed_service.store.database import Database, Transaction
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import update_record
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.statements import Cypher, literal, quote, statement


def check_type_is_free(database: Database, survey: Survey, kind: str) -> None:
    """Ours would change what the user's queries on that type return."""
    is_new = kind not in survey.record.get("relationshipTypes", ())
    if is_new and database.read(statement("relationships/any_foreign", type=quote(kind)))[0][0]:
        raise ConfigurationError(
            f"There are {kind} relationships that graphembed did not write. Choose another type."
        )


def replace_relationships(
    lease: Lease,
    survey: Survey,
    kind: str | None,
    nodes: NodeTable,
    pairs: Integers | None,
    weights: Floats | None,
    context: Context,
) -> int:
    """Write an edge for each pair, remove the job's other ones, and return the count written."""
    database, target, written = lease.database, survey.target, 0
    kinds = set(survey.record.get("relationshipTypes", ()))
    if kind and pairs is not None and weights is not None:
        kinds.add(kind)
        update_record(database, target, relationshipTypes=sorted(kinds))
        conditions = {
            f"same_{end}": _is_one_of(survey, end, f"edge[{side}]")
            for side, end in enumerate(["source", "target"])
        }
        query = statement("relationships/write", type=quote(kind), **conditions)
        ends = as_keys(zip(nodes.ids, nodes.labels, nodes.keys, strict=True))

        def write_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
            edges = list(zip(*ends[pairs[batch].T], weights[batch].tolist(), strict=True))
            ((count,),) = transaction.run(query, edges=edges, job=target.job, run=lease.run)
            return Counter(done=count)

        entries = [np.arange(len(pairs))]
        written = write_in_batches(database, write_batch, entries, context)["done"]
    for each in kinds:
        remove_relationships(lease, target.job, each, context)
    return written


def remove_relationships(lease: Lease, job: str, kind: str, context: Context) -> int:
    """Remove the job's relationships of a type, but for those that this run wrote."""
    stale = statement("relationships/stale", type=quote(kind))
    ids = as_keys(row[0] for row in lease.database.read(stale, job=job, run=lease.run))

    def remove_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
        ((count,),) = transaction.run(statement("relationships/remove"), ids=ids[batch], job=job)
        return Counter(done=count)

    return write_in_batches(lease.database, remove_batch, [np.arange(len(ids))], context)["done"]


def _is_one_of(survey: Survey, variable: str, end: str) -> Cypher:
    """Return the condition that a node has the label and key of an (id, label, key) list."""
    cases = (
        f"{end}[1] = {literal(nodes.label)} AND {nodes.has_key(variable, f'{end}[2]')}"
        for nodes in survey.target.nodes
    )
    return Cypher(f"({' OR '.join(cases)})")
