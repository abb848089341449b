"""Samples how well the live indexes find the vectors that were just written."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from graphembed_service.analysis.recall import recall_at
from graphembed_service.core.arrays import Floats, Mask, spaced
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.numerics.blocks import map_rows, unit_rows
from graphembed_service.numerics.threads import single_threaded_blas
from graphembed_service.store.database import Database
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.search import probe_index

_QUERIES, _TOP = 24, 10
_WORRYING = 0.9


def sample_recall(
    database: Database,
    indexes: dict[str, str],
    nodes: NodeTable,
    vectors: Floats,
    stored: Mask,
    geometry: Geometry,
    context: Context,
) -> float:
    """Return the lowest recall@10 of the indexes, against an exact search by their own measure."""
    recalls = []
    for label, index in indexes.items():
        rows = np.flatnonzero(stored & (nodes.labels == label))
        if not len(rows):
            continue
        values = vectors if len(rows) == len(vectors) else vectors[rows]
        queries = values[spaced(len(rows), _QUERIES)].astype(np.float32)
        answers = probe_index(database, index, queries, _TOP)
        # A node that is not among ours, such as one with the user's own vector, is not a miss.
        ours = pd.Index(nodes.ids[rows], dtype=object)
        scores = _scores(queries, values, geometry)
        found = [ours.get_indexer(pd.Index(ids, dtype=object)) for ids in answers]
        found = [
            np.where(hits < 0, best, hits)
            for hits, best in zip(found, scores.argmax(axis=1), strict=True)
        ]
        recalls.append(recall := recall_at(_TOP, scores, found))
        if recall < _WORRYING:
            context.note(
                f"The index {index} found only {recall:.0%} of the true neighbours in a sample. "
                "Drop it and run the job again to rebuild it, or ask it for more candidates."
            )
    return min(recalls)


def _scores(queries: Floats, values: Floats, geometry: Geometry) -> Floats:
    def of_rows(rows: slice) -> Floats:
        if geometry.is_indexed_by_distance:
            return 1 / (1 + cdist(values[rows], queries, "sqeuclidean"))
        return unit_rows(values[rows]) @ unit_rows(queries).T

    with single_threaded_blas():
        return map_rows(of_rows, np.empty((len(values), len(queries)), np.float32)).T
