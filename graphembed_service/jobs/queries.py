"""Asks a job's stored vectors about nodes, named by key."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from graphembed_service.core.decoder import Decoder, edge_decoder, similarity_decoder
from graphembed_service.core.errors import ConfigurationError, DataError, suggest
from graphembed_service.core.keys import describe_node
from graphembed_service.jobs.job import Job
from graphembed_service.store.database import Database
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.search import Node, Search

MOST_RESULTS = 10_000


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


def similar(
    job: Job, database: Database, key: Any, *, top: int = 10, label: str | None = None
) -> Ranking:
    """Return the nodes of the same label that are nearest in the job's geometry.

    A key given as text also finds a number that is written so. `label` is needed only when
    several labels have the key.
    """
    search = Search(database, job.target())
    node = _find(search, _with_label(job, label), key, "--label")
    return _rank(search, node, node.nodes, similarity_decoder(search.geometry), top, [])


def recommend(
    job: Job,
    database: Database,
    key: Any,
    *,
    top: int = 10,
    label: str | None = None,
    key_label: str | None = None,
) -> Ranking:
    """Return the likeliest new neighbours of a node, by the method's own decoder.

    They have `label`: by default the job's other label, or its only one.
    """
    if job.groups:
        raise ConfigurationError(
            f"The job {job.name!r} embeds groups, which have no edges. Use `similar`."
        )
    search = Search(database, job.target())
    node = _find(search, _with_label(job, key_label), key, "--key-label", unless=label)
    choices = _with_label(job, label)
    among = [nodes for nodes in choices if nodes != node.nodes] or choices
    if len(among) > 1:
        labels = " or ".join(nodes.label for nodes in among)
        raise ConfigurationError(f"Say with --label what to recommend: {labels}.")
    known = search.neighbours(node, job.projection())
    return _rank(search, node, among[0], edge_decoder(search.geometry, search.halves), top, known)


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
    search = Search(database, job.target())
    first = _find(search, _with_label(job, label), key, "--label")
    second = _find(search, _with_label(job, other_label), other_key, "--other-label")
    chosen = edge_decoder(search.geometry, search.halves, decoder)
    softmax = chosen is Decoder.SOFTMAX
    base = edge_decoder(search.geometry, search.halves) if softmax else chosen
    return chosen, search.pair_score(first, second, base, softmax)


def _rank(
    search: Search, node: Node, among: NodeSet, decoder: Decoder, top: int, exclude: list[str]
) -> Ranking:
    if not 1 <= top <= MOST_RESULTS:
        raise ConfigurationError(f"--top is {top}. Ask for 1 to {MOST_RESULTS:,}.")
    found = search.nearest(node, among, decoder, top, exclude)
    return Ranking(node.nodes.label, node.key, decoder, [Match(among.label, *row) for row in found])


def _with_label(job: Job, label: str | None) -> list[NodeSet]:
    by_label = {nodes.label: nodes for nodes in job.target().nodes}
    if label is not None and label not in by_label:
        raise ConfigurationError(f"The job has no label {label!r}. {suggest(label, by_label)}")
    return [nodes for nodes in by_label.values() if label in {None, nodes.label}]


def _find(
    search: Search, sets: list[NodeSet], key: Any, option: str, unless: str | None = None
) -> Node:
    """Return the one node that the key names, preferring one without the label `unless`."""
    found = [node for nodes in sets for node in search.find(nodes, _readings(key, len(nodes.key)))]
    if not found:
        places = " or ".join(f"{nodes.label}.{','.join(nodes.key)}" for nodes in sets)
        raise DataError(f"No node has {key!r} as its {places}. Check the key.")
    embedded = [node for node in found if node.has_vector]
    if not embedded:
        raise DataError(
            f"{describe_node(found[0].key, found[0].nodes.label)} has no vector: it is newer than "
            "the last run, or had no edge in it. Run the job again once it has one."
        )
    embedded = [node for node in embedded if node.nodes.label != unless] or embedded
    if len({node.id for node in embedded}) > 1:
        names = " and ".join(describe_node(node.key, node.nodes.label) for node in embedded)
        one_label = len({node.nodes for node in embedded}) == 1
        remedy = f"""Write '"{key}"' for the text, or '[{key}]' for the number"""
        raise ConfigurationError(
            f"{key!r} names {names}. {remedy if one_label else f'Choose with {option}'}."
        )
    return embedded[0]


def _readings(key: Any, parts: int) -> list[Any]:
    """Return the values that typed text may stand for: itself, a number, or JSON.

    >>> _readings("7", 1), _readings("007", 1), _readings("[7]", 1)
    (['7', 7], ['007'], ['[7]', [7], 7])
    >>> _readings("ann,7", 2)
    [['ann', '7'], ['ann', 7]]
    """
    if not isinstance(key, str):
        return [key]
    readings: list[Any] = [key] if parts == 1 else []
    with suppress(ValueError):
        # Neo4j's integers have 64 bits; a longer run of digits can only be text.
        value = json.loads(
            key, parse_int=lambda digits: int(digits) if int(digits).bit_length() < 64 else digits
        )
        readings += [value, *value] if isinstance(value, list) and len(value) == 1 else [value]
    if parts > 1 and len(pieces := key.split(",")) == parts:
        readings += map(list, product(*(_readings(piece.strip(), 1) for piece in pieces)))
    return readings
