"""Alignment and warm starts, with no database."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ortho_group

from graphembed_service import MDS, GraRep, NetMF, Poincare
from graphembed_service.analysis.alignment import align, procrustes
from graphembed_service.analysis.health import measure_health, objections
from graphembed_service.analysis.reconstruction import reconstruction
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import edge_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.methods.inputs import as_graph
from graphembed_service.methods.registry import METHODS
from graphembed_service.numerics.decoders import decode
from tests.graphs import communities, cosines, without_some_edges


def embed(method, graph, published=None):
    graph = as_graph(graph, None, Context())
    graph = replace(graph, origins=np.arange(graph.n_nodes), published=published)
    return method.embed(graph, Context())


def aligned(method, new, published):
    return align(new, published, ~np.isnan(published[:, 0]), method.pieces(new.graph))


def with_small_pieces(graph):
    return nx.disjoint_union_all([graph, *(nx.path_graph(3 + at % 5) for at in range(12))])


@given(st.integers(0, 99), st.integers(2, 9))
def test_procrustes_agrees_with_scipy(seed, width):
    moving, fixed = np.random.default_rng(seed).normal(size=(2, 30, width))

    assert_allclose(procrustes(moving, fixed), orthogonal_procrustes(moving, fixed)[0], atol=1e-3)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_alignment_changes_no_decoded_value_within_a_piece(name, directed):
    graph = with_small_pieces(communities(3, 30))
    graph = nx.DiGraph(list(graph.edges)) if directed else graph
    old = embed(METHODS[name](dimensions=16, seed=1), without_some_edges(graph, 0.05)).vectors
    new = embed(method := METHODS[name](dimensions=16), graph)
    pieces, decoder = method.pieces(new.graph), edge_decoder(new.geometry, new.halves)
    first, second = np.nonzero(pieces[:, None] == pieces)

    moved = aligned(method, new, old)

    expected = decode(decoder, new.vectors[first], new.vectors[second])
    assert_allclose(decode(decoder, moved[first], moved[second]), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("method", [NetMF(dimensions=16), MDS(dimensions=16), Poincare()], ids=repr)
def test_rigid_motion_is_undone(method):
    new = embed(method, with_small_pieces(communities(3, 30)))
    published = new.vectors @ ortho_group.rvs(16, random_state=0).astype(new.vectors.dtype)
    published += 3 * (method.geometry is Geometry.EUCLIDEAN)

    assert_allclose(aligned(method, new, published), published, atol=2e-3)


def test_each_step_of_grarep_turns_by_itself():
    method, graph = GraRep(dimensions=16, order=2), communities()
    new = embed(method, graph)
    published = new.vectors @ ortho_group.rvs(16, random_state=0).astype(np.float32)

    moved = aligned(method, new, published)

    for before, after in zip(np.hsplit(new.vectors, 2), np.hsplit(moved, 2), strict=True):
        assert_allclose(pdist(after), pdist(before), atol=1e-4)


@pytest.mark.parametrize("method", [NetMF(dimensions=32), MDS(dimensions=2)], ids=repr)
def test_pieces_stay_apart_when_one_splits_and_another_grows(method):
    graph = with_small_pieces(nx.barbell_graph(6, 2))
    old = embed(method, graph).vectors
    graph.remove_edge(6, 7)
    nx.add_path(graph, [14, *range(len(graph), len(graph) + 20)])
    new = embed(method, graph)
    published = np.vstack([old, np.full((20, method.dimensions), np.nan, np.float32)])
    published[7:14] = np.nan  # Only one part of a piece that splits can keep its place.

    moved, pieces = aligned(method, new, published), method.pieces(new.graph)

    distances = cdist(moved, moved, "cosine" if method.name == "netmf" else "euclidean")
    np.fill_diagonal(distances, np.inf)
    assert (pieces[distances.argmin(axis=1)] == pieces).all()


def test_thirty_refreshes_end_near_a_fresh_fit():
    method, graph = NetMF(dimensions=32), communities(8, 60)
    vectors = embed(method, graph).vectors
    for step in range(30):
        graph = without_some_edges(graph, 0.01, step)
        vectors = aligned(method, embed(method, graph, vectors), vectors)

    fresh = embed(method, graph).vectors

    assert np.corrcoef(pdist(vectors, "cosine"), pdist(fresh, "cosine"))[0, 1] > 0.98


@pytest.mark.parametrize("name", ["laplacian-eigenmaps", "mds"])
def test_warm_start_reaches_the_loss_of_a_cold_fit(name):
    method, graph = METHODS[name](dimensions=4), communities(8, 100)
    old, graph = embed(method, graph).vectors, without_some_edges(graph, 0.02)

    assert embed(method, graph, old).loss <= 1.002 * embed(method, graph).loss


def test_poincare_resumes_in_place_and_takes_in_new_leaves():
    tree, method = nx.bfs_tree(nx.balanced_tree(4, 4), 0).reverse(), Poincare(dimensions=5)
    old = embed(method, tree).vectors
    tree.add_edges_from((len(old) + at, 5 + 3 * at) for at in range(5))
    published = np.vstack([old, np.full((5, 5), np.nan)])

    new = embed(method, tree, published)

    assert np.median(cosines(aligned(method, new, published)[:-5], old)) > 0.999
    cold = reconstruction(new.graph, embed(method, tree).vectors).mean_average_precision
    assert reconstruction(new.graph, new.vectors).mean_average_precision > cold - 0.01


class TestGate:
    def health(self, name, graph, squeeze=1):
        found = embed(method := METHODS[name](dimensions=16), graph)
        vectors = found.vectors[0] + squeeze * (found.vectors - found.vectors[0])
        main = method.pieces(found.graph) == 0
        return measure_health(found.graph, vectors, found.geometry, found.halves, main)

    def judge(self, new, old):
        return " and ".join(objections(new, old, True, 0.3, 0.33))

    @pytest.mark.parametrize("name", METHODS)
    def test_growth_never_trips_it(self, name):
        whole = nx.powerlaw_cluster_graph(900, 3, 0.3, seed=0)
        sizes = (12, 30, 100, 140, 200, 280, 400, 580, 900)
        days = [self.health(name, whole.subgraph(range(size))) for size in sizes]

        assert not any(map(self.judge, days[1:], days, strict=False))

    @pytest.mark.parametrize("name", ["netmf", "laplacian-eigenmaps", "mds", "kernel-pca"])
    def test_scrambled_edges_trip_it(self, name):
        graph = communities(10, 100)
        scrambled = nx.gnm_random_graph(len(graph), len(graph.edges), seed=0)

        assert "quality" in self.judge(self.health(name, scrambled), self.health(name, graph))

    def test_collapsed_vectors_trip_it(self):
        graph = communities()

        assert "collapsed" in self.judge(
            self.health("netmf", graph, 0.01), self.health("netmf", graph)
        )
