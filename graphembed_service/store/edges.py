"""Pulls edges as a few long lists, since a record costs the driver as much as a hundred values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import ConfigurationError, suggest
from graphembed_service.core.keys import as_keys
from graphembed_service.core.weights import parse_weights
from graphembed_service.numerics.team import current_team
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import (
    Database,
    StatementError,
    TooLargeError,
    Transaction,
    concurrently,
    connect,
)
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.projection import Pattern, Projection
from graphembed_service.store.statements import Cypher, quote, statement

NODES_PER_CHUNK = 2500
EDGES_PER_CHUNK = 200_000
# The user's query cannot be split, so the server holds its rows: about 150 MB at this many.
ROWS_PER_QUERY = 2_000_000
_ROWS_PER_SLICE = 50_000


@dataclass(frozen=True)
class Chunk:
    """Edges between rows of the node table."""

    sources: Integers
    targets: Integers
    weights: Floats | None
    unweighted: int
    """Edges that lack the weight property."""
    outside: int
    """Edges dropped because an end is not one of the job's nodes."""


class EdgeReader:
    def __init__(self, database: Database, projection: Projection, nodes: NodeTable) -> None:
        self._database, self._projection, self._nodes = database, projection, nodes

    def by_pattern(self, pattern: Pattern, context: Context) -> Iterator[Chunk]:
        size = len(self._nodes.ids)
        if not (team := current_team()):
            return self.from_rows(pattern, slice(0, size), context)
        given = self._database.credentials, self._projection, self._nodes, pattern
        return chain(*team.each(size, lambda rows: partial(_pull_share, *given, rows)))

    def from_rows(self, pattern: Pattern, rows: slice, context: Context) -> Iterator[Chunk]:
        slots, chosen = pattern_slots(self._projection, pattern), range(rows.start, rows.stop)
        runs = [chosen[run] for run in slices(len(chosen), NODES_PER_CHUNK)]
        for done, chunks in enumerate(concurrently(lambda rows: self._from(rows, slots), runs), 1):
            yield from chunks
            context.progress(done, len(runs))

    def by_query(self) -> list[Chunk]:
        slots = query_slots(self._database, self._projection)
        parameters = self._projection.parameters

        def collected(transaction: Transaction) -> list[Chunk]:
            limits = {"_most": ROWS_PER_QUERY, "_slice": _ROWS_PER_SLICE}
            rows = transaction.run(statement("pull/query", **slots), {**parameters, **limits})
            return [
                as_chunk(self._nodes, self._nodes.rows_of(row[0]), row[1], row[2]) for row in rows
            ]

        try:
            try:
                if chunks := self._database.transact(collected, writes=False):
                    return chunks
            except TooLargeError:
                pass
            streamed = statement("pull/query_streamed", **slots)
            return self._stream(streamed, dict(parameters), self._nodes.rows_of)
        except StatementError as error:
            raise ConfigurationError(
                f"The query fails: {error} Its source and target must be nodes, not keys."
            ) from error

    def _from(self, rows: range, slots: dict[str, Cypher]) -> list[Chunk]:
        """Read the edges from some nodes, splitting the run until each answer is small enough."""
        ids, hubs = self._nodes.ids[rows.start : rows.stop], self._projection.max_degree
        try:
            answer = self._database.read(
                statement("pull/edges", **slots),
                _ids=ids.tolist(),
                _most=EDGES_PER_CHUNK,
                _max_degree=hubs,
            )
        except TooLargeError:
            answer = []
        if answer:
            ((sources, targets, weights),) = answer
            return [
                as_chunk(self._nodes, np.array(sources, np.int32) + rows.start, targets, weights)
            ]
        if len(rows) == 1:
            return self._stream(
                statement("pull/edges_streamed", **slots),
                {"_id": ids[0], "_max_degree": hubs},
                lambda sources: np.full(len(sources), rows.start, np.int32),
            )
        parts = (rows[run] for run in slices(len(rows), -(-len(rows) // 8)))
        return [chunk for part in parts for chunk in self._from(part, slots)]

    def _stream(
        self, query: Cypher, parameters: dict[str, Any], source_rows: Callable[[Any], Integers]
    ) -> list[Chunk]:
        def read(transaction: Transaction) -> list[Chunk]:
            records, chunks = iter(transaction.run(query, parameters)), []
            while batch := list(islice(records, _ROWS_PER_SLICE)):
                sources, targets, weights = zip(*batch, strict=True)
                columns = list(zip(*weights, strict=True))
                chunks.append(as_chunk(self._nodes, source_rows(sources), targets, columns))
            return chunks

        return self._database.transact(read, writes=False)


def _pull_share(
    credentials: Credentials | None,
    projection: Projection,
    nodes: NodeTable,
    pattern: Pattern,
    rows: slice,
) -> list[Chunk]:
    with connect(credentials) as database:
        return list(EdgeReader(database, projection, nodes).from_rows(pattern, rows, Context()))


def as_chunk(
    nodes: NodeTable, sources: Integers, target_ids: Any, weight_columns: list[Any]
) -> Chunk:
    targets = nodes.rows_of(target_ids)
    inside = (sources >= 0) & (targets >= 0)
    edges = EdgeList(nodes.keys, sources[inside], targets[inside], None, nodes.labels)
    weights, unweighted = None, 0
    if weight_columns:
        # A path's weight is the product over the hops that have one.
        parsed = [parse_weights(edges, as_keys(column)[inside], []) for column in weight_columns]
        weights = np.prod([values for values, _ in parsed], axis=0)
        unweighted = int(np.all([missing for _, missing in parsed], axis=0).sum())
    return Chunk(edges.sources, edges.targets, weights, unweighted, int((~inside).sum()))


def split_query(query: str) -> tuple[Cypher, Cypher]:
    """Return the query's choice of language, which has to stay in front, and the rest.

    >>> split_query("CYPHER 25 RETURN 1;")
    ('CYPHER 25', ' RETURN 1')
    """
    query = query.strip().rstrip(";")
    language = re.match(r"CYPHER\s+\d+\b", query, re.IGNORECASE)
    end = language.end() if language else 0
    return Cypher(query[:end]), Cypher(query[end:])


def check_query(database: Database, projection: Projection) -> list[str]:
    """Return the columns of the user's query if they are right and it only reads."""
    query = "".join(split_query(projection.query or ""))
    try:
        only_reads, columns = database.explain(Cypher(query), **projection.parameters)
    except StatementError as error:
        raise ConfigurationError(f"The query is not valid: {error}") from error
    if not only_reads:
        raise ConfigurationError("The query would change the database. It may only read.")
    usage = "Return nodes AS source and AS target, and if you like a number AS weight."
    if not {"source", "target"} <= set(columns):
        raise ConfigurationError(f"The query returns {', '.join(columns) or 'nothing'}. {usage}")
    for column in set(columns) - {"source", "target", "weight"}:
        hint = suggest(column, ["weight"]) if "weight" not in columns else "Remove it."
        raise ConfigurationError(f"The query's column {column!r} has no use. {hint} {usage}")
    return columns


def pattern_slots(projection: Projection, pattern: Pattern) -> dict[str, Cypher]:
    hops = range(len(pattern.types)) if projection.weight else ()
    slots = _weight_slots([f"hop{hop}.{quote(projection.weight or '')}" for hop in hops])
    return slots | {"pattern": pattern.to_cypher(avoid_hubs=projection.max_degree is not None)}


def query_slots(database: Database, projection: Projection) -> dict[str, Cypher]:
    weights = ["weight"] if "weight" in check_query(database, projection) else []
    language, query = split_query(projection.query or "")
    return _weight_slots(weights) | {"language": language, "query": query}


def _weight_slots(expressions: list[str]) -> dict[str, Cypher]:
    # collect drops nulls, which would shift the list, so an empty list stands for one.
    values = [f"coalesce({expression}, [])" for expression in expressions]
    # A bare [] would be a grouping key, and then no edges would give no row, as too many do.
    lists = ", ".join(f"collect({value})" for value in values)
    return {
        "weights": Cypher(", ".join(values)),
        "weight_lists": Cypher(f"[{lists}]" if values else "[[count(*)]][..0]"),
    }
