"""Options that several commands share."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError

if TYPE_CHECKING:
    from graphembed_service.core.edges import EdgeList
    from graphembed_service.core.graph import Graph
    from graphembed_service.core.points import Points
    from graphembed_service.jobs.job import Job
    from graphembed_service.store.database import Database
    from graphembed_service.store.runs import Runs

Json = Annotated[
    bool, Parameter(name="--json", help="Print the result as JSON.", show_default=False)
]
JobName = Annotated[str, Parameter(help="A job of the job file.")]
DataFile = Annotated[
    Path,
    Parameter(
        help="Delimited text, Matrix Market or Parquet. `-` is standard input.",
        allow_leading_hyphen=True,
    ),
]
Output = Annotated[
    Path,
    Parameter(
        alias="-o",
        help="A .csv, .tsv, .csv.gz, .parquet, .npz or word2vec .vec file. `-` is standard output.",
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

    def connect(self) -> AbstractContextManager[Database]:
        from graphembed_service.store.credentials import read_credentials
        from graphembed_service.store.database import connect

        return connect(read_credentials(self.credentials))

    def jobs(self, name: str | None) -> list[Job]:
        from graphembed_service.jobs.job_file import load_job, load_jobs

        return [load_job(name, self.config)] if name else list(load_jobs(self.config).values())

    @contextmanager
    def open(self, name: str) -> Iterator[tuple[Job, Database]]:
        from graphembed_service.jobs.job_file import load_job

        job = load_job(name, self.config)
        with self.connect() as database:
            yield job, database

    @contextmanager
    def runs(self, name: str) -> Iterator[Runs]:
        """A job that the database knows needs no job file: it may have left that long ago."""
        from graphembed_service.jobs.job_file import load_job
        from graphembed_service.store.runs import Runs

        with self.connect() as database:
            if (runs := Runs(database, name)).state() is None:
                load_job(name, self.config)
            yield runs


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

    def read_edges(self, path: Path, context: Context) -> EdgeList:
        from graphembed_service.files.edge_list import read_edge_list

        ends = {"source": self.source, "target": self.target, "weight": self.weight}
        with context.phase("read"):
            return read_edge_list(path, context, header=self.header, **ends)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading(Columns):
    directed: Annotated[bool, Parameter(help="Edges run from source to target.")] = False
    points: Annotated[bool, Parameter(help="Each row is a point, not an edge.")] = False
    key: Annotated[str | None, Parameter(help="The column that names each point.")] = None
    columns: Annotated[str | None, Parameter(help="The points' coordinates, as in `x,y`.")] = None

    def read(self, path: Path, context: Context) -> Graph | Points:
        from graphembed_service.core.graph import Graph
        from graphembed_service.files.point_table import read_points

        others = ("source", "target", "weight", "directed") if self.points else ("key", "columns")
        for name in filter(lambda name: getattr(self, name), others):
            raise ConfigurationError(f"--{name} is for {'edges' if self.points else '--points'}.")
        if not self.points:
            edges = self.read_edges(path, context)
            with context.phase("read"):
                return Graph.from_edges(edges, directed=self.directed)
        columns = [name.strip() for name in self.columns.split(",")] if self.columns else []
        with context.phase("read"):
            return read_points(path, context, key=self.key, columns=columns, header=self.header)


DEFAULT_JOB_OPTIONS, DEFAULT_COLUMNS, DEFAULT_READING = JobOptions(), Columns(), Reading()


def check_paths(file: Path, output: Path) -> None:
    from graphembed_service.files.vectors import check_output

    check_output(output)
    if output.exists() and file.exists() and output.samefile(file):
        raise ConfigurationError(f"--output would overwrite the input, {file}. Name another file.")


def parse_parameters(texts: dict[str, str]) -> dict[str, Any]:
    """Read each flag's value as JSON if it is that, and else as text."""
    values: dict[str, Any] = dict(texts)
    for name, text in texts.items():
        with suppress(ValueError):
            values[name] = json.loads(text)
    return values
