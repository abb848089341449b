"""The one pipeline that every run goes through: check, pull, fit, save, write, index, record."""

import hashlib
import json
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import memory_limit
from graphembed_service.jobs.compute import compute
from graphembed_service.jobs.inputs import Inputs, pull_inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.outputs import write_result
from graphembed_service.jobs.result import Origin, Result, load_result, save_result
from graphembed_service.jobs.state import result_path
from graphembed_service.jobs.turns import Turn, take_turn
from graphembed_service.store.database import Database, connect
from graphembed_service.store.ownership import Survey, survey_target
from graphembed_service.store.publish import WriteCounts
from graphembed_service.store.relationships import check_type_is_free
from graphembed_service.store.runs import Runs

_WHEN_AND_WHERE = {"method", "schedule", "timezone", "time_limit", "memory_limit", "keep_runs"}


@dataclass(frozen=True)
class RunReport:
    job: str
    property: str
    method: str
    dimensions: int | None
    nodes: int
    edges: int | None
    """None for points."""
    embedded: int
    """Nodes that get a vector or a cluster id."""
    without_edges: int
    bad_keys: int
    hubs: int
    loss: float | None
    stopped: str
    clusters: int | None
    gap: str | None
    width: float | None
    indexes: dict[str, str]
    """The name of the index on `property`, for each label."""
    timings: dict[str, float]
    """Seconds for each phase."""
    notes: list[str]
    run: str | None = None
    """The id of the run's record. A dry run has none, nor anything below."""
    resumed: bool = False
    """The result was one that an interrupted run had saved."""
    vectors: WriteCounts | None = None
    cluster_ids: WriteCounts | None = None
    relationships: int = 0
    index_recall: float | None = None
    """Recall@10 of the live indexes, on a sample; None if nothing was written."""


def run_job(
    job: Job,
    database: Database | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    take_over: bool = False,
    context: Context | None = None,
    queued: str | None = None,
) -> RunReport:
    """Run a job once, on the database in the NEO4J_* variables unless one is given.

    `force` also writes the values that have not changed. `dry_run` stops before the first
    write. `take_over` replaces values and vector indexes on the property that are not the job's.
    `queued` is the id of the waiting run that this is.
    """
    context = context or Context()
    with (
        nullcontext(database) if database else connect() as database,
        memory_limit(job.memory_limit),
    ):
        if dry_run:
            surveys, inputs = _read(job, database, take_over, context)
            with context.phase("fit"):
                return _report(job, surveys, inputs, compute(job, inputs, context), context)
        with take_turn(Runs(database, job.name, job.keep_runs), context, queued) as turn:
            return _run(job, turn, force, take_over, context)


def _run(job: Job, turn: Turn, force: bool, take_over: bool, context: Context) -> RunReport:
    database = turn.lease.database
    turn.details["versions"] = [*_versions(), "neo4j {}.{}".format(*database.version)]
    turn.details["parameterFingerprint"] = parameters = _fingerprint(job)
    surveys, inputs = _read(job, database, take_over, context)

    with context.phase("fit"):
        turn.details["graphFingerprint"] = graph = inputs.fingerprint()
        origin = Origin(
            database.identity(), surveys[0].record.get("completeRun"), graph, parameters
        )
        path = result_path(origin.database, job.name)
        saved = None if force else load_result(path, origin)
        result = saved or compute(job, inputs, context)
        for note in result.summary.notes:
            context.note(note)
    if not saved:
        with context.phase("save"):
            save_result(path, result, origin)

    turn.lease.renew("write")
    written = write_result(job, turn.lease, surveys, inputs.receivers, result, context, force=force)
    path.unlink(missing_ok=True)
    report = _report(job, surveys, inputs, result, context)
    report = replace(report, run=turn.lease.run, resumed=bool(saved), **vars(written))
    turn.details.update(_details(report))
    return report


def _read(
    job: Job, database: Database, take_over: bool, context: Context
) -> tuple[list[Survey], Inputs]:
    with context.phase("check"):
        surveys = [survey_target(database, each, take_over=take_over) for each in job.targets()]
        if job.points and job.points.relationship:
            check_type_is_free(database, surveys[0], job.points.relationship)
    with context.phase("pull"):
        return surveys, pull_inputs(job, database, context)


def _report(
    job: Job, surveys: list[Survey], inputs: Inputs, result: Result, context: Context
) -> RunReport:
    data, summary = inputs.data, result.summary
    return RunReport(
        job=job.name,
        property=job.property,
        method=f"{job.groups.signature} signature" if job.groups else job.method.name,
        dimensions=None if result.vectors is None else result.vectors.shape[1],
        nodes=data.n_nodes,
        edges=data.n_edges if isinstance(data, Graph) else None,
        embedded=len(result.rows),
        without_edges=int((~data.has_edge()).sum()) if isinstance(data, Graph) else 0,
        bad_keys=inputs.bad_keys,
        hubs=inputs.hubs,
        loss=summary.loss,
        stopped=summary.stopped,
        clusters=summary.clusters,
        gap=summary.gap,
        width=summary.width,
        indexes=surveys[0].index_names,
        timings=context.timings,
        notes=context.notes,
    )


def _details(report: RunReport) -> dict[str, Any]:
    names = ("method", "nodes", "edges", "clusters", "loss", "notes", "resumed")
    return {
        **{name: getattr(report, name) for name in names},
        **asdict(report.vectors or report.cluster_ids or WriteCounts()),
        "indexRecall": report.index_recall,
    }


def _fingerprint(job: Job) -> str:
    """Return a digest of the settings and the code that a result depends on."""
    settings = [job.model_dump(exclude=_WHEN_AND_WHERE), job.describe_method(), _versions()]
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()[:32]


@cache
def _versions() -> list[str]:
    return [f"{name} {version(name)}" for name in ("graphembed", "numpy", "scipy", "numba")]
