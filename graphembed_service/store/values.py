"""Pulls a property of nodes that are already known: numbers, or the group that a node is in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.errors import ConfigurationError, DataError, suggest
from graphembed_service.core.keys import describe_node
from graphembed_service.store.database import Database, concurrently
from graphembed_service.store.nodes import NodeTable, known_properties
from graphembed_service.store.statements import quote, statement

# At 4,096 numbers each, still only 16 MB.
_NODES_PER_CHUNK = 500
_SHORT_LIST = 32


def pull_values(database: Database, nodes: NodeTable, name: str) -> Iterator[tuple[int, Any]]:
    """Yield the row and value of each node that has the property."""
    query = statement("pull/values", property=quote(name))

    def read(start: int) -> tuple[Integers, list[Any]]:
        ((found, values),) = database.read(query, ids=nodes.ids[start : start + _NODES_PER_CHUNK])
        return np.array(found, np.int64) + start, values

    any_found = False
    for rows, values in concurrently(read, range(0, len(nodes.ids), _NODES_PER_CHUNK)):
        for row, value in zip(rows.tolist(), values, strict=True):
            if value != []:
                any_found = True
                yield row, value
    if not any_found:
        known = {each for label in set(nodes.labels) for each in known_properties(database, label)}
        raise ConfigurationError(
            f"None of the job's nodes has the property {name!r}. {suggest(name, known)}"
        )


def pull_numbers(database: Database, nodes: NodeTable, name: str) -> Floats:
    """Return a row for each node from a number or a list of numbers; NaN where it has none."""
    table = None
    for row, value in pull_values(database, nodes, name):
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
