"""Pulls a property of nodes that are already known: numbers, or the group that a node is in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphembed_service.core.arrays import Floats, Integers, Keys, slices
from graphembed_service.core.errors import ConfigurationError, DataError, suggest
from graphembed_service.core.keys import describe_node
from graphembed_service.numerics.shards import new_block
from graphembed_service.store.database import Database, concurrently
from graphembed_service.store.nodes import NodeTable, known_properties
from graphembed_service.store.statements import Cypher, quote, statement

# At 4,096 numbers each, still only 16 MB.
_NODES_PER_CHUNK = 500
_SHORT_LIST = 32


def pull_vectors(
    database: Database, ids: Keys, name: str, length: int, dtype: DTypeLike = np.float64
) -> Floats:
    """Return a row for each node: its vector if it has one of this length, and else NaN."""
    table = new_block(len(ids), length, dtype)
    table[:] = np.nan
    query = statement("pull/vectors", property=quote(name))
    for rows, values in _in_chunks(database, query, ids, length=length):
        table[rows] = np.reshape(values, (len(rows), length))
    return table


def pull_values(
    database: Database, nodes: NodeTable, name: str, *, required: bool = True
) -> Iterator[tuple[int, Any]]:
    """Yield the row and value of each node that has the property."""
    any_found = False
    query = statement("pull/values", property=quote(name))
    for rows, values in _in_chunks(database, query, nodes.ids):
        for row, value in zip(rows.tolist(), values, strict=True):
            if value != []:
                any_found = True
                yield row, value
    if required and not any_found:
        known = {each for label in set(nodes.labels) for each in known_properties(database, label)}
        raise ConfigurationError(
            f"None of the job's nodes has the property {name!r}. {suggest(name, known)}"
        )


def pull_numbers(
    database: Database, nodes: NodeTable, name: str, width: int | None = None
) -> Floats:
    """Return a row for each node from a number or a list of numbers; NaN where it has none.

    Unless the `width` is known, some node has to have the property.
    """
    table = np.full((len(nodes.ids), width), np.nan) if width else None
    for row, value in pull_values(database, nodes, name, required=not width):
        # The elements of a stored list are all of one type.
        numbers = value if isinstance(value, list) else [value]
        if table is None:
            # A long list is an embedding; a short one may be coordinates that need every digit.
            dtype = np.float32 if len(numbers) > _SHORT_LIST else np.float64
            table = np.full((len(nodes.ids), len(numbers)), np.nan, dtype)
        if not isinstance(numbers[0], int | float) or len(numbers) != table.shape[1]:
            found = (
                f"{len(numbers)} numbers"
                if isinstance(numbers[0], int | float)
                else f"{value!r:.40}"
            )
            raise DataError(
                f"{describe_node(nodes.keys[row], nodes.labels[row])} has {found} as its {name!r}. "
                "Each node needs a number, or a list of numbers of one length: correct it."
            )
        table[row] = numbers
    assert table is not None
    return table


def _in_chunks(
    database: Database, query: Cypher, ids: Keys, **parameters: Any
) -> Iterator[tuple[Integers, list[Any]]]:
    def read(run: slice) -> tuple[Integers, list[Any]]:
        ((found, values),) = database.read(query, ids=ids[run], **parameters)
        return np.array(found, np.int64) + run.start, values

    return concurrently(read, slices(len(ids), _NODES_PER_CHUNK))
