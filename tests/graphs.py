"""Graphs that change, for the tests of refreshes."""

import random

import networkx as nx
import numpy as np


def communities(groups=6, size=50, seed=0):
    """Node k is in group k // size."""
    graph = nx.planted_partition_graph(groups, size, 10 / size, 0.5 / (groups * size), seed=seed)
    return nx.Graph(graph.edges)


def without_some_edges(graph, share, seed=0):
    smaller = graph.copy()
    for edge in random.Random(seed).sample(
        list(graph.edges), max(1, int(share * len(graph.edges)))
    ):
        if min(smaller.degree[end] for end in edge) > 2:
            smaller.remove_edge(*edge)
    return smaller


def cosines(first, second):
    first, second = np.asarray(first), np.asarray(second)
    return np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
