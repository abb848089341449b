"""Reads the few nodes and edges around new nodes, and finds those nodes."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.store.database import Database
from graphembed_service.store.edges import as_chunk, pattern_slots, query_slots
from graphembed_service.store.ledger import Mark, Target
from graphembed_service.store.nodes import NodeTable, hashable
from graphembed_service.store.projection import NodeSet, Projection, has_all
from graphembed_service.store.pull import join_chunks
from graphembed_service.store.statements import Cypher, quote, statement

MOST_EDGES = 50_000
NEWEST = 5000
"""A poll by timestamp looks at this many nodes of each label."""
_MOST_WAITING = 100_000


@dataclass(frozen=True)
class Seen:
    label: str
    key: Any
    relationships: int
    marks: list[Mark]
    """One for each of the job's targets."""


@dataclass(frozen=True)
class Edges:
    """For each pattern: source ids, target ids, a list of weights for each hop, and a factor."""

    parts: list[tuple[list[str], list[str], list[list[Any]], float]]

    def ends(self) -> set[str]:
        return {node for sources, targets, *_ in self.parts for node in sources + targets}

    def prints(self, ids: Collection[str]) -> dict[str, int]:
        """Return a number for each node that changes when its edges do."""
        prints = dict.fromkeys(ids, 0)
        for sources, targets, weights, factor in self.parts:
            for edge in zip(sources, targets, *weights, strict=True):
                for end in prints.keys() & edge[:2]:
                    prints[end] += zlib.crc32(repr((edge, factor)).encode())
        return prints

    def among(self, nodes: NodeTable, directed: bool) -> Graph:
        chunks = [
            (as_chunk(nodes, nodes.rows_of(sources), targets, weights), factor)
            for sources, targets, weights, factor in self.parts
        ]
        return Graph.from_edges(join_chunks(nodes, chunks), directed=directed)


def as_table(seen: dict[str, Seen]) -> NodeTable:
    labels, keys = (
        as_keys(getattr(node, name) for node in seen.values()) for name in ("label", "key")
    )
    return NodeTable(as_keys(seen), labels, keys)


def census_slot(projection: Projection) -> Cypher:
    """Return expressions for the counts of the job's labels and types."""
    patterns = [f"(:{quote(nodes.label)})" for nodes in projection.nodes]
    types = sorted({name for pattern in projection.patterns for name in pattern.types})
    patterns += [f"()-[:{quote(name)}]->()" for name in types]
    if projection.query:
        patterns.append("()-->()")
    return Cypher(", ".join(statement("place/count", pattern=Cypher(each)) for each in patterns))


def read_census(database: Database, projection: Projection) -> list[int]:
    return database.read(statement("place/census", counts=census_slot(projection)))[0][0]


@dataclass(frozen=True)
class Neighbourhoods:
    database: Database
    projection: Projection
    targets: Sequence[Target]
    coordinates: Sequence[str] = ()
    """The properties that a node needs, in a job on points."""

    def waiting(self, timestamp: str | None = None, *, only_scan: bool = False) -> list[str]:
        """Return nodes that lack a value and may get one: all, or the newest by a timestamp.

        `only_scan` reads as much as on a day when none waits, and so finds none.
        """
        found: list[str] = []
        for nodes in self.projection.nodes:
            slots = nodes.slots(self.targets[0].property) | {"condition": nodes.condition}
            slots |= {"is_ready": self._is_ready(nodes), "timestamp": quote(timestamp or "")}
            if only_scan:
                slots["condition"] = Cypher(f"n.{slots['property']} = elementId(n)")
            query = statement("place/waiting_newest" if timestamp else "place/waiting", **slots)
            found += self._read(query, _most=NEWEST if timestamp else _MOST_WAITING)[0]
        return found

    def nodes(self, ids: Collection[str]) -> dict[str, Seen]:
        """Describe those that are the job's, each under the first of its labels."""
        marks = Cypher(", ".join(target.mark() for target in self.targets))
        found: dict[str, Seen] = {}
        for nodes in self.projection.nodes:
            if rest := [node for node in ids if node not in found]:
                slots = nodes.slots("") | {"condition": nodes.condition, "marks": marks}
                query = statement("place/nodes", **slots)
                for node, key, *more in self._read(query, _ids=rest)[0]:
                    found[node] = Seen(nodes.label, hashable(key), *more)
        return found

    def edges(self, ids: Collection[str]) -> Edges:
        parts = []
        for query, factor in self._edge_queries:
            sources, targets, weights = self._read(query, _ids=list(ids), _most=MOST_EDGES + 1)
            if len(sources) > MOST_EDGES:
                raise DataError(f"It has over {MOST_EDGES:,} edges, so it waits for a full run.")
            parts.append((sources, targets, weights, factor))
        return Edges(parts)

    def twins(self, ids: Collection[str]) -> list[str]:
        """Return some nodes with a value that have the same neighbours as one of these."""
        if not self.projection.patterns:
            return []
        slots = {f"around_{node}": self._adjacent(node) for node in ("n", "pivot", "twin")}
        query = statement("place/twins", **slots, property=quote(self.targets[0].property))
        return self._read(query, _ids=list(ids))[0]

    @cached_property
    def _edge_queries(self) -> list[tuple[Cypher, float]]:
        projection = self.projection
        if projection.query:
            return [(statement("place/edges", **query_slots(self.database, projection)), 1.0)]
        queries = []
        for pattern in projection.patterns:
            slots = pattern_slots(projection, pattern)
            hops = [f"hop{hop}" for hop in range(len(pattern.types))]
            columns = Cypher(", ".join(["source", "target", *hops]))
            rows = statement("place/pattern_around", **slots, columns=columns)
            query = statement("place/edges", **slots, language=Cypher(""), query=rows)
            queries.append((query, projection.factor_of(pattern)))
        return queries

    def _adjacent(self, node: str) -> Cypher:
        ends = [Cypher("source"), Cypher("target")]
        readings = (
            statement(
                "place/adjacent",
                **pattern_slots(self.projection, pattern),
                node=Cypher(node),
                end=end,
                other_end=other_end,
            )
            for pattern in self.projection.patterns
            for end, other_end in (ends, ends[::-1])
        )
        return Cypher("\nUNION ALL\n".join(readings))

    def _is_ready(self, nodes: NodeSet) -> Cypher:
        tests = [has_all([*nodes.key, *self.coordinates])]
        if not self.coordinates:
            edge = self._adjacent("n") if self.projection.patterns else "(n)--()"
            tests.append(Cypher(f"EXISTS {{ {edge} }}"))
        return Cypher(" AND ".join(tests))

    def _read(self, query: Cypher, **values: Any) -> Any:
        values["_max_degree"] = self.projection.max_degree
        return self.database.read(query, **self.projection.parameters, **values)[0]
