"""Queries on a job's stored vectors. The database does the ranking."""

from dataclasses import dataclass
from typing import Any

from graphembed_service.core.decoder import Decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import DataError
from graphembed_service.store.database import Database, StatementError
from graphembed_service.store.edges import query_slots
from graphembed_service.store.ledger import Target, read_records
from graphembed_service.store.load import count_nodes
from graphembed_service.store.projection import NodeSet, Projection
from graphembed_service.store.statements import Cypher, quote, statement

# Up to this many numbers in all, scoring every node takes no longer than a person notices.
NUMBERS_FOR_EXACT = 100_000
LEAST_CANDIDATES = 100
# Inner products are ranked unlike the cosines that find them, so they need a wider net.
INNER_PRODUCT_CANDIDATES = 500


@dataclass(frozen=True)
class Node:
    nodes: NodeSet
    key: Any
    id: str
    has_vector: bool


class Search:
    """The vectors that a job has published. Its record, not the job file, says what they are."""

    def __init__(self, database: Database, target: Target) -> None:
        self._database, self._target = database, target
        self._record = read_records(database, target).get(target.job, {})
        if "geometry" not in self._record:
            raise DataError(f"The job {target.job!r} has no vectors yet. Run it first.")
        self.geometry = Geometry(self._record["geometry"])
        self.halves: bool = self._record["halves"]

    def find(self, nodes: NodeSet, keys: list[Any]) -> list[Node]:
        rows = self._database.read(
            statement("queries/find", **self._slots(nodes, nodes)), keys=keys
        )
        return [Node(nodes, key, element, has_vector) for element, key, has_vector in rows]

    def nearest(
        self, node: Node, among: NodeSet, decoder: Decoder, top: int, exclude: list[str]
    ) -> list[tuple[Any, float]]:
        """Return the keys and scores of the best `top` nodes, best first."""

        def rank(source: str, **parameters: Any) -> list[tuple[Any, float]]:
            swapped = decoder is Decoder.SOURCE_TARGET
            probe = statement("candidates/source_as_target") if swapped else Cypher("a")
            candidates = statement(f"candidates/{source}", label=quote(among.label), probe=probe)
            slots = self._slots(node.nodes, among) | {"score": _score(decoder)}
            query = statement("queries/similar", candidates=candidates, **slots)
            rows = self._database.read(query, key=node.key, top=top, exclude=exclude, **parameters)
            return [(key, score) for key, score in rows]

        index = dict(zip(self._record["labels"], self._record["indexes"], strict=False)).get(
            among.label
        )
        size = count_nodes(self._database, among.label)
        if index and size * self._record["dimensions"] > NUMBERS_FOR_EXACT:
            source, least = _CANDIDATES.get(decoder, ("index", LEAST_CANDIDATES))
            count = min(max(least, 10 * top) + len(exclude), size)
            try:
                found = rank(
                    source, index=index, candidates=count, longest=self._record.get("longest", [])
                )
                if len(found) == top:
                    return found
            except StatementError:
                pass  # The index has been dropped, and a scan is still right.
        return rank("all")

    def pair_score(self, first: Node, second: Node, decoder: Decoder, softmax: bool) -> float:
        """Return the decoder's value, or with `softmax` the probability that its scores give."""
        if softmax and first.id == second.id:
            return 0.0
        query = statement(
            "queries/pair_probability" if softmax else "queries/pair_score",
            score=_score(decoder) if softmax else _decode(decoder),
            **self._slots(first.nodes, second.nodes),
        )
        rows = self._database.read(query, key=first.key, other_key=second.key)
        if not rows:
            raise DataError("One of the two nodes holds a value that is not this job's vector.")
        return rows[0][0]

    def neighbours(self, node: Node, projection: Projection) -> list[str]:
        """Return the ids of the nodes that the node has an edge to, as the database is now."""
        if projection.query:
            query = statement(
                "queries/neighbours_by_query", **query_slots(self._database, projection)
            )
            either_way = not projection.directed
            parameters = {**projection.parameters, "_id": node.id, "_either_way": either_way}
            return self._database.read(query, **parameters)[0][0]
        ends = [("source", "target")] + [("target", "source")] * (not projection.directed)
        queries = [
            statement(
                "queries/neighbours",
                pattern=pattern.to_cypher(),
                end=Cypher(end),
                other_end=Cypher(other_end),
            )
            for pattern in projection.patterns
            for end, other_end in ends
        ]
        return list(
            {other for query in queries for other in self._database.read(query, id=node.id)[0][0]}
        )

    def _slots(self, nodes: NodeSet, others: NodeSet) -> dict[str, Cypher]:
        return {
            "label": quote(nodes.label),
            "key": nodes.key_of("n"),
            "other_label": quote(others.label),
            "other_key": others.key_of("other"),
            "property": quote(self._target.property),
        }


def probe_index(database: Database, index: str, vectors: Any, top: int) -> list[list[str]]:
    """Return the ids of the `top` nearest to each vector, from as many candidates as `nearest`."""
    probe = statement("index/probe")
    rows = database.read(probe, index=index, vectors=vectors, top=top, candidates=LEAST_CANDIDATES)
    return [ids for (ids,) in rows]


_CANDIDATES = {
    Decoder.INNER_PRODUCT: ("inner_product", INNER_PRODUCT_CANDIDATES),
    Decoder.SOURCE_TARGET: ("inner_product", INNER_PRODUCT_CANDIDATES),
    Decoder.HYPERBOLIC_DISTANCE: ("hyperbolic", LEAST_CANDIDATES),
}


def _decode(decoder: Decoder) -> Cypher:
    return statement(f"decoders/{decoder.name.lower()}")


def _score(decoder: Decoder) -> Cypher:
    return Cypher(f"-({_decode(decoder)})") if decoder.is_distance else _decode(decoder)
