"""Poincaré embeddings against dense arithmetic in the ball, and against networkx."""

import copy
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pydantic import ValidationError
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score

from graphembed_service import Poincare
from graphembed_service.analysis.reconstruction import reconstruction
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.closure import transitive_closure
from graphembed_service.numerics.hyperbolic import LARGEST_RADIUS, PolarPoints, hyperbolic_distances
from graphembed_service.numerics.softmax_loss import SoftmaxLoss

edge_lists = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=1, max_size=30)


def matrix_of(graph):
    return nx.to_scipy_sparse_array(graph, nodelist=sorted(graph), dtype=float)


def graph_of(graph):
    return Graph.from_matrix(matrix_of(graph))


def relatives_in(graph):
    """Ancestors in a directed graph, and neighbours in an undirected one."""
    if graph.is_directed():
        graph = nx.transitive_closure(graph, reflexive=None)
    return (matrix_of(graph).toarray() > 0) & ~np.eye(len(graph), dtype=bool)


def dense_distances(points):
    room = 1 - np.sum(points**2, axis=1)
    return np.arccosh(1 + 2 * cdist(points, points, "sqeuclidean") / np.outer(room, room))


def dense_loss(points, weights):
    near = np.exp(-dense_distances(points))
    crowd = np.sum(near * ((weights == 0) & ~np.eye(len(points), dtype=bool)), axis=1)
    return -np.sum(weights * np.log(near / (near + crowd[:, None]))) / weights.sum()


def dense_scores(points, related):
    """Return the mean average precision and the mean rank."""
    precisions, ranks = [], []
    for node, apart in enumerate(dense_distances(points)):
        wanted, apart = np.delete(related[node], node), np.delete(apart, node)
        if wanted.any():
            precisions.append(average_precision_score(wanted, -apart))
            ranks += [1 + np.sum(apart[~wanted] <= distance) for distance in apart[wanted]]
    return np.mean(precisions), np.mean(ranks)


def random_tree(size, seed=0):
    """Each node points to an earlier one."""
    rng = np.random.default_rng(seed)
    return nx.DiGraph((child, int(rng.integers(child))) for child in range(1, size))


def random_points(size, dimensions, rng):
    directions = rng.normal(size=(size, dimensions))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return PolarPoints(rng.uniform(0.2, 4, size), directions)


def softmax_of(weights, negatives):
    hashes = np.arange(len(weights), dtype=np.uint64)
    return SoftmaxLoss(csr_array(weights), csr_array(weights + weights.T), negatives, hashes, 0)


def random_weights(size, density, rng):
    return (
        rng.uniform(0.1, 5, (size, size))
        * (rng.random((size, size)) < density)
        * (1 - np.eye(size))
    )


def embed(graph, **parameters):
    context = Context()
    return Poincare(**parameters).embed(graph_of(graph), context), " ".join(context.notes)


def scores(graph, **parameters):
    embedding, _ = embed(graph, **parameters)
    return reconstruction(embedding.graph, embedding.vectors)


def test_distance_is_the_arcosh_of_the_definition():
    points = random_points(20, 4, np.random.default_rng(0)).to_ball()

    assert_allclose(hyperbolic_distances(points[:, None], points), dense_distances(points))


def test_loss_is_exact_once_every_non_neighbour_is_a_rival():
    rng = np.random.default_rng(0)
    weights, points = random_weights(12, 0.25, rng), random_points(12, 3, rng)
    softmax = softmax_of(weights, 24)

    losses = [softmax.evaluate(points)[0] for _ in range(20)]

    assert_allclose(losses[-1], dense_loss(points.to_ball(), weights), rtol=1e-10)


def test_sample_stands_for_the_other_non_neighbours():
    rng = np.random.default_rng(0)
    weights, points = random_weights(600, 0.01, rng), random_points(600, 3, rng)
    softmax = softmax_of(weights, 32)

    losses = [softmax.evaluate(points)[0] for _ in range(100)]

    assert_allclose(np.mean(losses[50:]), dense_loss(points.to_ball(), weights), rtol=0.01)


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), dimensions=st.integers(2, 9), negatives=st.integers(2, 40))
def test_gradient_matches_finite_differences(seed, dimensions, negatives):
    rng = np.random.default_rng(seed)
    points = random_points(25, dimensions, rng)
    softmax = softmax_of(random_weights(25, 0.15, rng), negatives)
    climb, turn = rng.normal(size=25), rng.normal(size=(25, dimensions))
    turn -= np.sum(turn * points.directions, axis=1, keepdims=True) * points.directions

    def loss_at(length):
        # A copy makes the same draw.
        moved = PolarPoints(points.radii + length * climb, points.directions + length * turn)
        return copy.deepcopy(softmax).evaluate(moved)[0]

    expected = (loss_at(1e-7) - loss_at(-1e-7)) / 2e-7
    _, gradient = softmax.evaluate(points)

    slope = gradient.radial @ climb + np.sum(gradient.angular * turn)
    assert_allclose(slope, expected, rtol=1e-5, atol=1e-7)


def test_reported_loss_is_that_of_the_vectors_and_falls_with_training():
    tree = random_tree(30)

    brief, full = (embed(tree, epochs=epochs, negatives=60)[0] for epochs in (10, 200))

    assert_allclose(full.loss, dense_loss(full.vectors, relatives_in(tree) * 1.0), rtol=1e-5)
    assert full.loss < brief.loss / 2


@given(edges=edge_lists)
def test_closure_is_that_of_networkx(edges):
    graph = nx.DiGraph(edges)

    closure, limit = transitive_closure(matrix_of(graph), 1000)

    assert limit is None
    assert np.array_equal(closure.toarray() > 0, relatives_in(graph))


def test_bounded_closure_keeps_the_nearest_ancestors():
    closure, limit = transitive_closure(csr_array(np.eye(50, k=1)), 150)

    assert limit == 3
    assert np.array_equal(closure.toarray(), sum(np.eye(50, k=k) for k in (1, 2, 3)))


@given(edges=edge_lists, directed=st.booleans(), seed=st.integers(0, 100))
def test_reconstruction_matches_a_dense_ranking(edges, directed, seed):
    graph = (nx.DiGraph if directed else nx.Graph)([*edges, (12, 0)])
    points = random_points(len(graph), 3, np.random.default_rng(seed)).to_ball()

    found = reconstruction(graph_of(graph), points)

    expected = dense_scores(points, relatives_in(graph))
    assert_allclose([found.mean_average_precision, found.mean_rank], expected)


def test_reconstruction_gives_no_credit_for_ties_and_refuses_points_outside_the_ball():
    star = graph_of(nx.DiGraph((leaf, 0) for leaf in range(1, 300)))

    assert reconstruction(star, np.full((300, 2), 0.1)).mean_rank == 299
    assert reconstruction(star, np.full((300, 2), 0.1), sample=7).n_nodes == 7
    with pytest.raises(DataError, match="inside the unit ball"):
        reconstruction(star, np.ones((300, 2)))


@pytest.mark.parametrize("dimensions", [2, 5, 16])
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_tree_is_reconstructed(kind, dimensions):
    tree = kind(random_tree(400))

    embedding, notes = embed(tree, dimensions=dimensions)

    precision, rank = dense_scores(embedding.vectors, relatives_in(tree))
    assert precision > 0.95
    assert rank < 2
    assert not notes


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_parents_lie_nearer_the_origin_than_their_children(kind):
    tree = nx.bfs_tree(nx.balanced_tree(3, 5), 0).reverse()

    norms = np.linalg.norm(embed(kind(tree))[0].vectors, axis=1)

    assert norms.argmin() == 0
    assert np.mean([norms[parent] < norms[child] for child, parent in tree.edges]) > 0.98


def test_second_parents_are_learnt():
    # The layout knows only one parent a node, so this takes training.
    rng = np.random.default_rng(1)
    graph = random_tree(1000)
    graph.add_edges_from(
        (int(child), int(rng.integers(child))) for child in rng.integers(500, 1000, 60)
    )

    assert scores(graph).mean_rank < scores(graph, epochs=1).mean_rank / 2


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_forest_is_reconstructed_across_all_its_trees(kind):
    forest = kind(nx.disjoint_union_all(random_tree(2 + seed % 30, seed) for seed in range(200)))

    assert scores(forest, dimensions=10).mean_average_precision > 0.95


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_bipartite_graph_puts_users_near_their_own_groups_items(kind):
    rng = np.random.default_rng(0)
    graph = kind(
        (user, 200 + user % 5 * 10 + item) for user in range(200) for item in rng.choice(10, 4)
    )
    graph.add_edges_from((user, 200 + rng.integers(50)) for user in range(0, 200, 10))

    apart = dense_distances(embed(graph)[0].vectors)[:200, 200:]

    nearest = np.argsort(apart, axis=1)[:, :8]
    assert np.mean(nearest // 10 == np.arange(200)[:, None] % 5) > 0.9


def test_stronger_edge_is_shorter():
    ring = nx.cycle_graph(40)
    nx.set_edge_attributes(ring, {(i, i + 1): 10 for i in range(0, 40, 2)}, "weight")

    apart = dense_distances(embed(ring)[0].vectors)

    assert all(apart[i, i + 1] < apart[i, i - 1] for i in range(0, 40, 2))


@pytest.mark.parametrize("closure", [None, True, False])
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_cycle_with_a_chord_gets_one_full_vector_a_node(kind, closure):
    vectors = Poincare(dimensions=7, closure=closure).fit_transform(kind(["ab", "bc", "ca", "ac"]))

    assert vectors.shape == (3, 7)
    assert (np.linalg.norm(vectors, axis=1) < 1).all()


def test_five_nodes_fill_sixteen_dimensions():
    vectors = Poincare(dimensions=16).fit_transform(nx.path_graph(5))

    assert vectors.shape == (5, 16)
    assert vectors.dtype == np.float64


@pytest.mark.parametrize("dimensions", [2, 16])
def test_few_non_neighbours_are_enough(dimensions):
    animals = nx.DiGraph([("cat", "mammal"), ("dog", "mammal"), ("mammal", "animal")])

    assert scores(animals, dimensions=dimensions).mean_average_precision == 1


@pytest.mark.parametrize("epochs", [150, 2000])
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_chain_stays_strictly_inside_the_ball(kind, epochs):
    embedding, _ = embed(nx.path_graph(60, kind), dimensions=5, epochs=epochs)

    radii = hyperbolic_distances(embedding.vectors, np.zeros(5))
    assert radii.max() < LARGEST_RADIUS + 1e-4
    assert reconstruction(embedding.graph, embedding.vectors).mean_average_precision > 0.9


@given(edges=edge_lists, exponent=st.integers(-30, 30), dimensions=st.integers(2, 4))
def test_any_graph_stays_inside_the_ball(edges, exponent, dimensions):
    graph = nx.DiGraph(edges)
    graph.add_edge(*edges[0], weight=10.0**exponent)

    embedding, _ = embed(graph, dimensions=dimensions, epochs=30)

    assert (np.linalg.norm(embedding.vectors, axis=1) < 1).all()
    assert np.isfinite(embedding.loss)


def test_closure_is_taken_for_a_hierarchy_with_a_mistaken_edge_but_not_for_a_ring():
    tree, ring = random_tree(200), nx.cycle_graph(30, nx.DiGraph)
    tree.add_edge(next(tree.successors(199)), 199)

    (closed, silence), (plain, note) = embed(tree, epochs=1), embed(ring, epochs=1)

    assert f"{relatives_in(tree).sum():,} pairs" in closed.stopped
    assert not silence
    assert "30 pairs" in plain.stopped
    assert "100% of the nodes lie on cycles" in note
    assert "870 pairs" in embed(ring, epochs=1, closure=True)[0].stopped
    assert "200 pairs" in embed(tree, epochs=1, closure=False)[0].stopped


def test_edges_from_parent_to_child_are_pointed_out():
    assert "from parent to child" in embed(random_tree(100).reverse(), epochs=1)[1]


def test_long_chain_is_embedded_in_memory_that_grows_with_its_nodes():
    # Its closure has 800 million pairs.
    chain, context = graph_of(nx.path_graph(40_000, nx.DiGraph)), Context()

    tracemalloc.start()
    try:
        Poincare(epochs=1).embed(chain, context)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 200e6
    assert "32 nearest ancestors" in context.notes[0]


def test_impossible_settings_are_refused():
    with pytest.raises(ValidationError, match="dimensions"):
        Poincare(dimensions=1)
    with pytest.raises(ConfigurationError, match="GB"):
        Poincare(negatives=10**12).fit(nx.path_graph(5))


def test_progress_counts_the_epochs():
    seen = []

    Poincare(epochs=3).embed(graph_of(random_tree(9)), Context(lambda *call: seen.append(call[1:])))

    assert seen == [(1, 3), (2, 3), (3, 3)]
