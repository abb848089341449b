"""`graphembed embed`."""

from graphembed_service.cli.options import (
    DEFAULT_READING,
    DataFile,
    Json,
    Output,
    Reading,
    check_paths,
    parse_parameters,
)
from graphembed_service.cli.output import (
    describe_fit,
    describe_timings,
    print_json,
    print_table,
    reporting_beside,
    working,
)


def embed(
    file: DataFile,
    /,
    *,
    output: Output,
    method: str = "netmf",
    dimensions: int | None = None,
    reading: Reading = DEFAULT_READING,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Embed an edge list or a table of points from a file, with no database.

    Parameters
    ----------
    method
        `graphembed methods` lists them.
    dimensions
        The length of each vector; by default the method's own choice, 128 for netmf.
    parameters
        Any other parameter of the method, such as `--window 5`, or of the points' similarity;
        lists as JSON.
    """
    import numpy as np

    from graphembed_service.core.points import Points
    from graphembed_service.files.vectors import write_vectors
    from graphembed_service.jobs.settings import make_embedding_method, make_method, validate
    from graphembed_service.methods.embed_data import embed_data
    from graphembed_service.methods.neighbour_graph import SimilarityGraph

    given = parse_parameters(parameters)
    if dimensions is not None:
        given["dimensions"] = dimensions
    for_points = SimilarityGraph.model_fields.keys() - type(make_method(method)).model_fields.keys()
    linking = {name: given.pop(name) for name in for_points & given.keys() if reading.points}
    similarity = validate(SimilarityGraph, linking, "The similarity")
    chosen = make_embedding_method({**given, "name": method})
    check_paths(file, output)
    with working() as context:
        data = reading.read(file, context)
        with context.phase("fit"):
            linked = (
                similarity.build(data, context) if linking and isinstance(data, Points) else data
            )
            embedding = embed_data(chosen, linked, context)
        with context.phase("write"):
            graph = embedding.graph
            order = np.argsort(graph.origins) if reading.points else slice(None)
            write_vectors(output, graph.keys[order], embedding.vectors[order], context)

    with reporting_beside(output):
        if as_json:
            about = {"output": output, "method": chosen.name, "dimensions": chosen.dimensions}
            about |= {"nodes": data.n_nodes, "edges": graph.n_edges, "embedded": graph.n_nodes}
            about |= {"loss": embedding.loss, "stopped": embedding.stopped}
            print_json(about | {"timings": context.timings, "notes": context.notes})
            return
        rows = [
            (
                "Fit",
                describe_fit(chosen.name, chosen.dimensions, embedding.loss, embedding.stopped),
            ),
            ("Vectors", f"{graph.n_nodes:,} written to {output}"),
            ("Time", describe_timings(context.timings)),
        ]
        print_table(("Graph", f"{data.n_nodes:,} nodes, {graph.n_edges:,} edges"), rows)
