"""Queries on a job's stored values. The database does the ranking."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from graphembed_service.core.decoder import Decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import DataError
from graphembed_service.store.database import Database, StatementError
from graphembed_service.store.edges import check_query, split_query
from graphembed_service.store.ledger import Target, read_record
from graphembed_service.store.load import count_nodes
from graphembed_service.store.projection import NodeSet, Projection
from graphembed_service.store.rankings import LEAST_CANDIDATES, Comparison, known_neighbours
from graphembed_service.store.statements import quote, statement

# Up to this many numbers in all, scoring every node takes no longer than a person notices.
NUMBERS_FOR_EXACT = 100_000


@dataclass(frozen=True)
class Node:
    nodes: NodeSet
    key: Any
    id: str
    has_value: bool


def find_nodes(database: Database, target: Target, nodes: NodeSet, keys: list[Any]) -> list[Node]:
    rows = database.read(statement("queries/find", **nodes.slots(target.property)), keys=keys)
    return [Node(nodes, key, element, has_value) for element, key, has_value in rows]


def some_key(database: Database, nodes: NodeSet) -> list[Any]:
    """Return one key of the label, if it has any."""
    return [key for (key,) in database.read(statement("queries/some_key", **nodes.slots("")))]


class Search:
    """The vectors that a job has published. Its record, not the job file, says what they are."""

    def __init__(self, database: Database, target: Target) -> None:
        self._database = database
        self.record = read_record(database, target)
        if "geometry" not in self.record:
            raise DataError(f"The job {target.job!r} has no vectors yet. Run it first.")
        self.geometry = Geometry(self.record["geometry"])
        self.halves: bool = self.record["halves"]

    def nearest(
        self,
        node: Node,
        among: NodeSet,
        decoder: Decoder,
        top: int,
        known: list[str],
        having: Mapping[str, Any],
    ) -> list[tuple[Any, float]]:
        """Return the keys and scores of the best `top` nodes with the given property values."""
        comparison = Comparison(self.record, node.nodes, among, decoder)
        tests = [f"other.{quote(name)} IN $having[{at}]" for at, name in enumerate(having)]
        condition = " AND ".join(tests) or "true"
        values = {"key": node.key, "top": top, "known": known, "having": list(having.values())}

        def rank(exact: bool) -> list[tuple[Any, float]]:
            query = comparison.ranking(exact=exact, known="$known", condition=condition)
            return [(key, score) for key, score in self._database.read(query, **values)]

        if self._is_large(among):
            with suppress(StatementError):  # The index has been dropped; a scan is still right.
                if len(found := rank(exact=False)) == top:
                    return found
        return rank(exact=True)

    def pair_score(self, first: Node, second: Node, decoder: Decoder, softmax: bool) -> float:
        """Return the decoder's value, or with `softmax` the probability that its scores give."""
        if softmax and first.id == second.id:
            return 0.0
        comparison = Comparison(self.record, first.nodes, second.nodes, decoder)
        query = comparison.pair_probability() if softmax else comparison.pair_score()
        rows = self._database.read(query, key=first.key, other_key=second.key)
        if not rows:
            raise DataError("One of the two nodes holds a value that is not this job's vector.")
        return rows[0][0]

    def neighbours(self, node: Node, projection: Projection) -> list[str]:
        """Return the ids of the nodes that the node has an edge to, as the database is now."""
        if projection.query:
            check_query(self._database, projection)
        language, _ = split_query(projection.query or "")
        query = statement("queries/known", language=language, known=known_neighbours(projection))
        return self._database.read(query, **projection.parameters, _id=node.id)[0][0]

    def _is_large(self, nodes: NodeSet) -> bool:
        most = NUMBERS_FOR_EXACT / self.record["dimensions"]
        # With one label, the record's own count can spare a round trip.
        if len(self.record["labels"]) == 1 and self.record.get("count", 0) > most:
            return True
        return count_nodes(self._database, nodes.label) > most


def probe_index(database: Database, index: str, vectors: Any, top: int) -> list[list[str]]:
    """Return the ids of the `top` nearest to each vector, from as many candidates as `nearest`."""
    probe = statement("index/probe")
    rows = database.read(probe, index=index, vectors=vectors, top=top, candidates=LEAST_CANDIDATES)
    return [ids for (ids,) in rows]
