"""Node properties, scaled, filled, smoothed and joined to the structure."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from graphembed_service.analysis.classification import micro_f1
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.features import FeatureSettings, join_features
from graphembed_service.methods.inputs import as_graph
from graphembed_service.methods.netmf import NetMF

NAN = np.nan


def embed(graph, method=None):
    return (method or FastRP(dimensions=4)).embed(as_graph(graph, None, Context()), Context())


def joined(graph, *features, context=None, **settings):
    """Return the features' columns."""
    tables = [np.array(feature, float).reshape(len(feature), -1) for feature in features]
    settings, context = FeatureSettings(**settings), context or Context()
    return join_features(embed(graph), tables, settings, context).vectors[:, 4:]


def test_features_and_structure_together_beat_either_alone():
    # A class is a community and a topic. Edges show the community and hint at the topic; a noisy
    # text vector, which a fifth of the nodes lack, shows the topic alone.
    rng = np.random.default_rng(0)
    community, topic = np.divmod(np.arange(1200) // 100, 3)
    chances = np.where(community[:, None] == community, 0.02, 0.001)
    chances *= np.where(topic[:, None] == topic, 3, 1)
    edges = np.triu(rng.random(chances.shape) < chances, 1)
    text = rng.normal(size=(3, 24))[topic] + rng.normal(0, 2, (1200, 24))
    text[rng.random(1200) < 0.2] = NAN
    structure = embed(edges + edges.T, NetMF(dimensions=32))
    labels = np.eye(12, dtype=bool)[3 * community + topic]

    both, unsmoothed = (
        join_features(structure, [text], FeatureSettings(smoothing=steps), Context()).vectors
        for steps in (2, 0)
    )

    alone = [structure.vectors, np.nan_to_num(text), both[:, 32:]]
    scores = [micro_f1(vectors, labels, 0.3, 1) for vectors in [both, unsmoothed, *alone]]
    assert scores[0] > max(scores[2:]) + 10
    assert scores[0] > scores[1]


def test_smoothing_is_the_mean_of_the_walk_powers():
    graph, values = nx.karate_club_graph(), np.random.default_rng(0).normal(size=(34, 3))
    walk = nx.to_numpy_array(graph)
    walk /= walk.sum(axis=1, keepdims=True)

    expected = (np.eye(34) + walk + walk @ walk) @ joined(graph, values, smoothing=0)

    expected *= np.sqrt(0.5 * 34) / np.linalg.norm(expected)
    assert_allclose(joined(graph, values), expected, atol=1e-5)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_features_carry_their_share_and_each_property_an_equal_part(share):
    rng, embedding = np.random.default_rng(0), embed(nx.karate_club_graph())
    features = [1e9 * rng.random((34, 1)), 1e-9 * rng.random((34, 20))]

    result = join_features(
        embedding, features, FeatureSettings(share=share, smoothing=0), Context()
    )

    parts = np.hsplit(result.vectors, [4, 5])
    assert [part.shape[1] for part in parts] == [4, 1, 20]
    assert_allclose(
        [np.sum(part**2) / 34 for part in parts], [1 - share, share / 2, share / 2], 1e-5
    )
    assert_allclose(np.linalg.norm(parts[0], axis=1) ** 2, 1 - share, 1e-5)


@given(
    values=st.lists(st.integers(-99, 99) | st.just(NAN), min_size=5, max_size=5),
    unit=st.floats(1e-6, 1e6),
    origin=st.integers(-(10**9), 10**9),
)
def test_unit_and_origin_of_a_property_do_not_matter(values, unit, origin):
    graph, values = nx.path_graph(6), np.array([0, *values])

    assert_allclose(joined(graph, (values + origin) * unit), joined(graph, values), atol=1e-4)


def test_outlier_does_not_flatten_the_other_values():
    column = joined(nx.path_graph(1000), [*range(999), 1e12], smoothing=0).ravel()

    assert (np.diff(column) > 0).all()
    assert column[:999].std() > 0.7 * column.std()


@pytest.mark.parametrize("values", [[0, 0, 0, 1], [1e308, -1e308, 0, 1], [NAN, 2, NAN, 3]])
def test_rare_and_extreme_values_stay_finite_and_apart(values):
    column = joined(nx.path_graph(4), values)

    assert np.isfinite(column).all()
    assert column[0] != column[3]


def test_gap_takes_the_weighted_mean_of_the_neighbours_nearer_to_a_value():
    graph, context = nx.DiGraph([(0, 1, {"weight": 3}), (1, 2), (1, 3), (4, 3), (5, 6)]), Context()

    column = joined(graph, [0, NAN, 8, NAN, NAN, NAN, NAN], smoothing=0, context=context).ravel()

    assert_allclose(column / column[2], [-1, -0.5, 1, -0.5, -0.5, 0, 0], atol=1e-6)
    assert context.notes == [
        "Nodes without feature number 1 take their neighbours', or the mean for the 2 with no "
        "path to one; there are 5."
    ]


def test_constant_property_adds_zeros_and_a_note():
    context = Context()

    assert not joined(nx.path_graph(3), [0.1, NAN, 0.1], context=context).any()
    assert "one value throughout" in context.notes[0]


def test_euclidean_structure_is_kept_and_where_components_lie_does_not_matter():
    places = np.array([[0], [1], [2], [500], [501], [502]], np.float32)
    embedding = embed(nx.disjoint_union(nx.path_graph(3), nx.path_graph(3)))
    embedding = replace(embedding, vectors=places, geometry=Geometry.EUCLIDEAN)

    result = join_features(embedding, [places % 2], FeatureSettings(share=0.75), Context())

    assert_array_equal(result.vectors[:, :1], places)
    assert np.mean(result.vectors[:, 1] ** 2) == pytest.approx(3 * np.var([0, 1, 2]))


def test_inputs_are_not_changed_and_halves_are_given_up():
    embedding = replace(embed(nx.path_graph(3)), halves=True)
    values, before = np.array([[1], [NAN], [3]], np.float32), embedding.vectors.copy()

    result = join_features(embedding, [values], FeatureSettings(), Context())

    assert not result.halves
    assert_array_equal(values, [[1], [NAN], [3]])
    assert_array_equal(embedding.vectors, before)
    assert join_features(embedding, [], FeatureSettings(), Context()) is embedding


@pytest.mark.parametrize("geometry", [Geometry.HYPERBOLIC, Geometry.INNER_PRODUCT])
def test_geometry_without_room_for_features_is_refused(geometry):
    embedding = replace(embed(nx.path_graph(3)), geometry=geometry)

    with pytest.raises(ConfigurationError, match=f"{geometry} vectors.*Remove the features"):
        join_features(embedding, [np.eye(3)], FeatureSettings(), Context())


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([[1], [np.inf], [2]], DataError, "price is infinite at node 1"),
        ([[NAN]] * 3, DataError, "No node with an edge has feature price"),
        ([[1], [2]], DataError, "each of the 3 nodes"),
        ([["a"]] * 3, DataError, "row of numbers"),
        (np.ones((3, 4093)), ConfigurationError, "4,097 numbers"),
    ],
)
def test_unusable_property_is_refused(values, error, message):
    with pytest.raises(error, match=message):
        join_features(
            embed(nx.path_graph(3)), [np.array(values)], FeatureSettings(), Context(), ["price"]
        )
