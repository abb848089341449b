"""Graphs for the benchmarks: public ones from the folder in GRAPHEMBED_DATA, and generated ones.

That folder has a subfolder for each graph, with `edges.csv.gz` (source,target[,weight]) and,
where labelled, `labels.csv.gz` (node,label).
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from benchmarks.shapes import SHAPES
from graphembed_service.core.arrays import Keys, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.graph import Graph, entry_rows
from graphembed_service.files.edge_list import read_edge_list

LABELLED = ["cora", "citeseer", "ppi", "wikipedia", "blogcatalog", "facebook-pages", "dblp"]


def folder(name: str) -> Path:
    if "GRAPHEMBED_DATA" not in os.environ:
        sys.exit("Set GRAPHEMBED_DATA to the folder of graphs; see docs/benchmarks.md.")
    return Path(os.environ["GRAPHEMBED_DATA"]) / name


def read_edges(name: str) -> EdgeList:
    """Read a public graph, or generate `SHAPE-N` with about N nodes."""
    kind, _, size = name.partition("-")
    if kind in SHAPES and size.isdigit():
        return SHAPES[kind](int(size))
    return read_edge_list(folder(name) / "edges.csv.gz", Context())


def simple_graph(name: str) -> Graph:
    """Return the whole graph, undirected, with no weights and no self-loops."""
    graph = Graph.from_edges(read_edges(name))
    adjacency = graph.adjacency.copy()
    adjacency.data[:] = adjacency.indices != entry_rows(adjacency)
    adjacency.eliminate_zeros()
    return replace(graph, adjacency=adjacency).without_lone_nodes()


def largest_component(graph: Graph) -> Graph:
    _, member = connected_components(graph.adjacency, directed=False)
    return graph.subgraph(np.flatnonzero(member == np.bincount(member).argmax()))


def read_labels(name: str, keys: Keys) -> Mask:
    """Return a row for each key and a column for each label."""
    if name.startswith("communities-"):
        return np.eye(50, dtype=bool)[keys // (int(name.partition("-")[2]) // 50)]
    table = pd.read_csv(folder(name) / "labels.csv.gz", dtype=str, keep_default_na=False)
    return pd.crosstab(table["node"], table["label"]).reindex(keys, fill_value=0).to_numpy() > 0
