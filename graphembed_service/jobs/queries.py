"""Asks a job's stored vectors and clusters about nodes, named by key."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import pandas as pd

from graphembed_service.core.decoder import Decoder, edge_decoder, similarity_decoder
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.keys import find_node, readings, with_label
from graphembed_service.store.clusters import ask_clusters
from graphembed_service.store.database import Database
from graphembed_service.store.ledger import Target
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.search import Node, Search

MOST_RESULTS = 10_000
_ALL = 2**31 - 1


@dataclass(frozen=True)
class Match:
    label: str
    key: Any
    score: float
    """Higher is nearer, so a distance is negated."""


@dataclass(frozen=True)
class Ranking:
    label: str
    key: Any
    decoder: Decoder
    results: list[Match]

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(map(astuple, self.results), columns=["label", "key", "score"])


def similar(
    job: Job,
    database: Database,
    key: Any,
    *,
    top: int = 10,
    label: str | None = None,
    having: Mapping[str, Any] | None = None,
) -> Ranking:
    """Return the nodes of the same label that are nearest in the job's geometry.

    A key given as text also finds a number that is written so. `label` is needed only when
    several labels have the key. `having` gives property values that the answers must have.
    """
    search = Search(database, target := _vectors(job))
    node = find_node(database, target, key, label)
    return _rank(search, node, node.nodes, similarity_decoder(search.geometry), top, [], having)


def recommend(
    job: Job,
    database: Database,
    key: Any,
    *,
    top: int = 10,
    label: str | None = None,
    key_label: str | None = None,
    having: Mapping[str, Any] | None = None,
) -> Ranking:
    """Return the likeliest new neighbours of a node, by the method's own decoder.

    They have `label`: by default the job's other label, or its only one.
    """
    if job.groups or job.points:
        raise ConfigurationError(
            f"The nodes of {job.name!r} have no edges to add to. Use `similar`."
        )
    search = Search(database, target := _vectors(job))
    node = find_node(database, target, key, key_label, "--key-label", unless=label)
    choices = with_label(target, label)
    among = [nodes for nodes in choices if nodes != node.nodes] or choices
    if len(among) > 1:
        labels = " or ".join(nodes.label for nodes in among)
        raise ConfigurationError(f"Say with --label what to recommend: {labels}.")
    known = search.neighbours(node, job.projection())
    decoder = edge_decoder(search.geometry, search.halves)
    return _rank(search, node, among[0], decoder, top, known, having)


def score_pair(
    job: Job,
    database: Database,
    key: Any,
    other_key: Any,
    *,
    decoder: str | None = None,
    label: str | None = None,
    other_label: str | None = None,
) -> tuple[Decoder, float]:
    """Decode two nodes' vectors. A softmax runs over the nodes with the second one's label."""
    search = Search(database, target := _vectors(job))
    first = find_node(database, target, key, label)
    second = find_node(database, target, other_key, other_label, "--other-label")
    chosen = edge_decoder(search.geometry, search.halves, decoder)
    softmax = chosen is Decoder.SOFTMAX
    base = edge_decoder(search.geometry, search.halves) if softmax else chosen
    return chosen, search.pair_score(first, second, base, softmax)


def cluster_sizes(job: Job, database: Database, *, top: int = _ALL) -> dict[int, int]:
    """Return the size of each cluster by its id, largest first."""
    rows = ask_clusters(database, require_clusters(job), "cluster_sizes", None, top=top)
    return dict(map(tuple, rows))


def cluster_of(job: Job, database: Database, key: Any, *, label: str | None = None) -> int:
    node = find_node(database, target := require_clusters(job), key, label)
    return ask_clusters(database, target, "cluster_of", node.nodes.label, key=node.key)[0][0]


def cluster_members(
    job: Job, database: Database, cluster: int, *, top: int = _ALL
) -> list[tuple[str, Any]]:
    """Return the label and key of each member, in order."""
    target, values = require_clusters(job), {"cluster": cluster, "top": top}
    return [
        (label, key)
        for label in target.labels()
        for (key,) in ask_clusters(database, target, "cluster_members", label, **values)
    ][:top]


def _vectors(job: Job) -> Target:
    if not (target := job.vector_target()):
        raise ConfigurationError(f"The job {job.name!r} has no vectors. Use `graphembed clusters`.")
    return target


def require_clusters(job: Job) -> Target:
    if not (target := job.cluster_target()):
        raise ConfigurationError(f"The job {job.name!r} has no clusters. Add `clusters = true`.")
    return target


def _rank(
    search: Search,
    node: Node,
    among: NodeSet,
    decoder: Decoder,
    top: int,
    known: list[str],
    having: Mapping[str, Any] | None,
) -> Ranking:
    if not 1 <= top <= MOST_RESULTS:
        raise ConfigurationError(f"--top is {top}. Ask for 1 to {MOST_RESULTS:,}.")
    allowed = {name: readings(value) for name, value in (having or {}).items()}
    found = search.nearest(node, among, decoder, top, known, allowed)
    return Ranking(node.nodes.label, node.key, decoder, [Match(among.label, *row) for row in found])
