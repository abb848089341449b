"""What a job owns, kept in the database beside the vectors.

The ledger lists a mark for each vector that the job wrote. A value is the job's own exactly if
its mark is listed, so the user's nodes need no property of ours but the vector.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Keys
from graphembed_service.core.errors import DatabaseError
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.store.database import Database
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.statements import Cypher, quote, statement

FORMAT = 1
NO_VALUE = "none"
"""The mark of a node without the property."""

_MARKS_PER_PAGE = 100_000


@dataclass(frozen=True)
class Target:
    """The property that a job writes, and the nodes that it writes it to."""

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
    ids: set[str]
    """The nodes written to, so that one that has since lost its label is still found."""
    marks: set[float]


def marks_of(vectors: Floats) -> Floats:
    """Return what cypher/write/mark.cypher gives for each vector once it is stored."""

    def horner(rows: slice) -> Floats:
        marks = np.zeros(rows.stop - rows.start)
        for column in vectors[rows].T:
            marks *= 1.000731
            marks += column
        return marks

    return map_rows(horner, np.empty(len(vectors)))


def read_records(database: Database, target: Target) -> dict[str, dict[str, Any]]:
    """Return the record of each job that writes the target's property, by job."""
    rows = database.read(statement("records/read"), property=target.property)
    records = {record["job"]: record for (record,) in rows}
    if records.get(target.job, {}).get("format", FORMAT) > FORMAT:
        raise DatabaseError(f"A newer graphembed wrote the job {target.job!r}. Upgrade this one.")
    return records


def update_record(database: Database, target: Target, **values: Any) -> None:
    database.write(
        statement("records/update"), **target.identity(), values={"format": FORMAT, **values}
    )


def read_ledger(database: Database, target: Target) -> Ledger:
    ledger = Ledger(set(), set())
    for ids, marks in database.read(statement("records/read_ledger"), **target.identity()):
        ledger.ids.update(zlib.decompress(ids).decode().split("\n"))
        ledger.marks.update(np.frombuffer(marks, "<f8").tolist())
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
