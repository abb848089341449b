"""Finds the node that a typed key names."""

import json
from contextlib import suppress
from itertools import product
from typing import Any

from graphembed_service.core.errors import ConfigurationError, DataError, suggest
from graphembed_service.core.keys import describe_node
from graphembed_service.store.database import Database
from graphembed_service.store.ledger import Target
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.search import Node, find_nodes, some_key


def with_label(target: Target, label: str | None) -> list[NodeSet]:
    by_label = {nodes.label: nodes for nodes in target.nodes}
    if label is not None and label not in by_label:
        raise ConfigurationError(f"The job has no label {label!r}. {suggest(label, by_label)}")
    return [nodes for nodes in by_label.values() if label in {None, nodes.label}]


def find_node(
    database: Database,
    target: Target,
    key: Any,
    label: str | None,
    option: str = "--label",
    unless: str | None = None,
) -> Node:
    """Return the one node that the key names, preferring one without the label `unless`."""
    sets = with_label(target, label)
    found = [
        node
        for nodes in sets
        for node in find_nodes(database, target, nodes, readings(key, len(nodes.key)))
    ]
    if not found:
        places = " or ".join(f"{nodes.label}.{','.join(nodes.key)}" for nodes in sets)
        examples = [each for nodes in sets for each in some_key(database, nodes)]
        hint = f"Keys look like {' or '.join(map(repr, examples))}." if examples else "Load some."
        raise DataError(f"No node has {key!r} as its {places}. {hint}")
    embedded = [node for node in found if node.has_value]
    if not embedded:
        raise DataError(
            f"{describe_node(found[0].key, found[0].nodes.label)} has no {target.property}: it is "
            "newer than the last run, or had no edge in it. Run the job again once it has one."
        )
    embedded = [node for node in embedded if node.nodes.label != unless] or embedded
    if len({node.id for node in embedded}) > 1:
        names = " and ".join(describe_node(node.key, node.nodes.label) for node in embedded)
        one_label = len({node.nodes for node in embedded}) == 1
        remedy = f"""Write '"{key}"' for the text, or '[{key}]' for the number"""
        raise ConfigurationError(
            f"{key!r} names {names}. {remedy if one_label else f'Choose with {option}'}."
        )
    return embedded[0]


def readings(key: Any, parts: int = 1) -> list[Any]:
    """Return the values that typed text may stand for: itself, a number, or JSON.

    >>> readings("7", 1), readings("007", 1), readings("[7]", 1)
    (['7', 7], ['007'], ['[7]', [7], 7])
    >>> readings("ann,7", 2)
    [['ann', '7'], ['ann', 7]]
    """
    if not isinstance(key, str):
        return [key]
    values: list[Any] = [key] if parts == 1 else []
    with suppress(ValueError):
        # Neo4j's integers have 64 bits; a longer run of digits can only be text.
        value = json.loads(
            key, parse_int=lambda digits: int(digits) if int(digits).bit_length() < 64 else digits
        )
        values += [value, *value] if isinstance(value, list) and len(value) == 1 else [value]
    if parts > 1 and len(pieces := key.split(",")) == parts:
        values += map(list, product(*(readings(piece.strip(), 1) for piece in pieces)))
    return values
