"""The service's life: start, follow the job file, outlast the database, stop."""

import logging
import signal
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread
from time import monotonic, sleep

from graphembed_service.core.errors import ConfigurationError, GraphEmbedError
from graphembed_service.jobs.job_file import load_jobs
from graphembed_service.service.clock import Clock
from graphembed_service.service.dispatcher import Dispatcher
from graphembed_service.service.logs import log, log_as_json
from graphembed_service.service.monitoring import Vitals, start_monitoring
from graphembed_service.service.worker import warm_up
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import Database, UnreachableError, connect
from graphembed_service.store.lease import lease_seconds

_POLL_SECONDS = 0.75
# Longer than the driver waits for a server that has gone silent.
_STUCK_SECONDS = 300
_ANSWER_SECONDS = 15
# A statement waits only for a replica that was paused while it held a job's lock.
_WRITE_SECONDS = 3


class Service:
    def __init__(self, job_file: Path, credentials: Credentials, workers: int) -> None:
        lease_seconds()  # A bad setting should stop the start, not each run.
        self._job_file, self._credentials = job_file, credentials
        self._seen, self._is_valid = self._stamp(), True
        self._awake, self._stopping, self._hung_up = Event(), False, False
        self._dispatcher = Dispatcher(credentials, workers, self._awake.set, load_jobs(job_file))
        self._turned_at, self._answered_at = monotonic(), -float("inf")
        self._fault: str | None = None
        self._fatal: BaseException | None = None

    def serve(self, address: str | None) -> None:
        """Return after SIGTERM or Ctrl-C."""
        log_as_json()
        # Handlers only set flags: they may interrupt code that holds any lock.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "_stopping", True))
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: setattr(self, "_hung_up", True))
        with start_monitoring(address, self._vitals) as monitor:
            warm_up()
            clock = Clock(self._dispatcher.on_slot)
            clock.follow(self._dispatcher.jobs)
            listening = "{}:{}".format(*monitor.server_address)
            log("started", jobs=list(self._dispatcher.jobs), listen=listening)
            # On a thread, so that a database that hangs cannot keep the service from stopping.
            finished = Event()
            loop = Thread(target=self._loop, args=[finished], daemon=True)
            loop.start()
            while not self._stopping and loop.is_alive():
                sleep(0.25)
                self._reload(clock)
            clock.stop()
            self._dispatcher.stop_workers()
            finished.set()
            self._awake.set()
            loop.join(_WRITE_SECONDS)
            monitor.shutdown()
        if self._fatal:
            raise self._fatal
        log("stopped")

    def _loop(self, finished: Event) -> None:
        database: Database | None = None
        with ExitStack() as stack:
            while True:
                is_last, self._turned_at = finished.is_set(), monotonic()
                self._awake.clear()
                try:
                    if not database:
                        opened = stack.enter_context(connect(self._credentials, retry_seconds=0))
                        database = opened.fenced(None, timeout=_WRITE_SECONDS)
                    self._dispatcher.step(database)
                    self._report(None)
                except Exception as error:
                    # A wrong login is worth a stop at the start; later, someone may mend it.
                    is_ours = isinstance(error, GraphEmbedError)
                    if not is_ours or not (database or isinstance(error, UnreachableError)):
                        self._fatal = error
                        return
                    self._report(str(error))
                if is_last:
                    return
                self._awake.wait(_POLL_SECONDS)

    def _report(self, fault: str | None) -> None:
        if fault is None:
            if self._fault or self._answered_at < 0:
                log("database is up")
            self._answered_at = monotonic()
        elif not self._fault:
            log("database is down", logging.ERROR, error=fault)
        self._fault = fault

    def _reload(self, clock: Clock) -> None:
        if (stamp := self._stamp()) == self._seen and not self._hung_up:
            return
        self._seen, self._hung_up = stamp, False
        try:
            jobs = load_jobs(self._job_file)
        except ConfigurationError as error:
            self._is_valid = False
            log("job file is broken; the old jobs go on", logging.ERROR, error=str(error))
            return
        self._dispatcher.jobs, self._is_valid = jobs, True
        clock.follow(jobs)
        log("job file reloaded", jobs=list(jobs))
        self._awake.set()

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._job_file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _vitals(self) -> Vitals:
        now = monotonic()
        return Vitals(
            alive=now - self._turned_at < _STUCK_SECONDS,
            connected=not self._fault and now - self._answered_at < _ANSWER_SECONDS,
            job_file_valid=self._is_valid,
            states=self._dispatcher.states,
        )
