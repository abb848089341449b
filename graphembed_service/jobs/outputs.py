"""Writes a result: its vectors, its cluster ids and its relationships, and their indexes."""

import json
from dataclasses import dataclass

import numpy as np

from graphembed_service.analysis.cluster_ids import carry_ids
from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.jobs.index_recall import sample_recall
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Result, Summary
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.store.index import build_indexes, index_settings
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import CLUSTER_SPACE, update_record
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.publish import Space, WriteCounts, publish
from graphembed_service.store.rankings import INNER_PRODUCT_CANDIDATES
from graphembed_service.store.relationships import replace_relationships


@dataclass
class Written:
    vectors: WriteCounts | None = None
    cluster_ids: WriteCounts | None = None
    relationships: int = 0
    index_recall: float | None = None


def write_result(
    job: Job,
    lease: Lease,
    surveys: list[Survey],
    receivers: NodeTable,
    result: Result,
    context: Context,
    *,
    force: bool,
) -> Written:
    """`surveys` has one for each of the job's targets."""
    nodes, written, spaces = receivers.take(result.rows), Written(), []
    main, vectors = surveys[0], result.vectors
    with context.phase("write"):
        if vectors is not None:
            spaces.append(space := _vector_space(job, result.summary, nodes, vectors))
            written.vectors, stored = publish(
                lease, main, space, nodes, vectors, context, force=force
            )
        if result.cluster_ids is not None:
            survey = surveys[-1]
            ids, unused = carry_ids(
                result.cluster_ids, _stored_ids(survey, nodes), survey.record.get("nextCluster", 0)
            )
            # Null removes what the record said of vectors that the property once held.
            spaces.append(
                space := Space(CLUSTER_SPACE, {}, {"nextCluster": unused, "geometry": None})
            )
            written.cluster_ids, _ = publish(lease, survey, space, nodes, ids, context, force=force)
        kind = job.points.relationship if job.points else None
        written.relationships = replace_relationships(
            lease, main, kind, receivers, result.pairs, result.weights, context
        )
    with context.phase("index"):
        for survey, space in zip(surveys, spaces, strict=True):
            names, settings = survey.index_names, space.index_settings
            build_indexes(lease.database, survey.target, names, settings, context)
    with context.phase("record"):
        outcome: dict[str, object] = {"completeRun": lease.run, "count": len(nodes.ids)}
        counts = written.vectors
        if vectors is not None and counts and (counts.written or counts.removed):
            geometry = Geometry(result.summary.geometry or "")
            written.index_recall = outcome["indexRecall"] = sample_recall(
                lease.database, main.index_names, nodes, vectors, stored, geometry, context
            )
        update_record(lease.database, main.target, **outcome)
    return written


def _vector_space(job: Job, summary: Summary, nodes: NodeTable, vectors: Floats) -> Space:
    length, geometry = vectors.shape[1], Geometry(summary.geometry or "")
    meaning = job.model_dump(mode="json", include={"direction", "features", "groups", "points"})
    meaning |= {"method": job.describe_method(), "length": length}
    by_product = summary.halves or geometry is Geometry.INNER_PRODUCT
    details = {
        "geometry": geometry.value,
        "dimensions": length,
        "halves": summary.halves,
        "longest": _longest(nodes, vectors, summary.halves) if by_product else None,
    }
    return Space(json.dumps(meaning, sort_keys=True), index_settings(length, geometry), details)


def _longest(nodes: NodeTable, vectors: Floats, halves: bool) -> list[str]:
    """Return the ids of each label's longest vectors, which a search by angle would miss."""
    targets = vectors[:, vectors.shape[1] // 2 :] if halves else vectors
    nodes = nodes.take(np.argsort(-row_norms(targets), kind="stable"))
    return [
        node
        for label in sorted(set(nodes.labels))
        for node in nodes.ids[nodes.labels == label][:INNER_PRODUCT_CANDIDATES]
    ]


def _stored_ids(survey: Survey, nodes: NodeTable) -> Integers:
    """Return the cluster id that the job last gave each node, or -1."""
    ids = np.full(len(nodes.ids), -1)
    if survey.ledger.holds_clusters:
        for row, node in enumerate(nodes.ids):
            mark = survey.marks.get(node)
            if isinstance(mark, float) and survey.ledger.owns(node, mark):
                ids[row] = round(mark)
    return ids
