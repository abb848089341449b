"""The graph type and the sparse product, against dense arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graphembed_service.core.edges import EdgeList
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.twins import CROWD, spread_twins

edge_rows = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.integers(0, 5)), min_size=1)


@given(rows=edge_rows, keys=st.permutations(range(8)), directed=st.booleans())
def test_graph_is_the_sum_of_its_edges_in_key_order(rows, keys, directed):
    expected = np.zeros((8, 8))
    for source, target, weight in rows:
        expected[keys[source], keys[target]] += weight
        if not directed and source != target:
            expected[keys[target], keys[source]] += weight
    sources, targets, weights = np.array(rows).T

    edges = EdgeList(np.array(keys), sources, targets, weights.astype(float))
    graph = Graph.from_edges(edges, directed=directed)

    assert_array_equal(graph.adjacency.toarray(), expected)
    assert graph.adjacency.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(size=st.integers(1, 300), width=st.integers(1, 100), seed=st.integers(0, 100))
def test_products_and_polynomials_match_dense_ones(dtype, size, width, seed):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((size, size), density=0.05, rng=rng, format="csr")
    dense, block = matrix.toarray(), rng.normal(size=(size, width)).astype(dtype)
    operator, tolerance = SparseOperator(matrix, dtype), 2000 * np.finfo(dtype).eps
    once, twice = dense @ block, dense @ dense @ block

    assert_allclose(operator.multiply(block), once, atol=tolerance)
    assert_allclose(operator.power_sum(block, [1, 0, 3]), block + 3 * twice, atol=tolerance)
    chebyshev = operator.recur(block, [(1, 0, 0), (2, 0, -1)])
    assert_allclose(chebyshev, 2 * twice - block, atol=tolerance)


def test_only_crowds_of_twins_are_moved_and_only_a_little():
    distinct = np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)
    vectors = np.repeat(distinct, [1, CROWD, 200], axis=0)

    spread = spread_twins(vectors.copy(), np.arange(len(vectors), dtype=np.uint64), Geometry.COSINE)

    assert_array_equal(spread[:-200], vectors[:-200])
    assert len(np.unique(spread[-200:], axis=0)) == 200
    assert np.linalg.norm(spread - vectors, axis=1).max() < 0.011 * np.linalg.norm(distinct[2])
