"""Laplacian eigenmaps against closed forms and dense eigendecompositions."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist

from graphembed_service import LaplacianEigenmaps


def assert_solves_the_dense_problem(graph, dimensions, laplacian="normalized", atol=1e-9):
    adjacency = nx.to_numpy_array(graph)
    matrix = np.diag(adjacency.sum(axis=1)) - adjacency
    mass = adjacency.sum(axis=1) if laplacian == "normalized" else np.ones(len(graph))
    values = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(mass, mass)))[1 : dimensions + 1]

    method = LaplacianEigenmaps(dimensions=dimensions, laplacian=laplacian).fit(graph)

    z = method.embedding_.astype(np.float64)
    assert_allclose(z.T * mass @ z, np.eye(dimensions), atol=1e-4)
    assert_allclose(mass @ z / np.sqrt(mass.sum()), 0, atol=1e-4)
    objective = np.trace(z.T @ matrix @ z)
    assert_allclose([objective, method.loss_], values.sum(), rtol=1e-4, atol=atol)


@pytest.mark.parametrize("size", [8, 51, 3000])
def test_path_embeds_as_cosines(size):
    expected = np.cos(np.outer(np.arange(size), np.pi * np.arange(1, 4) / (size - 1)))

    vectors = LaplacianEigenmaps(dimensions=3).fit_transform(nx.path_graph(size))

    assert_allclose(subspace_angles(vectors, expected), 0, atol=1e-3)


@pytest.mark.parametrize("laplacian", ["normalized", "unnormalized"])
@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(1500, 2, seed=0),
        nx.grid_2d_graph(30, 40),
        nx.planted_partition_graph(10, 100, 0.2, 0.002, seed=0),
    ],
    ids=["hubs", "mesh", "communities"],
)
def test_iterated_solution_has_the_least_objective(graph, laplacian):
    assert_solves_the_dense_problem(graph, 24, laplacian)


def test_hub_graph_converges_with_no_option_set():
    assert_solves_the_dense_problem(nx.barabasi_albert_graph(4000, 3, seed=1), 16)


@pytest.mark.parametrize(
    ("graph", "dimensions"),
    [
        (nx.balanced_tree(3, 5), 26),
        (nx.balanced_tree(3, 6), 80),
        (nx.hypercube_graph(8), 36),
        (nx.hypercube_graph(10), 55),
    ],
    ids=["tree", "deeper tree", "8-cube", "10-cube"],
)
def test_every_copy_of_a_repeated_eigenvalue_is_found(graph, dimensions):
    assert_solves_the_dense_problem(graph, dimensions)


def test_rings_joined_by_faint_edges_give_the_near_zero_eigenvalues():
    graph = nx.disjoint_union_all([nx.cycle_graph(100)] * 30)
    graph.add_edges_from(((start, start + 100) for start in range(0, 2900, 100)), weight=1e-9)

    method = LaplacianEigenmaps(dimensions=29).fit(graph)

    rings = method.embedding_.reshape(30, 100, 29)
    assert abs(method.loss_) < 1e-8
    assert rings.std(axis=1).max() < 1e-3 * pdist(rings.mean(axis=1)).min()


def test_components_do_not_use_up_the_dimensions():
    alone = LaplacianEigenmaps(dimensions=2).fit_transform(nx.path_graph(4))

    together = LaplacianEigenmaps(dimensions=2).fit_transform(
        nx.disjoint_union_all([nx.path_graph(4)] * 3)
    )

    for part in np.split(together, 3):
        assert_allclose(pdist(part), pdist(alone), rtol=1e-4)


@settings(max_examples=20)
@given(size=st.integers(5, 700), seed=st.integers(0, 1000), extra=st.integers(0, 3))
def test_random_weighted_graph_has_the_least_objective(size, seed, extra):
    rng = np.random.default_rng(seed)
    graph = nx.random_labeled_tree(size, seed=seed)
    graph.add_edges_from(rng.integers(size, size=(extra * size, 2)).tolist())
    for _, _, values in graph.edges(data=True):
        values["weight"] = rng.lognormal()

    assert_solves_the_dense_problem(graph, 4, atol=1e-7)
