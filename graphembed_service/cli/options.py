"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from graphembed_service.core.context import Context

if TYPE_CHECKING:
    from graphembed_service.core.edges import EdgeList
    from graphembed_service.jobs.job import Job
    from graphembed_service.store.database import Database

Json = Annotated[
    bool, Parameter(name="--json", help="Print the result as JSON.", show_default=False)
]
JobName = Annotated[str, Parameter(help="A job of the job file.")]
EdgeFile = Annotated[
    Path,
    Parameter(
        help="An edge list: delimited text, Matrix Market or Parquet. `-` is standard input.",
        allow_leading_hyphen=True,
    ),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class JobOptions:
    config: Annotated[Path, Parameter(help="The job file.")] = Path("graphembed.toml")
    credentials: Annotated[
        Path | None, Parameter(help="A file of NEO4J_* settings, in place of the environment's.")
    ] = None

    @contextmanager
    def open(self, name: str) -> Iterator[tuple["Job", "Database"]]:
        from graphembed_service.jobs.job_file import load_job
        from graphembed_service.store.credentials import read_credentials
        from graphembed_service.store.database import connect

        job = load_job(name, self.config)
        with connect(read_credentials(self.credentials)) as database:
            yield job, database


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Columns:
    source: Annotated[str | None, Parameter(help="The source column's name or number.")] = None
    target: Annotated[str | None, Parameter(help="The target column's name or number.")] = None
    weight: Annotated[str | None, Parameter(help="The weight column's, or `none`.")] = None
    header: Annotated[
        bool | None,
        Parameter(negative="--no-header", help="Whether the first row names the columns."),
    ] = None

    def read(self, path: Path, context: Context) -> "EdgeList":
        from graphembed_service.files.edge_list import read_edge_list

        with context.phase("read"):
            return read_edge_list(path, context, **vars(self))


DEFAULT_JOB_OPTIONS, DEFAULT_COLUMNS = JobOptions(), Columns()
