"""`graphembed report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from graphembed_service.cli.options import (
    DEFAULT_JOB_OPTIONS,
    DEFAULT_READING,
    JobOptions,
    Json,
    Reading,
)
from graphembed_service.cli.output import say, working
from graphembed_service.cli.sources import JobOrFile, Label, open_source
from graphembed_service.core.errors import ConfigurationError


def report(
    job_or_file: JobOrFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("report.html"),
    label: Label = None,
    caption: str | None = None,
    reading: Reading = DEFAULT_READING,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Write one HTML file with a map of the nodes, the spectrum, the quality and the runs.

    Parameters
    ----------
    output
        The file to write.
    caption
        For a job: a property to show beside each key, such as a title.
    parameters
        For a file: `--method`, `--dimensions` and any other parameter of the method.
    """
    from graphembed_service.files.replacing import check_writable, replacing
    from graphembed_service.jobs.findings import gather
    from graphembed_service.report.page import render

    if output.suffix.casefold() not in {".html", ".htm"}:
        raise ConfigurationError(f"--output is {output}. End it in .html.")
    check_writable(output)
    with working() as context:
        with open_source(job_or_file, label, reading, options, parameters, context) as source:
            findings = gather(source, caption, context)
        with context.phase("write"), replacing(output) as file:
            file.write(render(findings).encode())
    text = f"Wrote {output}. Open it in a browser; it needs no network."
    say(as_json, text, output=output, timings=context.timings, notes=context.notes)
