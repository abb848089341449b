"""Looks at a job's runs, and removes what it wrote."""

from dataclasses import dataclass
from datetime import UTC, datetime

from graphembed_service.core.context import Context
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.state import prune_results
from graphembed_service.jobs.turns import take_turn
from graphembed_service.store.database import Database
from graphembed_service.store.drop import Dropped, drop_outputs
from graphembed_service.store.ledger import read_outputs
from graphembed_service.store.library import (
    Recipe,
    cluster_recipes,
    placing_recipes,
    run_recipes,
    vector_recipes,
)
from graphembed_service.store.runs import Runs


@dataclass(frozen=True)
class JobStatus:
    job: str
    state: str
    """`idle`, `queued`, `running` or, once a run has stopped renewing its lease, `interrupted`."""
    paused: bool
    phase: str | None
    last_status: str | None
    last_error: str | None
    data_as_of: datetime | None
    """When the last run that succeeded began to read the graph."""
    next_slot: datetime | None
    placed: int
    """Nodes that have been given a value since that run."""
    unplaced: int
    unplaced_examples: list[str]


def job_status(job: Job, database: Database) -> JobStatus:
    state, schedule = Runs(database, job.name).state(), job.slots()
    values, doing = state.values if state else {}, "idle"
    if state and state.holder:
        doing = "interrupted" if state.lapsed else "running"
    elif state and state.due:
        doing = "queued"
    return JobStatus(
        job.name,
        doing,
        values.get("paused", False),
        values.get("phase") or None,
        values.get("lastStatus"),
        values.get("lastError"),
        values.get("dataAsOf"),
        schedule.next_after(datetime.now(UTC)) if schedule else None,
        values.get("placed", 0),
        values.get("unplaced", 0),
        values.get("unplacedExamples", []),
    )


def drop_job(name: str, database: Database, context: Context | None = None) -> Dropped:
    """Remove a job's values, indexes, relationships and records, under all its past settings."""
    context, runs = context or Context(), Runs(database, name)
    with take_turn(runs, context) as turn, context.phase("drop"):
        dropped = drop_outputs(turn.lease, name, context)
        runs.forget(turn.lease.run)
    prune_results(database.identity(), name, kept=())
    return dropped


def cypher_library(job: Job, database: Database, context: Context) -> list[Recipe]:
    recipes = []
    if target := job.vector_target():
        records = {record["property"]: record for record in read_outputs(database, job.name)}
        if "geometry" in (record := records.get(target.property, {})):
            edges = None if job.groups or job.points else job.projection()
            recipes += vector_recipes(target, record, edges)
        else:
            context.note("The statements on vectors follow once the job has run.")
    if target := job.cluster_target():
        recipes += cluster_recipes(target)
    if job.placing():
        recipes += placing_recipes(job.targets()[0])
    return recipes + run_recipes(job.name)
