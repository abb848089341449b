"""One vector for each graph, against closed forms and generated families."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.methods import signatures
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.graph_level import GraphEmbedding
from graphembed_service.methods.netmf import NetMF
from graphembed_service.numerics.local_structure import clustering_coefficients

by_shape = pytest.mark.parametrize("signature", ["pooled", "spectral"])
every_signature = pytest.mark.parametrize("signature", ["concatenated", "pooled", "spectral"])

FAMILIES = [
    lambda size, seed: nx.gnm_random_graph(size, 3 * size, seed=seed),
    lambda size, seed: nx.watts_strogatz_graph(size, 6, 0.1, seed=seed),
    lambda size, seed: nx.random_labeled_tree(size, seed=seed),
    lambda size, seed: nx.barabasi_albert_graph(size, 2, seed=seed),
    lambda size, seed: nx.random_geometric_graph(size, (2 / size) ** 0.5, seed=seed),
    lambda size, seed: nx.grid_2d_graph(6 + seed, size // 8),
]


def sign(signature, graphs, **settings):
    return GraphEmbedding(signature=signature, **settings).fit_transform(graphs)


def relabelled(graph):
    names = np.random.default_rng(0).permutation(len(graph))
    return nx.relabel_nodes(
        graph, {node: f"n{name}" for node, name in zip(graph, names, strict=True)}
    )


def blurred_shares(eigenvalues, bins, moments=33):
    """Integrate Jackson's kernel, a sine window's squared transform, around each eigenvalue."""
    window = np.sin(np.pi * np.arange(1, moments + 1) / (moments + 1))
    grid = (np.arange(400 * bins) + 0.5) * np.pi / (400 * bins)
    angles = np.arccos(np.clip(1 - eigenvalues, -1, 1))
    gaps = grid[:, None] - np.append(angles, -angles)
    density = abs(np.polyval(window, np.exp(1j * gaps))) ** 2
    return density.reshape(bins, -1).sum(axis=1) / density.sum()


@pytest.mark.parametrize(
    ("graph", "eigenvalues"),
    [
        (nx.star_graph(40), np.array([0, 2] + [1] * 39)),
        (nx.complete_graph(6), np.array([0] + [6 / 5] * 5)),
        (nx.cycle_graph(7), 1 - np.cos(2 * np.pi * np.arange(7) / 7)),
        (nx.empty_graph(3), np.zeros(3)),
        (nx.karate_club_graph(), nx.normalized_laplacian_spectrum(nx.karate_club_graph())),
    ],
    ids=["star", "complete", "ring", "no edges", "weighted"],
)
def test_spectral_signature_is_the_root_of_the_blurred_spectrum(graph, eigenvalues):
    (vector,) = sign("spectral", [graph], dimensions=12)

    assert_allclose(vector**2, blurred_shares(eigenvalues, 12), atol=1e-5)


def test_long_ring_has_a_flat_spectrum():
    assert_allclose(sign("spectral", [nx.cycle_graph(20_000)], samples=32), 128**-0.5, rtol=1e-5)


def test_pooled_cosine_of_regular_graphs_is_the_kernel_of_their_nodes():
    # Ring and cube differ only in degree, 2 and 3; that is counted at 0, 1 and 2 steps.
    squared_distance = 3 * (3**-0.5 - 4**-0.5) ** 2

    ring, cube = sign("pooled", [nx.cycle_graph(9), nx.hypercube_graph(3)], dimensions=4096)

    assert ring @ cube == pytest.approx(np.exp(-squared_distance / (2 * 0.3**2)), abs=0.01)


def test_clustering_coefficients_are_those_of_networkx():
    graph = nx.powerlaw_cluster_graph(200, 4, 0.5, seed=0)
    graph.add_edges_from([(0, 0), (200, 200)])

    found = clustering_coefficients(nx.to_scipy_sparse_array(graph, dtype=float))

    assert_allclose(found, list(nx.clustering(graph).values()))


@by_shape
@settings(max_examples=25)
@given(
    edges=st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.floats(0.1, 10))),
    kind=st.sampled_from([nx.Graph, nx.DiGraph]),
)
def test_keys_copies_and_the_unit_of_weight_do_not_matter(signature, edges, kind):
    graph = nx.empty_graph(1, kind)
    graph.add_weighted_edges_from(edges)
    twice = nx.disjoint_union(graph, graph)
    heavier = 1e6 * nx.to_scipy_sparse_array(graph, dtype=float)
    heavier = nx.from_scipy_sparse_array(heavier, create_using=kind)

    first, *others = sign(signature, [graph, relabelled(graph), twice, heavier])

    assert_allclose(others, [first] * 3, atol=1e-6)


@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(900, 2, seed=0),
        nx.grid_2d_graph(25, 40),
        nx.disjoint_union_all([nx.cycle_graph(size) for size in range(3, 45)]),
    ],
    ids=["hubs", "grid", "rings"],
)
def test_sampled_spectrum_is_near_the_whole_and_does_not_depend_on_keys(graph, monkeypatch):
    (whole,) = sign("spectral", [graph])
    monkeypatch.setattr(signatures, "_EXACT_WORK", 0)

    sampled, renamed = sign("spectral", [graph, relabelled(graph)])

    assert_allclose(sampled, renamed, atol=1e-6)
    assert sampled @ whole > 0.998
    assert not np.array_equal(sampled, whole)


@by_shape
def test_shape_counts_for_more_than_size(signature):
    graphs = [shape(size) for shape in (nx.cycle_graph, nx.star_graph) for size in (50, 500)]

    vectors = sign(signature, graphs)

    cosines = vectors @ vectors.T
    assert min(cosines[0, 1], cosines[2, 3]) > 0.9
    assert cosines[:2, 2:].max() < 0.5


@by_shape
def test_generated_families_are_told_apart(signature):
    sizes = [60, 90, 130, 200, 300]
    graphs = [family(size, seed) for family in FAMILIES for seed, size in enumerate(sizes)]
    member = np.arange(len(graphs)) // len(sizes)

    vectors = sign(signature, graphs)

    nearest = (vectors @ vectors.T - 2 * np.eye(len(graphs))).argmax(axis=1)
    assert np.mean(member[nearest] == member) >= 0.9


def test_pooled_signature_sees_direction():
    fan_out = nx.DiGraph((0, leaf) for leaf in range(1, 9))

    one, other = sign("pooled", [fan_out, fan_out.reverse()])

    assert one @ other < 0.5


@by_shape
def test_other_graphs_in_the_list_do_not_change_a_vector(signature):
    graphs = [nx.gnm_random_graph(size, 2 * size, seed=size) for size in range(150, 0, -3)]

    alone = [sign(signature, [graph])[0] for graph in graphs[::7]]

    assert_allclose(sign(signature, graphs)[::7], alone, atol=1e-6)


@every_signature
@pytest.mark.parametrize("dimensions", [1, 2, 15])
def test_every_graph_gets_a_finite_nonzero_vector(signature, dimensions):
    table = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "weight": [1e-9, 1e9]})
    graphs = [nx.empty_graph(1), np.zeros((4, 4)), np.eye(1), nx.DiGraph(["ab"]), table]

    vectors = sign(signature, graphs, dimensions=dimensions)

    assert vectors.shape == (5, dimensions * (7 if signature == "concatenated" else 1))
    assert np.isfinite(vectors).all()
    assert np.linalg.norm(vectors, axis=1).all()


@pytest.mark.parametrize("method", [None, NetMF(dimensions=3)])
def test_concatenation_has_a_slot_for_each_key_in_order(method):
    graphs = [nx.Graph([(10, 2), (2, "a")]), nx.Graph([("b", 2)])]
    first, second = ((method or FastRP(dimensions=3)).fit_transform(graph) for graph in graphs)
    absent = np.zeros(3)

    vectors = GraphEmbedding(signature="concatenated", dimensions=3).fit_transform(
        graphs, method=method
    )

    assert_array_equal(vectors[0], np.hstack([first[1], first[0], first[2], absent]))
    assert_array_equal(vectors[1], np.hstack([second[1], absent, absent, second[0]]))


def test_labels_keep_equal_keys_in_slots_of_their_own():
    def pair(*labels):
        ends = np.array([0]), np.array([1])
        return Graph.from_edges(EdgeList(as_keys([7, 7]), *ends, labels=as_keys(labels)))

    embedding = GraphEmbedding(signature="concatenated", dimensions=1)

    vectors = embedding.embed_graphs([pair("C", "A"), pair("B", "C")], Context())

    assert_array_equal(vectors != 0, [[True, False, True], [False, True, True]])


def test_concatenation_too_large_for_the_machine_is_refused_with_the_number(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**8))

    with pytest.raises(ConfigurationError, match=r"20 graphs over 900 keys needs about 0\.3 GB"):
        sign("concatenated", [nx.path_graph(900)] * 20, dimensions=4096)


@every_signature
def test_empty_list_has_no_rows_and_an_empty_graph_is_refused(signature):
    assert len(sign(signature, [])) == 0
    with pytest.raises(DataError, match="Graph 1 of the list has no nodes"):
        sign(signature, [nx.path_graph(2), nx.Graph()])


@pytest.mark.parametrize("graph", [nx.path_graph(3), np.eye(3)])
def test_one_graph_is_not_taken_for_a_list(graph):
    with pytest.raises(TypeError, match="Pass a list"):
        sign("pooled", graph)
