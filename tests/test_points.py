"""Points, and the similarity graphs made of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from graphembed_service import NetMF, SimilarityGraph, spectrum
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.keys import as_keys
from graphembed_service.core.points import Points
from graphembed_service.numerics.threads import single_threaded_blas

CLOUD = np.random.default_rng(0).normal(size=(60, 3))
BLOCKS = np.array([[1, 0.8, 0, 0], [0.8, 1, 0, 0], [0, 0, 1, 0.5], [0, 0, 0.5, 1]])


def dense_eigenvalues(matrix):
    with single_threaded_blas():  # On a busy machine, threads that wait make this very slow.
        return np.linalg.eigvalsh(matrix)


def similarities(points, **settings):
    return SimilarityGraph(**settings).fit_transform(points).toarray()


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([1, None, 3], "a missing value"),
        ([1, np.nan, 3], "a missing value"),
        ([1, pd.NA, 3], "a missing value"),
        ([[1, 2], None, [3, 4]], "a missing value"),
        ([[1, 2], [1, None], [3, 4]], "a missing value"),
        ([1, "2", 3], "'2', which is not a number"),
        ([[1, 2], [1, "x"], [3, 4]], "'x', which is not a number"),
        ([[1], [[2]], [3]], r"\[2\], which is not a number"),
        ([1, np.inf, 3], "inf, which is not a number within"),
        ([1, 1e200, 3], "1e.200, which is not a number within"),
        ([[1, 2], [1], [3, 4]], "a list of 1, not a list of 2"),
        ([[1, 2], 5, [3, 4]], "one number, not a list of 2"),
    ],
)
def test_bad_value_names_its_node_and_property(values, fault):
    with pytest.raises(DataError, match=f"For node Shop 'b', size holds {fault}"):
        Points.from_properties({"size": values}, as_keys("abc"), as_keys(["Shop"] * 3))


def test_ragged_first_row_is_the_one_blamed():
    with pytest.raises(DataError, match="node 0, the row holds a list of 1"):
        Points.from_array([[1], [1, 2], [3, 4]])


def test_table_names_its_index_and_column():
    table = pd.DataFrame({"x": [1, 2], "y": [1.0, None]}, index=["ann", "bob"])

    with pytest.raises(DataError, match=r"node 'bob', column 2 \(y\) holds a missing"):
        similarities(table)


def test_repeated_key_is_refused_unless_labels_differ():
    assert Points.from_array([1, 2], as_keys([7, 7]), as_keys("AB")).n_nodes == 2
    with pytest.raises(DataError, match="Node 7 has more than one row"):
        Points.from_array([1, 2], as_keys([7, 7]))


@pytest.mark.parametrize("nothing", [[], np.empty((0, 2)), pd.DataFrame()])
def test_no_points_are_refused(nothing):
    with pytest.raises(DataError, match="no points"):
        similarities(nothing)


@pytest.mark.parametrize(
    ("settings", "oracle"),
    [
        ({"width": 0.7}, lambda x: pairwise.rbf_kernel(x, gamma=1 / (2 * 0.7**2))),
        ({"kernel": "cosine"}, pairwise.cosine_similarity),
        (
            {"kernel": "polynomial", "degree": 3},
            lambda x: pairwise.polynomial_kernel(x, degree=3, gamma=1),
        ),
        ({"kernel": "polynomial", "offset": 0}, lambda x: (x @ x.T) ** 2),
        ({"kernel": "threshold", "radius": 1.2}, lambda x: 1.0 * (cdist(x, x) <= 1.2)),
    ],
)
def test_all_neighbours_give_the_kernel_without_its_diagonal_or_negatives(settings, oracle):
    points = np.vstack([CLOUD, CLOUD[:2], CLOUD[:1]])
    expected = np.maximum(oracle(points), 0)
    np.fill_diagonal(expected, 0)

    assert_allclose(similarities(points, neighbours=100, **settings), expected, atol=1e-12)


@pytest.mark.parametrize("dimensions", [2, 40])
def test_neighbours_are_the_exact_nearest_even_far_from_the_origin(dimensions):
    points = np.random.default_rng(1).normal(size=(2500, dimensions)) + 1e9
    nearest = np.argpartition(cdist(points, points), 4)[:, :5]
    expected = np.zeros((2500, 2500), bool)
    np.put_along_axis(expected, nearest, True, axis=1)
    np.fill_diagonal(expected, False)

    assert_array_equal(
        similarities(points, kernel="neighbours", neighbours=4), expected | expected.T
    )


def test_self_tuning_weights_follow_their_formula():
    # Each width is the distance to the one neighbour: 1, 1 and 2. Only 3 chooses the edge 1-3.
    pair, one_sided = np.exp(-1.5), 0.1 * np.exp(-1.5 * 2**2 / (1 * 2))

    found = similarities([[0], [1], [3]], neighbours=1)

    assert_allclose(found, [[0, pair, 0], [pair, 0, one_sided], [0, one_sided, 0]])


def test_negative_similarity_makes_no_edge_and_a_note(caplog):
    assert not similarities([[1, 0], [-1, 0.1]], kernel="cosine").any()
    assert "negative similarity" in caplog.text


def test_zero_vector_has_no_cosine_with_anything():
    assert not similarities([[0, 0], [0, 0], [1, 1], [1, 2]], kernel="cosine")[:2].any()


def test_crowd_of_duplicates_stays_sparse_and_linked_to_the_rest():
    graph = SimilarityGraph().fit_transform(np.vstack([CLOUD, np.tile(CLOUD[0], (3000, 1))]))

    assert graph.nnz < 50 * 3060
    assert connected_components(graph)[0] == 1


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_constant_column_changes_no_distance(scale):
    padded = np.column_stack([CLOUD, np.full(60, 0.1)])

    assert_allclose(similarities(padded, scale=scale), similarities(CLOUD, scale=scale))


def test_columns_are_standardised_only_if_one_dominates_and_no_length_is_given(caplog):
    wide = CLOUD * [1, 1, 1000]

    assert_allclose(similarities(CLOUD * [1, 1, 3]), similarities(CLOUD * [1, 1, 3], scale="none"))
    assert_allclose(similarities(wide, width=500), similarities(wide, width=500, scale="none"))
    assert not caplog.text
    assert_allclose(similarities(wide), similarities(CLOUD / CLOUD.std(axis=0), scale="none"))
    assert "standardised" in caplog.text


@given(
    points=arrays(float, st.tuples(st.integers(1, 25), st.just(2)), elements=st.integers(-3, 3)),
    kernel=st.sampled_from(["rbf", "neighbours", "polynomial", "cosine"]),
    shuffler=st.randoms(use_true_random=False),
)
def test_graph_is_symmetric_and_ignores_row_order_despite_ties(points, kernel, shuffler):
    order = np.array(shuffler.sample(range(len(points)), len(points)))
    method = SimilarityGraph(kernel=kernel, neighbours=3)

    first = method.build(Points.from_array(points), Context()).adjacency.toarray()
    second = method.build(Points.from_array(points[order], order), Context()).adjacency.toarray()

    assert_array_equal(first, second)
    assert_array_equal(first, first.T)
    assert (first >= 0).all()


def test_an_embedding_method_accepts_the_graph():
    vectors = NetMF(dimensions=8).fit_transform(
        SimilarityGraph().fit_transform(np.vstack([CLOUD, CLOUD + 20]))
    )

    assert_array_equal(np.argsort(vectors @ vectors.T)[:, -2] // 60, np.arange(120) // 60)


@pytest.mark.parametrize(
    "settings", [{"kernel": "threshold"}, {"radius": 1}, {"kernel": "cosine", "width": 1}]
)
def test_settings_that_do_not_fit_together_are_refused(settings):
    with pytest.raises(ValidationError):
        SimilarityGraph(**settings)


def test_radius_that_links_too_many_pairs_is_refused_at_once():
    with pytest.raises(ConfigurationError, match=r"GB.*Lower the radius"):
        SimilarityGraph(kernel="threshold", radius=1e9).fit_transform(np.arange(300_000.0))


@pytest.mark.parametrize(
    ("points", "settings", "second"),
    [
        ([[0, 0], [0, 0.5]], {"kernel": "threshold", "radius": 1}, 2),
        ([[0, 0], [0, 5]], {"kernel": "threshold", "radius": 1}, 0),
        ([[0, 0], [3, 4]], {"width": 5}, 2 * np.exp(-0.5)),
        ([[1, 2], [3, 1]], {"kernel": "polynomial", "offset": 0}, 2 * 5**2),
        ([[1, 0], [0, 1]], {"kernel": "polynomial", "offset": 0}, 0),
    ],
)
def test_two_points_have_eigenvalues_zero_and_twice_their_similarity(points, settings, second):
    found = spectrum(points, similarity=SimilarityGraph(**settings))

    assert_allclose(found.eigenvalues, [0, second])
    assert found.components == found.clusters == (1 if second else 2)


def test_two_blocks_have_their_known_spectra():
    laplacian, similarity = (spectrum(BLOCKS, m, points=False) for m in ("laplacian", "similarity"))

    assert_allclose(laplacian.eigenvalues, [0, 0, 1, 1.6])
    assert_allclose(laplacian.gaps, [0, 1, 0.6])
    assert_allclose(laplacian.ratios, [np.nan, np.nan, 1.6])
    assert_allclose(similarity.eigenvalues, [1.8, 1.5, 0.5, 0.2])
    assert_allclose(similarity.ratios, [1.2, 3, 2.5])
    assert laplacian.components == laplacian.clusters == similarity.clusters == 2


@pytest.mark.parametrize("laplacian", ["unnormalized", "symmetric", "random-walk"])
def test_spectrum_of_a_large_graph_matches_a_dense_solver(laplacian):
    points = (
        np.random.default_rng(2).normal(size=(900, 2)) + np.repeat([0, 30], [700, 200])[:, None]
    )
    weights = similarities(points)
    degrees = weights.sum(axis=1)
    matrix = np.diag(degrees) - weights
    if laplacian != "unnormalized":
        matrix /= np.sqrt(np.outer(degrees, degrees))

    found = spectrum(points, laplacian=laplacian, count=8)

    assert_allclose(found.eigenvalues, dense_eigenvalues(matrix)[:8], rtol=1e-3, atol=1e-12)
    assert found.components == found.clusters == 2


def test_similarity_spectrum_of_points_counts_each_as_similar_to_itself():
    points = np.random.default_rng(3).normal(size=(700, 2))
    expected = dense_eigenvalues(similarities(points) + np.eye(700))[::-1][:6]

    assert_allclose(spectrum(points, "similarity", count=6).eigenvalues, expected, rtol=1e-3)
