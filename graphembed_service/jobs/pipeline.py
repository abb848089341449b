"""The one pipeline of every run: check, pull, fit, align, save, gate, write, index, record."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.memory import memory_limit
from graphembed_service.jobs.completion import complete, is_intact
from graphembed_service.jobs.gate import HeldError, judge
from graphembed_service.jobs.inputs import Inputs, pull_inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.outputs import Written, write_result
from graphembed_service.jobs.published import read_published
from graphembed_service.jobs.result import Origin, Result, Summary, load_result, save_result
from graphembed_service.jobs.run_report import RunReport, report_on
from graphembed_service.jobs.sites import Site, on_site
from graphembed_service.jobs.state import result_path
from graphembed_service.jobs.turns import Turn, take_turn
from graphembed_service.store.database import Database, Driver, opened
from graphembed_service.store.ledger import read_record, update_record
from graphembed_service.store.ownership import Survey, survey_target
from graphembed_service.store.publish import WriteCounts
from graphembed_service.store.relationships import check_type_is_free
from graphembed_service.store.runs import Runs
from graphembed_service.store.surroundings import read_census

_OPERATION = {
    *("schedule", "timezone", "time_limit", "memory_limit", "dask"),
    *("keep_runs", "keep_results", "gate", "placement"),
}


def run_job(
    job: Job,
    database: Database | Driver | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    take_over: bool = False,
    accept: bool = False,
    context: Context | None = None,
    queued: str | None = None,
) -> RunReport:
    """Run a job once, on the database in the NEO4J_* variables unless given one or a driver.

    `force` fits without regard to the published vectors, and writes every value. `dry_run` stops
    before the first write. `take_over` replaces values and vector indexes on the property that are
    not the job's. `accept` lets through what the gate last held. `queued` is the id of the
    waiting run that this is.
    """
    context = context or Context()
    with (
        opened(database) as database,
        memory_limit(job.memory_limit),
    ):
        if accept and "held" not in read_record(database, job.targets()[0]):
            raise ConfigurationError(f"No result of {job.name!r} is held, so none can be accepted.")
        run = partial(_Run, job, database, context, force or take_over, take_over, accept)
        if dry_run:
            return on_site(job, database, context, lambda site: run(site).rehearse())
        runs, trigger = Runs(database, job.name, job.keep_runs), "accept" if accept else "manual"
        with take_turn(runs, context, queued, trigger) as turn:
            report = on_site(job, database, context, lambda site: run(site).perform(turn))
            report = replace(report, run=turn.lease.run)
            turn.details.update(report.details())
            return report


def survey_job(job: Job, database: Database, *, take_over: bool = False) -> list[Survey]:
    """Raise ConfigurationError if a run would change something that is not the job's."""
    surveys = [survey_target(database, each, take_over=take_over) for each in job.targets()]
    if job.points and job.points.relationship:
        check_type_is_free(database, surveys[0], job.points.relationship)
    return surveys


@dataclass(frozen=True)
class _Run:
    job: Job
    database: Database
    context: Context
    force: bool
    take_over: bool
    accept: bool
    site: Site

    def rehearse(self) -> RunReport:
        surveys = self._survey()
        inputs, origin = self._pull(surveys[0].record)
        summary = self._result(surveys, inputs, origin)[0].summary
        if reason := judge(self.job, summary, surveys[0].record, self.accept):
            self.context.note(f"A run would be held. {reason}")
        return report_on(self.job, inputs, summary, surveys[0].index_names, self.context)

    def perform(self, turn: Turn) -> RunReport:
        job, context, lease = self.job, self.context, turn.lease
        turn.details["versions"] = [*_versions(), "neo4j {}.{}".format(*self.database.version)]
        turn.details["parameterFingerprint"] = _fingerprint(job)
        with context.phase("check"):
            record = read_record(self.database, target := job.targets()[0])
            census = read_census(self.database, job.projection())
        # The survey reads every value, so it waits for the pull if that may show it to be needless.
        is_settled = record.get("run") == record.get("completeRun") and not self.force
        is_settled &= record.get("source", [""])[-1] == _fingerprint(job)
        surveys = [] if is_settled else self._survey()
        with ThreadPoolExecutor(1) as beside:  # The server checks while this process unpacks.
            intact = beside.submit(lambda: is_settled and is_intact(job, self.database, record))
            inputs, origin = self._pull(record)
        turn.details["graphFingerprint"] = origin.graph
        if intact.result() and record["source"] == origin.source():
            if "held" in record or record.get("census") != census:
                update_record(lease.database, target, held=None, census=census)
            return self._report_unchanged(inputs, record)

        surveys = surveys or self._survey()
        result, source = self._result(surveys, inputs, origin)
        pending = result_path(origin.database, job.name)
        if source == "fit":
            with context.phase("save"):
                save_result(pending, result, origin)
        report = report_on(job, inputs, result.summary, surveys[0].index_names, context)
        if reason := judge(job, result.summary, record, self.accept):
            update_record(lease.database, target, held=result.summary.as_json())
            turn.details.update(report.details(), held=True)
            raise HeldError(reason)

        result, rows = result.among(inputs.names)
        nodes = inputs.receivers.take(rows)
        written = write_result(job, lease, surveys, nodes, result, context, force=self.force)
        with context.phase("record"):
            kept, current = record.get("kept", []), record.get("result")
            if source != "kept":
                # Results that were rolled back from are not to be returned to.
                kept = kept[: kept.index(current) + 1] if current in kept else []
                kept, current = [*kept, lease.run][-job.keep_results :], lease.run
                with suppress(OSError):  # Someone has cleared the folder; only a rollback needs it.
                    pending.replace(result_path(origin.database, job.name, current))
            facts = {"result": current, "census": census, "indexRecall": written.index_recall}
            complete(job, lease, result, origin, inputs.left_out, kept=kept, **facts)
        report = replace(report, drift=None, unchanged=True) if source == "kept" else report
        return replace(report, resumed=source == "pending", **vars(written))

    def _survey(self) -> list[Survey]:
        with self.context.phase("check"):
            return survey_job(self.job, self.database, take_over=self.take_over)

    def _pull(self, record: dict[str, Any]) -> tuple[Inputs, Origin]:
        job, read_at = self.job, datetime.now(UTC).isoformat()
        with self.context.phase("pull"):
            inputs = pull_inputs(job, self.database, self.context)
        with self.context.phase("check"):
            return inputs, Origin(
                self.database.identity(),
                record.get("completeRun"),
                inputs.fingerprint,
                _fingerprint(job),
                [target.property for target in job.targets()],
                read_at,
            )

    def _result(self, surveys: list[Survey], inputs: Inputs, origin: Origin) -> tuple[Result, str]:
        """Return the result, and whether it is the `pending` one, the `kept` one or a new `fit`."""
        job, record, kept = self.job, surveys[0].record, None
        self.site.plan(inputs.size)
        with self.context.phase("check"):
            if not self.force:
                if saved := load_result(result_path(origin.database, job.name), origin):
                    return self._with_notes(saved[0]), "pending"
                if "result" in record and (
                    saved := load_result(result_path(origin.database, job.name, record["result"]))
                ):
                    kept = saved[0]
                    if saved[1].source() == origin.source():
                        return self._with_notes(kept), "kept"
            published = read_published(
                job, self.database, surveys, inputs.receivers, kept, with_vectors=not self.force
            )
        del kept
        return self.site.compute(inputs, published), "fit"

    def _with_notes(self, result: Result) -> Result:
        for note in result.summary.notes:
            self.context.note(note)
        return result

    def _report_unchanged(self, inputs: Inputs, record: dict[str, Any]) -> RunReport:
        job, counts = self.job, WriteCounts(unchanged=record["count"])
        indexes = dict(zip(record["labels"], record["indexes"], strict=True))
        report = report_on(job, inputs, Summary.parse(record["summary"]), indexes, self.context)
        written = Written(
            counts if job.vector_target() else None, counts if job.cluster_target() else None
        )
        return replace(report, drift=None, unchanged=True, **vars(written))


def _fingerprint(job: Job) -> str:
    """Return a digest of the settings and the code that a result depends on."""
    settings = [job.model_dump(exclude={"method", *_OPERATION}), job.describe_method(), _versions()]
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()[:32]


@cache
def _versions() -> list[str]:
    return [f"{name} {version(name)}" for name in ("graphembed", "numpy", "scipy", "numba")]
