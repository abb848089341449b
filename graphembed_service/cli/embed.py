"""`graphembed embed`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from graphembed_service.cli.options import DEFAULT_COLUMNS, Columns, EdgeFile, Json
from graphembed_service.cli.output import (
    describe_fit,
    describe_timings,
    print_json,
    print_table,
    working,
)


def embed(
    file: EdgeFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", allow_leading_hyphen=True)],
    method: str = "netmf",
    dimensions: int | None = None,
    directed: bool = False,
    columns: Columns = DEFAULT_COLUMNS,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Embed an edge list from a file, with no database.

    Parameters
    ----------
    output
        Where the vectors go: .csv, .tsv, .csv.gz, .parquet or .npz. `-` is standard output.
    method
        `graphembed methods` lists them.
    dimensions
        The length of each vector; by default the method's own choice, 128 for netmf.
    directed
        Edges run from source to target.
    parameters
        Any other parameter of the method, such as `--window 5`; lists and tables as JSON.
    """
    from graphembed_service.core.errors import ConfigurationError
    from graphembed_service.core.graph import Graph
    from graphembed_service.files.vectors import check_output, write_vectors
    from graphembed_service.jobs.settings import make_method

    given = {name: _value(text) for name, text in parameters.items()}
    given |= {} if dimensions is None else {"dimensions": dimensions}
    chosen = make_method({**given, "name": method})
    check_output(output)
    if output.exists() and file.exists() and output.samefile(file):
        raise ConfigurationError(f"--output would overwrite the input, {file}. Name another file.")
    with working() as context:
        edges = columns.read(file, context)
        with context.phase("fit"):
            graph = Graph.from_edges(edges, directed=directed)
            embedding = chosen.embed(graph, context)
        with context.phase("write"):
            write_vectors(output, embedding.graph.keys, embedding.vectors, context)

    with redirect_stdout(sys.stderr if str(output) == "-" else sys.stdout):
        if as_json:
            print_json(
                {
                    "output": output,
                    "method": chosen.name,
                    "dimensions": chosen.dimensions,
                    "nodes": graph.n_nodes,
                    "edges": graph.n_edges,
                    "embedded": embedding.graph.n_nodes,
                    "loss": embedding.loss,
                    "stopped": embedding.stopped,
                    "timings": context.timings,
                    "notes": context.notes,
                }
            )
            return
        fit = describe_fit(chosen.name, chosen.dimensions, embedding.loss, embedding.stopped)
        print_table(
            ("Graph", f"{graph.n_nodes:,} nodes, {graph.n_edges:,} edges"),
            [
                ("Fit", fit),
                ("Vectors", f"{embedding.graph.n_nodes:,} written to {output}"),
                ("Time", describe_timings(context.timings)),
            ],
        )


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
