"""`graphembed db`."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from graphembed_service.cli.options import DEFAULT_COLUMNS, Columns, DataFile, Json
from graphembed_service.cli.output import describe_timings, print_json, say, working
from graphembed_service.core.errors import ConfigurationError, DatabaseError

if TYPE_CHECKING:
    from graphembed_service.jobs.local_database import LocalServer

app = App(name="db", help="A local Neo4j for trying and testing.")

Running = Annotated[
    Path | None,
    Parameter(name="--dir", help="The database's folder; by default the last one started."),
]


@app.command(sort_key=0)
def start(
    *,
    directory: Annotated[Path | None, Parameter(name="--dir")] = None,
    port: int | None = None,
    neo4j_version: str | None = None,
    heap: str = "1g",
    as_json: Json = False,
) -> None:
    """Start it, and print the NEO4J_* variables for `eval`.

    Parameters
    ----------
    directory
        Where it keeps its data; by default in the user's data folder.
    port
        The Bolt port; by default 7687 if that is free. 0 takes any free one.
    neo4j_version
        5.26 (the default for a new folder) or 2026.
    heap
        Java's memory, such as 512m or 4g.
    """
    from graphembed_service.jobs.local_database import remember, start_local_database

    with working() as context:
        server = start_local_database(
            directory, port=port, version=neo4j_version, heap=heap, context=context
        )
    remember(server)
    if as_json:
        print_json(asdict(server))
    else:
        print(f"Neo4j {server.version} is running in {server.directory}.", file=sys.stderr)
        print_variables(server)


@app.command(sort_key=1)
def stop(*, directory: Running = None, as_json: Json = False) -> None:
    """Stop it, keeping its data."""
    from graphembed_service.jobs.local_database import last_started, stop_local_database

    stopped = stop_local_database(directory or last_started())
    text = "Stopped the local database." if stopped else "The local database is not running."
    say(as_json, text, stopped=stopped)


@app.command(sort_key=2)
def load(
    file: DataFile,
    /,
    *,
    label: str = "Node",
    target_label: str | None = None,
    key: str = "key",
    relationship: Annotated[str, Parameter(name="--type")] = "LINKS",
    append: bool = False,
    directory: Running = None,
    columns: Columns = DEFAULT_COLUMNS,
    as_json: Json = False,
) -> None:
    """Load an edge list into it, and print a job that embeds that graph.

    Parameters
    ----------
    label
        The nodes' label.
    target_label
        Another label for the nodes that edges lead to, such as films that users have rated.
    key
        The property that holds each node's key, as text.
    relationship
        The relationships' type.
    append
        Add to a label that already has nodes.
    """
    from graphembed_service.jobs.job_text import as_toml
    from graphembed_service.jobs.local_database import (
        connect_to,
        last_started,
        running_local_database,
    )
    from graphembed_service.store.load import count_nodes, load_edges

    if not (server := running_local_database(directory or last_started())):
        raise DatabaseError(
            "The local database is not running. Start it with `graphembed db start`."
        )
    with connect_to(server) as database, working() as context:
        keys = dict.fromkeys([label, target_label or label], key)
        for each in keys:
            if not append and (count := count_nodes(database, each)):
                raise ConfigurationError(
                    f"There are {count:,} {each} nodes already. Choose another --label, or add "
                    "these edges with --append."
                )
        edges = columns.read_edges(file, context)
        if len(keys) > 1:
            edges = edges.with_labels(*keys)
        with context.phase("load"):
            load_edges(database, edges, keys, relationship, context)
    job = f"[jobs.graph]\nnodes = {as_toml(keys)}\nrelationships = {as_toml([relationship])}\n"
    job += "" if edges.weights is None else 'weight = "weight"\n'
    counts = {"nodes": len(edges.keys), "edges": len(edges.sources)}
    if as_json:
        print_json({**counts, "job": job, "timings": context.timings, "notes": context.notes})
    else:
        print(
            "# Loaded {nodes:,} nodes and {edges:,} edges in".format(**counts),
            describe_timings(context.timings),
        )
        print(f"# Next: graphembed init. Or save this as graphembed.toml:\n{job}", end="")


def print_variables(server: LocalServer) -> None:
    for name in ("uri", "username", "password", "database"):
        print(f"export NEO4J_{name.upper()}={shlex.quote(getattr(server, name))}")
