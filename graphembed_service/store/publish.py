"""Replaces a job's vectors, in an order that is safe to interrupt at any point."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import numpy as np

from graphembed_service.core.arrays import Floats, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, enumerate_some
from graphembed_service.core.keys import as_keys, describe_node
from graphembed_service.store.batches import Batches
from graphembed_service.store.database import Database, Transaction
from graphembed_service.store.index import drop_index
from graphembed_service.store.ledger import (
    Target,
    extend_ledger,
    marks_of,
    read_ledger,
    update_record,
)
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.statements import statement


@dataclass(frozen=True)
class Space:
    """What vectors mean. Those of different spaces must never stand side by side."""

    name: str
    """The method and its parameters."""
    index_settings: dict[str, Any]
    details: dict[str, Any]
    """What a reader needs in order to compare them; kept in the job's record."""


@dataclass(frozen=True)
class WriteCounts:
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    """Vectors taken from nodes that no longer get one."""
    foreign: int = 0
    """Values that someone else wrote, which were left in place."""
    vanished: int = 0
    """Nodes deleted, or given another key, since the pull."""


def publish(
    database: Database,
    target: Target,
    survey: Survey,
    space: Space,
    nodes: NodeTable,
    vectors: Floats,
    context: Context,
    *,
    take_over: bool,
    force: bool,
) -> tuple[WriteCounts, Mask]:
    """Write row i of `vectors` to row i of `nodes`, and remove the job's other vectors.

    The mask is of the rows that were not held by someone else's value.
    """
    run, marks = uuid4().hex, marks_of(vectors)
    for index in survey.own_indexes:
        if index.name not in survey.index_names.values():
            drop_index(database, index.name)  # Its label has left the job.
    # The claim and the ledger come first, so that whatever gets written is known to be ours.
    _claim(database, target, survey, run)
    extend_ledger(database, target, run, nodes.ids, marks)
    ledger = read_ledger(database, target)
    batches = Batches(
        database, target, run, lambda mark: take_over or mark in ledger.marks, context
    )

    held = dict(survey.marks)
    foreign = {node for node, mark in held.items() if not batches.may_replace(mark)}
    is_foreign = np.array([node in foreign for node in nodes.ids], bool)
    if is_foreign.all():
        raise ConfigurationError(
            f"Someone else has overwritten every {target.property!r}. Choose another `property`, "
            "or run once with --take-over to replace their values."
        )
    # A node that has left the job's labels is not covered by --take-over.
    strays = as_keys(ledger.ids.difference(held, nodes.ids))
    removed = replace(batches, may_replace=ledger.marks.__contains__).remove(strays)["done"]

    new_space = take_over or survey.record.get("space") != space.name
    for index in survey.own_indexes:
        if new_space or not index.has(space.index_settings):
            drop_index(database, index.name)
    removed += batches.remove(as_keys(held.keys() - foreign - set(nodes.ids)))["done"]
    if new_space:
        batches.remove(as_keys(node for node in nodes.ids if node in held and node not in foreign))
        held.clear()
        update_record(database, target, space=space.name, **space.details)

    same = np.array(list(map(held.get, nodes.ids)), object) == marks
    unchanged = same & (not force)
    counts = batches.write(nodes, vectors, np.flatnonzero(~unchanged & ~is_foreign))

    def prune(transaction: Transaction) -> None:
        batches.check_turn(transaction)
        transaction.run(statement("records/prune_ledger"), target.identity(), run=run).consume()

    database.transact(prune, writes=True)
    n_foreign = len(foreign) + counts["foreign"]
    if n_foreign:
        names = list(map(describe_node, nodes.keys[is_foreign], nodes.labels[is_foreign]))
        context.note(
            f"Left {n_foreign:,} values of {target.property!r} that this job did not write"
            f"{f' ({enumerate_some(names)})' if names else ''}; --take-over replaces them."
        )
    if counts["vanished"]:
        context.note(f"{counts['vanished']:,} nodes were deleted or rekeyed during the run.")
    kept = int(unchanged.sum())
    return WriteCounts(counts["done"], kept, removed, n_foreign, counts["vanished"]), ~is_foreign


def _claim(database: Database, target: Target, survey: Survey, run: str) -> None:
    for rival in survey.rival_jobs:
        database.write(statement("records/delete"), job=rival, property=target.property)
        database.write(
            statement("records/prune_ledger"), job=rival, property=target.property, run=run
        )
    update_record(
        database,
        target,
        run=run,
        labels=target.labels(),
        indexes=[survey.index_names[label] for label in target.labels()],
        toleratedIndexes=survey.tolerated_indexes,
    )
