"""`graphembed similar`, `recommend` and `score`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import print_json, print_table, say
from graphembed_service.core.errors import ConfigurationError

if TYPE_CHECKING:
    from graphembed_service.jobs.queries import Ranking

Key = Annotated[str, Parameter(help="A node's key. Join the parts of a composite one with commas.")]
Top = Annotated[int, Parameter(help="How many nodes to list.")]
KeyLabel = Annotated[str | None, Parameter(help="The node's label, if several have its key.")]
Having = Annotated[
    tuple[str, ...],
    Parameter(
        help="PROPERTY=VALUE that the answers must have. It may be repeated.", show_default=False
    ),
]


def similar(
    job: JobName,
    key: Key,
    /,
    *,
    top: Top = 10,
    label: KeyLabel = None,
    having: Having = (),
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """List the nodes of the same label that are most like a node."""
    from graphembed_service.jobs import queries

    with options.open(job) as (loaded, database):
        ranking = queries.similar(
            loaded, database, key, top=top, label=label, having=_split(having)
        )
    print_ranking(ranking, as_json)


def recommend(
    job: JobName,
    key: Key,
    /,
    *,
    top: Top = 10,
    label: Annotated[
        str | None, Parameter(help="What to recommend; by default the job's other label.")
    ] = None,
    key_label: KeyLabel = None,
    having: Having = (),
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """List a node's likeliest new neighbours."""
    from graphembed_service.jobs import queries

    with options.open(job) as (loaded, database):
        ranking = queries.recommend(
            loaded, database, key, top=top, label=label, key_label=key_label, having=_split(having)
        )
    print_ranking(ranking, as_json)


def score(
    job: JobName,
    key: Key,
    other_key: Key,
    /,
    *,
    decoder: str | None = None,
    label: KeyLabel = None,
    other_label: KeyLabel = None,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Score a pair of nodes.

    Parameters
    ----------
    decoder
        cosine, inner-product, source-target, distance, hyperbolic-distance or softmax. The
        default is the method's own.
    """
    from graphembed_service.jobs.queries import score_pair

    with options.open(job) as (loaded, database):
        used, value = score_pair(
            loaded, database, key, other_key, decoder=decoder, label=label, other_label=other_label
        )
    say(as_json, f"{used} {value:.6g}", decoder=used, value=value)


def _split(conditions: tuple[str, ...]) -> dict[str, str]:
    for condition in conditions:
        if condition.find("=") < 1:
            raise ConfigurationError(f"--having is {condition!r}. Write it as PROPERTY=VALUE.")
    return dict(condition.split("=", 1) for condition in conditions)


def print_ranking(ranking: Ranking, as_json: bool = False) -> None:
    if as_json:
        print_json(asdict(ranking))
        return
    sign = -1 if ranking.decoder.is_distance else 1
    label = ranking.results[0].label if ranking.results else "node"
    print_table(
        (label, ranking.decoder),
        [(match.key, f"{sign * match.score:.4g}") for match in ranking.results],
    )
