"""Turns the graphs that Python programs hold into a `Graph`, leaving them unchanged."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphembed_service.core.arrays import Floats, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import choose_columns
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.core.weights import read_weights


def as_graph(data: Any, directed: bool | None, context: Context) -> Graph:
    """Accept a square matrix, a pandas edge table or a networkx graph.

    With `directed=None` a matrix is directed if it is not symmetric, a networkx graph if it
    says so, and a table never. The graph's `origins` give the row order that callers expect: a
    matrix's or networkx's own, and sorted keys for a table.
    """
    if isinstance(data, Graph):
        return data
    # Nobody holds a networkx graph without having imported it, so we need not depend on it.
    if (networkx := sys.modules.get("networkx")) and isinstance(data, networkx.Graph):
        graph = Graph.from_edges(_networkx_edges(data, context), directed=data.is_directed())
    elif isinstance(data, pd.DataFrame):
        graph = Graph.from_edges(_table_edges(data, context), directed=bool(directed))
        graph.origins[:] = np.arange(graph.n_nodes)
    elif sparse.issparse(data) or isinstance(data, np.ndarray):
        graph = _matrix_graph(data)
    else:
        raise TypeError(
            f"Cannot embed a {type(data).__name__}. Pass a scipy sparse array, a pandas table of "
            "edges or a networkx graph."
        )
    return graph.undirected() if directed is False else graph


def as_features(data: Any, keys: Keys) -> dict[str, Floats]:
    """Return each feature by name, with a row for each key and NaN where a table lacks one."""
    if data is None:
        return {}
    if isinstance(data, pd.DataFrame | pd.Series):
        table = pd.DataFrame(data).reindex(pd.Index(keys, dtype=object, tupleize_cols=False))
        try:
            return {
                str(name): column.to_numpy(float, na_value=np.nan) for name, column in table.items()
            }
        except (TypeError, ValueError) as error:
            raise DataError(f"Features must be numbers: {error}. Drop that column.") from None
    if len(array := np.atleast_1d(data)) != len(keys):
        raise DataError(
            f"There are {len(array):,} rows of features for {len(keys):,} nodes. Give one for "
            "each node, or a pandas table indexed by key."
        )
    return {"array": array}


def _matrix_graph(matrix: Any) -> Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise DataError(
            f"An adjacency matrix is square and real, and this is {matrix.dtype} of shape "
            f"{matrix.shape}. For a bipartite B, pass scipy.sparse.block_array([[None, B], "
            "[B.T, None]]); for a list of edges, a pandas table."
        )
    return Graph.from_matrix(sparse.csr_array(matrix, dtype=np.float64, copy=True))


def _table_edges(table: pd.DataFrame, context: Context) -> EdgeList:
    names = [str(name) for name in table.columns]
    source, target, weight = choose_columns(names, option="a column named {}")
    ends = [table.iloc[:, source], table.iloc[:, target]]
    if ends[0].dtype != ends[1].dtype:
        ends = [end.astype(object) for end in ends]  # Or pandas would turn integers into floats.
    codes, keys = pd.factorize(pd.concat(ends))
    if (codes < 0).any():
        row = table.index[int(np.argmax(codes < 0)) % len(table)]
        raise DataError(
            f"Row {row} of the edge table lacks an end. Drop the row or, if the key is text such "
            "as NA, read the file with keep_default_na=False."
        )
    edges = EdgeList(as_keys(keys.tolist()), codes[: len(table)], codes[len(table) :])
    if weight is None:
        return edges
    return read_weights(edges, table.iloc[:, weight].to_numpy(), context)


def _networkx_edges(graph: Any, context: Context) -> EdgeList:
    position = {key: index for index, key in enumerate(graph)}
    triples = list(graph.edges(data="weight", default=1))
    sources, targets = (
        np.array([position[triple[end]] for triple in triples], np.int64) for end in (0, 1)
    )
    edges = EdgeList(as_keys(graph), sources, targets)
    return read_weights(edges, as_keys(triple[2] for triple in triples), context)
