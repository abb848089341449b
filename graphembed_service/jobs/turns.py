"""Gives one run at a time its turn to write a job's values, and records how that ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from graphembed_service.core.context import Context
from graphembed_service.core.errors import DatabaseError, GraphEmbedError
from graphembed_service.jobs.state import died_here, sign_of_life
from graphembed_service.store.database import UnreachableError
from graphembed_service.store.lease import Lease, LeaseLostError
from graphembed_service.store.runs import JobState, Outcome, Runs, Status


class BusyError(GraphEmbedError):
    """Another run holds the job's lease."""


@dataclass(frozen=True)
class Turn:
    lease: Lease
    details: dict[str, Any] = field(default_factory=dict)
    """Filled in as the run goes, for its record."""


@contextmanager
def take_turn(
    runs: Runs, context: Context, queued: str | None = None, trigger: str = "manual"
) -> Iterator[Turn]:
    """Hold the job's lease for a queued run, or else for a new one with this trigger."""
    state = runs.register()
    end_if_dead(runs, state)
    turn = Turn(Lease(runs, queued or str(uuid4())))

    def finish(status: Status, error: str | None = None) -> None:
        runs.finish(turn.lease.run, Outcome(status, error, turn.details, context.timings))

    with sign_of_life(turn.lease.run):
        if not turn.lease.acquire(None if queued else trigger):
            where = f" on {state.values['host']}" if state.holder else ""
            raise BusyError(
                f"Another run of {runs.job!r} is going{where}. Wait for it, or stop it with "
                "`graphembed cancel`. If it has died, its lease lapses within a minute."
            )
        try:
            with turn.lease.kept(context):
                yield turn
        except BaseException as error:
            # If this cannot be recorded, the lease lapses and the next to look records that.
            if not isinstance(error, UnreachableError):
                with suppress(DatabaseError):
                    finish(*_judge(error, bool(queued)))
            raise
        finish(Status.SUCCEEDED)


def end_if_dead(runs: Runs, state: JobState, outcome: Outcome | None = None) -> Outcome | None:
    """End the run that holds the lease if it is known to be dead, and return what was recorded.

    A caller that knows so itself gives the `outcome`.
    """
    if not state.holder:
        return None
    certain = died_here(state.holder) or outcome is not None
    if not (certain or state.lapsed):
        return None
    outcome = outcome or Outcome(Status.INTERRUPTED, "Its process died, or lost the database.")
    return outcome if runs.finish(state.holder, outcome, only_if_expired=not certain) else None


def describe_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, GraphEmbedError) else f"{type(error).__name__}: {error}"


def _judge(error: BaseException, queued: bool) -> tuple[Status, str]:
    if not isinstance(error, Exception):
        # Ctrl-C ends a manual run for good; a service that stops wants its runs finished later.
        return Status.INTERRUPTED if queued else Status.CANCELLED, "It was told to stop."
    status = Status.INTERRUPTED if isinstance(error, LeaseLostError) else Status.FAILED
    return status, describe_failure(error)
