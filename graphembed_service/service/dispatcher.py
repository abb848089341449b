"""Queues slots, starts queued runs, and ends the runs of the dead.

The queue is in the database, so a slot, a request from Cypher and a retry all start one way, and
a restart of the service loses nothing.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import monotonic

from graphembed_service.core.errors import DatabaseError
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.turns import end_if_dead
from graphembed_service.service.logs import log
from graphembed_service.service.lookout import Lookout
from graphembed_service.service.worker import Worker
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import Database, UnreachableError
from graphembed_service.store.lease import Lease
from graphembed_service.store.runs import JobState, Runs, read_states

# After a worker that could not even start its run, or a job that the database refuses.
_REST_SECONDS = 10


@dataclass
class Dispatcher:
    credentials: Credentials
    most_workers: int
    wake: Callable[[], None]
    """Asks for another `step` soon."""
    jobs: dict[str, Job] = field(default_factory=dict)
    states: dict[str, JobState] = field(default_factory=dict)
    """As of the last step."""
    workers: dict[str, Worker] = field(default_factory=dict)
    _lookouts: dict[str, Lookout] = field(default_factory=dict)
    _announced: dict[str, Job] = field(default_factory=dict)
    _due: set[str] = field(default_factory=set)
    _resting_until: dict[str, float] = field(default_factory=dict)

    def on_slot(self, job: str) -> None:
        self._due.add(job)
        self.wake()

    def step(self, database: Database) -> None:
        jobs = self.jobs
        for job in jobs.values():
            if self._is_rested(job.name):
                with self._apart(job.name):
                    self._queue(Runs(database, job.name, job.keep_runs), job)
        # Read first, since a worker that ends later may have changed its job's state since.
        ended = {name for name, worker in self.workers.items() if worker.outcome}
        self.states = read_states(database, [*jobs, *self.workers])
        for name, state in self.states.items():
            with self._apart(name):
                self._attend(database, name, state, jobs.get(name), name in ended)
        for name in ended - self.states.keys():
            del self.workers[name]
        for name in self._announced.keys() - self.states.keys():
            del self._announced[name]  # It has left the file, or was dropped.
        self._post_lookouts(database, jobs if self.most_workers else {})

    def stop_workers(self) -> None:
        self.most_workers = 0
        workers = list(self.workers.values())
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.wait()

    def _post_lookouts(self, database: Database, jobs: dict[str, Job]) -> None:
        for name, lookout in list(self._lookouts.items()):
            if lookout.job is not jobs.get(name):
                self._lookouts.pop(name).stop()
        for name, job in jobs.items():
            if (placement := job.placing()) and name not in self._lookouts:
                self._lookouts[name] = Lookout(job, placement, database)
                self._lookouts[name].start()

    def _queue(self, runs: Runs, job: Job) -> None:
        is_new = self._announced.get(job.name) is not job
        if not is_new and job.name not in self._due:
            return
        # Until this is through, a failure brings the next step back here.
        self._announced.pop(job.name, None)
        self._due.discard(job.name)
        schedule = job.slots()
        slot = schedule.latest_at(datetime.now(UTC)) if schedule else None
        if is_new:
            runs.register()
            runs.set_schedule(str(schedule) if schedule else None, slot)
        # On a start, this is the one run that makes up for all that were missed.
        if slot and (obstacle := runs.queue_slot(slot)):
            log("slot skipped", logging.WARNING, job=job.name, slot=slot, reason=obstacle)
        self._announced[job.name] = job

    def _attend(
        self, database: Database, name: str, state: JobState, job: Job | None, ended: bool
    ) -> None:
        worker = self.workers.get(name)
        runs = Runs(database, name, (job or self.workers[name].job).keep_runs)
        ours = worker if worker and worker.holds(state) else None
        outcome = ours.outcome if ours and ended else None
        # Our own worker's watcher is about to say more than that it died.
        is_watched = ours and not ended and not state.lapsed
        if not is_watched and (recorded := end_if_dead(runs, state, outcome)):
            log("run ended", logging.ERROR, job=name, run=state.holder, error=recorded.error)
            self.wake()
        if worker and not ended:
            if ours and (state.values.get("cancelled") or state.lapsed):
                worker.stop()
            return
        if worker:
            del self.workers[name]
            if state.due == worker.run and not state.holder:
                self._rest(name)
                # It died before it could start the run, which would else wait without a word.
                if worker.was_killed and worker.outcome and Lease(runs, worker.run).acquire(None):
                    runs.finish(worker.run, worker.outcome)
        is_free = not state.holder and not state.values.get("paused") and self._is_rested(name)
        if job and state.due and is_free and len(self.workers) < self.most_workers:
            self.workers[name] = Worker(job, state.due, self.credentials, self.wake)

    @contextmanager
    def _apart(self, job: str) -> Iterator[None]:
        """Keep one job's trouble from holding up the others."""
        try:
            yield
        except UnreachableError:
            raise
        except (DatabaseError, OSError) as error:
            log("job is held up", logging.ERROR, job=job, error=str(error))
            self._rest(job)

    def _rest(self, job: str) -> None:
        self._resting_until[job] = monotonic() + _REST_SECONDS

    def _is_rested(self, job: str) -> bool:
        return monotonic() >= self._resting_until.get(job, 0)
