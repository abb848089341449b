"""`graphembed init`, `check`, `schema` and `completion`."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobName, JobOptions, Json
from graphembed_service.cli.output import plain, print_json, print_table, working
from graphembed_service.core.errors import ConfigurationError

if TYPE_CHECKING:
    from graphembed_service.jobs.check import Checked


def init(
    *, dry_run: bool = False, options: JobOptions = DEFAULT_JOB_OPTIONS, as_json: Json = False
) -> None:
    """Look at the database, and write a job file that suits it.

    Parameters
    ----------
    dry_run
        Print the file, and do not write it.
    """
    from graphembed_service.jobs.proposal import propose

    path = options.config
    if path.exists() and not dry_run:
        raise ConfigurationError(
            f"{path} exists already. Name another with --config, or print one with --dry-run."
        )
    with options.connect() as database, working() as context, context.phase("look"):
        proposal = propose(database)
    if not dry_run:
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(proposal.text)
        except OSError as error:
            raise ConfigurationError(f"Cannot write {path}: {error.strerror}.") from None
    if as_json:
        print_json(asdict(proposal))
        return
    print(proposal.text, end="")
    if not dry_run:
        key = proposal.example_key
        flags = [] if options.config == DEFAULT_JOB_OPTIONS.config else ["--config", str(path)]
        flags += ["--credentials", str(options.credentials)] * bool(options.credentials)
        text = ",".join(map(str, key)) if isinstance(key, list) else str(key)
        label = ["--label", proposal.label] * (proposal.shape == "bipartite")
        print(f"\nWrote {path}. Next:\n")
        for words in (["run", proposal.job], ["similar", proposal.job, text, *label]):
            print(plain(shlex.join(["graphembed", *words, *flags])))


def check(
    job: JobName | None = None,
    /,
    *,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
    as_json: Json = False,
) -> None:
    """Try each job against the database, and estimate it. It reads the graph and writes nothing."""
    from graphembed_service.jobs.check import check_job

    jobs = options.jobs(job)
    with options.connect() as database, working() as context:
        results = [check_job(each, database, context) for each in jobs]
    if as_json:
        print_json(list(map(asdict, results)))
    else:
        for position, result in enumerate(results):
            print(end="\n" * bool(position))
            print_table(("Job", result.job), _rows(result))
    if failed := [each.job for each in results if each.error]:
        raise ConfigurationError(f"These jobs would fail: {', '.join(failed)}.")


def schema() -> None:
    """Print the job file's JSON Schema, with which an editor completes and checks it."""
    from graphembed_service.jobs.job_schema import job_file_schema

    print_json(job_file_schema())


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and options in a shell."""
    from graphembed_service.cli.main import app

    print(app.generate_completion(shell=shell))


def _rows(result: Checked) -> list[tuple[str, str]]:
    rows = [("Result", result.error or "ready to run")]
    if result.seconds is not None:
        edges = "" if result.edges is None else f", {result.edges:,} edges"
        time = (
            f"{result.seconds / 60:.0f} min"
            if result.seconds > 120
            else f"{max(result.seconds, 1):.0f} s"
        )
        rows.append(("Graph", f"{result.nodes:,} nodes{edges}"))
        rows.append(("First run", f"about {result.gigabytes:.1f} GB and {time}"))
        rows.append(("A refresh", f"about {result.refresh_gigabytes:.1f} GB"))
    if result.poll_seconds is not None:
        rows.append(("New nodes", f"a poll takes {1000 * result.poll_seconds:,.0f} ms"))
    rows.append(("Schedule", result.schedule or "none; it runs when asked"))
    rows += [("Next", f"{each:%A %d %B %Y at %H:%M %Z}") for each in result.fire_times]
    rows += [
        ("Missing index", f"for {each['purpose']}: {each['statement']}")
        for each in result.missing_indexes
    ]
    return rows + [("Note", note) for note in result.notes]
