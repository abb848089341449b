"""`graphembed evaluate`."""

from dataclasses import asdict
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from graphembed_service.cli.options import (
    DEFAULT_JOB_OPTIONS,
    DEFAULT_READING,
    JobOptions,
    Json,
    Reading,
)
from graphembed_service.cli.output import print_json, print_table, working
from graphembed_service.cli.sources import JobOrFile, Label, open_source


def evaluate(
    job_or_file: JobOrFile,
    /,
    *,
    label: Label = None,
    compare: bool = False,
    by: Literal["auc", "recall", "f1", "map", "stress"] | None = None,
    top: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 10,
    reading: Reading = DEFAULT_READING,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
    **parameters: str,
) -> None:
    """Score a method on your graph, beside FastRP and the nodes' degrees. It writes nothing.

    Parameters
    ----------
    compare
        Rank all methods, at several dimensions, and print the job lines of the best.
    by
        What to rank by. By default f1 with a label, and else recall, or map for a tree.
    top
        The k of recall@k.
    parameters
        For a file: `--method`, `--dimensions` and any other parameter of the method.
    """
    from graphembed_service.jobs.evaluation import evaluate as run_evaluation
    from graphembed_service.jobs.job_text import as_toml

    with working() as context:
        with open_source(job_or_file, label, reading, options, parameters, context) as source:
            subject = source.subject(source.graph(context))
        found = run_evaluation(subject, source.method, context, compare=compare, by=by, top=top)
    if as_json:
        print_json(asdict(found) | {"notes": context.notes})
        return
    print_table(*found.table())
    if found.winner:
        print(f"\nBest by {found.ranked_by}. For the job file:\n\nmethod = {as_toml(found.winner)}")
