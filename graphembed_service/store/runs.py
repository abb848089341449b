"""Each job's state and the records of its runs, kept in the database for all replicas to see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from neo4j.time import DateTime

from graphembed_service.store.database import Database
from graphembed_service.store.formats import FORMAT, check_format
from graphembed_service.store.statements import quote, statement

RETRY_DELAYS = [10, 30, 90, 300, 900, 2700]
"""Seconds before each retry of a failed run. After the last, the job waits for its next slot."""


class Status(StrEnum):
    """How a run ended."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    """Its process was stopped or died, so it is tried again at once."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    error: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """More properties for the run's record."""
    timings: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class JobState:
    values: dict[str, Any]
    """The properties of the job's node; docs/storage.md lists them."""
    lapsed: bool
    """A run holds the lease, but has stopped renewing it."""
    due: str | None
    """The id of the queued run that should start next."""

    @property
    def holder(self) -> str | None:
        return self.values.get("holder")


def read_states(database: Database, jobs: Sequence[str]) -> dict[str, JobState]:
    """Return the state of each job that has one, the longest waiting first."""
    rows = database.read(statement("runs/states"), jobs=list(jobs))
    states = [JobState(_native(values), *rest) for values, *rest in rows]
    # A node that is deleted while it is read comes back with no properties.
    return {state.values["name"]: state for state in states if "name" in state.values}


def timings_in(values: Mapping[str, Any]) -> dict[str, float]:
    """Return the seconds by phase from the properties of a run, or of its job."""
    names = (name for name in values if name.endswith("Seconds"))
    return {name.removesuffix("Seconds"): values[name] for name in names}


@dataclass(frozen=True)
class Runs:
    """The runs of one job."""

    database: Database
    job: str
    keep: int = 100
    """Records kept of runs that have ended."""

    def state(self) -> JobState | None:
        return read_states(self.database, [self.job]).get(self.job)

    def register(self) -> JobState:
        """Create the job's node if it has none, and return its state."""
        while (state := self.state()) is None:
            # Without the constraints, two replicas could each create one.
            self.database.write(statement("runs/unique_job"))
            self.database.write(statement("runs/unique_run"))
            self.database.write(statement("runs/register"), job=self.job, format=FORMAT)
        check_format(state.values, self.job)
        return state

    def change(self, name: str, /, **parameters: Any) -> list[Any]:
        """Run a statement of cypher/runs under the job's lock."""
        query = statement(f"runs/{name}", lock=statement("runs/lock_job"))
        return self.database.write(query, job=self.job, format=FORMAT, **parameters)

    def set_schedule(self, schedule: str | None, latest_slot: datetime | None) -> None:
        self.change("set_schedule", schedule=schedule, slot=latest_slot)

    def queue_slot(self, slot: datetime) -> str | None:
        """Queue a run for a slot that no replica has seen yet. If it is skipped, return why."""
        for (obstacle,) in self.change("queue_slot", slot=slot):
            if obstacle:
                self.change("prune", keep=self.keep)
                return str(obstacle)
        return None

    def finish(self, run: str, outcome: Outcome, *, only_if_expired: bool = False) -> bool:
        """End a run and free its lease; return False if it no longer held that."""
        rows = self.change(
            "finish",
            run=run,
            status=outcome.status.value,
            error=outcome.error,
            details=dict(outcome.details),
            seconds={f"{phase}Seconds": seconds for phase, seconds in outcome.timings.items()},
            delays=RETRY_DELAYS,
            only_if_expired=only_if_expired,
        )
        self.change("prune", keep=self.keep)
        return bool(rows)

    def cancel(self) -> tuple[bool, int]:
        """Return whether a run was told to stop, and how many queued ones were withdrawn."""
        rows = self.change("cancel")
        return (rows[0][0], rows[0][1]) if rows else (False, 0)

    def set_paused(self, paused: bool) -> None:
        self.register()
        self.change("set_paused", paused=paused)

    def forget(self, run: str) -> None:
        """Remove the job's records, as the run that holds its lease."""
        self.change("forget", run=run)
        if not self.database.read(statement("runs/any_job"))[0][0]:
            for name in ("_graphembed_job", "_graphembed_run"):
                self.database.write(statement("runs/drop_constraint", name=quote(name)))

    def history(self, most: int) -> list[dict[str, Any]]:
        """Return the properties of the latest runs, newest first."""
        rows = self.database.read(statement("runs/history"), job=self.job, most=most)
        return [_native(values) for (values,) in rows if values]


def _native(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.to_native() if isinstance(value, DateTime) else value
        for name, value in values.items()
    }
