"""Each run has a process of its own, so that it can be stopped and cannot take the service down."""

import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from time import monotonic

import psutil

from graphembed_service.core.context import Context
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.core.memory import machine_memory
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.pipeline import run_job
from graphembed_service.jobs.turns import BusyError, describe_failure
from graphembed_service.service.logs import log, log_as_json
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import connect
from graphembed_service.store.lease import process_name
from graphembed_service.store.runs import JobState, Outcome, Status

GRACE_SECONDS = 5
"""A worker that is told to stop has this long to record that, before it is killed."""

# A fork of a process that has done the imports starts in milliseconds, but is safe only on Linux.
if sys.platform == "linux":
    _processes = multiprocessing.get_context("forkserver")
    _processes.set_forkserver_preload([__name__])
else:
    _processes = multiprocessing.get_context("spawn")


def warm_up() -> None:
    """Wait for the imports that workers inherit, so that the first run starts as fast as any."""
    process = _processes.Process(target=int)
    process.start()
    process.join()
    process.close()


class Worker:
    """Starts a run, and holds it to its job's limits."""

    def __init__(self, job: Job, run: str, credentials: Credentials, on_exit: Callable[[], None]):
        self.job, self.run = job, run
        self.outcome: Outcome | None = None
        """Set once the process is gone: what to record, if it has not done so itself."""
        self.was_killed = False
        self._kill_at: float | None = None
        self._process = _processes.Process(target=_work, args=(job, run, credentials))
        self._process.daemon = job.dask != "local"  # A daemon may not start processes.
        self._process.start()
        self._name = process_name(self._process.pid)
        self._watcher = Thread(target=self._watch, args=[on_exit], daemon=True)
        self._watcher.start()

    def holds(self, state: JobState) -> bool:
        """Another replica's worker may have been quicker to take the same run."""
        return (state.holder, state.values.get("host")) == (self.run, self._name)

    def stop(self) -> None:
        self._kill_at = self._kill_at or monotonic() + GRACE_SECONDS

    def wait(self) -> None:
        self._watcher.join()

    def _watch(self, on_exit: Callable[[], None]) -> None:
        process, started, excess, asked = self._process, monotonic(), None, False
        limit = self.job.memory_limit or 0.9 * machine_memory()
        while process.is_alive():
            with suppress(psutil.Error):
                if (used := psutil.Process(process.pid).memory_info().rss) > limit:
                    excess = f"It took {used / 1e9:.2f} GB, past its memory_limit. Raise that."
            if monotonic() - started > self.job.time_limit.total_seconds():
                excess = f"It ran past its time_limit of {self.job.time_limit}. Raise that."
            if excess or (self._kill_at and monotonic() > self._kill_at):
                process.kill()
            elif self._kill_at and not asked:
                process.terminate()
                asked = True
            process.join(0.1)
        code = process.exitcode or 0
        self.was_killed = code < 0
        process.close()
        if excess:
            self.outcome = Outcome(Status.FAILED, excess)
        else:
            cause = f"was killed by signal {-code}" if code < 0 else "lost the database"
            self.outcome = Outcome(Status.INTERRUPTED, f"Its process {cause}.")
        on_exit()


def _work(job: Job, run: str, credentials: Credentials) -> None:
    # A terminal sends Ctrl-C to every process, but it is for the service to say what follows.
    for name in {"SIGINT", "SIGHUP"}.intersection(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop_once)
    Thread(target=_end_with_the_service, daemon=True).start()
    log_as_json()
    names = {"job": job.name, "run": run}
    context = Context()

    def log_phase(phase: str, done: float, total: float | None) -> None:
        if phase not in phases:
            phases.add(phase)
            log("phase began", **names, phase=phase, pid=os.getpid())

    phases: set[str] = set()
    context.listener = log_phase
    try:
        with connect(credentials) as database:
            report = run_job(job, database, context=context, queued=run)
        log(
            "run succeeded", **names, nodes=report.nodes, timings=report.timings, notes=report.notes
        )
    except BusyError:
        pass  # Another replica was quicker.
    except KeyboardInterrupt:
        log("run stopped", logging.WARNING, **names)
    except Exception as error:
        log("run failed", logging.ERROR, **names, error=describe_failure(error))
        if not isinstance(error, GraphEmbedError | MemoryError):
            logging.getLogger(__name__).exception("unexpected error")


def _stop_once(*_: object) -> None:
    """systemd signals every process and then so does the service; the second must not count."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(1)
