"""Joins node properties, smoothed over the graph, to the structural vectors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Mask, spaced
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Embedding, Geometry
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.methods.parameters import Parameters
from graphembed_service.numerics.blocks import add_unit_rows, map_rows, row_norms, sum_over_rows
from graphembed_service.numerics.gaps import fill_gaps
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.sparse import transitions

_ROWS_FOR_MEDIAN = 10_000
# Squares of anything larger would overflow, and it is an outlier either way.
_LARGEST = 1e150
# The rows of a scale.
_MEDIAN, _RADIUS, _MEAN, _FACTOR = range(4)

_REFUSALS = {
    Geometry.INNER_PRODUCT: "its inner products predict edges, and more columns would change them",
    Geometry.HYPERBOLIC: "its vectors are points of a ball, and more columns would leave it",
}


class FeatureSettings(Parameters):
    """How node properties enter the vectors."""

    share: float = Field(default=0.5, gt=0, lt=1)
    """The share of the vectors' squared length that the features carry, over all nodes."""

    smoothing: int = Field(default=2, ge=0, le=100)
    """Features are averaged over walks of 0 to this many steps. With 0 a node keeps its own."""


def check_joinable(geometry: Geometry, length: int = 0) -> None:
    """Refuse a geometry that has no room for features, or a joined length that has no index."""
    if geometry in _REFUSALS:
        raise ConfigurationError(
            f"Features cannot be joined to this method's {geometry} vectors: "
            f"{_REFUSALS[geometry]}. Remove the features, or use a method such as netmf."
        )
    if length > MOST_DIMENSIONS:
        raise ConfigurationError(
            f"With the features each vector has {length:,} numbers, and Neo4j indexes at most "
            f"{MOST_DIMENSIONS:,}. Lower the dimensions, or name fewer properties."
        )


def join_features(
    embedding: Embedding,
    features: Sequence[Floats],
    settings: FeatureSettings,
    context: Context,
    names: Sequence[str] | None = None,
) -> Embedding:
    """Append a column for each of the features', which `names` name in messages.

    Each feature has a row for each node of `embedding.graph`, with NaN where the node lacks it.
    It is scaled, its gaps are filled from neighbours, and it is multiplied by the mean of
    I, P, ..., P^smoothing. The result is compared as a whole, so it has no `halves`.
    """
    if not len(features):
        return embedding
    names = names or [f"number {position + 1}" for position in range(len(features))]
    graph, start = embedding.graph.undirected(), embedding.vectors.shape[1]
    tables = [_as_table(values, name, graph) for values, name in zip(features, names, strict=True)]
    length = start + sum(table.shape[1] for table in tables)
    check_joinable(embedding.geometry, length)

    vectors = np.zeros((graph.n_nodes, length), np.float32)
    structure, joined = vectors[:, :start], vectors[:, start:]
    walk = SparseOperator(transitions(graph.adjacency))
    weights = [1 / (settings.smoothing + 1)] * (settings.smoothing + 1)
    scales = []
    for table, name in zip(tables, names, strict=True):
        stop = start + table.shape[1]
        scaled, scale = _prepare(table, name, graph, context)
        scales.append(scale)
        walk.power_sum(scaled, weights, out=vectors[:, start:stop])
        context.progress(stop - structure.shape[1], joined.shape[1])
        start = stop

    if embedding.geometry is Geometry.COSINE:
        add_unit_rows(embedding.vectors, float(np.sqrt(1 - settings.share)), structure)
        wanted = settings.share
    else:
        # Distances have a unit, such as hops, so the structure stays as it is.
        structure[:] = embedding.vectors
        spread = _variance_within_components(graph, embedding.vectors) or 1
        wanted = spread * settings.share / (1 - settings.share)
    # One factor for all rows: scaled row by row, a lone number would keep only its sign.
    if (found := _mean_square(joined)) > 1e-10:
        joined *= np.sqrt(wanted / found)
        for scale in scales:
            scale[_FACTOR] *= np.sqrt(wanted / found)
    return replace(embedding, vectors=vectors, halves=False, feature_scales=tuple(scales))


def extend_features(
    features: Sequence[Floats], scales: Sequence[Floats], around: Floats, settings: FeatureSettings
) -> Floats:
    """Return new nodes' joined columns, given the mean of those of their neighbours.

    A node's own value counts as one step of the smoothing, and the neighbours' as the others.
    """
    own = np.hstack([_scaled(table, scale) for table, scale in zip(features, scales, strict=True)])
    own, around = np.where(np.isnan(own), around, own), np.where(np.isnan(around), own, around)
    return np.nan_to_num((own + settings.smoothing * around) / (settings.smoothing + 1))


def _as_table(values: Floats, name: str, graph: Graph) -> Floats:
    table = np.asarray(values)
    table = table[:, None] if table.ndim == 1 else table
    has_rows = table.ndim == 2 and len(table) == graph.n_nodes and table.size
    if not has_rows or table.dtype.kind not in "biuf":
        raise DataError(
            f"Feature {name} is {table.dtype} of shape {table.shape}. Give a row of numbers for "
            f"each of the {graph.n_nodes:,} nodes that have an edge."
        )
    if (infinite := np.isinf(table).any(axis=1)).any():
        raise DataError(
            f"Feature {name} is infinite at node {graph.describe(int(infinite.argmax()))}. "
            "Correct the value, or remove it so that the neighbours' is used."
        )
    return table


def _prepare(table: Floats, name: str, graph: Graph, context: Context) -> tuple[Floats, Floats]:
    """Return the feature scaled and without gaps, and its scale."""
    known = np.asarray(~np.isnan(table).any(axis=1))
    if not known.any():
        raise DataError(f"No node with an edge has feature {name}. Check its name, or remove it.")
    scale = _find_scale(table, known)
    scaled = map_rows(lambda rows: _scaled(table[rows], scale), np.empty(table.shape, np.float32))
    scaled[~known] = 0
    if not scaled.any():
        context.note(f"Feature {name} has one value throughout, so it adds nothing.")
    elif missing := int(np.sum(~known)):
        unreached = fill_gaps(graph.adjacency, scaled, known)
        rest = f", or the mean for the {unreached:,} with no path to one" if unreached else ""
        context.note(
            f"Nodes without feature {name} take their neighbours'{rest}; there are {missing:,}."
        )
    return scaled, scale


def _find_scale(table: Floats, known: Mask) -> Floats:
    """Return the scale that gives known rows mean 0 and mean squared length 1."""
    sample = np.flatnonzero(known)[spaced(int(known.sum()), _ROWS_FOR_MEDIAN)]
    scale = np.zeros((4, table.shape[1]))
    scale[_MEDIAN] = np.median(table[sample].astype(np.float64).clip(-_LARGEST, _LARGEST), axis=0)
    radii = map_rows(lambda rows: row_norms(_offsets(table[rows], scale)), np.empty(len(table)))
    if not (moved := radii > 0).any():
        scale[_RADIUS] = 1
        return scale
    scale[_RADIUS], scale[_FACTOR] = np.median(radii[moved]), 1

    def sums(rows: slice) -> Floats:
        squeezed = _scaled(table[rows][known[rows]], scale)
        return np.array([squeezed.sum(axis=0), np.square(squeezed).sum(axis=0)])

    mean, squares = sum_over_rows(sums, len(table)) / known.sum()
    scale[_MEAN], scale[_FACTOR] = mean, np.sum(squares - mean**2) ** -0.5
    return scale


def _scaled(table: Floats, scale: Floats) -> Floats:
    """A row's distance from the median goes through asinh, which is linear for typical rows and a
    logarithm for far ones, so that no outlier or heavy tail flattens the rest."""
    offsets = _offsets(table, scale)
    radii = row_norms(offsets)[:, None]
    squeezed = offsets * (np.arcsinh(radii / scale[_RADIUS, 0]) / np.where(radii > 0, radii, 1))
    return (squeezed - scale[_MEAN]) * scale[_FACTOR]


def _offsets(table: Floats, scale: Floats) -> Floats:
    return table.astype(np.float64).clip(-_LARGEST, _LARGEST) - scale[_MEDIAN]


def _mean_square(block: Floats) -> float:
    return float(np.einsum("ij,ij->", block, block, dtype=np.float64)) / len(block)


def _variance_within_components(graph: Graph, vectors: Floats) -> float:
    """The distances between components only say where they were placed."""
    _, member = connected_components(graph.adjacency, directed=False)
    shares = csr_array((1 / np.bincount(member)[member], (member, np.arange(len(member)))))
    means = (shares @ vectors).astype(vectors.dtype)
    return _mean_square(vectors - means[member])
