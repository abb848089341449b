"""NetMF and FastRP against dense matrix powers."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from graphembed_service import FastRP, NetMF

PAPER = {"logarithm": "truncated", "degree_power": 0, "smoothing": 0, "center": False}


def walk_and_ratios(graph, window):
    adjacency = nx.to_numpy_array(graph)
    degrees = adjacency.sum(axis=1)
    walk = adjacency / degrees[:, None]
    mean = sum(np.linalg.matrix_power(walk, step) for step in range(1, window + 1)) / window
    return walk, degrees.sum() * mean / degrees, degrees


def assert_factorises(method, graph, target):
    left, values, _ = np.linalg.svd(target)
    rank = method.dimensions

    vectors = method.fit_transform(graph)

    assert_allclose(
        vectors @ vectors.T, left[:, :rank] * values[:rank] @ left[:, :rank].T, atol=2e-3
    )
    assert_allclose(method.loss_, np.sum(values[rank:] ** 2) / np.sum(values**2), atol=1e-4)


@pytest.mark.parametrize("window", [1, 10])
def test_papers_form_is_the_svd_of_the_dense_log_matrix(window):
    graph = nx.les_miserables_graph()
    _, ratios, _ = walk_and_ratios(graph, window)

    assert_factorises(NetMF(dimensions=8, window=window, **PAPER), graph, np.log(ratios.clip(1)))


def test_default_form_is_the_svd_of_the_weighted_and_smoothed_matrix():
    graph = nx.les_miserables_graph()
    walk, ratios, degrees = walk_and_ratios(graph, 10)
    logs = np.log1p(ratios) * (degrees / degrees.mean()) ** 0.25

    assert_factorises(NetMF(dimensions=8, center=False), graph, (logs + 2 * walk @ logs) / 3)


def test_cells_keep_the_cosines_of_the_full_matrix():
    graph = nx.connected_watts_strogatz_graph(1500, 10, 0.05, seed=0)

    full, cells = (NetMF(dimensions=16, columns=n).fit_transform(graph) for n in (1500, 300))

    assert np.corrcoef((full @ full.T).ravel(), (cells @ cells.T).ravel())[0, 1] > 0.9


def test_node_far_from_every_hub_is_still_placed_by_its_neighbours():
    graph = nx.lollipop_graph(60, 3000)

    tail = NetMF(dimensions=64, columns=256).fit_transform(graph)[100:]

    assert np.sum(tail[1:] * tail[:-1], axis=1).min() > 0.5


def test_fastrp_keeps_the_cosines_of_walk_distributions():
    graph = nx.les_miserables_graph()
    walk, _, _ = walk_and_ratios(graph, 1)
    exact = normalize(normalize(walk) + 2 * normalize(walk @ walk))

    vectors = normalize(FastRP(dimensions=4096, step_weights=[1, 2]).fit_transform(graph))

    assert_allclose(vectors @ vectors.T, exact @ exact.T, atol=0.07)


def test_fastrp_moves_only_the_nodes_near_a_change():
    graph = nx.path_graph(30)
    before = FastRP(dimensions=8).fit_transform(graph)
    graph.add_edge(29, 30)

    assert_array_equal(FastRP(dimensions=8).fit_transform(graph)[:25], before[:25])
