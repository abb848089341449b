"""Writes a result: its vectors, its cluster ids and its relationships, and their indexes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.jobs.index_recall import sample_recall
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Result, Summary
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.store.index import build_indexes, index_settings
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import CLUSTER_SPACE
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.publish import Space, WriteCounts, publish
from graphembed_service.store.rankings import (
    INNER_PRODUCT_CANDIDATES,
    INNERMOST_CANDIDATES,
    shortlist_properties,
)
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
    nodes: NodeTable,
    result: Result,
    context: Context,
    *,
    force: bool,
) -> Written:
    """`surveys` follow the job's targets, and `nodes` the result's rows."""
    written, spaces, main = Written(), [], surveys[0]
    vectors, pieces, summary = result.vectors, result.pieces, result.summary
    lease.renew("write")
    with context.phase("write"):
        if vectors is not None:
            spaces.append(space := _vector_space(summary, nodes, vectors, main.record))
            written.vectors, stored = publish(
                lease, main, space, nodes, vectors, pieces, context, force=force
            )
        if result.cluster_ids is not None:
            # A rollback must not free the ids that were given out since.
            unused = max(summary.next_cluster, surveys[-1].record.get("nextCluster", 0))
            # Null removes what the record said of vectors that the property once held.
            details = {"nextCluster": unused, "geometry": None, "dimensions": None}
            spaces.append(space := Space(CLUSTER_SPACE, "", {}, details))
            written.cluster_ids, _ = publish(
                lease, surveys[-1], space, nodes, result.cluster_ids, pieces, context, force=force
            )
        kind = job.points.relationship if job.points else None
        written.relationships = replace_relationships(
            lease, main, kind, nodes, result.pairs, result.weights, context
        )
    with context.phase("index"):
        for survey, space in zip(surveys, spaces, strict=True):
            names, settings = survey.index_names, space.index_settings
            build_indexes(lease.database, survey.target, names, settings, context)
    with context.phase("record"):
        counts = written.vectors
        if vectors is not None and counts and (counts.written or counts.removed):
            geometry = Geometry(summary.geometry or "")
            written.index_recall = sample_recall(
                lease.database, main.index_names, nodes, vectors, stored, geometry, context
            )
    return written


def _vector_space(
    summary: Summary, nodes: NodeTable, vectors: Floats, record: dict[str, Any]
) -> Space:
    length, geometry = vectors.shape[1], Geometry(summary.geometry or "")
    details = {
        "geometry": geometry.value,
        "dimensions": length,
        "halves": summary.halves,
        **shortlist_properties(_shortlist(nodes, vectors, geometry, summary.halves), record),
    }
    return Space(summary.space, summary.frame, index_settings(length, geometry), details)


def _shortlist(nodes: NodeTable, vectors: Floats, geometry: Geometry, halves: bool) -> list[str]:
    """Return the ids of each label's vectors that a search of the index would miss: by inner
    product the longest, and in the ball the innermost."""
    if geometry is Geometry.HYPERBOLIC:
        ranks, count = row_norms(vectors), INNERMOST_CANDIDATES
    elif halves or geometry is Geometry.INNER_PRODUCT:
        targets = vectors[:, vectors.shape[1] // 2 :] if halves else vectors
        ranks, count = -row_norms(targets), INNER_PRODUCT_CANDIDATES
    else:
        return []
    nodes = nodes.take(np.argsort(ranks, kind="stable"))
    labels = sorted(set(nodes.labels))
    return [node for label in labels for node in nodes.ids[nodes.labels == label][:count]]
