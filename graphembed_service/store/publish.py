"""Replaces a job's values, in an order that is safe to interrupt at any point."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, enumerate_some
from graphembed_service.core.keys import describe_node
from graphembed_service.numerics.shards import Shards
from graphembed_service.store.database import connect
from graphembed_service.store.index import drop_index
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import (
    Mark,
    extend_ledger,
    forget_record,
    marks_of,
    prune_ledger,
    update_record,
)
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.readers import outwait_readers
from graphembed_service.store.runs import Runs
from graphembed_service.store.writer import Writer


@dataclass(frozen=True)
class Space:
    """What values mean. Those of different spaces must never stand side by side."""

    name: str
    """The method and its parameters."""
    frame: str
    """Names the axes. Refreshes inherit it, since they are aligned."""
    index_settings: dict[str, Any]
    """Those of a vector index; cluster ids have none, and get a range index."""
    details: dict[str, Any]
    """What a reader needs in order to compare them; kept in the output's record."""


@dataclass(frozen=True)
class WriteCounts:
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    """Values taken from nodes that no longer get one."""
    foreign: int = 0
    """Values that someone else wrote, which were left in place."""
    vanished: int = 0
    """Nodes deleted, or given another key, since the pull."""


def publish(
    lease: Lease,
    survey: Survey,
    space: Space,
    nodes: NodeTable,
    values: Floats | Integers,
    pieces: Integers,
    context: Context,
    *,
    force: bool,
) -> tuple[WriteCounts, Mask]:
    """Write row i of `values` to row i of `nodes`, and remove the job's other values.

    The mask is of the rows that were not held by someone else's value.
    """
    database, target, marks = lease.database, survey.target, marks_of(values)

    def may_replace(node: str, mark: Mark) -> bool:
        return survey.take_over or survey.ledger.owns(node, mark)

    held = dict(survey.marks)
    foreign = {node for node, mark in held.items() if not may_replace(node, mark)}
    is_foreign = np.array([node in foreign for node in nodes.ids], bool)
    if is_foreign.all():
        raise ConfigurationError(
            f"Someone else has overwritten every {target.property!r}. Choose another `property`, "
            "or run once with --take-over to replace their values."
        )
    # The claim and the ledger come first, so that whatever gets written is known to be ours.
    _claim(lease, survey)
    extend_ledger(database, target, lease.run, nodes.ids, marks, pieces)
    writer = Writer(database, target, may_replace, context)
    # A node that has left the job's labels is not covered by --take-over.
    strays = survey.ledger.ids.difference(held, nodes.ids)
    removed = replace(writer, may_replace=survey.ledger.owns).remove(strays)

    stored_space = survey.record.get("space"), survey.record.get("frame", "")
    new_space = survey.take_over or stored_space != (space.name, space.frame)
    new_space |= survey.record.get("dimensions") != space.details["dimensions"]
    for index in survey.own_indexes:
        if new_space or not index.has(space.index_settings):
            drop_index(database, index.name)
    removed += writer.remove(held.keys() - foreign - set(nodes.ids))
    if new_space:
        writer.remove(node for node in nodes.ids if node in held and node not in foreign)
        held.clear()
        # The record counts too, since a run that was cut off may have just removed them all.
        if survey.marks or "space" in survey.record:
            outwait_readers(database, context)
    update_record(database, target, space=space.name, frame=space.frame, **space.details)

    unchanged = (np.array(list(map(held.get, nodes.ids)), object) == marks) & (not force)
    # A batch whose commit went unanswered is retried, and then meets this run's own values.
    survey.ledger.add(nodes.ids, marks)
    rows = np.flatnonzero(~unchanged & ~is_foreign)
    if isinstance(values, Shards):
        counts = _write_from_workers(lease, survey, nodes, values, marks, rows)
    else:
        counts = writer.write(nodes, values, rows)
    prune_ledger(database, target.job, target.property, keep=lease.run)

    if n_foreign := len(foreign) + counts["foreign"]:
        names = list(
            map(describe_node, nodes.keys[is_foreign], nodes.labels[is_foreign], strict=True)
        )
        context.note(
            f"Left {n_foreign:,} values of {target.property!r} that this job did not write"
            f"{f' ({enumerate_some(names)})' if names else ''}; --take-over replaces them."
        )
    if counts["vanished"]:
        context.note(f"{counts['vanished']:,} nodes were deleted or rekeyed during the run.")
    kept = int(unchanged.sum())
    return WriteCounts(counts["done"], kept, removed, n_foreign, counts["vanished"]), ~is_foreign


def _write_from_workers(
    lease: Lease, survey: Survey, nodes: NodeTable, values: Shards, marks: Floats, rows: Integers
) -> Counter[str]:
    """Each worker writes the rows that it holds, under the same lease and checks."""
    credentials, run, seconds = lease.database.credentials, lease.run, lease.seconds
    target, take_over = survey.target, survey.take_over

    def work_for(share: slice) -> Callable[[], Counter[str]]:
        part, chosen = nodes.take(share), rows[(rows >= share.start) & (rows < share.stop)]
        ours = {*marks[chosen].tolist(), *map(survey.marks.get, nodes.ids[chosen])}

        def write() -> Counter[str]:
            with connect(credentials) as database:
                fenced = Lease(Runs(database, target.job), run, seconds).database
                writer = Writer(
                    fenced, target, lambda _, mark: take_over or mark in ours, Context()
                )
                return writer.write(part, values[share], chosen - share.start)

        return write

    return sum(values.team.each(len(values), work_for), Counter())


def _claim(lease: Lease, survey: Survey) -> None:
    database, target = lease.database, survey.target
    for index in survey.own_indexes:
        if index.name not in survey.index_names.values():
            drop_index(database, index.name)  # Its label has left the job.
    for rival in survey.rival_jobs:
        forget_record(database, rival, target.property)
    update_record(
        database,
        target,
        run=lease.run,
        placements=None,
        labels=target.labels(),
        indexes=[survey.index_names[label] for label in target.labels()],
        toleratedIndexes=survey.tolerated_indexes,
    )
