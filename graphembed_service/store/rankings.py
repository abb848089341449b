"""Builds the statements that rank and score nodes, for the commands and for the Cypher library."""

from dataclasses import dataclass
from typing import Any

from graphembed_service.core.arrays import slices
from graphembed_service.core.decoder import Decoder
from graphembed_service.store.edges import split_query
from graphembed_service.store.projection import NodeSet, Projection
from graphembed_service.store.statements import Cypher, literal, quote, statement

LEAST_CANDIDATES = 100
# Inner products are ranked unlike the cosines that find them, so they need a wider net.
INNER_PRODUCT_CANDIDATES = 500
INNERMOST_CANDIDATES = 1000
# Once a transaction has read one long list, Neo4j clears a buffer of that size for each vector.
_IDS_PER_PAGE = 50

_CANDIDATES = {
    Decoder.INNER_PRODUCT: ("inner_product", INNER_PRODUCT_CANDIDATES),
    Decoder.SOURCE_TARGET: ("inner_product", INNER_PRODUCT_CANDIDATES),
    Decoder.HYPERBOLIC_DISTANCE: ("hyperbolic", LEAST_CANDIDATES),
}


@dataclass(frozen=True)
class Comparison:
    """A node of `nodes`, named by `$key`, held against nodes of `others`."""

    record: dict[str, Any]
    nodes: NodeSet
    others: NodeSet
    decoder: Decoder

    def index(self) -> str | None:
        names = dict(zip(self.record["labels"], self.record["indexes"], strict=True))
        return names.get(self.others.label)

    def nearest(
        self, *, exact: bool = False, known: str = "[]", condition: str = "true", breadth: int = 10
    ) -> Cypher:
        """`known` lists the ids to leave out, and `condition` is on `other`. An index is asked
        for `breadth` times as many candidates as are wanted."""
        source, least = _CANDIDATES.get(self.decoder, ("index", LEAST_CANDIDATES))
        wanted = f"{breadth} * $top"
        swapped = self.decoder is Decoder.SOURCE_TARGET
        label, index = quote(self.others.label), literal(self.index())
        slots = {"label": label, "condition": Cypher(condition), "index": index}
        candidates = statement(
            f"candidates/{'all' if exact or not self.index() else source}",
            **slots,
            shortlist=statement("candidates/shortlist", **slots),
            count=Cypher(
                f"size(known) + CASE WHEN {wanted} > {least} THEN {wanted} ELSE {least} END"
            ),
            probe=statement("candidates/source_as_target") if swapped else Cypher("a"),
        )
        return self._fill(
            "nearest", candidates=candidates, known=Cypher(known), score=self._score()
        )

    def ranking(self, **options: Any) -> Cypher:
        return self._fill("ranking", nearest=self.nearest(**options))

    def pair_score(self) -> Cypher:
        return self._fill("pair_score", score=self._decoded())

    def pair_probability(self) -> Cypher:
        return self._fill("pair_probability", score=self._score())

    def _decoded(self) -> Cypher:
        return statement(f"decoders/{self.decoder.name.lower()}")

    def _score(self) -> Cypher:
        return Cypher(f"-({self._decoded()})") if self.decoder.is_distance else self._decoded()

    def _fill(self, name: str, **slots: Cypher) -> Cypher:
        return statement(
            f"queries/{name}",
            **self.nodes.slots(self.record["property"]),
            other_label=quote(self.others.label),
            other_key=self.others.key_of("other"),
            **slots,
        )


def shortlist_properties(ids: list[str], record: dict[str, Any]) -> dict[str, Any]:
    """Return what to set on the record so that it lists these nodes as candidates, and no more."""
    pages = [ids[page] for page in slices(len(ids), _IDS_PER_PAGE)]
    stale = [None] * (record.get("shortlistPages", 0) - len(pages))
    numbered = {f"shortlist{number}": page for number, page in enumerate([*pages, *stale])}
    return {"shortlistPages": len(pages), **numbered}


def known_neighbours(projection: Projection) -> Cypher:
    """Return an expression: the ids of the nodes that `n` has an edge to, as the graph is now."""
    ends = [("source", "target")] + [("target", "source")] * (not projection.directed)
    parts = [
        statement(
            "queries/neighbours",
            pattern=pattern.to_cypher(),
            end=Cypher(end),
            other_end=Cypher(other),
        )
        for pattern in projection.patterns
        for end, other in ends
    ]
    if projection.query:
        query, either_way = split_query(projection.query)[1], literal(not projection.directed)
        parts = [statement("queries/neighbours_by_query", query=query, either_way=either_way)]
    return Cypher("COLLECT {\n" + "\nUNION\n".join(parts) + "\n}" if parts else "[]")
