"""`graphembed status`, `history`, `cancel`, `pause`, `resume`, `drop` and `cypher`."""

import json
import sys
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from cyclopts import Parameter, validators

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import print_json, print_table, say, working
from graphembed_service.core.errors import ConfigurationError, GraphEmbedError


def status(
    job: JobName | None = None,
    /,
    *,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Show what each job is doing, how fresh its values are, and when it runs next."""
    from graphembed_service.jobs.admin import job_status

    jobs = options.jobs(job)
    with options.connect() as database:
        statuses = [job_status(each, database) for each in jobs]
    if as_json:
        print_json(list(map(asdict, statuses)))
        return
    rows = [
        (
            each.job,
            ", ".join(filter(None, [each.state, each.phase, "paused" * each.paused])),
            _when(each.data_as_of),
            _when(each.next_slot),
            f"{each.placed:,}" + f" ({each.unplaced:,} not placeable)" * bool(each.unplaced),
            ": ".join(filter(None, [each.last_status or "none", each.last_error])),
        )
        for each in statuses
    ]
    print_table(("Job", "State", "Data as of", "Next slot", "Placed", "Last run"), rows)


def history(
    job: JobName,
    /,
    *,
    top: Annotated[int, Parameter(help="How many runs.", validator=validators.Number(gte=1))] = 20,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """List a job's runs, newest first."""
    with options.runs(job) as runs:
        records = runs.history(top)
    if as_json:
        print_json(records)
    else:
        names = ("Run", "Queued", "Trigger", "Status", "Seconds", "Nodes", "Written", "Error")
        print_table(names, list(map(_history_row, records)))


def cancel(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Stop a job's run, and withdraw those that wait. Its schedule goes on."""
    with options.runs(job) as runs:
        running, withdrawn = runs.cancel()
    text = "The run was told to stop" if running else "No run is going"
    say(
        as_json,
        f"{text}; queued runs withdrawn: {withdrawn}.",
        stopped=running,
        withdrawn=withdrawn,
    )


def pause(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Keep the service from starting a job. A run that is going ends as usual."""
    with options.runs(job) as runs:
        runs.set_paused(True)
    say(as_json, "Paused, until `graphembed resume`.", paused=True)


def resume(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Let the service start a paused job again."""
    with options.runs(job) as runs:
        runs.set_paused(False)
    say(as_json, "Resumed.", paused=False)


def drop(
    job: JobName,
    /,
    *,
    yes: Annotated[bool, Parameter(alias="-y", help="Do not ask first.")] = False,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Remove all that a job wrote: values, indexes, relationships and records."""
    from graphembed_service.jobs.admin import drop_job

    with options.runs(job) as runs:
        if not yes:
            _confirm(f"Remove the values, indexes and history of {job!r}? [y/N] ")
        with working() as context:
            dropped = drop_job(job, runs.database, context)
    text = (
        f"Removed {dropped.values:,} values, {dropped.relationships:,} relationships and "
        f"{len(dropped.indexes)} indexes."
    )
    if dropped.foreign:
        text += f" Left {dropped.foreign:,} values that the job did not write."
    say(as_json, text, **asdict(dropped))


def cypher(
    job: JobName, /, *, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Print the Cypher library, filled in for a job and ready for Neo4j Browser."""
    from graphembed_service.jobs.admin import cypher_library
    from graphembed_service.store.statements import literal

    with options.open(job) as (loaded, database), working() as context:
        recipes = cypher_library(loaded, database, context)
    if as_json:
        print_json(list(map(asdict, recipes)))
        return
    examples = {"key": "?", "other_key": "?", "top": 10, "filter": "?", "value": True, "vote": "?"}
    print("// Put in your own values, then run one statement at a time.")
    print(f":param {literal(examples | {'cluster': 0} | loaded.parameters)};")
    for recipe in recipes:
        # As JSON, a line break in a label cannot end the comment.
        title = f"{recipe.name} {' to '.join(map(json.dumps, recipe.labels))}".replace("\\", "/")
        print(f"\n// {title.strip()}\n{recipe.about}\n{recipe.cypher};")


def _confirm(question: str) -> None:
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        print(file=sys.stderr)
        raise ConfigurationError("There is no one to confirm, so nothing was removed. Pass --yes.")
    if answer.strip().casefold() not in {"y", "yes"}:
        raise GraphEmbedError("Nothing was removed.")


def _history_row(run: dict[str, Any]) -> list[object]:
    seconds = ""
    if "startedAt" in run and "finishedAt" in run:
        seconds = f"{(run['finishedAt'] - run['startedAt']).total_seconds():.1f}"
    counts = [f"{run[name]:,}" if name in run else "" for name in ("nodes", "written")]
    head = [
        str(run.get("id", ""))[:8],
        _when(run.get("queuedAt")),
        run.get("trigger", ""),
        run.get("status", ""),
    ]
    return [*head, seconds, *counts, run.get("error", "")]


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else "-"
