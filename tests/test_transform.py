"""New nodes in Python."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, orthogonal_procrustes
from scipy.spatial.distance import cdist
from sklearn import decomposition

from graphembed_service import (
    MDS,
    GraphFactorization,
    KernelPCA,
    LaplacianEigenmaps,
    NetMF,
    Poincare,
)
from graphembed_service.core.decoder import similarity_decoder
from graphembed_service.methods.extensions import Nystrom
from graphembed_service.methods.registry import METHODS
from graphembed_service.numerics.decoders import score
from tests.graphs import communities, cosines

SHOP = [("u1", "d1"), ("u2", "d1"), ("u2", "d2"), ("u3", "d2")]


def nearest(fitted, vector):
    scores = score(similarity_decoder(fitted.geometry), vector, fitted.embedding_)
    return fitted.nodes_[scores.argmax()]


@pytest.mark.parametrize("name", METHODS)
def test_new_twin_is_placed_and_a_stranded_pair_is_reported(name, caplog):
    fitted = METHODS[name](dimensions=4).fit(nx.Graph(SHOP))
    before, grown = fitted.embedding_.copy(), nx.Graph([*SHOP, ("u4", "d1"), ("u5", "d9")])

    found, rows = fitted.place(grown), dict(zip(grown, fitted.transform(grown), strict=True))

    assert (list(found.keys), sorted(found.unplaced)) == (["u4"], ["d9", "u5"])
    assert_array_equal([rows[key] for key in fitted.nodes_], before)
    assert_array_equal(rows["u4"], found.vectors[0])
    assert not rows["u5"].any()
    assert "cannot be placed, and get zeros: 'u5', 'd9'" in caplog.text
    if fitted.equates_twins:
        assert_array_equal(rows["u4"], rows["u1"])
    else:
        assert nearest(fitted, rows["u4"]) in {"u1", "d1"}


def test_eigenmaps_places_by_nystroms_formula():
    matrix = nx.to_numpy_array(communities(4, 30))
    degrees = np.diag(matrix.sum(axis=1))
    eigenvalues = eigh(degrees - matrix, degrees, eigvals_only=True)[1:5]
    fitted, rows = (
        LaplacianEigenmaps(dimensions=4).fit(matrix),
        np.eye(3, 120, 5) + np.eye(3, 120, 50),
    )

    assert_allclose(
        fitted.transform(rows), rows / 2 @ fitted.embedding_ / (1 - eigenvalues), atol=1e-5
    )


@pytest.mark.parametrize(
    ("graph", "gain"),
    [
        (nx.relaxed_caveman_graph(100, 12, 0.2, seed=0), 0.005),
        (nx.powerlaw_cluster_graph(1200, 8, 0.8, seed=0), -0.001),
        (nx.planted_partition_graph(20, 60, 0.15, 0.003, seed=0), -0.001),
    ],
    ids=["caves", "hubs", "communities"],
)
def test_netmf_discounts_like_neighbours_only_where_that_nears_a_full_fit(graph, gain, monkeypatch):
    matrix = nx.to_scipy_sparse_array(graph)
    is_new = np.random.default_rng(0).random(len(graph)) < 0.05
    full, fitted = (
        NetMF(dimensions=64).fit(each) for each in (matrix, matrix[~is_new][:, ~is_new])
    )
    turn, _ = orthogonal_procrustes(full.embedding_[~is_new], fitted.embedding_)
    edges, wanted = matrix[is_new][:, ~is_new], full.embedding_[is_new] @ turn

    placed = fitted.transform(edges)

    monkeypatch.setattr(NetMF, "extension", lambda _: Nystrom(unit_length=True))
    assert cosines(placed, wanted).mean() > cosines(fitted.transform(edges), wanted).mean() + gain


def test_near_zero_eigenvalue_does_not_blow_a_new_node_up():
    fitted = LaplacianEigenmaps(dimensions=4).fit(nx.Graph(SHOP))  # One of 1 - λ is exactly 0.

    (vector,) = fitted.place(nx.Graph([("new", "u1"), ("new", "u3"), ("new", "d1")])).vectors

    assert np.linalg.norm(vector) < 2 * np.linalg.norm(fitted.embedding_, axis=1).max()


def test_factorization_folds_a_new_user_in_by_least_squares():
    random = np.random.default_rng(0)
    bought = random.random((41, 3)) @ random.random((3, 20))
    graph = np.block([[np.zeros((40, 40)), bought[:40]], [bought[:40].T, np.zeros((20, 20))]])
    fitted = GraphFactorization(dimensions=3, degree_power=0, tolerance=1e-5).fit(graph)

    (vector,) = fitted.transform(np.append(np.zeros(40), bought[40])[None])

    assert_allclose(fitted.embedding_[40:] @ vector, bought[40], rtol=0.02)


def test_mds_puts_a_node_where_its_distances_say():
    points = np.random.default_rng(0).normal(size=(31, 2))
    distances = cdist(points, points)
    fitted = MDS(dimensions=2, dissimilarity="precomputed").fit(distances[:30, :30])

    placed = fitted.transform(distances[30:, :30])

    assert_allclose(cdist(placed, fitted.embedding_)[0], distances[30, :30], atol=0.1)


def test_poincare_hangs_a_leaf_below_its_parent():
    tree = nx.bfs_tree(nx.balanced_tree(3, 4), 0).reverse()
    fitted = Poincare(dimensions=5).fit(tree)
    parents = range(13, 40)

    found = fitted.place(nx.DiGraph((1000 + parent, parent) for parent in parents))

    family = [
        {parent, *tree.predecessors(parent), *nx.descendants(tree, parent)} for parent in parents
    ]
    assert all(nearest(fitted, v) in kin for v, kin in zip(found.vectors, family, strict=True))
    assert (np.linalg.norm(found.vectors, axis=1) < 1).all()


@pytest.mark.parametrize(
    "kernel", [{"kernel": "rbf", "width": 2}, {"kernel": "polynomial"}], ids=str
)
def test_kernel_pca_transforms_points_as_scikit_learn_does(kernel):
    old, new = np.split(np.random.default_rng(0).normal(size=(120, 3)) * [1, 1.5, 2], [100])
    theirs = (
        {"kernel": "rbf", "gamma": 1 / 8} if "width" in kernel else {"kernel": "poly", "gamma": 1}
    )
    peer = decomposition.KernelPCA(3, degree=2, **theirs).fit(old)

    placed = KernelPCA(dimensions=3, **kernel).fit(old).transform(new)

    assert_allclose(abs(placed), abs(peer.transform(new)), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_held_out_nodes_land_in_their_community(name, directed):
    graph = communities()
    graph = graph.to_directed() if directed else graph
    fitted = METHODS[name](dimensions=16).fit(graph.subgraph(k for k in graph if k % 15))

    found = fitted.place(graph)

    pairs = zip(found.keys, found.vectors, strict=True)
    assert np.mean([nearest(fitted, vector) // 50 == key // 50 for key, vector in pairs]) >= 0.9


@pytest.mark.parametrize("name", METHODS)
def test_new_rings_are_embedded_by_themselves_and_apart(name):
    fitted = METHODS[name](dimensions=32).fit(communities(3, 40))
    rings = nx.union_all(nx.complete_graph(range(start, start + 4)) for start in (1000, 1004, 1008))

    found = fitted.place(rings)

    everyone = np.vstack([found.vectors, fitted.embedding_])
    for row, vector in enumerate(found.vectors):
        best = np.argsort(-score(similarity_decoder(fitted.geometry), vector, everyone))[:4]
        assert set(best // 4) == {row // 4}


def test_new_node_brings_its_own_features():
    graph = communities(2, 40)
    ages = pd.Series({key: 20 + key % 2 * 40 for key in [*graph, 100, 101]})
    fitted = NetMF(dimensions=8).fit(graph, features=ages)
    twins = nx.Graph((new, friend) for new in (100, 101) for friend in graph[0])

    young, old = fitted.place(twins, features=ages).vectors

    original = fitted.embedding_[list(fitted.nodes_).index(0)]
    assert cosines(young, original) > max(0.98, cosines(old, original))
    assert young[-1] < old[-1]
