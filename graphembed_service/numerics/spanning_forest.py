"""Spanning forests of a graph, each as an array that holds a node's parent, or -1 for a root."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.numerics.sparse import structure


def deepest_parents(edges: csr_array) -> Integers:
    """Give each node the parent with the longest way to a root. Cycles are cut.

    So a hierarchy and its transitive closure have the same forest, ties apart.
    """
    return _deepest_parents(*structure(edges))


def breadth_first_parents(edges: csr_array) -> Integers:
    """Span each component of an undirected graph from a central node.

    That is the centroid of a first tree, which grows from the node with the most neighbours.
    """
    _, member = connected_components(edges, directed=False)

    def span_from_least(costs: Floats) -> Integers:
        least_first = np.argsort(costs, kind="stable")
        roots = least_first[np.unique(member[least_first], return_index=True)[1]]
        _, parents, _ = dijkstra(
            edges, indices=roots, unweighted=True, min_only=True, return_predecessors=True
        )
        return np.maximum(parents, -1).astype(np.int64)

    order, parents = in_depth_first_order(span_from_least(-np.diff(edges.indptr)))
    sizes = measure_subtrees(parents)[0][np.argsort(order)]
    return span_from_least(np.where(2 * sizes > np.bincount(member)[member], sizes, np.inf))


def in_depth_first_order(parents: Integers) -> tuple[Integers, Integers]:
    """List the nodes so that each is followed by its descendants, and renumber the forest so.

    >>> in_depth_first_order(np.array([2, -1, 1, 1]))
    (array([1, 2, 0, 3]), array([-1,  0,  1,  0]))
    """
    order = _depth_first_order(parents)
    return order, np.append(np.argsort(order), -1)[parents[order]]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def measure_subtrees(parents: Integers) -> tuple[Floats, Floats]:
    """Count the nodes and the levels of each node's subtree, given in depth-first order."""
    sizes, heights = np.ones(len(parents)), np.ones(len(parents))
    for node in range(len(parents) - 1, -1, -1):
        parent = parents[node]
        if parent >= 0:
            sizes[parent] += sizes[node]
            heights[parent] = max(heights[parent], heights[node] + 1)
    return sizes, heights


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _deepest_parents(indptr: Integers, targets: Integers) -> Integers:
    """Search depth-first. A node chooses among the targets that were finished before it."""
    size = len(indptr) - 1
    unseen, open_ = -2, -1
    parents, depths = np.full(size, -1, np.int64), np.full(size, unseen, np.int64)
    stack, cursors = np.empty(size, np.int64), indptr[:-1].copy()
    for first in range(size):
        if depths[first] != unseen:
            continue
        top, stack[0], depths[first] = 0, first, open_
        while top >= 0:
            node = stack[top]
            if cursors[node] < indptr[node + 1]:
                target = targets[cursors[node]]
                cursors[node] += 1
                if depths[target] == unseen:
                    top += 1
                    stack[top], depths[target] = target, open_
                continue
            deepest = open_
            for target in targets[indptr[node] : indptr[node + 1]]:
                if depths[target] > deepest:
                    deepest, parents[node] = depths[target], target
            depths[node] = deepest + 1
            top -= 1
    return parents


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _depth_first_order(parents: Integers) -> Integers:
    size = len(parents)
    # The last slot, which a parent of -1 selects, holds the first root.
    first_child, next_sibling = np.full(size + 1, -1, np.int64), np.empty(size, np.int64)
    for node in range(size - 1, -1, -1):
        next_sibling[node], first_child[parents[node]] = first_child[parents[node]], node
    order, node = np.empty(size, np.int64), -1
    for position in range(size):
        if first_child[node] >= 0:
            node = first_child[node]
        else:
            while next_sibling[node] < 0:
                node = parents[node]
            node = next_sibling[node]
        order[position] = node
    return order
