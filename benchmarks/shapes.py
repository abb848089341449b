"""Seeded graphs of several shapes, with about as many nodes as asked for."""

import numpy as np

from graphembed_service.core.edges import EdgeList


def _communities(size: int) -> EdgeList:
    """Ten edges a node, heavy-tailed degrees, and 70% of edges within 50 communities."""
    rng = np.random.default_rng(0)
    activity = rng.pareto(2.5, size) + 1
    sources, targets = rng.choice(size, (2, 10 * size), p=activity / activity.sum())
    span = size // 50
    local = np.minimum(sources // span * span + targets % span, size - 1)
    return EdgeList(np.arange(size), sources, np.where(rng.random(10 * size) < 0.7, local, targets))


def _grid(size: int) -> EdgeList:
    side = round(size**0.5)
    cells = np.arange(side * side).reshape(side, side)
    sources = np.append(cells[:-1], cells[:, :-1])
    return EdgeList(cells.ravel(), sources, np.append(cells[1:], cells[:, 1:]))


def _hubs(size: int) -> EdgeList:
    """Five edges a node, to ends whose popularity follows Zipf's law."""
    targets = (size ** np.random.default_rng(0).random(5 * size)).astype(np.int64) - 1
    return EdgeList(np.arange(size), np.repeat(np.arange(size), 5), targets)


def _bipartite(size: int) -> EdgeList:
    """Four customers to a product; each buys eight, mostly of one of 20 kinds."""
    rng, products = np.random.default_rng(0), size // 5
    customers = np.repeat(np.arange(products, size), 8)
    bought = (products * rng.random(len(customers)) ** 2).astype(np.int64)
    of_own_kind = np.minimum(bought // 20 * 20 + customers % 20, products - 1)
    bought = np.where(rng.random(len(customers)) < 0.8, of_own_kind, bought)
    return EdgeList(np.arange(size), customers, bought)


def _tree(size: int) -> EdgeList:
    """Each node is the child of a random earlier one."""
    children = np.arange(1, size)
    return EdgeList(np.arange(size), children, np.random.default_rng(0).integers(children))


def _components(size: int) -> EdgeList:
    """Components of heavy-tailed sizes, most of 2 to 5 nodes, each a tree with a few more edges."""
    rng = np.random.default_rng(0)
    sizes = np.minimum(2 + 2 * rng.pareto(1.2, size), size // 10).astype(np.int64)
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)[:size]
    nodes = np.flatnonzero(np.arange(size) > firsts)
    nodes = np.append(nodes, nodes[rng.random(len(nodes)) < 0.5])
    return EdgeList(np.arange(size), nodes, rng.integers(firsts[nodes], nodes))


SHAPES = {
    "communities": _communities,
    "hubs": _hubs,
    "bipartite": _bipartite,
    "grid": _grid,
    "tree": _tree,
    "components": _components,
}
