"""Fills in `cypher/library` for one job, so that its statements run as they stand."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from graphembed_service.core.decoder import edge_decoder, similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.store.ledger import Target
from graphembed_service.store.projection import Projection
from graphembed_service.store.rankings import Comparison, known_neighbours
from graphembed_service.store.statements import (
    Cypher,
    any_label,
    comment_of,
    literal,
    quote,
    statement,
)


@dataclass(frozen=True)
class Recipe:
    name: str
    labels: list[str]
    """Those of the node that is asked about and, if it differs, of the answers."""
    about: str
    cypher: Cypher


def run_recipes(job: str) -> list[Recipe]:
    return [_recipe(name, [], job=literal(job)) for name in ("request", "watch", "freshness")]


def placing_recipes(target: Target) -> list[Recipe]:
    return [
        _recipe("place", [nodes.label], job=literal(target.job), **nodes.slots(target.property))
        for nodes in target.nodes
    ]


def vector_recipes(
    target: Target, record: dict[str, Any], edges: Projection | None
) -> list[Recipe]:
    """`edges` is what the vectors predict, if they predict any."""
    geometry, recipes = Geometry(record["geometry"]), []
    for nodes in target.nodes:
        alike = Comparison(record, nodes, nodes, similarity_decoder(geometry))
        filtered = alike.ranking(exact=True, condition="other[$filter] = $value")
        voters = alike.nearest(condition="other[$vote] IS NOT NULL", breadth=100)
        recipes += [
            _recipe("similar", [nodes.label], ranking=alike.ranking()),
            _recipe("similar_filtered", [nodes.label], ranking=filtered),
            _recipe("vote", [nodes.label], nearest=voters),
        ]
    for nodes, others in product(target.nodes, repeat=2):
        linked = Comparison(record, nodes, others, edge_decoder(geometry, record["halves"]))
        labels = list(dict.fromkeys([nodes.label, others.label]))
        recipes.append(_recipe("pair_score", labels, query=linked.pair_score()))
        recipes.append(_recipe("pair_probability", labels, query=linked.pair_probability()))
        if edges:
            ranking = linked.ranking(known=known_neighbours(edges))
            recipes.append(_recipe("recommend", labels, ranking=ranking))
    return recipes


def cluster_recipes(target: Target) -> list[Recipe]:
    labels = any_label(target.labels())
    return [_recipe("cluster_sizes", [], labels=labels, property=quote(target.property))] + [
        _recipe(name, [nodes.label], **nodes.slots(target.property))
        for nodes in target.nodes
        for name in ("cluster_of", "cluster_members")
    ]


def _recipe(name: str, of: list[str], /, **slots: Cypher) -> Recipe:
    path = f"library/{name}"
    return Recipe(name, of, comment_of(path), statement(path, **slots))
