"""Waits for the transactions that may have read values which are now gone."""

import time

from graphembed_service.core.context import Context
from graphembed_service.core.errors import enumerate_some
from graphembed_service.store.database import Database
from graphembed_service.store.statements import statement

# The nodes have no values meanwhile, so a transaction that never ends must not hold the run.
PATIENCE_SECONDS = 30


def outwait_readers(database: Database, context: Context) -> None:
    """Neo4j's reads are no snapshot: one statement may see what is removed and what follows it."""
    ((_, name),) = database.read(statement("schema/identity"))

    def open_now() -> set[str]:
        rows = database.read(statement("write/open_transactions"), database=name)
        return {transaction for (transaction,) in rows}

    earlier, deadline = open_now(), time.monotonic() + PATIENCE_SECONDS
    while earlier := earlier & open_now():
        if time.monotonic() > deadline:
            context.note(
                f"Still open after {PATIENCE_SECONDS} s: {enumerate_some(sorted(earlier))}. Such a "
                "transaction may see both old and new values; SHOW TRANSACTIONS says whose it is."
            )
            return
        context.progress(0)
        time.sleep(0.05)
