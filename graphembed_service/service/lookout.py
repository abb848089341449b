"""Watches one job's graph between runs: places new nodes, and asks for a run when it is due."""

import logging
from dataclasses import dataclass
from threading import Event, Thread
from time import monotonic

from graphembed_service.core.arrays import slices
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_parts import Placement
from graphembed_service.jobs.placer import BATCH, BUSY_REST, Placer, obstacle
from graphembed_service.jobs.turns import describe_failure
from graphembed_service.service.logs import log
from graphembed_service.store.database import Database, UnreachableError
from graphembed_service.store.placed import OvertakenError, Poll, poll
from graphembed_service.store.runs import Runs
from graphembed_service.store.surroundings import NEWEST

_IDLE_REST = 200
_IDLE_SECONDS, _SETTLED_SECONDS = 3, 60
_FEWEST_FOR_A_RUN, _LATEST, _EXAMPLES = 50, 500, 5


@dataclass
class _Chore:
    """Paces a read that may be long, so that it cannot keep the server busy."""

    census: list[int] | None = None
    """The counts for which it was last done in full."""
    ended: float = 0
    seconds: float = 0

    def is_due(self, is_urgent: bool) -> bool:
        idle_rest = max(_IDLE_SECONDS, _IDLE_REST * self.seconds)
        return monotonic() - self.ended >= (BUSY_REST * self.seconds if is_urgent else idle_rest)

    def done(self, started: float) -> None:
        self.ended = monotonic()
        self.seconds = self.ended - started


class Lookout:
    def __init__(self, job: Job, settings: Placement, database: Database) -> None:
        self.job, self._settings, self._database = job, settings, database
        self._target, self._projection = job.targets()[0], job.projection()
        self._runs = Runs(database, job.name, job.keep_runs)
        self._placer: Placer | None = None
        self._scan, self._watch, self._counts = _Chore(), _Chore(), _Chore()
        self._cursor, self._fault = 0, ""
        self._stopped = Event()

    def start(self) -> None:
        Thread(target=self._loop, name="graphembed-lookout", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def step(self) -> None:
        state = poll(self._database, self._target, self._projection)
        if not state or state.job["paused"] or obstacle(self.job, state):
            return
        if not self._placer or self._placer.placed.run != state.record["run"]:
            self._placer = Placer(self.job, self._database, state)
            self._scan, self._watch = _Chore(), _Chore()
        placer, wanted = self._placer, state.job["wanted"]
        placer.catch_up(state.record)
        known = set(placer.unplaced)
        wanted = [node for node in wanted if isinstance(node, str)] if type(wanted) is list else []
        waiting = list(
            dict.fromkeys([*wanted, *self._find(placer, state), *self._check(placer, state)])
        )
        for batch in slices(len(waiting), BATCH):
            if placed := placer.place(waiting[batch]):
                log("nodes placed", job=self.job.name, nodes=placed)
            if self._ask_for_a_run(placer, state) or self._stopped.is_set():
                break
        self._ask_for_a_run(placer, state)
        if fresh := [each for node, each in placer.unplaced.items() if node not in known]:
            examples = list(map(str, fresh[:_EXAMPLES]))
            log(
                "nodes cannot be placed",
                logging.WARNING,
                job=self.job.name,
                nodes=len(fresh),
                examples=examples,
            )
        counts = {"placed": len(placer.placed.entries[0]), "unplaced": len(placer.unplaced)}
        if wanted or any((state.job[name] or 0) != count for name, count in counts.items()):
            latest = list(placer.unplaced.values())[-_EXAMPLES:]
            values = counts | {"unplacedExamples": list(map(str, latest))}
            self._runs.change("report_placing", values=values, served=wanted)

    def _loop(self) -> None:
        while not self._stopped.wait(self._settings.poll.total_seconds()):
            try:
                self.step()
                self._fault = ""
            except Exception as error:
                # What was found may not have been placed.
                self._scan.census = self._watch.census = None
                fault = describe_failure(error)
                if (
                    not isinstance(error, OvertakenError | UnreachableError)
                    and fault != self._fault
                ):
                    log("placing failed", logging.ERROR, job=self.job.name, error=fault)
                    if not isinstance(error, GraphEmbedError):
                        logging.getLogger(__name__).exception("unexpected error")
                self._fault = fault

    def _find(self, placer: Placer, state: Poll) -> list[str]:
        """Return new nodes. With a timestamp, a scan is needed only for the few that it misses."""
        is_urgent, found = self._scan.census != state.census, []
        if timestamp := self._settings.timestamp:
            found = placer.unseen(placer.around.waiting(timestamp))
            is_urgent = len(found) > NEWEST / 2
        if self._scan.is_due(is_urgent):
            started = monotonic()
            found += placer.unseen(placer.around.waiting())
            self._scan.done(started)
            self._scan.census = state.census
        return found

    def _check(self, placer: Placer, state: Poll) -> list[str]:
        """Return nodes whose edges have changed, among the latest and a turn of the others."""
        if not self._watch.is_due(self._watch.census != state.census or self._cursor > 0):
            return []
        started, prints = monotonic(), list(placer.watched().items())
        if not self._cursor:
            self._watch.census = state.census
        turn = prints[self._cursor : self._cursor + BATCH]
        self._cursor = self._cursor + BATCH if self._cursor + BATCH < len(prints) else 0
        changed = placer.changed(dict(turn + prints[-_LATEST:]))
        self._watch.done(started)
        return changed

    def _ask_for_a_run(self, placer: Placer, state: Poll) -> bool:
        """Queue a full run if too much has been placed or has changed, and say whether."""
        share, record = self._settings.full_run_at, state.record
        if self._counts.census != state.census:
            self._counts = _Chore(state.census, monotonic())
        # A graph that shrinks may be in the middle of a reload, so that has to settle first.
        is_settled = monotonic() - self._counts.ended > _SETTLED_SECONDS
        before = record["census"] or []
        changes = [now - then for now, then in zip(state.census, before, strict=False)]
        changed = sum(abs(change) for change in changes if change > 0 or is_settled)
        amounts = (len(placer.placed.entries[0]), record["count"]), (changed, sum(before))
        published = f"{record['completeRun']} {before}"
        if not share or state.job["driftAfter"] == published:
            return False
        if not any(part > max(_FEWEST_FOR_A_RUN, share * whole) for part, whole in amounts):
            return False
        state.job["driftAfter"] = published
        if self._runs.change("queue_drift", state=published):
            log("full run queued", job=self.job.name)
        return True
