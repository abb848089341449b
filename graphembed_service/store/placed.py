"""Writes the values of new nodes between runs, and keeps the ledger's pages on them.

It takes no lease. Each transaction checks instead that no run is going, and that nobody has
written since this process last looked.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Learnt
from graphembed_service.core.context import Context
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.store.database import Database, Transaction
from graphembed_service.store.formats import check_format
from graphembed_service.store.ledger import Mark, Target, marks_of, pack_page, unpack_page
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.projection import Projection
from graphembed_service.store.statements import statement
from graphembed_service.store.surroundings import census_slot
from graphembed_service.store.writer import Writer

_NODES_PER_PAGE = 1000
_TIMEOUT_SECONDS = 3


class OvertakenError(GraphEmbedError):
    """A run or another replica came first."""


@dataclass(frozen=True)
class Poll:
    job: dict[str, Any]
    record: dict[str, Any]
    census: list[int]


class Entry(NamedTuple):
    mark: float
    earlier: float
    """The mark that the node had, and still has if the write failed."""
    piece: int
    edges: int
    """The print of its edges when it was placed."""


@dataclass(frozen=True)
class Batch:
    """New values for one target."""

    nodes: NodeTable
    values: Floats | Integers
    pieces: Integers
    held: Mapping[str, Mark]
    prints: Mapping[str, int]


def poll(database: Database, target: Target, projection: Projection) -> Poll | None:
    query = statement("place/poll", counts=census_slot(projection))
    for job, record, census in database.read(query, **target.identity()):
        check_format(record, target.job)
        return Poll(job, record, census)
    return None


def write_model(database: Database, target: Target, run: str, learnt: Mapping[str, Any]) -> None:
    np.savez(arrays := io.BytesIO(), **learnt)
    query = statement("records/write_model")
    database.write(query, **target.identity(), run=run, arrays=arrays.getvalue())


def read_model(database: Database, target: Target, run: str) -> Learnt:
    for (arrays,) in database.read(statement("records/read_model"), **target.identity(), run=run):
        with np.load(io.BytesIO(arrays), allow_pickle=False) as saved:
            return dict(saved)
    return {}


class PlacedNodes:
    """The nodes that have been placed since a run, as of one `version`."""

    def __init__(self, database: Database, targets: list[Target], record: dict[str, Any]) -> None:
        self._database, self._targets = database.fenced(None, _TIMEOUT_SECONDS), targets
        self.run: str = record["run"]
        self.version: str = record["placements"] or ""
        self.entries = [self._read(target) for target in targets]
        """For each target, by element id and in the order of their first placing."""

    def owns(self, target: int, node: str, mark: Mark) -> bool:
        return mark in self.entries[target].get(node, ())[:2]

    def write(self, batches: list[Batch], **record: Any) -> None:
        """List the values, one batch for each target, and then write them.

        After an error this object is out of date, and its `version` says so.
        """
        before, version = self.version, str(uuid4())
        self.version = "unknown"
        pages = [page for at, batch in enumerate(batches) for page in self._list(at, batch)]

        def claim(transaction: Transaction) -> None:
            # The new version passes too, because a transaction that committed may be retried.
            self._fence(transaction, [before, version], placements=version, **record)
            for page in pages:
                transaction.run(statement("records/add_ledger_page"), page).consume()

        self._database.transact(claim, writes=True)
        fenced = self._database.fenced(lambda tx: self._fence(tx, [version]), _TIMEOUT_SECONDS)
        for at, batch in enumerate(batches):
            if len(batch.values):
                writer = Writer(fenced, self._targets[at], partial(self.owns, at), Context())
                writer.write(batch.nodes, batch.values, np.arange(len(batch.values)))
        self.version = version

    def _fence(self, transaction: Transaction, versions: list[str], **values: Any) -> None:
        query = statement("place/fence", lock=statement("runs/lock_job"))
        state = {"run": self.run, "versions": versions, "values": values}
        if not list(transaction.run(query, self._targets[0].identity() | state)):
            raise OvertakenError("A run or another replica is writing. Try again after it.")

    def _list(self, at: int, batch: Batch) -> list[dict[str, Any]]:
        """Enter the batch, and return the pages that have changed."""
        entries = self.entries[at]
        for node, mark, piece in zip(
            batch.nodes.ids, marks_of(batch.values).tolist(), batch.pieces.tolist(), strict=True
        ):
            held = batch.held[node]
            earlier = float(held) if self.owns(at, node, held) else mark
            entries[node] = Entry(mark, earlier, piece, batch.prints[node])
        changed, rest, pages = set(batch.nodes.ids), iter(entries), []
        for number in range(-(-len(entries) // _NODES_PER_PAGE)):
            if not changed.isdisjoint(ids := list(islice(rest, _NODES_PER_PAGE))):
                marks, earlier_marks, pieces, prints = zip(
                    *map(entries.__getitem__, ids), strict=True
                )
                values = pack_page(ids * 2, marks + earlier_marks, pieces * 2)
                values["prints"] = np.array(prints, "<i8").tobytes()
                place = {"run": self.run, "number": -1 - number, "values": values}
                pages.append(self._targets[at].identity() | place)
        return pages

    def _read(self, target: Target) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        query = statement("place/read_pages")
        for *page, pieces, prints in self._database.read(query, **target.identity(), run=self.run):
            ids, marks = unpack_page(*page)
            # A page lists its nodes twice: with their marks, and then with their earlier ones.
            count = len(ids) // 2
            numbers = (np.frombuffer(column, "<i8", count) for column in (pieces, prints))
            columns = [column.tolist() for column in (*marks.reshape(2, count), *numbers)]
            listed = zip(ids[:count], *columns, strict=True)
            entries.update((node, Entry(*values)) for node, *values in listed)
        return entries
