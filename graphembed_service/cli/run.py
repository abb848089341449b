"""`graphembed run`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import (
    describe_fit,
    describe_timings,
    print_json,
    print_table,
    working,
)

if TYPE_CHECKING:
    from graphembed_service.jobs.pipeline import RunReport


def run(
    job: JobName,
    /,
    *,
    force: bool = False,
    dry_run: bool = False,
    take_over: bool = False,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Run a job now: pull its graph, embed it, write the vectors and index them.

    Parameters
    ----------
    force
        Also write the vectors that have not changed.
    dry_run
        Check, pull and fit, but write nothing.
    take_over
        Replace values and vector indexes on the job's property that it did not make.
    """
    from graphembed_service.jobs.pipeline import run_job

    with options.open(job) as (loaded, database), working() as context:
        report = run_job(
            loaded, database, force=force, dry_run=dry_run, take_over=take_over, context=context
        )
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report)


def print_report(report: "RunReport") -> None:
    fit = describe_fit(report.method, report.dimensions, report.loss, report.stopped)
    rows = [("Graph", f"{report.nodes:,} nodes, {report.edges:,} edges"), ("Fit", fit)]
    if report.vectors is None:
        rows.append(
            ("Vectors", f"{report.embedded:,} for {report.property}; a dry run, so none written")
        )
    else:
        counts = (
            f"{count:,} {what}"
            for what, count in asdict(report.vectors).items()
            if count or what == "written"
        )
        recall = (
            "" if report.index_recall is None else f"; sampled recall@10 {report.index_recall:.2f}"
        )
        rows.append(("Vectors", f"{report.property}: {', '.join(counts)}"))
        rows.append(("Index", ", ".join(report.indexes.values()) + recall))
    print_table(("Job", report.job), [*rows, ("Time", describe_timings(report.timings))])
