"""Factorization against dense decompositions and a general-purpose optimiser."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import block_array, block_diag, csr_array, random_array

from graphembed_service.analysis.recommendation import held_out_recall
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, ConvergenceError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.methods.factorization import GraphFactorization
from graphembed_service.numerics import lanczos
from graphembed_service.numerics.low_rank import two_sides


def adjacency(network):
    return nx.to_scipy_sparse_array(network, dtype=float)


def bipartite(block):
    return block_array([[None, block], [block.T, None]], format="csr")


def decoded(vectors, halves):
    source, target = np.hsplit(vectors.astype(float), 2) if halves else [vectors.astype(float)] * 2
    return source @ target.T


def best_of_rank(matrix, rank):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * values[:rank] @ right[:rank]


def with_a_loop(network):
    """A loop keeps a graph from being bipartite, and a light one leaves its spectrum alone."""
    network.add_edge(*[next(iter(network))] * 2, weight=1e-9)
    return network


@pytest.mark.parametrize(
    ("network", "dimensions"),
    [
        (nx.karate_club_graph(), 4),
        (nx.karate_club_graph(), 30),
        (nx.barabasi_albert_graph(700, 3, seed=0), 40),
        (nx.cycle_graph(801), 5),
        (nx.complete_graph(400), 3),
        (nx.wheel_graph(600), 8),
        # Its eigenvalues 10, 8, 6 and 4 come 1, 10, 45 and 120 times.
        (with_a_loop(nx.hypercube_graph(10)), 60),
    ],
    ids=["karate", "few positive", "hubs", "ring", "complete", "wheel", "cube"],
)
def test_symmetric_fit_keeps_the_largest_positive_eigenvalues(network, dimensions):
    matrix = nx.to_numpy_array(network)
    kept = np.maximum(np.linalg.eigvalsh(matrix)[::-1][:dimensions], 0)

    method = GraphFactorization(dimensions=dimensions, degree_power=0, tolerance=1e-3).fit(matrix)

    assert_allclose(np.sum(method.embedding_**2, axis=0), kept, atol=2e-3)
    error = np.sum((matrix - decoded(method.embedding_, halves=False)) ** 2)
    assert_allclose([error, method.loss_], np.sum(matrix**2) - kept @ kept, rtol=1e-3)


@pytest.mark.parametrize("power", [0, 0.25])
@pytest.mark.parametrize("shape", [(12, 20), (900, 40), (450, 600), (600, 450)])
def test_bipartite_sides_hold_the_truncated_svd(shape, power):
    block = random_array(shape, density=0.5, rng=0).toarray()
    weights = np.outer(block.sum(axis=1), block.sum(axis=0)) ** power
    expected = best_of_rank(block / weights, 6) * weights

    method = GraphFactorization(dimensions=6, degree_power=power, tolerance=1e-5)
    z = method.fit_transform(bipartite(csr_array(block)))

    assert_allclose(z[: shape[0]] @ z[shape[0] :].T, expected, atol=1e-3)
    assert method.loss_ == pytest.approx(np.sum(((block - expected) / weights) ** 2), rel=1e-4)


@pytest.mark.parametrize("size", [30, 500])
def test_directed_halves_hold_the_truncated_svd(size):
    matrix = random_array((size, size), density=0.2, rng=0).toarray()
    matrix[3] = matrix[:, 5] = 0  # A sink and a source.
    weights = np.outer(matrix.sum(axis=1), matrix.sum(axis=0)) ** 0.25
    expected = best_of_rank(matrix / np.where(weights > 0, weights, 1), 5) * weights

    z = GraphFactorization(dimensions=10, tolerance=1e-5).fit_transform(matrix)

    assert_allclose(decoded(z, halves=True), expected, atol=1e-3)


def test_one_heavy_edge_does_not_drown_the_other_factors():
    matrix = random_array((500, 500), density=0.02, rng=0).toarray()
    matrix[0, 1] = 1e5
    expected = np.linalg.svd(matrix, compute_uv=False)[:8]

    z = GraphFactorization(dimensions=16, degree_power=0).fit_transform(matrix)

    assert_allclose(np.sum(z[:, :8] ** 2, axis=0), expected, rtol=1e-2)


@pytest.mark.parametrize("loss", ["all", "edges"])
@pytest.mark.parametrize("unit", [1e-28, 1e28])
def test_unit_of_the_weights_only_scales_the_products(loss, unit):
    matrix = adjacency(
        nx.gnp_random_graph(420 if loss == "all" else 40, 0.2, seed=0, directed=True)
    )
    method = GraphFactorization(dimensions=4, loss=loss)

    plain, scaled = (decoded(method.fit_transform(matrix * each), True) for each in (1, unit))

    assert_allclose(scaled / unit, plain, atol=2e-3)


def test_products_beyond_float32_are_refused():
    with pytest.raises(DataError, match="Rescale the weights"):
        GraphFactorization(similarity="common-neighbours").fit(1e30 * (1 - np.eye(3)))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=4), st.integers(0, 99))
def test_sides_are_found_exactly_in_bipartite_graphs(extra_edges, seed):
    network = nx.random_labeled_tree(12, seed=seed)
    network.add_edges_from(extra_edges)

    side = two_sides(adjacency(network))

    assert (side is not None) == nx.is_bipartite(network)
    assert side is None or all(side[a] != side[b] for a, b in network.edges)


def edge_loss(flat, matrix, halves, ridge):
    """Return the loss and its gradient, by dense algebra."""
    z = flat.reshape(len(matrix), -1)
    errors = (matrix > 0) * (decoded(z, halves) - matrix)
    if halves:
        source, target = np.hsplit(z, 2)
        slope, total = np.hstack([errors @ target, errors.T @ source]), np.sum(errors**2)
    else:
        slope, total = errors @ z, np.sum(errors**2) / 2
    return total + ridge * flat @ flat, 2 * (slope + ridge * z).ravel()


@pytest.mark.parametrize("dimensions", [4, 12])
@pytest.mark.parametrize(
    "matrix",
    [
        nx.to_numpy_array(nx.karate_club_graph()),
        bipartite(5 * random_array((25, 30), density=0.4, rng=0)).toarray(),
        np.triu(5 * random_array((30, 30), density=0.5, rng=0).toarray(), 1),
    ],
    ids=["undirected", "bipartite", "directed"],
)
def test_edge_loss_is_no_higher_than_a_dense_optimiser_reaches(matrix, dimensions):
    problem = matrix, not np.array_equal(matrix, matrix.T), 0.5
    start = np.random.default_rng(0).normal(0, 0.1, len(matrix) * dimensions)
    reference = minimize(edge_loss, start, problem, jac=True, method="L-BFGS-B").fun

    method = GraphFactorization(dimensions=dimensions, loss="edges", ridge=0.5).fit(matrix)

    loss, _ = edge_loss(method.embedding_.astype(float).ravel(), *problem)
    assert method.loss_ == pytest.approx(loss, rel=1e-5)
    assert loss <= reference * (1 + 1e-5)
    assert "settled" in method.stopped_


def test_edge_loss_completes_a_low_rank_matrix():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.5, 2, (40, 3)) @ rng.uniform(0.5, 2, (3, 30))
    seen = csr_array(truth * (rng.random(truth.shape) < 0.7))

    z = GraphFactorization(dimensions=3, loss="edges", ridge=1e-3).fit_transform(bipartite(seen))

    assert_allclose(z[:40] @ z[40:].T, truth, atol=0.01)


def test_edge_loss_fits_the_chosen_similarity():
    matrix = adjacency(nx.wheel_graph(9))
    method = GraphFactorization(similarity="common-neighbours", loss="edges", ridge=1e-4)

    products = decoded(method.fit_transform(matrix), halves=False)

    assert_allclose(products[matrix.nonzero()], (matrix @ matrix)[matrix.nonzero()], atol=0.01)


def test_edge_loss_warns_that_equal_weights_teach_nothing():
    context, graph = Context(), Graph.from_matrix(adjacency(nx.cycle_graph(5)))

    GraphFactorization(loss="edges").embed(graph, context)

    assert "All edges weigh the same" in context.notes[0]


def test_unfinished_descent_says_so():
    context, graph = Context(), Graph.from_matrix(adjacency(nx.karate_club_graph()))

    embedding = GraphFactorization(loss="edges", max_passes=2).embed(graph, context)

    assert embedding.stopped == "reached the limit of 2 passes"
    assert "Raise max_passes" in context.notes[0]


def test_unconverged_eigenpairs_are_not_returned(monkeypatch):
    monkeypatch.setattr(lanczos, "_MOST_CHECKS", 1)

    with pytest.raises(ConvergenceError, match="Raise the method's tolerance"):
        GraphFactorization(dimensions=4, tolerance=1e-5).fit(nx.cycle_graph(2001))


@pytest.fixture(scope="module")
def purchases():
    """Known and held-out purchases of 400 customers, each with one of 8 tastes."""
    rng = np.random.default_rng(0)
    suits = np.arange(400)[:, None] % 8 == np.arange(480) % 8
    bought = rng.random(suits.shape) < np.where(suits, 0.4, 0.01) * rng.uniform(0.3, 2, 480)
    hidden = rng.random(suits.shape) < 0.2
    return csr_array(bought & ~hidden, dtype=float), csr_array(bought & hidden, dtype=float)


def recall(graph, known, held_out):
    z = GraphFactorization(dimensions=16).fit_transform(graph)
    known, held_out = known.copy(), held_out.copy()
    for part in known, held_out:
        part.resize(400, len(z) - 400)
    return held_out_recall(z[:400], z[400:], known, held_out)


def test_recommendations_beat_popularity_and_survive_strays(purchases):
    known, held_out = purchases
    graph = bipartite(known)
    odd_edges = csr_array((np.ones(4), ([0, 1, 500, 501], [1, 0, 501, 500])), shape=graph.shape)
    heavy_pairs = block_diag([graph, *[50 * (1 - np.eye(2))] * 300], format="csr")
    popular = held_out_recall(np.ones((400, 1)), known.sum(axis=0)[:, None], known, held_out)

    clean = recall(graph, known, held_out)

    assert clean > 5 * popular
    assert recall(graph + odd_edges, known, held_out) > 0.98 * clean
    assert recall(heavy_pairs, known, held_out) > 0.98 * clean


def test_largest_inner_products_are_with_customers_of_the_same_taste(purchases):
    customers = GraphFactorization(dimensions=16).fit_transform(bipartite(purchases[0]))[:400]

    nearest = np.argsort(-customers @ customers.T)[:, :10]

    assert np.mean(nearest % 8 == np.arange(400)[:, None] % 8) > 0.95


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("main_size", [0, 2000])
def test_nodes_of_small_components_rank_their_own_first(directed, main_size):
    rng = np.random.default_rng(0)
    pieces = [nx.random_labeled_tree(int(size), seed=rng) for size in rng.integers(2, 7, 300)]
    parts = [adjacency(piece) * rng.uniform(0.1, 100) for piece in pieces]
    parts += [adjacency(nx.barabasi_albert_graph(main_size, 2, seed=0))] if main_size else []
    member = np.repeat(np.arange(len(parts)), [part.shape[0] for part in parts])
    matrix = block_diag(parts).toarray()

    z = GraphFactorization().fit_transform(np.triu(matrix) if directed else matrix)

    products = decoded(z, directed)
    np.fill_diagonal(products, -np.inf)
    small = member < 300
    assert np.mean((member[products.argmax(axis=1)] == member)[small]) > 0.99
    assert not products[small][:, ~small].any()


def test_few_small_components_keep_their_products_exactly():
    matrix = block_diag([adjacency(nx.path_graph(4)) * weight for weight in (1, 2, 3)]).toarray()

    products = decoded(GraphFactorization(dimensions=8).fit_transform(matrix), halves=False)

    across = np.add.outer(np.arange(12), np.arange(12)) % 2 == 1
    assert_allclose(products[across], matrix[across], atol=1e-5)


def test_directed_graph_smaller_than_its_dimensions_is_decoded_exactly():
    network = nx.DiGraph(["ab", "bc", "ca", "ac"])

    z = GraphFactorization(dimensions=16).fit_transform(network)

    assert z.shape == (3, 16)
    assert_allclose(decoded(z, halves=True), nx.to_numpy_array(network), atol=1e-6)


def test_work_beyond_memory_is_refused_with_the_number(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 10**8}))

    with pytest.raises(ConfigurationError, match=r"needs about 0\.\d GB.*Lower the dimensions"):
        GraphFactorization(dimensions=4096).fit(nx.cycle_graph(5000))


def test_recall_skips_known_targets_and_shares_ties():
    known, held_out = csr_array([[1, 0, 0, 0, 0], [0] * 5]), csr_array([[0, 1, 1, 0, 0], [0] * 5])
    targets = np.array([[9.0], [5], [1], [1], [1]])

    found = held_out_recall(np.ones((2, 1)), targets, known, held_out, top=2)

    assert found == pytest.approx((1 + 1 / 3) / 2)
