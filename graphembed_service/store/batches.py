"""Cuts a large write into transactions that hold their locks only briefly."""

from collections import Counter
from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

from graphembed_service.core.arrays import Integers, slices
from graphembed_service.core.context import Context
from graphembed_service.store.database import (
    Database,
    TimedOutError,
    TooLargeError,
    Transaction,
    concurrently,
)

type Work = Callable[[Transaction, Integers], Counter[str]]

MOST_ROWS, FIRST_ROWS, FEWEST_ROWS = 2000, 500, 50
_AIM_SECONDS = 0.4
# A batch that waits for someone's lock holds up everyone who wants one of its own. So it gives
# up early and comes back in parts, until one row waits alone.
_PATIENCE_SECONDS = 1


def write_in_batches(
    database: Database, work: Work, groups: Sequence[Integers], context: Context, most: int = 0
) -> Counter[str]:
    """Sum `work` over batches of rows. A batch has rows of one group, and at most `most`."""
    most = min(most or MOST_ROWS, MOST_ROWS)
    size = min(FIRST_ROWS, most)

    def attempt(batch: Integers) -> Counter[str]:
        nonlocal size
        if len(batch) > size:
            return in_parts(batch, -(-len(batch) // size))
        started = perf_counter()
        try:
            timeout = _PATIENCE_SECONDS if len(batch) > 1 else None
            counts = database.transact(lambda tx: work(tx, batch), writes=True, timeout=timeout)
        except TooLargeError, TimedOutError:
            if len(batch) == 1:
                raise
            return in_parts(batch, min(8, len(batch)))
        size = max(FEWEST_ROWS, int(len(batch) * _AIM_SECONDS / (perf_counter() - started)))
        return counts

    def in_parts(batch: Integers, parts: int) -> Counter[str]:
        return sum(map(attempt, np.array_split(batch, parts)), Counter())

    batches = [rows[run] for rows in groups for run in slices(len(rows), most)]
    total: Counter[str] = Counter()
    for done, counts in enumerate(concurrently(attempt, batches), 1):
        total += counts
        context.progress(done, len(batches))
    return total
