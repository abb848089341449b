"""Reads one value from every node of a label, in bounded pages, with or without an index."""

from collections.abc import Mapping
from typing import Any

from graphembed_service.store.database import Database, TooLargeError, Transaction
from graphembed_service.store.statements import Cypher, quote, statement

NODES_PER_PAGE = 100_000


def scan_label(
    database: Database, label: str, condition: Cypher, value: Cypher, parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Return `value` by element id for each node `n` that meets the condition; [] for a null."""
    slots = {"label": quote(label), "condition": condition, "value": value}
    try:
        if (found := _read_pages(database, slots, parameters)) is not None:
            return found
    except TooLargeError:
        pass

    def stream(transaction: Transaction) -> dict[str, Any]:
        rows = transaction.run(statement("pull/nodes_streamed", **slots), dict(parameters))
        return {row[0]: row[1] for row in rows}

    return database.transact(stream, writes=False)


def _read_pages(
    database: Database, slots: dict[str, Cypher], parameters: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Return None unless the pages are known to have covered every node."""
    # Pages are no snapshot: a delete moves later nodes forward. So they overlap.
    stride = NODES_PER_PAGE - max(1, NODES_PER_PAGE // 100)
    found: dict[str, Any] = {}
    skip = 0
    while True:
        ((ids, values),) = database.read(
            statement("pull/nodes", **slots), **parameters, _skip=skip, _most=NODES_PER_PAGE
        )
        expected = len(found) + len(ids)
        found.update(zip(ids, values, strict=True))
        if skip and len(found) == expected:
            return None
        if len(ids) < NODES_PER_PAGE:
            break
        skip += stride
    if not skip:
        return found
    ((count,),) = database.read(statement("pull/count_nodes", **slots), **parameters)
    return found if len(found) >= count else None
