"""Opens what `JOB|FILE` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from graphembed_service.cli.options import DEFAULT_READING, JobOptions, Reading, parse_parameters
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError

if TYPE_CHECKING:
    from graphembed_service.jobs.sources import Source

JobOrFile = Annotated[
    str,
    Parameter(
        help="A job of the job file, or a file as `embed` reads it.", allow_leading_hyphen=True
    ),
]
Label = Annotated[
    str | None,
    Parameter(
        alias="--labels",
        help="The property that holds each node's class; with a file, a file of node,label rows.",
    ),
]


def names_a_file(job_or_file: str, reading: Reading, parameters: dict[str, str]) -> bool:
    path = Path(job_or_file)
    if path.is_file() or path.suffix or job_or_file == "-":
        return True
    if parameters or reading != DEFAULT_READING:
        raise ConfigurationError(f"There is no file {path}; a job has its settings already.")
    return False


@contextmanager
def open_source(
    job_or_file: str,
    label: str | None,
    reading: Reading,
    options: JobOptions,
    parameters: dict[str, str],
    context: Context,
) -> Iterator[Source]:
    from graphembed_service.jobs.settings import make_embedding_method
    from graphembed_service.jobs.sources import source_of_file, source_of_job

    if names_a_file(job_or_file, reading, parameters):
        given, path = parse_parameters(parameters), Path(job_or_file)
        method = make_embedding_method({"name": given.pop("method", "netmf")} | given)
        yield source_of_file(path.name, reading.read(path, context), method, label, context)
    else:
        with options.open(job_or_file) as (job, database):
            yield source_of_job(job, database, label, context)
