"""Health, readiness and Prometheus metrics over HTTP."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector

from graphembed_service.core.errors import ConfigurationError
from graphembed_service.service.logs import log
from graphembed_service.store.runs import JobState, Status, timings_in

DEFAULT_ADDRESS = "127.0.0.1:9464"


@dataclass(frozen=True)
class Vitals:
    alive: bool
    """The loop that starts runs is turning."""
    connected: bool
    job_file_valid: bool
    states: Mapping[str, JobState]


class _Metrics(Collector):
    """Jobs' figures come from the database, so all replicas agree and a restart loses none."""

    def __init__(self, vitals: Callable[[], Vitals]) -> None:
        self._vitals = vitals

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            # Prometheus keeps the label `job` for the thing that it scrapes.
            return GaugeMetricFamily(f"graphembed_{name}", meaning, labels=["name", *labels])

        vitals = self._vitals()
        yield GaugeMetricFamily("graphembed_database_up", "Neo4j answers.", vitals.connected)
        yield GaugeMetricFamily(
            "graphembed_job_file_valid", "The last edit was loaded.", vitals.job_file_valid
        )
        age = gauge("staleness_seconds", "Age of the graph that the job's values describe.")
        last = gauge("last_run", "1 for the way in which the job's last run ended.", "status")
        phases = gauge("phase_seconds", "Time of each phase in the last run to succeed.", "phase")
        running = gauge("running", "A run of the job is going, on any replica.")
        paused = gauge("paused", "The job is paused.")
        placed = gauge("placed_nodes", "Nodes placed since the last run.")
        unplaced = gauge("unplaced_nodes", "Nodes with edges that cannot be placed.")
        for name, state in vitals.states.items():
            values = state.values
            since = values.get("dataAsOf") or values["createdAt"]
            age.add_metric([name], (datetime.now(UTC) - since).total_seconds())
            for status in Status:
                last.add_metric([name, status], values.get("lastStatus") == status)
            for phase, seconds in timings_in(values).items():
                phases.add_metric([name, phase], seconds)
            running.add_metric([name], bool(state.holder))
            paused.add_metric([name], bool(values.get("paused")))
            placed.add_metric([name], values.get("placed", 0))
            unplaced.add_metric([name], values.get("unplaced", 0))
        yield from (age, last, phases, running, paused, placed, unplaced)


def start_monitoring(address: str | None, vitals: Callable[[], Vitals]) -> ThreadingHTTPServer:
    registry = CollectorRegistry()
    registry.register(_Metrics(vitals))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, now = self.path.partition("?")[0], vitals()
            checks = {"/healthz": now.alive, "/readyz": now.alive and now.connected}
            if path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in checks:
                self._answer(HTTPStatus.OK if checks[path] else HTTPStatus.SERVICE_UNAVAILABLE)
            else:
                self._answer(HTTPStatus.NOT_FOUND)

        def _answer(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body or f"{status.phrase}\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    host, _, port = (address or DEFAULT_ADDRESS).rpartition(":")
    try:
        server = ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler)
    except (OSError, ValueError, OverflowError) as error:
        if address:
            raise ConfigurationError(
                f"Cannot listen on {address!r}: {error}. Give --listen a free HOST:PORT."
            ) from None
        log("the usual port is taken", logging.WARNING, address=DEFAULT_ADDRESS)
        server = ThreadingHTTPServer((host, 0), Handler)
    Thread(target=server.serve_forever, args=[1], daemon=True).start()
    return server
