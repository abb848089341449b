"""GraRep against dense matrix powers and a full SVD."""

import tracemalloc
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.methods.grarep import GraRep, log_target
from graphembed_service.methods.inputs import as_graph
from graphembed_service.numerics import cell_steps

both_targets = pytest.mark.parametrize("target", ["log", "transition"])


def paper_matrices(adjacency, order, target="log"):
    with np.errstate(divide="ignore", invalid="ignore"):
        walk = np.nan_to_num(adjacency / adjacency.sum(axis=1, keepdims=True))
        powers = [np.linalg.matrix_power(walk, step) for step in range(1, order + 1)]
        logs = [np.log(power / power.sum(axis=0)) - np.log(1 / len(walk)) for power in powers]
    return powers if target == "transition" else [np.where(log > 0, log, 0) for log in logs]


def decode(vectors, order):
    sources, targets = (np.hsplit(half, order) for half in np.hsplit(vectors, 2))
    return [source @ target.T for source, target in zip(sources, targets, strict=True)]


def least_loss(matrix, rank):
    squares = np.linalg.svd(matrix, compute_uv=False) ** 2
    return squares[rank:].sum() / squares.sum()


def weighted(graph):
    adjacency = nx.to_numpy_array(graph, weight=None)
    adjacency *= np.random.default_rng(0).uniform(0.5, 2, adjacency.shape)
    return adjacency if graph.is_directed() else adjacency + adjacency.T


def communities(directed, inside=0.25):
    return weighted(nx.planted_partition_graph(6, 70, inside, 0.004, seed=1, directed=directed))


def unit(vectors):
    return vectors / np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)


def test_path_of_three_has_the_target_computed_by_hand():
    # P's columns sum to 1/2, 2 and 1/2, and β is 1/3.
    by_hand = np.log([[1, 1.5, 1], [3, 1, 3], [1, 1.5, 1]])

    vectors = GraRep(order=1, dimensions=3).fit_transform(nx.path_graph(3))

    assert_allclose(log_target(np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])), by_hand)
    # Z Z' = U Σ U', so its square is X X'.
    assert_allclose(np.linalg.matrix_power(vectors @ vectors.T, 2), by_hand @ by_hand.T, atol=1e-5)


@both_targets
def test_undirected_steps_are_the_leading_singular_vectors(target):
    adjacency = weighted(nx.karate_club_graph())
    matrices = paper_matrices(adjacency, 3, target)

    method = GraRep(order=3, dimensions=14, target=target).fit(adjacency)

    for part, matrix in zip(np.hsplit(method.embedding_, [5, 10]), matrices, strict=True):
        left, values, _ = np.linalg.svd(matrix)
        assert_allclose(abs(part), abs(left * np.sqrt(values))[:, : part.shape[1]], atol=1e-4)
    assert method.loss_ == pytest.approx(
        np.mean(list(map(least_loss, matrices, [5, 5, 4], strict=True)))
    )
    assert method.stopped_ == "solved exactly"


@both_targets
def test_directed_halves_decode_the_best_approximation_of_each_step(target):
    adjacency = weighted(nx.gnp_random_graph(40, 0.08, seed=3, directed=True))
    assert not adjacency.sum(axis=1).all()

    vectors = GraRep(order=3, dimensions=24, target=target).fit_transform(adjacency)

    for found, matrix in zip(decode(vectors, 3), paper_matrices(adjacency, 3, target), strict=True):
        left, values, right = np.linalg.svd(matrix)
        assert_allclose(found, left[:, :4] * values[:4] @ right[:4], atol=1e-4)


@given(
    edges=st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.floats(0.1, 10))),
    order=st.integers(1, 4),
    target=st.sampled_from(["log", "transition"]),
)
def test_enough_dimensions_decode_every_step_whole(edges, order, target):
    adjacency = 100 * np.eye(7, k=1)
    for source, end, weight in edges:
        adjacency[source, end] = weight
    adjacency[0, 1] = 100

    vectors = GraRep(order=order, dimensions=14 * order, target=target).fit_transform(adjacency)

    assert_allclose(decode(vectors, order), paper_matrices(adjacency, order, target), atol=1e-4)


@pytest.mark.parametrize(
    ("target", "inside", "stopped"),
    [
        ("transition", 0.25, "iterated to the tolerance"),
        ("log", 0.05, "steps 1-2 iterated to the tolerance; step 3 solved on cells"),
        ("log", 0.25, "step 1 iterated to the tolerance; steps 2-3 solved on cells"),
    ],
)
def test_large_directed_component_is_decoded_nearly_as_well_as_can_be(target, inside, stopped):
    graph = nx.from_numpy_array(communities(True, inside), create_using=nx.DiGraph)
    nx.add_path(graph, range(420))
    adjacency = nx.to_numpy_array(graph)
    matrices = paper_matrices(adjacency, 3, target)

    method = GraRep(order=3, dimensions=48, target=target, columns=300).fit(adjacency)

    assert method.stopped_ == stopped
    best = [least_loss(matrix, 8) for matrix in matrices]
    for found, matrix, least in zip(decode(method.embedding_, 3), matrices, best, strict=True):
        assert np.sum((found - matrix) ** 2) / np.sum(matrix**2) < least + 0.04
    assert method.loss_ == pytest.approx(np.mean(best), abs=0.05)


def test_large_undirected_component_has_nearly_the_exact_inner_products():
    adjacency = communities(False)

    exact, quick = (
        np.hsplit(GraRep(dimensions=24, columns=columns).fit_transform(adjacency), 4)
        for columns in (420, 140)
    )

    for one, other in zip(exact, quick, strict=True):
        assert np.linalg.norm(one @ one.T - other @ other.T) < 0.12 * np.linalg.norm(one @ one.T)


def test_steps_that_walk_apart_to_save_memory_give_the_same_vectors(monkeypatch):
    method, adjacency = GraRep(dimensions=32, columns=200), communities(True)
    together = method.fit_transform(adjacency)
    monkeypatch.setattr(cell_steps, "_BYTES_PER_ROUND", 1)

    assert_array_equal(method.fit_transform(adjacency), together)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("dimensions", [1, 2, 3, 5, 7, 129])
def test_any_length_works(dimensions, directed):
    graph = nx.DiGraph(["ab", "bc", "ca", "ac", "xy"])

    vectors = GraRep(dimensions=dimensions).fit_transform(graph, directed=directed)

    assert vectors.shape == (5, dimensions)
    assert np.linalg.norm(vectors, axis=1).all()


def test_fewer_dimensions_than_steps_go_to_the_first_steps():
    graph = nx.karate_club_graph()

    assert_array_equal(*(GraRep(order=k, dimensions=2).fit_transform(graph) for k in (2, 6)))


@both_targets
def test_star_of_50000_leaves_needs_little_memory(target):
    leaves = np.arange(1, 50_001)
    star = csr_array((np.ones(50_000), (0 * leaves, leaves)), shape=(50_001, 50_001))
    GraRep(columns=1).fit(nx.star_graph(200))  # Compiling takes memory too.

    tracemalloc.start()
    vectors = GraRep(order=2, target=target).fit_transform(star + star.T)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 300e6
    assert (unit(vectors[1:]) @ unit(vectors[1:2]).T).min() > 0.99


@pytest.mark.parametrize("directed", [False, True])
def test_every_node_of_a_deep_tree_resembles_its_siblings(directed):
    # Most of it lies far from the hubs, around which the leading singular vectors gather.
    tree = nx.balanced_tree(2, 10, create_using=nx.DiGraph).reverse()
    tree.add_edges_from(((hub, leaf), hub) for hub in range(3, 11) for leaf in range(20 * hub))

    vectors = unit(GraRep(dimensions=16).fit_transform(tree, directed=directed))

    assert np.sum(vectors[1023:2047:2] * vectors[1024:2047:2], axis=1).min() > 0.95


@both_targets
@pytest.mark.parametrize("columns", [1, 1024])
@pytest.mark.parametrize(
    "graph",
    [
        np.ones((150, 150)),
        nx.complete_bipartite_graph(40, 90),
        nx.DiGraph((source, f"sink {source % 3}") for source in range(99)),
        nx.DiGraph((source, -1 - sink) for source in range(30) for sink in range(30)),
        np.diag(np.logspace(-29, 29, 99), k=1) + np.diag(np.logspace(29, -29, 99), k=-1) + 1e-30,
    ],
    ids=["target of zeros", "rank two", "stars", "walks that end", "far-apart weights"],
)
def test_degenerate_targets_give_finite_vectors(graph, columns, target):
    method = GraRep(dimensions=16, columns=columns, target=target).fit(graph)

    assert np.linalg.norm(method.embedding_, axis=1).all()
    assert 0 <= method.loss_ <= 3


def test_small_component_keeps_its_own_distances_beside_others():
    def distances(graph):
        vectors = GraRep().fit_transform(graph)[-5:]
        return np.linalg.norm(vectors[:, None] - vectors, axis=2)

    together = nx.disjoint_union(nx.karate_club_graph(), nx.path_graph(5))

    assert_allclose(distances(together), distances(nx.path_graph(5)), atol=1e-4)


def test_progress_rises_to_its_total():
    shares = []
    context = Context(lambda _, done, total: shares.append(done / total))

    GraRep(dimensions=32, columns=200).embed(as_graph(communities(True), None, context), context)

    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_graph_too_large_for_the_machine_is_refused_with_the_number(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**8))

    with pytest.raises(ConfigurationError, match=r"2,000 nodes needs about 0\.2 GB"):
        GraRep(dimensions=4096).fit(nx.path_graph(2000))
