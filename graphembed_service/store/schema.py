"""What a database holds: its labels, their keys, and samples of the links between them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from graphembed_service.store.database import Database, TooLargeError
from graphembed_service.store.load import count_nodes
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.pull import names_in_use, relationship_properties
from graphembed_service.store.statements import Cypher, any_label, quote, statement

_SAMPLE_EDGES, _SAMPLE_NODES, _CANDIDATES = 100_000, 5000, 5
_KEY_NAME = re.compile(r"(?i:(^|_)(id|uuid|key|code|sku|email|iban|slug|uri|url))$|[a-z]I[dD]$")
_WEIGHT_NAMES = ["weight", "strength", "quantity", "qty", "count", "times", "rating", "stars"]


@dataclass(frozen=True)
class Label:
    name: str
    count: int
    key: tuple[str, ...]
    """Empty if no property, nor any pair, tells its nodes apart."""
    is_constrained: bool


@dataclass(frozen=True)
class Link:
    """The relationships of one type from one label to another."""

    source: str
    type: str
    target: str
    count: int
    """Estimated, if the type joins several pairs of labels."""
    sources: list[str]
    targets: list[str]
    """The element ids at the ends of a sample."""


@dataclass(frozen=True)
class Schema:
    labels: dict[str, Label]
    links: list[Link]


def read_schema(database: Database) -> Schema:
    names, types = names_in_use(database)
    constrained: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for name, properties in database.read(statement("schema/constrained_keys")):
        constrained[name].append(tuple(properties))
    labels = {name: _read_label(database, name, constrained[name]) for name in sorted(names)}

    def chief(carried: list[str]) -> str:
        """Of a node's labels, prefer one with a key, and then the widest."""
        known = [labels[name] for name in sorted(carried) if name in labels]
        best = max(
            known, key=lambda each: (bool(each.key), each.is_constrained, each.count), default=None
        )
        return best.name if best else ""

    links = []
    for kind in sorted(types):
        counting = statement("place/count", pattern=Cypher(f"()-[:{quote(kind)}]->()"))
        (((total,),),) = database.read(statement("place/census", counts=counting))
        ends: dict[tuple[str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        sampling = statement("schema/sample_links", type=quote(kind))
        for first, second, sources, targets in database.read(sampling, most=_SAMPLE_EDGES):
            ends[chief(first), chief(second)][0].extend(sources)
            ends[chief(first), chief(second)][1].extend(targets)
        for (source, target), (sources, targets) in sorted(ends.items()):
            if source and target:
                count = len(sources) * max(total, _SAMPLE_EDGES) // _SAMPLE_EDGES
                links.append(Link(source, kind, target, count, sources, targets))
    return Schema(labels, links)


def find_weight(database: Database, kinds: list[str]) -> str | None:
    """Return a property that is named as a strength, and is one wherever these types have it."""
    holders = defaultdict(list)
    for kind in kinds:
        for name in relationship_properties(database, kind):
            if name.casefold() in _WEIGHT_NAMES:
                holders[name].append(kind)
    for name in sorted(holders, key=lambda name: _WEIGHT_NAMES.index(name.casefold())):
        slots = {"type": any_label(holders[name]), "property": quote(name)}
        if database.read(statement("schema/is_weight", **slots))[0][0]:
            return name
    return None


def example_key(database: Database, nodes: NodeSet, kinds: list[str]) -> Any:
    query = statement("schema/example_key", **nodes.slots(""), types=any_label(kinds))
    return database.read(query)[0][0]


def _read_label(database: Database, name: str, constrained: list[tuple[str, ...]]) -> Label:
    count = count_nodes(database, name)
    rows = database.read(statement("schema/key_candidates", label=quote(name)), most=_SAMPLE_NODES)
    variety = {each: distinct / total for each, distinct, total in rows}
    singles = sorted(
        variety,
        key=lambda each: (variety[each] < 0.99, not _KEY_NAME.search(each), -variety[each], each),
    )
    singles = singles[:_CANDIDATES]
    candidates = [(each,) for each in singles if variety[each] >= 0.99]
    for key in [*sorted(constrained, key=len), *candidates, *combinations(singles, 2)]:
        try:
            ((distinct,),) = database.read(
                statement("schema/key_quality", **NodeSet(name, key).slots(""))
            )
        except TooLargeError:
            distinct = count if key in (*constrained, *candidates) else 0
        # A run skips a few nodes with a bad key. Each repeat spoils two.
        if distinct >= 0.995 * count:
            return Label(name, count, key, key in constrained)
    return Label(name, count, (), False)
