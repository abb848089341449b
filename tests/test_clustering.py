"""Spectral clustering and kernel K-means, and clusters of vectors."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as agreement
from sklearn.metrics.pairwise import rbf_kernel

from graphembed_service import KernelKMeans, SimilarityGraph, SpectralClustering
from graphembed_service.analysis.cluster_ids import carry_ids
from graphembed_service.core.clustering import Clarity
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.methods.cluster_vectors import cluster_vectors
from graphembed_service.methods.registry import CLUSTERINGS

every_method = pytest.mark.parametrize("method", CLUSTERINGS.values(), ids=CLUSTERINGS)
every_laplacian = pytest.mark.parametrize("laplacian", ["symmetric", "random-walk", "unnormalized"])

CORNERS = [[0, 0], [9, 0], [0, 9], [9, 9]]
BLOBS, BLOB_IDS = make_blobs([120, 80, 50, 30], centers=CORNERS, random_state=0)
RINGS = make_circles(400, factor=0.4, noise=0.04, random_state=0)


def kernel_loss(kernel, ids):
    blocks = (kernel[np.ix_(ids == cluster, ids == cluster)] for cluster in set(ids))
    return sum(np.trace(block) - block.sum() / len(block) for block in blocks)


@every_method
@pytest.mark.parametrize("clusters", [4, None])
def test_blobs_are_found_and_numbered_by_size(method, clusters):
    fitted = method(clusters=clusters).fit(BLOBS)

    assert_array_equal(fitted.labels_, BLOB_IDS)
    assert fitted.n_clusters_ == 4
    assert fitted.gap_.clarity is Clarity.CLEAR


@every_method
@pytest.mark.parametrize("size", [40, 300])
def test_planted_communities_and_their_count_are_found(method, size):
    graph = nx.planted_partition_graph(5, size, 16 / size, 0.5 / size, seed=0)

    assert agreement(method().fit_predict(graph), np.arange(5 * size) // size) > 0.98


@every_laplacian
@pytest.mark.parametrize("shapes", [RINGS, make_moons(600, noise=0.06, random_state=0)])
def test_curved_shapes_and_their_count_are_found(laplacian, shapes):
    points, ids = shapes

    assert agreement(SpectralClustering(laplacian=laplacian).fit_predict(points), ids) == 1


@every_laplacian
def test_eigenvalues_and_cut_match_networkx(laplacian):
    graph = nx.ring_of_cliques(4, 6)
    oracle = (
        nx.laplacian_spectrum if laplacian == "unnormalized" else nx.normalized_laplacian_spectrum
    )

    fitted = SpectralClustering(laplacian=laplacian).fit(graph)

    assert_array_equal(fitted.labels_, np.arange(24) // 6)
    assert_allclose(fitted.eigenvalues_, oracle(graph), atol=1e-9)
    assert fitted.loss_ == pytest.approx(4 * nx.conductance(graph, range(6)))


def test_single_cloud_and_random_graph_are_one_cluster(caplog):
    cloud = np.random.default_rng(0).normal(size=(500, 2))

    for data in (cloud, nx.gnp_random_graph(300, 0.05, seed=0), nx.complete_graph(9)):
        assert SpectralClustering().fit(data).n_clusters_ == 1
    assert "No eigengap" in caplog.text


@every_method
@pytest.mark.parametrize("twig", [6, 12])
def test_twigs_are_not_cut_off(method, twig):
    graph = nx.planted_partition_graph(2, 200, 0.1, 0.02, seed=0)
    nx.add_path(graph, [0, *range(400, 400 + twig)])
    truth = np.arange(400) // 200

    plain = SpectralClustering(clusters=2, regularization=0).fit_predict(graph)

    assert agreement(plain[:400], truth) < 0.1
    assert agreement(method(clusters=2).fit_predict(graph)[:400], truth) > 0.95


def test_graph_of_points_is_cut_as_the_points_are():
    points, ids = make_moons((900, 300), noise=0.07, random_state=0)
    graph = SimilarityGraph().fit_transform(points)

    assert agreement(SpectralClustering(clusters=2).fit_predict(graph), ids) > 0.98


@every_method
def test_tiny_components_use_up_no_clusters(method, caplog):
    graph = nx.disjoint_union_all([nx.barbell_graph(20, 0), nx.path_graph(3), nx.empty_graph(2)])

    fitted = method(clusters=2).fit(graph)

    assert fitted.labels_.tolist() == [0] * 20 + [1] * 20 + [2, 2, 2, 3, 4]
    assert fitted.n_clusters_ == 2
    assert "There are 3, with 5 nodes" in caplog.text


@every_method
def test_components_share_a_cluster_if_there_are_too_few(method, caplog):
    fitted = method(clusters=2).fit(nx.caveman_graph(3, 4))

    assert fitted.labels_.tolist() == [1] * 4 + [0] * 8
    assert fitted.gap_.clarity is Clarity.NONE
    assert "3 sizeable components for 2 clusters" in caplog.text


def test_components_are_counted_beyond_max_clusters():
    assert SpectralClustering(max_clusters=5).fit(nx.caveman_graph(70, 4)).n_clusters_ == 70


@pytest.mark.parametrize("options", [{}, {"kernel": "threshold", "radius": 2.5}])
def test_outliers_join_the_nearest_cluster(options):
    points = np.vstack([BLOBS, [[-9, -9], [-9, -9.1], [20, 20]]])

    labels = SpectralClustering(clusters=4, **options).fit_predict(points)

    assert_array_equal(labels, [*BLOB_IDS, 0, 0, 3])


@every_method
def test_star_does_not_support_five_clusters_and_ties_break_alike(method, caplog):
    edges = pd.DataFrame({"source": "hub", "target": list("abcdefgh")})

    first, second = (method(clusters=5).fit(table) for table in (edges, edges[::-1]))

    assert "does not support 5 clusters" in caplog.text
    assert first.gap_.clarity is Clarity.NONE
    assert len(set(first.labels_)) == 5
    assert_array_equal(first.labels_, second.labels_)


@every_method
def test_dense_array_is_points_unless_told_otherwise(method, caplog):
    blocks = np.array([[1, 0.8, 0, 0], [0.8, 1, 0, 0], [0, 0, 1, 0.5], [0, 0, 0.5, 1]])

    assert method().fit_predict(blocks, points=False).tolist() == [0, 0, 1, 1]
    assert not caplog.text
    method().fit(blocks)
    assert "points=False" in caplog.text


@every_method
def test_table_of_points_keeps_its_row_order(method):
    table = pd.DataFrame({"x": [9, 0, 9.1, 0.1, 0.2]}, index=list("edcba"))

    fitted = method(clusters=2).fit(table)

    assert fitted.nodes_.tolist() == list("edcba")
    assert fitted.labels_.tolist() == [1, 0, 1, 0, 0]


@every_method
def test_duplicates_share_a_cluster_and_take_none_of_their_own(method):
    points = np.vstack([BLOBS, np.tile(BLOBS[0], (300, 1))])

    labels = method(clusters=4).fit_predict(points)

    assert agreement(labels, [*BLOB_IDS, *[BLOB_IDS[0]] * 300]) == 1


@every_method
@pytest.mark.parametrize("values", [1, 3])
def test_a_few_repeated_values_are_a_cluster_each(method, values):
    assert_array_equal(
        method().fit_predict(np.arange(values).repeat(9)), np.arange(values).repeat(9)
    )


@every_method
def test_impossible_requests_are_refused(method):
    with pytest.raises(
        DataError, match="3 clusters need as many different points, and there are 2"
    ):
        method(clusters=3).fit([[0], [1], [1]])
    with pytest.raises(DataError, match="3 clusters need as many nodes"):
        method(clusters=3).fit(nx.path_graph(2))
    with pytest.raises(DataError, match="from 0 to 1 has the weight -1"):
        method().fit(np.array([[0, -1], [-1, 0]]), points=False)


@every_method
@given(
    points=arrays(float, st.tuples(st.integers(1, 30), st.just(2)), elements=st.integers(-4, 4)),
    clusters=st.none() | st.integers(1, 6),
    shuffler=st.randoms(use_true_random=False),
)
@settings(max_examples=25)
def test_points_get_the_count_asked_whatever_their_order(method, points, clusters, shuffler):
    clusters = clusters and min(clusters, len(np.unique(points, axis=0)))
    order = shuffler.sample(range(len(points)), len(points))

    first, second = (method(clusters=clusters).fit(rows) for rows in (points, points[order]))

    assert_array_equal(first.labels_[order], second.labels_)
    assert set(first.labels_) == set(range(clusters or first.n_clusters_))


@every_method
@given(
    edges=st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), min_size=1, max_size=30),
    clusters=st.none() | st.integers(1, 6),
)
@settings(max_examples=25)
def test_graph_gets_the_count_asked_whatever_its_order(method, edges, clusters):
    table = pd.DataFrame(edges, columns=["source", "target"])
    clusters = clusters and min(clusters, len(np.unique(edges)))

    first, second = (method(clusters=clusters).fit(rows) for rows in (table, table[::-1]))

    assert_array_equal(first.labels_, second.labels_)
    assert first.n_clusters_ == (clusters or first.n_clusters_)
    assert set(first.labels_) == set(range(first.labels_.max() + 1))


def test_landmarks_keep_a_curved_shape_and_a_small_far_group():
    moons, ids = make_moons(25_000, noise=0.06, random_state=0)
    points = np.vstack([moons, np.random.default_rng(0).normal(5, 0.05, (25, 2))])

    fitted = SpectralClustering().fit(points)

    assert "landmarks" in fitted.stopped_
    assert fitted.n_clusters_ == 3
    assert agreement(fitted.labels_, [*ids, *[2] * 25]) > 0.999
    assert_array_equal(np.flatnonzero(fitted.labels_ == 2), np.arange(25_000, 25_025))


def test_linear_kernel_is_plain_kmeans():
    points = make_blobs(300, 5, centers=4, cluster_std=3, random_state=1)[0]
    plain = KMeans(4, n_init=10, random_state=0).fit(points)

    fitted = KernelKMeans(kernel="linear", clusters=4).fit(points)

    assert agreement(fitted.labels_, plain.labels_) == 1
    assert fitted.loss_ == pytest.approx(plain.inertia_)


@pytest.mark.parametrize("landmarks", [None, 200])
def test_kernel_kmeans_picks_a_width_that_parts_rings_and_reports_its_loss(landmarks):
    points, ids = RINGS

    fitted = KernelKMeans(clusters=2, landmarks=landmarks).fit(points)

    kernel = rbf_kernel(points, gamma=1 / (2 * fitted.width_**2))
    assert agreement(fitted.labels_, ids) == 1
    assert fitted.loss_ == pytest.approx(kernel_loss(kernel, ids), rel=1e-4)


@pytest.mark.parametrize("kernel", ["diffusion", "regularized-laplacian"])
def test_graph_kernel_kmeans_reports_the_loss_of_its_kernel(kernel):
    graph = nx.ring_of_cliques(3, 5)
    laplacian = 4 * nx.normalized_laplacian_matrix(graph).toarray()
    matrix = expm(-laplacian) if kernel == "diffusion" else np.linalg.inv(np.eye(15) + laplacian)
    matrix /= np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))

    fitted = KernelKMeans(kernel=kernel, width=4).fit(graph)

    assert_array_equal(fitted.labels_, np.arange(15) // 5)
    assert fitted.loss_ == pytest.approx(kernel_loss(matrix, fitted.labels_))


def test_graph_kernel_takes_points_but_a_point_kernel_takes_no_graph():
    assert agreement(KernelKMeans(kernel="diffusion").fit_predict(RINGS[0]), RINGS[1]) == 1
    with pytest.raises(ConfigurationError, match="compares points"):
        KernelKMeans(kernel="cosine").fit(nx.path_graph(4))


DIGEST = """
import hashlib, numpy as np
from graphembed_service import KernelKMeans, KernelPCA, SpectralClustering
points = np.random.default_rng(0).integers(0, 3, (2300, 9))
for method in SpectralClustering(clusters=7), KernelKMeans(clusters=7, width=2, landmarks=99):
    print(hashlib.sha256(method.fit_predict(points)).hexdigest(), method.loss_)
print(hashlib.sha256(KernelPCA(landmarks=100).fit_transform(points)).hexdigest())
"""


def test_thread_count_changes_nothing():
    names = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", DIGEST], env=os.environ | dict.fromkeys(names, threads)
        )
        for threads in ("1", "3")
    )

    assert one == three


@pytest.mark.parametrize("geometry", Geometry)
@pytest.mark.parametrize("clusters", [3, None])
def test_vectors_are_clustered_in_their_geometry(geometry, clusters):
    rng, ids = np.random.default_rng(0), np.arange(180) // 60
    directions = np.eye(4)[ids] + rng.normal(0, 0.05, (180, 4))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    vectors = {
        Geometry.EUCLIDEAN: 9 * ids[:, None] + rng.normal(size=(180, 4)),
        Geometry.HYPERBOLIC: directions * np.tanh(rng.uniform(3, 4, (180, 1))),
    }.get(geometry, directions * rng.lognormal(0, 2, (180, 1)))

    found = cluster_vectors(vectors, geometry, clusters, np.arange(180, dtype=np.uint64))

    assert agreement(found.ids, ids) == 1


def test_split_cluster_keeps_its_id_on_the_larger_side_and_retired_ids_stay_unused():
    ids, unused = carry_ids(np.array([0, 1, 1, 2, 2, 2, 3]), np.array([5, 5, 5, 2, 8, 8, -1]), 12)

    assert (ids.tolist(), unused) == ([12, 5, 5, 8, 8, 8, 13], 14)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-1, 5)), min_size=1, max_size=40))
def test_an_id_is_lost_only_to_a_greater_overlap(pairs):
    new, old = np.array(pairs).T

    ids, unused = carry_ids(new, old, 6)

    assert_array_equal(ids[:, None] == ids, new[:, None] == new)
    assert unused == 6 + len(set(ids) - set(old))
    for cluster, old_id in set(pairs) - {(cluster, -1) for cluster in new}:
        kept = [np.sum((ids == old) & side) for side in (new == cluster, old == old_id)]
        assert max(kept) >= np.sum((new == cluster) & (old == old_id))


def test_ids_of_very_many_clusters_are_carried():
    old = np.arange(600_000) // 3
    new = old[::-1].copy()
    new[:-1:3] = new[1::3] - 1

    assert np.mean(carry_ids(new, old, 200_000)[0] == old) == pytest.approx(2 / 3, abs=1e-4)


def test_settings_for_points_are_reported_as_unused_on_a_graph(caplog):
    SpectralClustering(kernel="cosine").fit(pd.DataFrame({"From": [1, 2], "To": [2, 3]}))

    assert "ignores kernel" in caplog.text
