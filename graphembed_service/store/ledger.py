"""What a job owns, kept in the database beside its values.

The ledger lists a mark for each value that the job wrote. A value is the job's own exactly if
its mark is listed, so the user's nodes need no property of ours but the value.
"""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphembed_service.core.arrays import Floats, Integers, Keys, slices
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.store.database import Database
from graphembed_service.store.formats import FORMAT, check_format
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.statements import Cypher, any_label, quote, statement

type Mark = float | str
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


def checksum_of(values: Floats | Integers) -> list[int]:
    """Return what `read_checksum` gives once exactly these values are stored."""
    ends = marks_of(values) if values.ndim == 1 else values[:, 0].astype(np.float64) + values[:, -1]
    return [len(values), int(np.fmod(1e9 * ends, 1_000_000_007).astype(np.int64).sum())]


def read_checksum(database: Database, target: Target) -> list[int]:
    slots = {"labels": any_label(target.labels()), "property": quote(target.property)}
    return list(database.read(statement("records/checksum", **slots))[0])


def read_record(database: Database, target: Target) -> dict[str, Any]:
    return read_records(database, target).get(target.job, {})


def read_records(database: Database, target: Target) -> dict[str, dict[str, Any]]:
    """Return the record of each job that writes the target's property, by job."""
    rows = database.read(statement("records/read"), property=target.property)
    records = {record["job"]: record for (record,) in rows if "job" in record}
    check_format(records.get(target.job, {}), target.job)
    return records


def read_outputs(database: Database, job: str) -> list[dict[str, Any]]:
    """Return the record of each property that the job writes or once wrote."""
    rows = database.read(statement("records/read_job"), job=job)
    return [record for (record,) in rows if "property" in record]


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
        ledger.add(*unpack_page(ids, marks))
    return ledger


def read_pieces(database: Database, target: Target, *, placed: bool) -> pd.Series[int]:
    """Return the piece that each listed vector lies in, by mark."""
    rows = database.read(statement("records/read_pieces"), **target.identity(), placed=placed)
    runs = sorted({run for run, _, _ in rows})
    marks = np.frombuffer(b"".join(row[1] for row in rows), "<f8")
    # After a write that was cut, two runs are listed, and each has numbered the pieces its own way.
    pieces = [np.frombuffer(page, "<i8") * len(runs) + runs.index(run) for run, _, page in rows]
    found = pd.Series(np.concatenate([np.empty(0, np.int64), *pieces]), marks)
    return found[~found.index.duplicated()]


def extend_ledger(
    database: Database, target: Target, run: str, ids: Keys, marks: Floats, pieces: Integers
) -> None:
    query = statement("records/add_ledger_page")
    for number, page in enumerate(slices(len(ids), _MARKS_PER_PAGE)):
        values = pack_page(ids[page], marks[page], pieces[page])
        database.write(query, **target.identity(), run=run, number=number, values=values)


def pack_page(ids: Iterable[str], marks: ArrayLike, pieces: ArrayLike) -> dict[str, bytes]:
    return {
        "ids": zlib.compress("\n".join(ids).encode(), level=1),
        "marks": np.asarray(marks, "<f8").tobytes(),
        "pieces": np.asarray(pieces, "<i8").tobytes(),
    }


def unpack_page(ids: bytes, marks: bytes) -> tuple[list[str], Floats]:
    return zlib.decompress(ids).decode().split("\n"), np.frombuffer(marks, "<f8")


def prune_ledger(database: Database, job: str, name: str, keep: str) -> None:
    database.write(statement("records/prune_ledger"), job=job, property=name, run=keep)
