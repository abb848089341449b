"""The one pipeline that every run goes through: check, pull, fit, write, index, record."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.jobs.compute import Vectors, embed_groups, embed_nodes
from graphembed_service.jobs.index_recall import sample_recall
from graphembed_service.jobs.job import Job
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.store.database import Database, connect
from graphembed_service.store.index import build_indexes, index_settings
from graphembed_service.store.ledger import update_record
from graphembed_service.store.ownership import survey_target
from graphembed_service.store.publish import Space, WriteCounts, publish
from graphembed_service.store.pull import pull
from graphembed_service.store.search import INNER_PRODUCT_CANDIDATES


@dataclass(frozen=True)
class RunReport:
    job: str
    property: str
    method: str
    dimensions: int
    dry_run: bool
    nodes: int
    edges: int
    embedded: int
    without_edges: int
    bad_keys: int
    hubs: int
    loss: float | None
    stopped: str
    indexes: dict[str, str]
    """The index's name for each label."""
    timings: dict[str, float]
    """Seconds for each phase."""
    notes: list[str]
    vectors: WriteCounts | None = None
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
) -> RunReport:
    """Run a job once, on the database in the NEO4J_* variables unless one is given.

    `force` also writes the vectors that have not changed. `dry_run` stops before the first
    write. `take_over` replaces values and vector indexes on the property that are not the job's.
    """
    if database is None:
        with connect() as database:
            options = {"force": force, "dry_run": dry_run, "take_over": take_over}
            return run_job(job, database, context=context, **options)
    context, target = context or Context(), job.target()

    with context.phase("check"):
        survey = survey_target(database, target, take_over=take_over)
    with context.phase("pull"):
        pulled = pull(database, job.projection(), context)
    if job.groups:
        vectors = embed_groups(job, job.groups, database, pulled, context)
    else:
        vectors = embed_nodes(job, database, pulled, context)
    report = RunReport(
        job=job.name,
        property=job.property,
        method=f"{job.groups.signature} signature" if job.groups else job.method.name,
        dimensions=vectors.values.shape[1],
        dry_run=dry_run,
        nodes=pulled.graph.n_nodes,
        edges=pulled.graph.n_edges,
        embedded=len(vectors.values),
        without_edges=int((~pulled.graph.has_edge()).sum()),
        bad_keys=pulled.nodes.skipped,
        hubs=pulled.hubs,
        loss=vectors.loss,
        stopped=vectors.stopped,
        indexes=survey.index_names,
        timings=context.timings,
        notes=context.notes,
    )
    if dry_run:
        return report

    space = _space(job, vectors)
    with context.phase("write"):
        counts, stored = publish(
            database,
            target,
            survey,
            space,
            vectors.nodes,
            vectors.values,
            context,
            take_over=take_over,
            force=force,
        )
    with context.phase("index"):
        build_indexes(database, target, survey.index_names, space.index_settings, context)
    with context.phase("record"):
        outcome: dict[str, object] = {
            "finishedAt": datetime.now(UTC),
            "vectors": len(vectors.values),
        }
        if vectors.halves or vectors.geometry is Geometry.INNER_PRODUCT:
            outcome["longest"] = _longest(vectors)
        recall = None
        if counts.written or counts.removed:
            recall = outcome["indexRecall"] = sample_recall(
                database, survey.index_names, vectors, stored, context
            )
        update_record(database, target, **outcome)
    return replace(report, vectors=counts, index_recall=recall)


def _space(job: Job, vectors: Vectors) -> Space:
    length = vectors.values.shape[1]
    meaning = job.model_dump(mode="json", include={"direction", "features", "groups"}) | {
        "method": {"name": job.method.name, **job.method.model_dump(mode="json")},
        "length": length,
    }
    details = {"geometry": vectors.geometry.value, "dimensions": length, "halves": vectors.halves}
    return Space(
        json.dumps(meaning, sort_keys=True), index_settings(length, vectors.geometry), details
    )


def _longest(vectors: Vectors) -> list[str]:
    """Return the ids of each label's longest vectors, which a search by angle would miss."""
    targets = (
        vectors.values[:, vectors.values.shape[1] // 2 :] if vectors.halves else vectors.values
    )
    nodes = vectors.nodes.take(np.argsort(-row_norms(targets), kind="stable"))
    return [
        node
        for label in sorted(set(nodes.labels))
        for node in nodes.ids[nodes.labels == label][:INNER_PRODUCT_CANDIDATES]
    ]
