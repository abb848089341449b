"""What a job's nodes hold now, which a refresh starts from and is aligned to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.embedding import Geometry
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Result
from graphembed_service.numerics.shards import new_block
from graphembed_service.store.database import Database
from graphembed_service.store.ledger import marks_of, read_pieces
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.ownership import Survey
from graphembed_service.store.values import pull_vectors


@dataclass(frozen=True)
class Published:
    """Each array has a row for each receiver: NaN or -1 where the job has stored nothing."""

    vectors: Floats | None = None
    pieces: Integers | None = None
    frame: str = ""
    cluster_ids: Integers | None = None
    next_cluster: int = 0


def read_published(
    job: Job,
    database: Database,
    surveys: list[Survey],
    nodes: NodeTable,
    kept: Result | None,
    *,
    with_vectors: bool,
) -> Published:
    """The `kept` result only spares reading the vectors that it shares with the database."""
    main, last = surveys[0], surveys[-1]
    vectors = pieces = ids = None
    if with_vectors and job.vector_target() and main.record.get("space") == job.space():
        marks = _own_marks(main, nodes)
        if not np.isnan(marks).all():
            vectors = _vectors(database, main, nodes, marks, kept)
            listed = read_pieces(database, main.target, placed=True)
            pieces = listed.reindex(marks, fill_value=-1).to_numpy()
    if last.ledger.holds_clusters:
        ids = np.nan_to_num(_own_marks(last, nodes), nan=-1).round().astype(np.int64)
    frame = main.record.get("frame", "")
    return Published(vectors, pieces, frame, ids, last.record.get("nextCluster", 0))


def vector_type(geometry: str) -> type[np.float32 | np.float64]:
    return np.float64 if geometry == Geometry.HYPERBOLIC else np.float32


def _own_marks(survey: Survey, nodes: NodeTable) -> Floats:
    held = ((node, survey.marks.get(node, "")) for node in nodes.ids.tolist())
    return np.array([mark if survey.ledger.owns(node, mark) else np.nan for node, mark in held])


def _vectors(
    database: Database, survey: Survey, nodes: NodeTable, marks: Floats, kept: Result | None
) -> Floats:
    length, dtype = survey.record["dimensions"], vector_type(survey.record["geometry"])
    vectors, missing = new_block(len(marks), length, dtype), ~np.isnan(marks)
    vectors[~missing] = np.nan
    if kept and kept.vectors is not None and kept.vectors.shape[1] == length:
        distinct, firsts = np.unique(marks_of(kept.vectors), return_index=True)
        places = pd.Index(distinct).get_indexer(pd.Index(marks))
        vectors[places >= 0] = kept.vectors[firsts[places[places >= 0]]]
        missing &= places < 0
    pulled = pull_vectors(database, nodes.ids[missing], survey.target.property, length, dtype)
    pulled[marks_of(pulled) != marks[missing]] = np.nan  # Overwritten since the survey.
    vectors[missing] = pulled
    return vectors
