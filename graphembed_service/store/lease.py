"""The right to write a job's values, which one run holds at a time.

Only the server's clock is used, so replicas need not agree on the time.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from uuid import uuid4

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError, GraphEmbedError
from graphembed_service.store.database import Transaction
from graphembed_service.store.runs import Runs
from graphembed_service.store.statements import statement

# The server looks for transactions past their timeout this often.
_TIMEOUT_LAG = 2


class LeaseLostError(GraphEmbedError):
    """The run must stop: it was cancelled, or another may be writing."""


def lease_seconds() -> float:
    """How long a lease outlives its holder. Half of it is the timeout of each write."""
    text = os.environ.get("GRAPHEMBED_LEASE_SECONDS", "40")
    if not text.isdecimal() or int(text) < 10:
        raise ConfigurationError(f"GRAPHEMBED_LEASE_SECONDS is {text!r}. Give 10 or more.")
    return int(text)


def process_name(pid: int | None) -> str:
    """Name a process of this machine, as a lease's `host` does."""
    return f"{socket.gethostname()}:{pid}"


class Lease:
    def __init__(self, runs: Runs, run: str, seconds: float | None = None) -> None:
        self.run, self._runs, self.seconds = run, runs, seconds or lease_seconds()
        self.database = runs.database.fenced(self._check, timeout=self.seconds / 2)
        """Its writes commit only while this run holds the lease."""
        self._stop: LeaseLostError | None = None

    def acquire(self, trigger: str | None) -> bool:
        """Start the queued run, or with a trigger a new one. False if the job is busy."""
        values = {"run": self.run, "trigger": trigger, "seconds": self.seconds}
        taker = {"claim": uuid4().hex, "host": process_name(os.getpid())}
        return bool(self._runs.change("acquire", **values, **taker))

    def renew(self, phase: str) -> None:
        self._judge(self._runs.change("renew", run=self.run, phase=phase, seconds=self.seconds))

    @contextmanager
    def kept(self, context: Context) -> Iterator[None]:
        """Renew in the background, and once that is refused stop the work at its next progress."""
        listener, ended = context.listener, Event()

        def listen(phase: str, done: float, total: float | None) -> None:
            if self._stop:
                raise self._stop
            if listener:
                listener(phase, done, total)

        def beat() -> None:
            while not ended.wait(self.seconds / 16):
                # A server that is away may come back in time, and each write checks anyway.
                with suppress(DatabaseError, LeaseLostError):
                    self.renew(context.current_phase)

        context.listener = listen
        heart = Thread(target=beat, name="graphembed-lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            context.listener = listener
            ended.set()
            heart.join(timeout=1)

    def _check(self, transaction: Transaction) -> None:
        needed = self.seconds / 2 + _TIMEOUT_LAG
        query = statement("runs/check_lease")
        self._judge(list(transaction.run(query, job=self._runs.job, run=self.run, seconds=needed)))

    def _judge(self, rows: list[tuple[bool]]) -> None:
        if not rows or rows[0][0]:
            job = self._runs.job
            self._stop = LeaseLostError(
                f"This run of {job!r} was cancelled."
                if rows
                else f"This run of {job!r} stalled and lost its lease, so it stopped. Run it again."
            )
            raise self._stop
