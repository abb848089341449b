"""Kernel PCA against scikit-learn, and against dense kernels of graphs."""

import re

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn import decomposition

from graphembed_service import KernelPCA
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.numerics.threads import single_threaded_blas

POINTS = np.random.default_rng(0).normal(size=(300, 5)) * [3, 2, 1.5, 1, 0.5] + 1
KERNELS = [
    ({"width": 4}, {"kernel": "rbf", "gamma": 1 / 32}),
    ({"kernel": "linear"}, {"kernel": "linear"}),
    ({"kernel": "cosine"}, {"kernel": "cosine"}),
    ({"kernel": "polynomial", "degree": 3}, {"kernel": "poly", "gamma": 1, "degree": 3}),
    (
        {"kernel": "polynomial", "offset": 0},
        {"kernel": "poly", "gamma": 1, "degree": 2, "coef0": 0},
    ),
]


@pytest.fixture(autouse=True)
def _quick_oracles():
    # On a busy machine, BLAS threads that wait for each other make a dense solver very slow.
    with single_threaded_blas():
        yield


def assert_same_up_to_signs(vectors, expected, tolerance):
    signs = np.sign(np.sum(vectors * expected, axis=0))
    assert np.linalg.norm(vectors * signs - expected) < tolerance * np.linalg.norm(expected)


def centred_spectrum(kernel):
    kernel = kernel - kernel.mean(axis=0)
    values, vectors = np.linalg.eigh(kernel - kernel.mean(axis=1, keepdims=True))
    return values[::-1], vectors[:, ::-1]


@pytest.mark.parametrize(("ours", "theirs"), KERNELS)
@pytest.mark.parametrize(("landmarks", "tolerance"), [(None, 1e-6), (150, 1e-3)])
def test_points_with_duplicates_match_scikit_learn(ours, theirs, landmarks, tolerance):
    points = np.vstack([POINTS, POINTS[:30], POINTS[:5]])
    peer = decomposition.KernelPCA(**theirs)
    expected = peer.fit_transform(points)[:, :3]

    fitted = KernelPCA(dimensions=3, landmarks=landmarks, **ours).fit(points)

    assert_same_up_to_signs(fitted.embedding_, expected, tolerance)
    shares = peer.eigenvalues_ / peer.eigenvalues_.sum()
    assert fitted.loss_ == pytest.approx(shares[3:].sum(), abs=tolerance)
    assert ("Nyström" in fitted.stopped_) == bool(landmarks)


def test_default_width_is_the_median_distance():
    width = np.median(pdist(POINTS))

    fitted = KernelPCA(dimensions=3).fit(POINTS)

    assert_allclose(fitted.embedding_, KernelPCA(dimensions=3, width=width).fit_transform(POINTS))
    assert f"width {width:.4g}" in fitted.stopped_


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_points_far_from_the_origin_keep_their_digits(kernel):
    near, far = (KernelPCA(kernel=kernel, dimensions=3).fit_transform(POINTS + x) for x in (0, 1e8))

    assert_same_up_to_signs(far, near, 1e-6)


@pytest.mark.parametrize("landmarks", [None, 50])
def test_row_order_does_not_change_a_vector(landmarks):
    method = KernelPCA(dimensions=4, landmarks=landmarks)

    assert_array_equal(method.fit_transform(POINTS[::-1])[::-1], method.fit_transform(POINTS))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine", "polynomial", "diffusion"])
@pytest.mark.parametrize("points", [[[1, 2]], [[0, 0]] * 3, [[1, 5], [2, 5], [2, 5]]])
def test_too_few_points_still_get_finite_nonzero_vectors_of_full_length(kernel, points):
    vectors = KernelPCA(kernel=kernel, dimensions=8).fit_transform(points)

    assert vectors.shape == (len(points), 8)
    assert (np.linalg.norm(vectors, axis=1) > 0).all()


def test_overflow_and_lack_of_memory_are_refused():
    with pytest.raises(DataError, match="Lower its degree"):
        KernelPCA(kernel="polynomial", degree=9).fit(POINTS * 1e6)
    with pytest.raises(ConfigurationError, match="Lower landmarks"):
        KernelPCA(landmarks=10**6).fit(np.arange(400_000.0))


@pytest.mark.parametrize(
    ("kernel", "laplacian", "size"),
    [
        ("diffusion", "symmetric", 60),
        ("diffusion", "symmetric", 1050),
        ("regularized-laplacian", "unnormalized", 60),
        ("regularized-laplacian", "symmetric", 1050),
        ("adjacency", "symmetric", 60),
        ("adjacency", "symmetric", 1050),
    ],
)
def test_graph_kernels_match_their_dense_definitions(kernel, laplacian, size):
    halves = [nx.barabasi_albert_graph(size // 3 * m, m + 1, seed=m) for m in (1, 2)]
    graph = nx.disjoint_union(*halves)
    matrix = nx.to_numpy_array(graph)
    if kernel != "adjacency":
        oracle = nx.normalized_laplacian_matrix if laplacian == "symmetric" else nx.laplacian_matrix
        values, vectors = np.linalg.eigh(3 * oracle(graph).toarray())
        matrix = (
            vectors * (np.exp(-values) if kernel == "diffusion" else 1 / (1 + values)) @ vectors.T
        )
    values, vectors = centred_spectrum(matrix)
    width = None if kernel == "adjacency" else 3

    fitted = KernelPCA(kernel=kernel, laplacian=laplacian, width=width, dimensions=4).fit(graph)

    assert_same_up_to_signs(fitted.embedding_, vectors[:, :4] * np.sqrt(values[:4]), 5e-3)
    if kernel == "adjacency":
        share = -values[values < 0].sum() / np.abs(values).sum()
        assert int(re.search(r"(\d+)%", fitted.stopped_)[1]) == pytest.approx(100 * share, abs=4)


def test_negative_eigenvalues_are_clipped_and_their_share_reported(caplog):
    # Centred, the adjacency of this graph has one eigenvalue, -2.4, besides zeros.
    fitted = KernelPCA(kernel="adjacency", dimensions=2).fit(nx.complete_bipartite_graph(2, 3))

    assert_allclose(fitted.embedding_, 0, atol=1e-6)
    assert "negative eigenvalues, 100% of the spectrum, were clipped" in caplog.text


def test_components_do_not_use_up_the_dimensions():
    graph = nx.disjoint_union_all([nx.path_graph(4)] * 3)
    alone = pdist(KernelPCA(dimensions=2).fit_transform(nx.path_graph(4)))

    for vectors in np.split(KernelPCA(dimensions=2).fit_transform(graph), 3):
        assert_allclose(pdist(vectors), alone, rtol=1e-4)


def test_dense_array_is_a_graph_when_told_so():
    graph = nx.karate_club_graph()

    dense = KernelPCA(dimensions=3).fit_transform(nx.to_numpy_array(graph), points=False)

    assert_array_equal(dense, KernelPCA(dimensions=3).fit_transform(graph))
