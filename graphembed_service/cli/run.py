"""`graphembed run`, `accept`, `rollback` and `place`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import (
    describe_clusters,
    describe_fit,
    describe_timings,
    print_json,
    print_table,
    say,
    working,
)

if TYPE_CHECKING:
    from graphembed_service.jobs.run_report import RunReport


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
        Fit as if for the first time, and write every vector. The axes may change.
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
    print_report(report, as_json)


def accept(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Publish what the gate has held back, and judge later runs by it."""
    from graphembed_service.jobs.pipeline import run_job

    with options.open(job) as (loaded, database), working() as context:
        report = run_job(loaded, database, accept=True, context=context)
    print_report(report, as_json)


def rollback(
    job: JobName,
    /,
    *,
    to: str | None = None,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Put back the values of a kept run, and pause the job.

    Parameters
    ----------
    to
        The start of the run's id, as `history` shows it. By default, the run before.
    """
    from graphembed_service.jobs.rollback import rollback_job

    with options.open(job) as (loaded, database), working() as context:
        done = rollback_job(loaded, database, to, context)
    text = (
        f"Restored run {done.run}: {done.values.written:,} values written, {done.placed:,} newer "
        "nodes placed. The job is paused until `graphembed resume`."
    )
    say(as_json, text, **asdict(done))


def place(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Give new nodes values now, as the service does by itself, without moving the others."""
    from graphembed_service.jobs.placer import place_nodes

    with options.open(job) as (loaded, database), working() as context:
        done = place_nodes(loaded, database, context)
    unplaced = [{"node": each.node, "reason": each.reason} for each in done.unplaced]
    text = f"Placed {done.placed:,} nodes; {len(unplaced):,} cannot be placed."
    say(as_json, text, placed=done.placed, unplaced=unplaced)
    if unplaced and not as_json:
        print_table(("Node", "Reason"), [list(each.values()) for each in unplaced[:20]])


def print_report(report: RunReport, as_json: bool = False) -> None:
    if as_json:
        print_json(asdict(report))
        return
    edges = "" if report.edges is None else f", {report.edges:,} edges"
    fit = describe_fit(report.method, report.dimensions, report.loss, report.stopped)
    rows = [
        ("Graph", f"{report.nodes:,} nodes{edges}"),
        ("Fit", "none needed" if report.unchanged else fit + "; saved earlier" * report.resumed),
    ]
    if report.quality is not None:
        moved = "" if report.drift is None else f"; median move {report.drift:.2g}"
        rows.append(("Quality score", f"{report.quality:.2f}{moved}"))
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
