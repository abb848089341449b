"""New nodes for a method that was fitted in Python."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.embedding import Embedding
from graphembed_service.core.errors import DataError, enumerate_some
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys, describe_node
from graphembed_service.methods.features import FeatureSettings
from graphembed_service.methods.inputs import as_features, as_graph
from graphembed_service.methods.newcomers import Surroundings, learn, place_newcomers
from graphembed_service.methods.parameters import log_notes

if TYPE_CHECKING:
    from graphembed_service.methods.base import EmbeddingMethod


@dataclass(frozen=True)
class Placed:
    keys: Keys
    vectors: Floats
    """A row for each of `keys`."""
    unplaced: Keys
    """New nodes with no path to a fitted one, and too few others to be embedded with."""


def place_beside(method: EmbeddingMethod, fitted: Embedding, grown: Graph, features: Any) -> Placed:
    is_new = _rows(fitted.graph.keys, grown.keys) < 0
    keys = as_keys([*fitted.graph.keys.tolist(), *grown.keys[is_new].tolist()])
    graph = _join(fitted.graph, grown, keys)
    known = graph.origins < fitted.graph.n_nodes
    pieces = method.pieces(fitted.graph)
    spare = (0, int(is_new.sum()))
    near = Surroundings(
        graph,
        known,
        np.ones(graph.n_nodes, bool),
        np.pad(fitted.vectors, (spare, (0, 0)))[graph.origins],
        np.pad(pieces, spare)[graph.origins],
    )
    tables = _tables(fitted, features, grown.keys[np.argsort(grown.origins)], graph.keys)
    learnt = learn(method, fitted, pieces)
    placed = place_newcomers(method, near, learnt, tables, FeatureSettings())
    return Placed(graph.keys[placed], near.vectors[placed], graph.keys[~known & ~placed])


def transform(
    method: EmbeddingMethod,
    nodes: Keys,
    vectors: Floats,
    fitted: Embedding,
    data: Any,
    features: Any,
) -> Floats:
    context = Context()
    if (grown := _as_new_rows(data, nodes, fitted.graph)) is None:
        grown = as_graph(data, fitted.graph.directed, context)
        asked = grown.keys[np.argsort(grown.origins)]
    else:
        asked = grown.keys[np.argsort(grown.origins)][len(nodes) :]
        if isinstance(features, pd.DataFrame | pd.Series):
            features = features.set_axis(pd.Index(asked, dtype=object, tupleize_cols=False))
        elif features is not None:
            table = np.reshape(features, (len(asked), -1))
            features = np.vstack([np.full((len(nodes), table.shape[1]), np.nan), table])
    found = place_beside(method, fitted, grown, features)
    result = np.zeros((len(asked), vectors.shape[1]), vectors.dtype)
    for keys, values in (nodes, vectors), (found.keys, found.vectors):
        rows = _rows(keys, asked)
        result[rows >= 0] = values[rows[rows >= 0]]
    if len(lost := asked[_rows(found.unplaced, asked) >= 0]):
        names = enumerate_some(list(map(describe_node, lost)))
        context.note(f"These nodes cannot be placed, and get zeros: {names}.")
    log_notes(context)
    return result


def _rows(keys: Keys, wanted: Keys) -> Integers:
    rows = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    return np.array([rows.get(key, -1) for key in wanted.tolist()], np.int64)


def _join(old: Graph, grown: Graph, keys: Keys) -> Graph:
    """Return the old edges, and those of the grown graph that have a new end."""
    edges, rows = grown.adjacency.tocoo(), _rows(keys, grown.keys)
    ends = rows[np.array(edges.coords)]
    added = (ends >= old.n_nodes).any(axis=0)
    before = old.adjacency.tocoo()
    sources, targets = np.hstack([before.coords, ends[:, added]])
    weights = np.append(before.data, edges.data[added])
    joined = Graph.from_edges(EdgeList(keys, sources, targets, weights), directed=True)
    return replace(joined, directed=old.directed)


def _as_new_rows(data: Any, nodes: Keys, fitted: Graph) -> Graph | None:
    """Read a matrix with a column for each fitted node, unless it is the fitted one itself."""
    if not (sparse.issparse(data) or isinstance(data, np.ndarray)) or data.ndim != 2:
        return None
    if data.shape[1] != len(nodes):
        return None
    entries = sparse.coo_array(data, dtype=np.float64)
    if data.shape[0] == len(nodes):
        rows = _rows(nodes, fitted.keys)
        given = as_graph(data, fitted.directed, Context()).adjacency
        if given.nnz == fitted.adjacency.nnz and not (given[rows][:, rows] != fitted.adjacency).nnz:
            return None
    keys = as_keys([*nodes.tolist(), *(("row", row) for row in range(data.shape[0]))])
    edges = EdgeList(keys, entries.row + len(nodes), entries.col, entries.data)
    return Graph.from_edges(edges, directed=fitted.directed)


def _tables(fitted: Embedding, features: Any, given: Keys, wanted: Keys) -> list[Floats]:
    """Return each fitted feature with a row for each wanted key, and NaN where none is given."""
    widths = [scale.shape[1] for scale in fitted.feature_scales]
    if features is None:
        return [np.full((len(wanted), width), np.nan) for width in widths]
    tables = [table.reshape(len(given), -1) for table in as_features(features, given).values()]
    if [table.shape[1] for table in tables] != widths:
        raise DataError("These features have other columns than the fit's. Give the same ones.")
    rows = _rows(given, wanted)
    return [np.where(rows[:, None] >= 0, table[rows], np.nan) for table in tables]
