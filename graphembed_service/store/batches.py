"""Changes the target property in small transactions, each node checked under its lock."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.errors import DatabaseError
from graphembed_service.store.database import Database, TooLargeError, Transaction, concurrently
from graphembed_service.store.ledger import NO_VALUE, Target
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.statements import Cypher, quote, statement

NODES_PER_BATCH = 2000
NUMBERS_PER_BATCH = 256_000


@dataclass(frozen=True)
class Batches:
    """One run's writes. Each method counts its nodes as done, foreign or vanished."""

    database: Database
    target: Target
    run: str
    may_replace: Callable[[float | str], bool]
    """Given the mark of a node's present value."""
    context: Context

    def write(self, nodes: NodeTable, vectors: Floats, rows: Integers) -> Counter[str]:
        store = statement(
            "write/set_floats" if vectors.dtype == np.float32 else "write/set_doubles",
            property=quote(self.target.property),
        )
        same_node = {
            each.label: Cypher(f"n:{quote(each.label)} AND {each.key_of('n')} = $keys[position]")
            for each in self.target.nodes
        }

        def write_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
            condition = same_node[nodes.labels[batch[0]]]
            found, marks = self._lock(transaction, condition, nodes.ids[batch], nodes.keys[batch])
            free = batch[found[[mark == NO_VALUE or self.may_replace(mark) for mark in marks]]]
            # As an array: the driver would inspect each number of a list, in Python.
            values = {"ids": nodes.ids[free], "vectors": vectors[free]}
            transaction.run(store, values, property=self.target.property).consume()
            return Counter(
                done=len(free), foreign=len(found) - len(free), vanished=len(batch) - len(found)
            )

        size = min(NODES_PER_BATCH, max(1, NUMBERS_PER_BATCH // vectors.shape[1]))
        by_label = [rows[nodes.labels[rows] == label] for label in same_node]
        return self._run(write_batch, [batch for part in by_label for batch in _split(part, size)])

    def remove(self, ids: Keys) -> Counter[str]:
        def remove_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
            found, marks = self._lock(transaction, Cypher("true"), ids[batch], None)
            ours = batch[found[[mark != NO_VALUE and self.may_replace(mark) for mark in marks]]]
            removal = statement("write/remove", property=quote(self.target.property))
            transaction.run(removal, ids=ids[ours]).consume()
            return Counter(done=len(ours))

        return self._run(remove_batch, _split(np.arange(len(ids)), NODES_PER_BATCH))

    def check_turn(self, transaction: Transaction) -> None:
        """Give way to a later run of the same job, whose vectors must not be mixed with ours."""
        runs = transaction.run(statement("records/latest_run"), self.target.identity()).value()
        if set(runs) != {self.run}:
            raise DatabaseError(
                f"Another run of {self.target.job!r} began writing, so this one stopped. "
                "Run one at a time."
            )

    def _lock(
        self, transaction: Transaction, condition: Cypher, ids: Keys, keys: Keys | None
    ) -> tuple[Integers, list[float | str]]:
        lock = statement("write/lock", condition=condition, mark=self.target.mark())
        ((found, marks),) = transaction.run(
            lock, ids=ids, keys=None if keys is None else keys.tolist()
        )
        self.check_turn(transaction)
        return np.array(found, np.int64), marks

    def _run(
        self, work: Callable[[Transaction, Integers], Counter[str]], batches: list[Integers]
    ) -> Counter[str]:
        def attempt(batch: Integers) -> Counter[str]:
            try:
                return self.database.transact(lambda tx: work(tx, batch), writes=True)
            except TooLargeError:
                if len(batch) == 1:
                    raise
                return sum(map(attempt, np.array_split(batch, 2)), Counter())

        total: Counter[str] = Counter()
        for done, counts in enumerate(concurrently(attempt, batches), 1):
            total += counts
            self.context.progress(done, len(batches))
        return total


def _split(rows: Integers, size: int) -> list[Integers]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
