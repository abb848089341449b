"""`graphembed serve` as a real process, with its log."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Condition, Thread
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from graphembed_service.store.library import run_recipes

PATIENCE = 120


def until(condition, every=0.05):
    """Return the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return value


def request(db, job):
    """Ask for a run as a user does, and return its id."""
    return until(lambda: db(run_recipes(job)[0].cypher)[0][0])


def ended(db, run):
    """Wait for a run to end, and return its record."""
    query = "MATCH (r:_GraphEmbedRun {id: $id}) WHERE r.finishedAt IS NOT NULL RETURN properties(r)"
    until(lambda: db(query, id=run))
    return db(query, id=run)[0][0]  # Again, since the first read may have seen half of a commit.


class Replica:
    def __init__(self, credentials, job_file, state, *options):
        environment = os.environ | {
            "NEO4J_URI": credentials.uri,
            "NEO4J_PASSWORD": credentials.password or "",
            "GRAPHEMBED_STATE_DIR": str(state),
            "GRAPHEMBED_LEASE_SECONDS": "10",
        }
        command = [sys.executable, "-m", "graphembed_service", "serve", "--config", job_file]
        self.process = subprocess.Popen(
            [*command, "--listen", "127.0.0.1:0", *options],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.lines, self.events = [], []
        self.on_event = None
        self._news = Condition()
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait_for(self, event, after=0, **fields):
        """Return the first entry of the log, from number `after`, that has these values."""
        wanted = ({"event": event} | fields).items()

        def found():
            return next((each for each in self.events[after:] if each.items() >= wanted), None)

        with self._news:
            assert self._news.wait_for(found, PATIENCE), "".join(self.lines)
        return found()

    def freeze_at(self, phase):
        """Pause the next worker that begins the phase; the list then gets its process id."""
        frozen = []

        def freeze(event):
            if event.get("phase") == phase:
                self.on_event = None
                with suppress(ProcessLookupError):
                    os.kill(event["pid"], signal.SIGSTOP)
                frozen.append(event["pid"])

        self.on_event = freeze
        return frozen

    def get(self, path):
        address = f"http://{self.wait_for('started')['listen']}{path}"
        try:
            with build_opener(ProxyHandler({})).open(address) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            with error:
                return error.code, ""

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join()
        self.process.stderr.close()

    def _read(self):
        for line in self.process.stderr:
            with self._news:
                self.lines.append(line)
                if line.startswith("{"):
                    self.events.append(event := json.loads(line))
                    if self.on_event:
                        self.on_event(event)
                self._news.notify_all()
