"""`graphembed export`."""

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json, Output
from graphembed_service.cli.output import reporting_beside, say, working


def export(
    job: JobName,
    /,
    *,
    output: Output,
    label: str | None = None,
    clusters: bool = False,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Write a job's stored vectors to a file.

    Parameters
    ----------
    label
        Only nodes of this label. With several, each key is written after its `Label:`.
    clusters
        Write the cluster ids in place of the vectors.
    """
    from graphembed_service.files.vectors import check_output, write_vectors
    from graphembed_service.jobs.export import export_job

    check_output(output)
    with options.open(job) as (loaded, database), working() as context:
        found = export_job(loaded, database, label=label, clusters=clusters, context=context)
        with context.phase("write"):
            write_vectors(output, found.names(), found.values, context)
    with reporting_beside(output):
        count = len(found.keys)
        say(as_json, f"Wrote {count:,} nodes to {output}.", nodes=count, output=output)
