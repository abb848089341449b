"""`graphembed run`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import (
    describe_clusters,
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
    edges = "" if report.edges is None else f", {report.edges:,} edges"
    fit = describe_fit(report.method, report.dimensions, report.loss, report.stopped)
    rows = [
        ("Graph", f"{report.nodes:,} nodes{edges}"),
        ("Fit", fit + "; saved by an interrupted run" * report.resumed),
    ]
    if report.clusters:
        rows.append(("Clusters", describe_clusters(report.clusters, report.gap, report.width)))
    for name, counts in (("Vectors", report.vectors), ("Cluster ids", report.cluster_ids)):
        if counts:
            shown = (
                f"{n:,} {what}" for what, n in asdict(counts).items() if n or what == "written"
            )
            rows.append((name, ", ".join(shown)))
    if report.relationships:
        rows.append(("Relationships", f"{report.relationships:,} written"))
    if report.run is None:
        rows.append(("Dry run", f"{report.embedded:,} nodes would get a value"))
    else:
        recall = report.index_recall
        sampled = "" if recall is None else f"; sampled recall@10 {recall:.2f}"
        rows.append(("Index", ", ".join(report.indexes.values()) + sampled))
    rows += [("Property", report.property), ("Time", describe_timings(report.timings))]
    print_table(("Job", report.job), rows)
