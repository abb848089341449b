"""Which part of the database a job reads."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from graphembed_service.store.statements import Cypher, quote


@dataclass(frozen=True)
class NodeSet:
    """The nodes of one label, and the properties that tell them apart."""

    label: str
    key: tuple[str, ...]
    where: str | None = None
    """The user's Cypher condition on `n`."""

    def key_of(self, variable: str) -> Cypher:
        """Return the expression for a node's key: a value, or a list if it is composite."""
        parts = [f"{variable}.{quote(name)}" for name in self.key]
        return Cypher(parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]")

    def has_key(self, variable: str, value: str) -> Cypher:
        """Return the condition that a node is the one of this label with the given key."""
        return Cypher(f"{variable}:{quote(self.label)} AND {self.key_of(variable)} = {value}")

    def slots(self, name: str) -> dict[str, Cypher]:
        """Return what a statement needs to find a node `n` and read one of its properties."""
        slots = {"label": quote(self.label), "key": self.key_of("n"), "property": quote(name)}
        return slots | {"has_key": has_all(self.key)}

    @property
    def condition(self) -> Cypher:
        # The line break ends a comment that the condition may close with.
        return Cypher(f"({self.where}\n)" if self.where else "true")


_NAME = r"`(?:[^`]|``)+`|\w+"
_NODE = re.compile(rf"\s*\(\s*\w*\s*(?::\s*({_NAME})\s*)?\)\s*")
_HOP = re.compile(rf"(<?)-\s*\[\s*\w*\s*:\s*({_NAME})\s*\]\s*-(>?)")


@dataclass(frozen=True)
class Pattern:
    """A relationship type, or a path that becomes one edge between its ends."""

    labels: tuple[str | None, ...]
    types: tuple[str, ...]
    directions: tuple[int, ...]
    """For each hop: 1 along the path, -1 against it, 0 for either."""
    factor: float = 1.0

    @classmethod
    def parse(cls, text: str, factor: float = 1.0) -> Self:
        """Read a path if the text starts as one, and otherwise take it as a type's name.

        >>> print(Pattern.parse("(:User)-[:PLACED]->(o)<-[:`PART OF`]-(:Item)").to_cypher())
        (source:`User`)-[hop0:`PLACED`]->(inner1)<-[hop1:`PART OF`]-(target:`Item`)
        """
        if not text.lstrip().startswith("("):
            return cls((None, None), (text,), (1,), factor)
        labels: list[str | None] = []
        types: list[str] = []
        directions: list[int] = []
        position = 0
        while node := _NODE.match(text, position):
            labels.append(_unquote(node[1]) if node[1] else None)
            if node.end() == len(text) and types:
                return cls(tuple(labels), tuple(types), tuple(directions), factor)
            if not (hop := _HOP.match(text, node.end())):
                break
            types.append(_unquote(hop[2]))
            directions.append(len(hop[3]) - len(hop[1]))
            position = hop.end()
        raise ValueError(
            f"{text!r} is not a path of the form (:A)-[:TYPE]->(:B), with one type to a hop and "
            "no properties; use `query` for anything more"
        )

    @property
    def is_symmetric(self) -> bool:
        """Whether it reads the same backwards, so that it matches each path from both ends."""
        return self == self.reversed()

    def reversed(self) -> Self:
        mirrored = tuple(-direction for direction in self.directions[::-1])
        return type(self)(self.labels[::-1], self.types[::-1], mirrored, self.factor)

    def __str__(self) -> str:
        """Return the text that `parse` reads."""
        nodes = [f"(:{_shortest(label)})" if label else "()" for label in self.labels]
        hops = (
            f"{'<' * (direction < 0)}-[:{_shortest(kind)}]-{'>' * (direction > 0)}{node}"
            for kind, direction, node in zip(self.types, self.directions, nodes[1:], strict=True)
        )
        return nodes[0] + "".join(hops)

    def to_cypher(self, *, avoid_hubs: bool = False) -> Cypher:
        text = f"(source{self.label_at(0)})"
        for hop, direction in enumerate(self.directions):
            left, right = "<" * (direction < 0), ">" * (direction > 0)
            text += f"{left}-[hop{hop}:{quote(self.types[hop])}]-{right}"
            name = "target" if hop == len(self.types) - 1 else f"inner{hop + 1}"
            guarded = avoid_hubs and name != "target"
            guard = f" WHERE {self.degree_at(hop + 1, name)} <= $_max_degree" if guarded else ""
            text += f"({name}{self.label_at(hop + 1)}{guard})"
        return Cypher(text)

    def label_at(self, position: int) -> Cypher:
        label = self.labels[position]
        return Cypher(f":{quote(label)}" if label else "")

    def degree_at(self, position: int, variable: str) -> Cypher:
        """Count an inner node's relationships of the types on either side of it."""
        types = dict.fromkeys(self.types[position - 1 : position + 1])
        return Cypher(" + ".join(f"COUNT {{ ({variable})-[:{quote(name)}]-() }}" for name in types))


@dataclass(frozen=True)
class Projection:
    """Nodes, and either patterns or the user's own query for the edges between them."""

    nodes: tuple[NodeSet, ...]
    patterns: tuple[Pattern, ...] = ()
    query: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    weight: str | None = None
    directed: bool = False
    max_degree: int | None = None

    def factor_of(self, pattern: Pattern) -> float:
        # Undirected, the two readings of a symmetric path are one edge.
        return pattern.factor / (2 if pattern.is_symmetric and not self.directed else 1)


def has_all(names: Iterable[str]) -> Cypher:
    """Return the condition that `n` has these properties."""
    return Cypher(" AND ".join(f"n.{quote(name)} IS NOT NULL" for name in names))


def _shortest(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else f"`{name.replace('`', '``')}`"


def _unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name
