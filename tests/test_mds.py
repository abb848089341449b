"""MDS against scikit-learn, scipy's shortest paths and shapes that are known by hand."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import KernelPCA
from sklearn.manifold import smacof

from graphembed_service.analysis.stress import stress
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.methods.mds import MDS
from graphembed_service.methods.packing import place_by_translation
from graphembed_service.numerics.shortest_paths import hop_counts, nearby_order, path_lengths
from graphembed_service.numerics.stress import AnchoredStress, EdgeStress, FullStress


def edges(*rows):
    return pd.DataFrame(rows, columns=["source", "target", "weight"])


def matrix(graph):
    return nx.to_scipy_sparse_array(graph, dtype=float)


def raw_stress(vectors, dissimilarities):
    return np.sum((pdist(vectors) - squareform(dissimilarities, checks=False)) ** 2)


def classical(dissimilarities, dimensions):
    solver = KernelPCA(dimensions, kernel="precomputed", eigen_solver="dense")
    return solver.fit_transform(-(dissimilarities**2) / 2)


@given(size=st.integers(1, 150), degree=st.floats(0, 5), seed=st.integers(0, 99))
def test_searches_agree_with_scipy_on_directed_and_disconnected_graphs(size, degree, seed):
    rng = np.random.default_rng(seed)
    lengths = sparse.random_array((size, size), density=min(degree / size, 1), rng=rng).tocsr()
    sources = rng.integers(size, size=70)
    hops = shortest_path(lengths, unweighted=True)[sources].T

    assert_allclose(path_lengths(lengths, sources), shortest_path(lengths)[sources].T, rtol=1e-6)
    assert_array_equal(hop_counts(lengths, sources), np.minimum(hops, 65_535))
    assert sorted(nearby_order(lengths)) == list(range(size))


def test_hop_counts_go_past_sixteen_bits():
    path = sparse.eye_array(70_000, k=1, format="csr")

    assert_array_equal(hop_counts(path, np.array([0]))[:, 0], np.arange(70_000))


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize("kind", ["full", "anchored", "edges"])
def test_stress_and_gradient_agree_with_finite_differences(kind, width):
    rng = np.random.default_rng(0)
    table = squareform(rng.uniform(1, 3, 700 * 699 // 2)).astype(np.float32)
    points, direction = rng.normal(size=(2, 700, width))
    pairs = np.tri(700, k=-1, dtype=bool)
    if kind == "full":
        problem = FullStress(table)
    elif kind == "anchored":
        problem = AnchoredStress(table[:, :550].copy())
        pairs[:550] = pairs[:, 550:] = direction[:550] = 0
    else:
        pairs &= rng.random(pairs.shape) < 0.1
        problem = EdgeStress(sparse.csr_array(table * (pairs | pairs.T)))

    def expected(at):
        return np.sum((cdist(at, at) - table)[pairs] ** 2)

    gradient = np.empty((700, width), np.float32)
    value = problem.evaluate(points.astype(np.float32), gradient)

    slope = (expected(points + 1e-6 * direction) - expected(points - 1e-6 * direction)) / 2e-6
    assert value == pytest.approx(expected(points), rel=1e-5)
    assert 2 * np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3, 16])
def test_stress_is_no_higher_than_scikit_learns(dimensions):
    adjacency = matrix(nx.random_geometric_graph(300, 0.12, seed=1))
    hops = shortest_path(adjacency)
    peer, _ = smacof(hops, init=classical(hops, dimensions), n_init=1, eps=1e-6)

    fitted = MDS(dimensions=dimensions).fit(adjacency)

    assert raw_stress(fitted.embedding_, hops) <= raw_stress(peer, hops)
    assert fitted.loss_ == pytest.approx(raw_stress(fitted.embedding_, hops), rel=1e-4)


@pytest.mark.parametrize("size", [60, 1100])
def test_classical_solver_agrees_with_scikit_learn(size):
    adjacency = matrix(nx.connected_watts_strogatz_graph(size, 4, 0.1, seed=0))

    vectors = MDS(dimensions=4, solver="classical").fit_transform(adjacency)

    assert_allclose(pdist(vectors), pdist(classical(shortest_path(adjacency), 4)), atol=2e-3)


@pytest.mark.parametrize("solver", ["stress", "classical"])
@pytest.mark.parametrize(("size", "dimensions"), [(5, 1), (3000, 2), (3000, 128), (70_000, 2)])
def test_path_is_a_line_of_unit_steps(solver, size, dimensions):
    path = sparse.eye_array(size, k=1)
    method = MDS(dimensions=dimensions, solver=solver, pivots=64 if size > 3000 else None)

    vectors = method.fit_transform(path + path.T)

    assert_allclose(np.linalg.norm(np.diff(vectors, axis=0), axis=1), 1, atol=0.01)
    assert np.linalg.norm(vectors[0] - vectors[-1]) == pytest.approx(size - 1, rel=1e-5)


def test_ring_is_a_circle_of_the_best_radius():
    hops = np.minimum(np.arange(40), 40 - np.arange(40))
    chords = 2 * np.sin(np.pi * hops / 40)

    vectors = MDS(dimensions=2).fit_transform(nx.cycle_graph(40))

    assert_allclose(np.linalg.norm(vectors, axis=1), chords @ hops / (chords @ chords), rtol=1e-3)


def test_leaves_of_a_star_are_spread_out():
    vectors = MDS(dimensions=2).fit_transform(nx.star_graph(8))

    assert pdist(vectors).min() > 0.5


def test_two_components_keep_their_paths_and_stay_apart():
    table = pd.DataFrame({"source": ["a", "b", "x"], "target": ["b", "c", "y"]})

    vectors = MDS(dimensions=2).fit_transform(table)

    assert_allclose(pdist(vectors[:3]), [1, 2, 1], atol=1e-5)
    assert_allclose(pdist(vectors[3:]), [1], atol=1e-5)
    assert cdist(vectors[:3], vectors[3:]).min() > 2


@pytest.mark.parametrize(
    ("dissimilarity", "expected"),
    [("strengths", [0.5, 0.75, 0.25]), ("lengths", [2, 6, 4]), ("hops", [1, 2, 1])],
)
def test_weights_mean_what_the_user_says_and_loops_mean_nothing(dissimilarity, expected):
    method = MDS(dimensions=2, dissimilarity=dissimilarity)

    vectors = method.fit_transform(edges(("a", "b", 2), ("b", "c", 4), ("b", "b", 9)))

    assert_allclose(pdist(vectors), expected, atol=1e-5)


@pytest.mark.parametrize(("dissimilarity", "length"), [("lengths", 2), ("precomputed", 3)])
def test_opposite_lengths_are_not_added(dissimilarity, length):
    table = edges(("a", "b", 2), ("b", "a", 4), ("c", "b", 5))

    a, b, c = MDS(dimensions=2, dissimilarity=dissimilarity).fit_transform(table, directed=True)

    assert_allclose(np.linalg.norm([a - b, b - c], axis=1), [length, 5], rtol=1e-4)


def test_precomputed_entry_is_not_shortened_by_a_detour():
    # On a line, (x - 1)² + (y - 1)² + (x + y - 5)² is least at x = y = 2.
    dissimilarities = squareform([1.0, 5, 1])

    fitted = MDS(dimensions=2, dissimilarity="precomputed").fit(dissimilarities)

    assert_allclose(pdist(fitted.embedding_), [2, 4, 2], atol=1e-3)
    assert fitted.loss_ == pytest.approx(3, rel=1e-4)


@settings(max_examples=20)
@given(
    size=st.integers(2, 80),
    width=st.integers(1, 4),
    scale=st.sampled_from([1e-8, 1, 1e8]),
    pivots=st.sampled_from([None, 12]),
    solver=st.sampled_from(["stress", "classical"]),
)
def test_euclidean_distances_are_recovered(size, width, scale, pivots, solver):
    distances = scale * pdist(np.random.default_rng(size).normal(size=(size, width)))
    method = MDS(dimensions=4, dissimilarity="precomputed", pivots=pivots, solver=solver)

    assert_allclose(
        pdist(method.fit_transform(squareform(distances))), distances, atol=1e-3 * scale
    )


def test_missing_entries_are_unknown_and_follow_from_the_rest():
    distances = squareform(pdist(np.random.default_rng(0).random((200, 2))))
    near = sparse.csr_array(distances * (distances < 0.25))

    vectors = MDS(dimensions=2, dissimilarity="precomputed").fit_transform(near)

    assert_allclose(cdist(vectors, vectors), distances, atol=2e-3)


@pytest.mark.parametrize(("dimensions", "excess"), [(2, 1.05), (16, 1.3)])
def test_pivots_come_close_to_all_pairs(dimensions, excess):
    adjacency = matrix(nx.barabasi_albert_graph(1500, 1, seed=0))
    hops = shortest_path(adjacency)
    full = MDS(dimensions=dimensions).fit(adjacency)

    sampled = MDS(dimensions=dimensions, pivots=300).fit(adjacency)

    assert raw_stress(sampled.embedding_, hops) < excess * full.loss_
    assert sampled.loss_ == pytest.approx(raw_stress(sampled.embedding_, hops), rel=0.2)
    assert "300 pivots" in sampled.stopped_


def test_large_graph_picks_pivots_by_itself():
    path = sparse.eye_array(160, k=1)
    grid = sparse.csr_array(sparse.kronsum(path + path.T, path + path.T))
    plane = np.indices((160, 160)).reshape(2, -1).T

    fitted = MDS(dimensions=2).fit(grid)

    assert "pivots" in fitted.stopped_
    assert stress(fitted.embedding_, grid, sources=200) < stress(plane, grid, sources=200)


def test_pass_limit_is_reported():
    graph, context = Graph.from_matrix(matrix(nx.karate_club_graph())), Context()

    embedding = MDS(dimensions=2, max_passes=2).embed(graph, context)

    assert "limit of 2" in embedding.stopped
    assert "max_passes" in context.notes[0]


def test_table_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9))

    with pytest.raises(ConfigurationError, match=r"needs about 40\.0 GB.*Lower pivots"):
        MDS(dimensions=2, pivots=100_000).fit(sparse.eye_array(100_000, k=1))


def test_weight_beyond_float32_is_named():
    with pytest.raises(DataError, match=r"'b'.*'c'.*1e-40"):
        MDS().fit(edges(("a", "b", 1), ("b", "c", 1e-40)))


@pytest.mark.parametrize("dimensions", [1, 2, 128])
@pytest.mark.parametrize("decades", [0, 3, 12])
def test_packed_node_is_nearer_to_all_its_own_than_to_any_stranger(dimensions, decades):
    rng = np.random.default_rng(0)
    sizes = np.sort(rng.geometric(0.5, 1000) + 1)[::-1]
    parts = [
        (rng.normal(size=(size, min(dimensions, 3))) * 10 ** rng.uniform(0, decades)).astype("f")
        for size in sizes
    ]
    member = np.repeat(np.arange(1000), sizes)
    own = member[:, None] == member

    placed = place_by_translation(parts, dimensions)

    apart = squareform(pdist(placed[:, :8]))
    assert (np.where(own, apart, 0).max(axis=1) < np.where(own, np.inf, apart).min(axis=1)).all()
    for number, part in enumerate(parts):
        assert_allclose(pdist(placed[member == number]), pdist(part), atol=0.01 * pdist(part).max())


def test_stress_score_follows_its_formula_on_the_largest_component():
    graph = nx.disjoint_union(nx.path_graph(3), nx.barabasi_albert_graph(300, 2, seed=0))
    vectors = np.random.default_rng(0).normal(size=(303, 3)) + 1e6
    hops, distances = squareform(shortest_path(matrix(graph))[3:, 3:]), pdist(vectors[3:])
    scale = distances @ hops / (distances @ distances)

    score = stress(vectors, sparse.triu(7 * matrix(graph), format="csr"))

    assert score == pytest.approx(np.sum((scale * distances - hops) ** 2) / np.sum(hops**2))
