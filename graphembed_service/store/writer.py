"""Sets and removes the target property, each node checked under its lock."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.keys import as_keys
from graphembed_service.store.batches import write_in_batches
from graphembed_service.store.database import Database, Transaction
from graphembed_service.store.ledger import NO_VALUE, Mark, Target
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.statements import Cypher, quote, statement

_NUMBERS_PER_BATCH = 256_000


@dataclass(frozen=True)
class Writer:
    database: Database
    target: Target
    may_replace: Callable[[str, Mark], bool]
    """Given a node's id and the mark of its present value."""
    context: Context

    def write(self, nodes: NodeTable, values: Floats | Integers, rows: Integers) -> Counter[str]:
        """Count the rows as done, foreign or vanished."""
        store = statement(
            "write/set_floats" if values.dtype == np.float32 else "write/set_values",
            property=quote(self.target.property),
        )
        same_node = {each.label: each.has_key("n", "$keys[position]") for each in self.target.nodes}

        def write_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
            condition = same_node[nodes.labels[batch[0]]]
            found = self._lock(transaction, condition, nodes.ids[batch], nodes.keys[batch])
            free = batch[[at for at, ours in found.items() if ours is not False]]
            # As an array: the driver would inspect each number of a list, in Python.
            arrays = {"ids": nodes.ids[free], "values": values[free]}
            transaction.run(store, arrays, property=self.target.property).consume()
            return Counter(
                done=len(free), foreign=len(found) - len(free), vanished=len(batch) - len(found)
            )

        by_label = [rows[nodes.labels[rows] == label] for label in same_node]
        most = _NUMBERS_PER_BATCH // np.size(values[0])
        return write_in_batches(self.database, write_batch, by_label, self.context, most)

    def remove(self, nodes: Iterable[str]) -> int:
        ids = as_keys(nodes)
        removal = statement("write/remove", property=quote(self.target.property))

        def remove_batch(transaction: Transaction, batch: Integers) -> Counter[str]:
            found = self._lock(transaction, Cypher("true"), ids[batch], None)
            ours = batch[[at for at, ours in found.items() if ours]]
            transaction.run(removal, ids=ids[ours]).consume()
            return Counter(done=len(ours))

        everything = [np.arange(len(ids))]
        return write_in_batches(self.database, remove_batch, everything, self.context)["done"]

    def _lock(
        self, transaction: Transaction, condition: Cypher, ids: Keys, keys: Keys | None
    ) -> dict[int, bool | None]:
        """Return, by position, whether each node's value may be replaced; None if it has none."""
        lock = statement("write/lock", condition=condition, mark=self.target.mark())
        ((found, marks),) = transaction.run(
            lock, ids=ids, keys=None if keys is None else keys.tolist()
        )
        return {
            at: None if mark == NO_VALUE else self.may_replace(ids[at], mark)
            for at, mark in zip(found, marks, strict=True)
        }
