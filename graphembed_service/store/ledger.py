"""What a job owns, kept in the database beside its values.

The ledger lists a mark for each value that the job wrote. A value is the job's own exactly if
its mark is listed, so the user's nodes need no property of ours but the value.
"""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.store.database import Database
from graphembed_service.store.formats import FORMAT, check_format
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.statements import Cypher, quote, statement

Mark = float | str
NO_VALUE = "none"
"""The mark of a node without the property."""
CLUSTER_SPACE = "clusters"
"""Ids keep their meaning whatever the method, so all clusterings share this space."""

_MARKS_PER_PAGE = 100_000


@dataclass(frozen=True)
class Target:
    """A property that a job writes, and the nodes that it writes it to."""

    job: str
    property: str
    nodes: tuple[NodeSet, ...]

    def labels(self) -> list[str]:
        return [nodes.label for nodes in self.nodes]

    def identity(self) -> dict[str, str]:
        return {"job": self.job, "property": self.property}

    def mark(self) -> Cypher:
        return statement("write/mark", property=quote(self.property))


@dataclass(frozen=True)
class Ledger:
    holds_clusters: bool
    ids: set[str] = field(default_factory=set)
    """The nodes written to, so that one that has since lost its label is still found."""
    _marks: set[float] = field(default_factory=set)
    _pairs: set[tuple[str, float]] = field(default_factory=set)

    def add(self, ids: Collection[str], marks: Floats) -> None:
        self.ids.update(ids)
        self._marks.update(marks.tolist())
        if self.holds_clusters:
            self._pairs.update(zip(ids, marks.tolist(), strict=True))

    def owns(self, node: str, mark: Mark) -> bool:
        # A user may move a node to another of our clusters, so there the node has to match too,
        # unless a restore from a dump has changed its id.
        if self.holds_clusters and node in self.ids:
            return (node, mark) in self._pairs
        return mark in self._marks


def marks_of(values: Floats | Integers) -> Floats:
    """Return what cypher/write/mark.cypher gives for each vector or id once it is stored."""
    if values.ndim == 1:
        return values + 0.000731

    def horner(rows: slice) -> Floats:
        marks = np.zeros(rows.stop - rows.start)
        for column in values[rows].T:
            marks *= 1.000731
            marks += column
        return marks

    return map_rows(horner, np.empty(len(values)))


def read_records(database: Database, target: Target) -> dict[str, dict[str, Any]]:
    """Return the record of each job that writes the target's property, by job."""
    rows = database.read(statement("records/read"), property=target.property)
    records = {record["job"]: record for (record,) in rows}
    check_format(records.get(target.job, {}), target.job)
    return records


def read_outputs(database: Database, job: str) -> list[dict[str, Any]]:
    """Return the record of each property that the job writes or once wrote."""
    return [record for (record,) in database.read(statement("records/read_job"), job=job)]


def update_record(database: Database, target: Target, **values: Any) -> None:
    database.write(
        statement("records/update"), **target.identity(), values={"format": FORMAT, **values}
    )


def forget_record(database: Database, job: str, name: str) -> None:
    prune_ledger(database, job, name, keep="")
    database.write(statement("records/delete"), job=job, property=name)


def read_ledger(database: Database, target: Target, record: dict[str, Any]) -> Ledger:
    ledger = Ledger(holds_clusters=record.get("space") == CLUSTER_SPACE)
    for ids, marks in database.read(statement("records/read_ledger"), **target.identity()):
        ledger.add(zlib.decompress(ids).decode().split("\n"), np.frombuffer(marks, "<f8"))
    return ledger


def extend_ledger(database: Database, target: Target, run: str, ids: Keys, marks: Floats) -> None:
    for number, start in enumerate(range(0, len(ids), _MARKS_PER_PAGE)):
        page = slice(start, start + _MARKS_PER_PAGE)
        database.write(
            statement("records/add_ledger_page"),
            **target.identity(),
            run=run,
            number=number,
            ids=zlib.compress("\n".join(ids[page]).encode(), level=1),
            marks=marks[page].astype("<f8").tobytes(),
        )


def prune_ledger(database: Database, job: str, name: str, keep: str) -> None:
    database.write(statement("records/prune_ledger"), job=job, property=name, run=keep)
