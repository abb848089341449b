"""Puts back the values of an earlier run."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, GraphEmbedError, enumerate_some
from graphembed_service.jobs.completion import complete
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.outputs import write_result
from graphembed_service.jobs.pipeline import survey_job
from graphembed_service.jobs.placer import place_nodes
from graphembed_service.jobs.result import Origin, Result, Summary, load_result
from graphembed_service.jobs.sites import Site, on_site
from graphembed_service.jobs.state import result_path, state_folder
from graphembed_service.jobs.turns import take_turn
from graphembed_service.store.database import Database
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import read_record
from graphembed_service.store.nodes import pull_nodes
from graphembed_service.store.placed import read_model
from graphembed_service.store.publish import WriteCounts
from graphembed_service.store.runs import Runs


@dataclass(frozen=True)
class RolledBack:
    run: str
    """The run whose values stand again."""
    data_as_of: datetime
    values: WriteCounts
    placed: int
    """Nodes newer than that run, which were placed among its values."""


def rollback_job(
    job: Job, database: Database, to: str | None = None, context: Context | None = None
) -> RolledBack:
    """Restore the run whose id starts with `to`, or the one before the published one.

    The job is paused, or its next run would publish the same again.
    """
    context, runs = context or Context(), Runs(database, job.name, job.keep_runs)
    run = _choose(job, record := read_record(database, job.targets()[0]), to)

    def restore(site: Site) -> tuple[WriteCounts, datetime]:
        size = Summary.parse(record["summary"]).health
        site.plan(lambda: (size.nodes, size.edges, size.main_nodes))
        result, origin = _load(job, database, run)
        runs.set_paused(True)
        with take_turn(runs, context, trigger="rollback") as turn:
            counts = _write(job, turn.lease, run, result, origin, context)
            as_of = datetime.fromisoformat(origin.read_at)
            turn.details.update(vars(counts), restored=run, dataAsOf=as_of)
        return counts, as_of

    (counts, as_of), placed = on_site(job, database, context, restore), 0
    if job.placing():
        try:
            placed = place_nodes(job, database, context).placed
        except GraphEmbedError as error:
            context.note(f"Newer nodes were not placed. {error}")
    return RolledBack(run, as_of, counts, placed)


def _write(
    job: Job, lease: Lease, run: str, result: Result, origin: Origin, context: Context
) -> WriteCounts:
    database, target = lease.database, job.targets()[0]
    with context.phase("check"):
        surveys = survey_job(job, database)
        record = surveys[0].record
    with context.phase("pull"):
        nodes = pull_nodes(database, target.nodes, job.parameters, context)
        result, rows = result.among(nodes.names())
    if not len(rows):
        raise GraphEmbedError("None of that run's nodes is left, so nothing was restored.")
    model = read_model(database, target, record["completeRun"])
    left_out = model["left_out"].astype(str).tolist() if model else []
    written = write_result(job, lease, surveys, nodes.take(rows), result, context, force=False)
    complete(job, lease, result, origin, left_out, kept=record["kept"], result=run)
    return written.vectors or written.cluster_ids or WriteCounts()


def _choose(job: Job, record: dict[str, Any], to: str | None) -> str:
    kept: list[str] = record.get("kept", [])
    if to:
        if len(found := [run for run in kept if run.startswith(to)]) == 1:
            return found[0]
        choices = enumerate_some(kept[::-1], 10) or "none"
        raise ConfigurationError(f"{to!r} names no one kept run of {job.name!r}. Kept: {choices}.")
    if kept:
        # If a write was cut, the last complete result is itself the one to return to.
        position = kept.index(record["result"]) - (record["run"] == record["completeRun"])
        if position >= 0:
            return kept[position]
    raise ConfigurationError(
        f"No earlier run of {job.name!r} is kept. Raise `keep_results` to keep more in future."
    )


def _load(job: Job, database: Database, run: str) -> tuple[Result, Origin]:
    identity = database.identity()
    saved = load_result(result_path(identity, job.name, run))
    if not saved or saved[1].database != identity:
        raise GraphEmbedError(
            f"The result of run {run} is not in {state_folder()}. Roll back on the machine that "
            "ran it, with the same GRAPHEMBED_STATE_DIR."
        )
    result, origin = saved
    same_kind = (result.vectors is None) == (job.vector_target() is None)
    if origin.properties != [target.property for target in job.targets()] or not same_kind:
        raise ConfigurationError(
            f"Run {run} wrote {' and '.join(origin.properties)} under other settings. Put those "
            "back in the job file first."
        )
    return saved
