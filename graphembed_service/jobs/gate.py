"""Keeps a result that looks like an accident from being published."""

from typing import Any

from graphembed_service.analysis.health import objections
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Summary


class HeldError(GraphEmbedError):
    """The gate kept the old values."""


def judge(job: Job, summary: Summary, record: dict[str, Any], accept: bool) -> str | None:
    """Return why the result may not be published, if so.

    Accepting covers what was held, and not something worse that has come about since.
    """
    if not job.gate or "summary" not in record:
        return None
    limits = job.gate.shrinkage, job.gate.quality_fall
    for name in ("summary", "held")[: 1 + accept]:
        old = Summary.parse(record[name])
        found = objections(summary.health, old.health, old.space == summary.space, *limits)
        if not found:
            return None
    return (
        f"The old values stay, because {' and '.join(found)}. Mend the data or, if it is right, "
        f"run `graphembed accept {job.name}`."
    )
