"""Refits a graph to score a method beside the baselines, or to rank all methods."""

from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from graphembed_service.analysis.classification import micro_f1
from graphembed_service.analysis.link_prediction import Split
from graphembed_service.analysis.reconstruction import reconstruction
from graphembed_service.analysis.stress import stress
from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import Decoder, edge_decoder
from graphembed_service.core.embedding import Embedding, Geometry
from graphembed_service.core.errors import ConfigurationError, DataError, GraphEmbedError
from graphembed_service.core.graph import Graph
from graphembed_service.jobs.job_parts import Features
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.features import join_features
from graphembed_service.methods.registry import METHODS, RIVAL_DIMENSIONS
from graphembed_service.numerics.closure import share_on_cycles
from graphembed_service.numerics.decoders import as_products
from graphembed_service.numerics.low_rank import two_sides
from graphembed_service.numerics.random import draw

Measure = Literal["auc", "recall", "f1", "map", "stress"]

HELD_OUT = 0.2
_SOURCES, _MOST_LABELLED, _MOST_CLASSES, _FEWEST_LABELLED = 1000, 100_000, 300, 20
_TRAINING_EXAMPLES = 100
_JOINABLE = (Geometry.COSINE, Geometry.EUCLIDEAN)


@dataclass(frozen=True)
class Subject:
    """A graph to evaluate on. The tables have a row for each of its `origins`."""

    graph: Graph
    labels: Mask | None = None
    features: Features | None = None
    feature_tables: list[Floats] = field(default_factory=list)
    label_order: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scores:
    method: str
    dimensions: int | None
    role: Literal["chosen", "rival", "baseline"]
    seconds: float
    """Of one fit."""
    measures: dict[Measure, float]


@dataclass(frozen=True)
class Evaluation:
    rows: list[Scores]
    top: int
    ranked_by: Measure | None = None
    winner: dict[str, Any] | None = None
    """The `method` table of the best, if methods were compared."""

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the headings and the rows, as text."""
        titles = {"auc": "Link AUC", "recall": f"Recall@{self.top}", "f1": "Micro-F1"}
        titles |= {"map": "MAP", "stress": "Stress"}
        shown = [name for name in get_args(Measure) if name in self.rows[0].measures]
        rows = [
            [
                row.method + " (yours)" * (row.role == "chosen" and bool(self.winner)),
                str(row.dimensions or ""),
                *(f"{row.measures[name]:.3f}" for name in shown),
                f"{row.seconds:.2f}" if row.seconds else "",
            ]
            for row in self.rows
        ]
        return ["Method", "Dimensions", *(titles[name] for name in shown), "Fit, s"], rows


def label_table(classes_by_row: dict[int, Any], size: int) -> Mask:
    """Return a row for each node and a column for each class. A node may have a list."""
    flat = [
        (row, repr(each))
        for row, value in classes_by_row.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    rows = np.array([row for row, _ in flat], np.int64)
    columns, classes = pd.factorize(np.array([name for _, name in flat], object), sort=True)
    count = len(np.unique(rows))
    if count < _FEWEST_LABELLED or not 1 < len(classes) <= _MOST_CLASSES:
        raise DataError(
            f"{count:,} of the nodes have a label, in {len(classes):,} classes. Classification "
            f"needs at least {_FEWEST_LABELLED} nodes, in 2 to {_MOST_CLASSES} classes."
        )
    table = np.zeros((size, len(classes)), bool)
    table[rows, columns] = True
    return table


def evaluate(
    subject: Subject,
    method: EmbeddingMethod,
    context: Context,
    *,
    compare: bool = False,
    by: Measure | None = None,
    top: int = 10,
) -> Evaluation:
    graph = subject.graph.without_lone_nodes()
    if not graph.n_nodes:
        raise DataError("The graph has no edges, so there is nothing to evaluate.")
    split = Split.of(graph, HELD_OUT, _kinds(graph, subject.label_order))
    if not split:
        context.note("Too few edges can be held out without cutting the graph, as in a tree.")
    measures: set[Measure] = {"auc", "recall"} if split else {"map"}
    if subject.labels is not None:
        measures.add("f1")
    if by == "stress" or method.geometry is Geometry.EUCLIDEAN:
        measures.add("stress")
    if by == "map" or method.geometry is Geometry.HYPERBOLIC:
        measures.add("map")
    if by and by not in measures:
        remedy = "Name a label" if by == "f1" else "Rank by map"
        raise ConfigurationError(f"There is no {by} to rank by on this graph. {remedy}.")
    judge = _Judge(replace(subject, graph=graph), split, measures, top, context)

    with context.phase("evaluate"):
        tried = [(method, judge.score(method, "chosen"))]
        for rival in _rivals(method, compare, bool(subject.features)):
            context.progress(len(tried))
            try:
                tried.append((rival, judge.score(rival, "rival" if compare else "baseline")))
            except GraphEmbedError as error:
                context.note(f"Left out {rival.name} at {rival.dimensions} dimensions: {error}")
        degree = judge.score_degrees()
    if not compare:
        return Evaluation([*(scores for _, scores in tried), degree], top)
    order: list[Measure] = ["f1", "recall", "map"]
    measure = by or next(each for each in order if each in measures)
    sign = 1 if measure == "stress" else -1
    tried.sort(key=lambda pair: sign * pair[1].measures[measure])
    best = tried[0][0]
    winner = {"name": best.name, "dimensions": best.dimensions} | best.model_dump(
        exclude_defaults=True
    )
    return Evaluation([*(scores for _, scores in tried), degree], top, measure, winner)


def _rivals(method: EmbeddingMethod, compare: bool, has_features: bool) -> list[EmbeddingMethod]:
    rivals: list[EmbeddingMethod] = [FastRP()]
    if compare:
        rivals = [
            kind(dimensions=dimensions)
            for name, kind in METHODS.items()
            for dimensions in RIVAL_DIMENSIONS[name]
            if kind.geometry in _JOINABLE or not has_features
        ]
    known = method.name, method.model_dump()
    return [rival for rival in rivals if (rival.name, rival.model_dump()) != known]


def _kinds(graph: Graph, label_order: list[str]) -> Integers:
    """Number the nodes' labels, or with one label the two sides of a bipartite graph."""
    if graph.labels is not None and len(label_order) > 1:
        return pd.Index(label_order).get_indexer(pd.Index(graph.labels))
    links = graph.undirected().adjacency
    if connected_components(links)[0] == 1 and (side := two_sides(links)) is not None:
        # A file's first key is its first edge's source.
        return (side != side[graph.origins.argmin()]).astype(np.int64)
    return np.zeros(graph.n_nodes, np.int64)


@dataclass(frozen=True)
class _Judge:
    subject: Subject
    split: Split | None
    measures: set[Measure]
    top: int
    context: Context

    def score(self, method: EmbeddingMethod, role: Any) -> Scores:
        started = perf_counter()
        fit = self._fit(method, self.split.training if self.split else self.subject.graph)
        seconds, decoder = perf_counter() - started, edge_decoder(fit.geometry, fit.halves)
        products = as_products(decoder, fit.vectors) if self.split else None
        if self.split and self.measures - {"auc", "recall"}:  # The others are of the whole graph.
            fit = self._fit(method, self.subject.graph)
        by_product = "map" in self.measures and decoder is not Decoder.HYPERBOLIC_DISTANCE
        ranking = as_products(decoder, fit.vectors) if by_product else None
        measures = self._measure(fit.vectors, ranking, products)
        return Scores(method.name, method.dimensions, role, seconds, measures)

    def score_degrees(self) -> Scores:
        """What is known of a node by its degree alone: popular ones get the edges."""

        def popularity(graph: Graph) -> tuple[Floats, Floats]:
            return np.ones((graph.n_nodes, 1)), graph.adjacency.count_nonzero(axis=0)[:, None] * 1.0

        graph = self.subject.graph
        sizes = np.log2(graph.neighbour_counts()).astype(np.int64)
        products = popularity(self.split.training) if self.split else None
        measures = self._measure(np.eye(sizes.max() + 1)[sizes], popularity(graph), products)
        return Scores("degree", None, "baseline", 0, measures)

    def _fit(self, method: EmbeddingMethod, graph: Graph) -> Embedding:
        listener = self.context.listener
        quiet = Context(listener and (lambda *_: listener("evaluate", 0, None)))
        embedding, settings = method.embed(graph, quiet), self.subject.features
        if not settings:
            return embedding
        tables = [table[graph.origins] for table in self.subject.feature_tables]
        return join_features(embedding, tables, settings, quiet, settings.properties)

    def _measure(
        self,
        vectors: Floats,
        ranking: tuple[Floats, Floats] | None,
        products: tuple[Floats, Floats] | None,
    ) -> dict[Measure, float]:
        graph, found = self.subject.graph, dict[Measure, float]()
        if self.split and products:
            found["recall"] = self.split.recall(*products, self.top)
            if (auc := self.split.auc(*products)) is not None:
                found["auc"] = auc
        if self.subject.labels is not None:
            labels = self.subject.labels[graph.origins]
            rows = np.flatnonzero(labels.any(axis=1))
            if len(rows) < _FEWEST_LABELLED:
                raise DataError("Too few labelled nodes have an edge. Name another label.")
            rows = rows[draw(graph.hashes[rows], _MOST_LABELLED, 0)]
            share = float(np.clip(_TRAINING_EXAMPLES / len(rows), 0.1, 0.5))
            found["f1"] = micro_f1(vectors[rows], labels[rows], share) / 100
        if "map" in self.measures:
            closure = graph.directed and share_on_cycles(graph.adjacency) < 0.1
            ranked = reconstruction(graph, ranking or vectors, closure=closure, sample=_SOURCES)
            found["map"] = ranked.mean_average_precision
        if "stress" in self.measures:
            found["stress"] = stress(vectors, graph.adjacency, _SOURCES // 4)
        return found
