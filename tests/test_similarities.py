"""Each similarity against networkx or dense algebra, alone and through both methods."""

import tracemalloc
from itertools import product
from typing import get_args

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.sparse import csr_array

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.jobs.settings import make_method
from graphembed_service.methods.factorization import GraphFactorization
from graphembed_service.methods.inputs import as_graph
from graphembed_service.methods.laplacian_eigenmaps import LaplacianEigenmaps
from graphembed_service.methods.similarities import OF_NEIGHBOURS, Similarity
from graphembed_service.numerics import eigensolver
from graphembed_service.numerics.jaccard import sampled_jaccard
from graphembed_service.numerics.linear_map import entries_at, symmetric_map

NAMES = get_args(Similarity)
every_similarity = pytest.mark.parametrize("name", NAMES)
both_methods = pytest.mark.parametrize("method", [GraphFactorization, LaplacianEigenmaps])


def weighted(network):
    rng = np.random.default_rng(0)
    nx.set_edge_attributes(network, {edge: rng.uniform(1, 5) for edge in network.edges}, "weight")
    return network


def computed(network, name, **settings):
    method = GraphFactorization(similarity=name, **settings)
    return method.similarity_matrix(as_graph(network, None, Context()), Context())


def dense(network, name, steps=2, decay=0.5, damping=0.85):
    """Return the similarity by its definition."""
    a, identity = nx.to_numpy_array(network), np.eye(len(network))
    links, degrees = (a > 0).astype(float), a.sum(axis=1, keepdims=True)
    walk, counts = a / np.where(degrees > 0, degrees, 1), links.sum(axis=1)
    match name:
        case "adjacency":
            return a
        case "transitions":
            return np.linalg.matrix_power(walk, steps)
        case "common-neighbours":
            return a @ a
        case "jaccard":
            return links @ links / (len(a) - (1 - links) @ (1 - links))
        case "adamic-adar":
            return a / np.log(np.maximum(counts, 2)) @ a
        case "katz":
            return np.linalg.inv(identity - decay * a / np.linalg.norm(a, 2)) - identity
        case "pagerank":
            visits = np.linalg.inv(identity - damping * walk)
            return visits / visits.sum(axis=1, keepdims=True)
    lengths = np.divide(np.median(a[a > 0]), a, out=np.zeros_like(a), where=a > 0)
    return 1 / (1 + nx.floyd_warshall_numpy(nx.DiGraph(lengths)))


@every_similarity
@given(
    edges=st.dictionaries(
        st.tuples(st.integers(0, 9), st.integers(0, 9)), st.floats(0.1, 10), max_size=40
    ),
    directed=st.booleans(),
)
def test_similarity_equals_its_dense_definition(name, edges, directed):
    network = nx.path_graph(10, nx.DiGraph if directed and name not in OF_NEIGHBOURS else nx.Graph)
    network.add_weighted_edges_from((*ends, weight) for ends, weight in edges.items())
    expected, matrix = dense(network, name), computed(network, name)

    assert_allclose(matrix.toarray(), expected, atol=3e-4 * expected.max())
    assert_allclose(matrix.transposed().toarray(), expected.T, atol=3e-4 * expected.max())


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("jaccard", nx.jaccard_coefficient),
        ("adamic-adar", nx.adamic_adar_index),
        ("common-neighbours", lambda g, pairs: nx.common_neighbor_centrality(g, pairs, alpha=1)),
    ],
)
def test_neighbourhood_indices_match_networkx(name, index):
    network = nx.barabasi_albert_graph(40, 5, seed=0)
    pairs = [(a, b) for a, b in product(network, repeat=2) if a != b]
    rows, columns, expected = zip(*index(network, pairs), strict=True)

    assert_allclose(computed(network, name).toarray()[rows, columns], expected)


def test_pagerank_matches_networkx_where_walks_get_stuck():
    network = weighted(nx.gnp_random_graph(30, 0.08, seed=1, directed=True))
    assert any(degree == 0 for _, degree in network.out_degree)
    expected = [list(nx.pagerank(network, 0.7, {node: 1}, tol=1e-10).values()) for node in network]

    assert_allclose(computed(network, "pagerank", damping=0.7).toarray(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"), [("transitions", {"steps": 5}), ("katz", {"decay": 0.9})]
)
def test_parameters_reach_the_matrix(name, settings):
    network = weighted(nx.barabasi_albert_graph(500, 2, seed=0))
    expected = dense(network, name, **settings)

    assert_allclose(
        computed(network, name, **settings).toarray(), expected, atol=2e-4 * expected.max()
    )


def test_sampled_jaccard_is_near_the_exact_one_and_unbiased():
    network = nx.barabasi_albert_graph(200, 8, seed=0)
    graph = as_graph(network, None, Context())

    errors = sampled_jaccard(graph.adjacency, graph.hashes, 0).toarray() - dense(network, "jaccard")

    assert abs(errors).max() < 0.06
    assert abs(errors.mean()) < 0.003


@pytest.mark.parametrize("directed", [False, True])
def test_pivots_rebuild_shortest_paths(directed):
    network = nx.grid_2d_graph(50, 50)
    cells = np.array(network)
    steps = cells[None] - cells[:, None]
    if directed:  # A torus with one-way streets.
        network = nx.DiGraph()
        network.add_edges_from(((x, y), ((x + 1) % 50, y)) for x, y in cells.tolist())
        network.add_edges_from(((x, y), (x, (y + 1) % 50)) for x, y in cells.tolist())
        steps %= 50
    expected = 1 / (1 + abs(steps).sum(axis=2))

    estimate = computed(network, "shortest-paths").toarray()

    # Most of what is missed is the peak on the diagonal, which no low rank holds.
    assert np.median(abs(estimate / expected - 1)) < 0.1
    assert_allclose(estimate.sum(axis=1), expected.sum(axis=1), rtol=0.2)


@pytest.fixture(scope="module", params=NAMES)
def large(request):
    """A graph too large for either dense solver, a similarity's name, and its matrix."""
    network = weighted(nx.powerlaw_cluster_graph(520, 4, 0.5, seed=0))
    return network, request.param, dense(network, request.param)


@pytest.mark.parametrize("laplacian", ["normalized", "unnormalized"])
def test_eigenmaps_minimise_the_loss_of_the_chosen_similarity(large, laplacian, monkeypatch):
    monkeypatch.setattr(eigensolver, "_FORMED_ROWS", 0)  # Or so small a matrix might be formed.
    network, name, matrix = large
    degrees = np.diag((matrix + matrix.T).sum(axis=1) / 2)
    form = degrees - (matrix + matrix.T) / 2
    masses = degrees if laplacian == "normalized" else np.eye(len(matrix))
    least = eigh(form, masses, eigvals_only=True, subset_by_index=[1, 4]).sum()

    method = LaplacianEigenmaps(dimensions=4, similarity=name, laplacian=laplacian)
    z = method.fit_transform(network)

    assert_allclose(z.T @ masses @ z, np.eye(4), atol=2e-3)
    assert_allclose([np.trace(z.T @ form @ z), method.loss_], least, rtol=2e-3)


def test_factors_are_the_best_for_the_chosen_similarity(large):
    network, name, matrix = large
    if np.allclose(matrix, matrix.T, atol=1e-12):
        kept = np.linalg.eigvalsh(matrix)[-8:]
    else:
        kept = np.linalg.svd(matrix, compute_uv=False)[:4]
    least = np.sum(matrix**2) - np.sum(kept**2)

    method = GraphFactorization(dimensions=8, similarity=name, degree_power=0)
    z = method.fit_transform(network)

    decoded = z @ z.T if len(kept) == 8 else z[:, :4] @ z[:, 4:].T
    assert np.sum((matrix - decoded) ** 2) == pytest.approx(least, rel=1e-3)
    assert method.loss_ == pytest.approx(least, rel=0.1)


def test_entries_at_the_edges_are_the_matrix_own(large):
    network, name, matrix = large
    pattern = nx.to_scipy_sparse_array(network)

    values = entries_at(computed(network, name), pattern, lambda done, total: None)

    assert_allclose(values, matrix[pattern.nonzero()], atol=3e-4 * matrix.max())


def test_eigenmaps_find_barely_linked_parts_with_an_implicit_similarity():
    network = nx.disjoint_union_all([nx.cycle_graph(100)] * 6)
    network.add_weighted_edges_from((node, node + 100, 1e-9) for node in range(0, 500, 100))

    method = LaplacianEigenmaps(dimensions=5, similarity="katz").fit(network)

    assert method.loss_ < 1e-8
    assert np.ptp(method.embedding_.reshape(6, 100, 5), axis=1).max() < 1e-4


def test_reading_too_many_entries_is_refused_at_once():
    with pytest.raises(ConfigurationError, match=r"2e\+13 multiplications. Choose loss = 'all'"):
        entries_at(symmetric_map(None, 2, 1e13), csr_array(1 - np.eye(2)), None)


@pytest.mark.parametrize(
    ("method", "name"),
    [(GraphFactorization, name) for name in NAMES]
    + [(LaplacianEigenmaps, name) for name in ("transitions", "common-neighbours", "katz")],
)
def test_star_with_50_000_leaves_fits_in_bounded_memory(method, name):
    leaves = np.arange(1, 50_001)
    spokes = csr_array((np.ones(50_000), (leaves, 0 * leaves)), shape=(50_001, 50_001))

    tracemalloc.start()
    vectors = method(dimensions=2, similarity=name).fit_transform(spokes + spokes.T)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert np.isfinite(vectors).all()
    assert peak < 500e6  # A dense float32 matrix would take 10 GB.


@both_methods
@every_similarity
@pytest.mark.parametrize("dimensions", [1, 15])
def test_every_similarity_embeds_awkward_components(method, name, dimensions):
    network = nx.DiGraph(["ab", "bc", "ca", "ac", "de", "ff", "gh", "ih", "hh"])
    network.add_weighted_edges_from([(0, 1, 1e-9), (1, 2, 1e9), (2, 3, 1)])

    for graph in network, network.to_undirected():
        vectors = method(dimensions=dimensions, similarity=name).fit_transform(graph)

        assert vectors.shape == (len(network), dimensions)
        assert np.isfinite(vectors).all()
        assert vectors.any(axis=1).all()


def test_a_job_names_a_similarity_and_its_parameters():
    method = make_method({"name": "laplacian-eigenmaps", "similarity": "katz", "decay": 0.2})

    assert method == LaplacianEigenmaps(similarity="katz", decay=0.2)


def test_parameter_of_another_similarity_is_refused():
    with pytest.raises(ConfigurationError, match="steps has no effect unless similarity is"):
        make_method({"name": "factorization", "similarity": "katz", "steps": 3})
