"""Reads `graphembed.toml`."""

import tomllib
from itertools import combinations
from pathlib import Path

from graphembed_service.core.errors import ConfigurationError, suggest
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.settings import validate

DEFAULT_PATH = Path("graphembed.toml")


def load_job(name: str, path: Path | str = DEFAULT_PATH) -> Job:
    jobs = load_jobs(path)
    if name not in jobs:
        raise ConfigurationError(f"{path} has no job {name!r}. {suggest(name, jobs)}")
    return jobs[name]


def load_jobs(path: Path | str = DEFAULT_PATH) -> dict[str, Job]:
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigurationError(
            f"Cannot read {path}: {error.strerror}. Write one with `graphembed init`, or name "
            "another with --config."
        ) from None
    except UnicodeError:
        raise ConfigurationError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(f"{path} is not valid TOML: {error}.") from None

    tables = document.pop("jobs", {})
    if document or not isinstance(tables, dict):
        stray = next(iter(document), "jobs")
        raise ConfigurationError(f"{path}: {stray!r} is not a job. Put each under [jobs.NAME].")
    jobs = {}
    for name, table in tables.items():
        if not isinstance(table, dict) or "name" in table:
            raise ConfigurationError(
                f"{path}: name each job by its heading, as in [jobs.products]."
            )
        jobs[name] = validate(Job, {"name": name, **table}, f"{path}: the job {name!r}")
    for first, second in combinations([each for job in jobs.values() for each in job.targets()], 2):
        shared = set(first.labels()) & set(second.labels())
        if shared and first.property == second.property:
            raise ConfigurationError(
                f"{path}: the jobs {first.job!r} and {second.job!r} both write "
                f"{min(shared)}.{first.property}. Give each its own `property`."
            )
    return jobs
