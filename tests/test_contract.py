"""Every promise, against every registered method."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import DataError
from graphembed_service.methods.registry import METHODS

every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)

AWKWARD = {
    "one edge": nx.path_graph(2),
    "five nodes": nx.path_graph(5),
    "star": nx.star_graph(8),
    "large star": nx.star_graph(3000),
    "complete": nx.complete_graph(7),
    "bipartite": nx.complete_bipartite_graph(2, 3),
    "only a loop": nx.Graph([(0, 0)]),
    "loop beside an edge": nx.Graph([(0, 0), (1, 2)]),
    "directed cycle with a chord": nx.DiGraph(["ab", "bc", "ca", "ac"]),
    "directed with sinks": nx.DiGraph(["ax", "ay", "by", "cz", "dd"]),
    "parallel edges": nx.MultiGraph(["ab", "ab", "bc"]),
    "far-apart weights": nx.Graph([(0, 1, {"weight": 1e-9}), (1, 2, {"weight": 1e9}), (2, 3)]),
    "mixed keys": nx.Graph([("007", 7), (7, "7"), ("7", "NAN"), ("NAN", (1, "null"))]),
}


def distances(vectors, geometry):
    """Return numbers that rank pairs as the geometry does."""
    vectors = vectors.astype(np.float64)
    if geometry is Geometry.EUCLIDEAN:
        return cdist(vectors, vectors)
    if geometry is Geometry.HYPERBOLIC:
        room = 1 - (vectors**2).sum(axis=1)
        return cdist(vectors, vectors, "sqeuclidean") / np.outer(room, room)
    return cdist(vectors, vectors, "cosine")


@every_method
@pytest.mark.parametrize("dimensions", [2, 15])
@pytest.mark.parametrize("graph", AWKWARD.values(), ids=AWKWARD)
def test_each_linked_node_gets_a_finite_nonzero_vector_of_full_length(method, dimensions, graph):
    fitted = method(dimensions=dimensions).fit(graph)

    assert fitted.embedding_.shape == (len(graph), dimensions)
    assert np.isfinite(fitted.embedding_).all()
    assert (np.linalg.norm(fitted.embedding_, axis=1) > 0).all()
    assert fitted.nodes_.tolist() == list(graph)
    assert fitted.stopped_


@every_method
@settings(max_examples=15)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 14), st.integers(0, 14), st.floats(0.1, 10)),
        min_size=1,
        max_size=40,
    ),
    directed=st.booleans(),
    shuffler=st.randoms(use_true_random=False),
)
def test_row_order_does_not_change_a_vector(method, rows, directed, shuffler):
    shuffled = shuffler.sample(rows, len(rows))
    if not directed:
        shuffled = [(target, source, weight) for source, target, weight in shuffled]

    first, second = (
        method(dimensions=6).fit_transform(
            pd.DataFrame(table, columns=["source", "target", "weight"]), directed=directed
        )
        for table in (rows, shuffled)
    )

    assert_array_equal(first, second)


DIGEST = """
import hashlib, networkx as nx
from graphembed_service.methods.registry import METHODS
graph = nx.disjoint_union(nx.barabasi_albert_graph(2600, 25, seed=1), nx.cycle_graph(30))
for name, method in METHODS.items():
    print(name, hashlib.sha256(method(dimensions=40).fit_transform(graph)).hexdigest())
"""


def test_thread_count_does_not_change_a_vector():
    one, three = (
        subprocess.run(
            [sys.executable, "-c", DIGEST],
            env=os.environ | {"NUMBA_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.splitlines()
        for threads in ("1", "3")
    )

    assert len(one) == len(METHODS)
    assert one == three


@every_method
def test_nearest_neighbour_in_a_small_component_is_in_that_component(method):
    rng = np.random.default_rng(0)
    pieces = [nx.random_labeled_tree(int(size), seed=rng) for size in rng.geometric(0.3, 400) + 1]
    graph = nx.disjoint_union_all([nx.barabasi_albert_graph(300, 2, seed=0), *pieces])
    member = np.repeat(np.arange(401), [300, *map(len, pieces)])

    apart = distances(method(dimensions=64).fit_transform(graph), method.geometry)
    np.fill_diagonal(apart, np.inf)

    assert np.mean((member[apart.argmin(axis=1)] == member)[300:]) >= 0.99


@every_method
def test_planted_communities_are_found(method):
    graph = nx.planted_partition_graph(4, 60, 0.3, 0.01, seed=0)
    member = np.arange(240) // 60

    apart = distances(method(dimensions=16).fit_transform(graph), method.geometry)
    np.fill_diagonal(apart, np.inf)

    assert np.mean(member[apart.argmin(axis=1)] == member) >= 0.9


@every_method
def test_lone_node_keeps_its_row_and_changes_no_other(method):
    graph = nx.karate_club_graph()
    expected = method(dimensions=4).fit_transform(graph)
    graph.add_node("alone")

    vectors = method(dimensions=4).fit_transform(graph)

    assert_array_equal(vectors, np.vstack([expected, np.zeros(4)]))


@every_method
def test_callers_matrix_is_not_changed(method):
    matrix = nx.to_scipy_sparse_array(nx.karate_club_graph(), dtype=float)
    matrix.data[0] = 0
    before = matrix.copy()

    method(dimensions=4).fit(matrix)

    assert_array_equal(matrix.data, before.data)
    assert_array_equal(matrix.indices, before.indices)


@every_method
def test_graph_without_edges_is_refused(method):
    with pytest.raises(DataError, match="no edges"):
        method().fit(nx.empty_graph(3))
