"""`graphembed cluster`, `clusters` and `spectrum`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from graphembed_service.cli.options import (
    DEFAULT_JOB_OPTIONS,
    DEFAULT_READING,
    DataFile,
    JobName,
    JobOptions,
    Json,
    Output,
    Reading,
    check_paths,
    parse_parameters,
)
from graphembed_service.cli.output import (
    describe_clusters,
    describe_timings,
    print_json,
    print_table,
    reporting_beside,
    say,
    working,
)
from graphembed_service.cli.queries import KeyLabel
from graphembed_service.cli.sources import JobOrFile, names_a_file
from graphembed_service.core.errors import ConfigurationError

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def cluster(
    file: DataFile,
    /,
    *,
    output: Output,
    method: str = "spectral-clustering",
    clusters: int | None = None,
    reading: Reading = DEFAULT_READING,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Cluster an edge list or a table of points from a file, with no database.

    Parameters
    ----------
    method
        spectral-clustering or kernel-kmeans.
    clusters
        How many to find. If unset, the eigenvalues decide.
    parameters
        Any other parameter of the method, such as `--kernel cosine`.
    """
    import numpy as np

    from graphembed_service.files.vectors import write_vectors
    from graphembed_service.jobs.settings import make_method
    from graphembed_service.methods.clustering_base import ClusteringMethod

    counted = {} if clusters is None else {"clusters": clusters}
    chosen = make_method({**parse_parameters(parameters), **counted, "name": method})
    if not isinstance(chosen, ClusteringMethod):
        raise ConfigurationError(f"{chosen.name} gives vectors. Use `graphembed embed`.")
    check_paths(file, output)
    with working() as context:
        data = reading.read(file, context)
        with context.phase("fit"):
            found = chosen.cluster(data, context)
        with context.phase("write"):
            order = np.argsort(data.origins)
            write_vectors(output, data.keys[order], found.ids[order], context)
    with reporting_beside(output):
        if as_json:
            about = {"output": output, "method": chosen.name, "nodes": data.n_nodes}
            about |= {"clusters": found.count, "gap": found.gap and asdict(found.gap)}
            about |= {"width": found.width, "loss": found.loss, "stopped": found.stopped}
            print_json(about | {"timings": context.timings, "notes": context.notes})
        else:
            rows = [
                ("Clusters", describe_clusters(found.count, found.gap, found.width)),
                ("Nodes", f"{data.n_nodes:,} written to {output}"),
                ("Time", describe_timings(context.timings)),
            ]
            print_table(("Method", chosen.name), rows)


def clusters(
    job: JobName,
    /,
    *,
    of: str | None = None,
    members: int | None = None,
    top: Count = 100,
    label: KeyLabel = None,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """List a job's clusters by size, a cluster's members, or a node's cluster.

    Parameters
    ----------
    of
        Show the cluster of the node with this key.
    members
        List the members of the cluster with this id.
    top
        How many clusters or members to list.
    """
    from graphembed_service.jobs import queries

    if of is not None and members is not None:
        raise ConfigurationError("Give --of or --members, not both.")
    with options.open(job) as (loaded, database):
        if of is not None:
            found = queries.cluster_of(loaded, database, of, label=label)
            return say(as_json, str(found), cluster=found)
        rows: Sequence[tuple[object, object]]
        if members is None:
            names = ["cluster", "size"]
            rows = list(queries.cluster_sizes(loaded, database, top=top).items())
        else:
            names = ["label", "key"]
            rows = queries.cluster_members(loaded, database, members, top=top)
    if as_json:
        return print_json([dict(zip(names, row, strict=True)) for row in rows])
    return print_table([name.capitalize() for name in names], rows)


def spectrum(
    job_or_file: JobOrFile,
    /,
    *,
    matrix: Literal["laplacian", "similarity"] = "laplacian",
    laplacian: str = "unnormalized",
    count: Count = 20,
    plot: Path | None = None,
    reading: Reading = DEFAULT_READING,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Show eigenvalues, their gaps and ratios, and the counts of components and clusters.

    Parameters
    ----------
    matrix
        The Laplacian's smallest eigenvalues, or the similarity matrix's largest.
    laplacian
        unnormalized, symmetric or random-walk.
    count
        How many eigenvalues.
    plot
        Also draw them, in a .png, .svg or .pdf file.
    parameters
        For points in a file: the similarity's, such as `--kernel threshold --radius 2`.
    """
    from graphembed_service.jobs.spectra import spectrum_of_data, spectrum_of_job

    if plot:
        from graphembed_service.report.spectrum import check_plot_path, plot_spectrum

        check_plot_path(plot)
    asked, path = (matrix, laplacian, count), Path(job_or_file)
    with working() as context:
        if names_a_file(job_or_file, reading, parameters):
            data = reading.read(path, context)
            found = spectrum_of_data(data, parse_parameters(parameters), *asked, context)
        else:
            with options.open(job_or_file) as (job, database):
                found = spectrum_of_job(job, database, *asked, context)
    if plot:
        plot_spectrum(found, plot)
    values, gaps = found.eigenvalues.tolist(), found.gaps.tolist()
    ratios = [ratio if ratio < float("inf") else None for ratio in found.ratios.tolist()]
    if as_json:
        return print_json(asdict(found) | {"eigenvalues": values, "gaps": gaps, "ratios": ratios})
    rows = zip(values, [*gaps, None], [*ratios, None], strict=True)
    print_table(
        ("Rank", "Eigenvalue", "Gap to next", "Ratio"),
        [
            (rank, *("" if number is None else f"{number:.6g}" for number in row))
            for rank, row in enumerate(rows, start=1)
        ],
    )
    suggestion = describe_clusters(found.clusters, found.gap, None)
    return print(f"\nComponents: {found.components:,}\nSuggested clusters: {suggestion}")
