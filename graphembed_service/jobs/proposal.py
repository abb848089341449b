"""Writes a job file for a database."""

import re
from dataclasses import dataclass
from typing import Any

from graphembed_service.core.errors import ConfigurationError, DataError, enumerate_some
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_text import as_toml
from graphembed_service.jobs.pipeline import survey_job
from graphembed_service.jobs.shapes import Candidate, find_candidates
from graphembed_service.store.database import Database
from graphembed_service.store.schema import Schema, example_key, find_weight, read_schema

_MOST_JOBS = 5
_METHODS = {
    "bipartite": (
        "factorization",
        "Edges run between two kinds of node, so this serves `recommend`.",
    ),
    "hierarchy": ("poincare", "The edges form a hierarchy, read from child to parent."),
    "general": ("netmf", "The best choice for similar nodes in a general graph."),
}


@dataclass(frozen=True)
class Proposal:
    text: str
    """The job file. Its first job is ready to run, and any others are comments."""
    job: str
    shape: str
    label: str
    example_key: Any


def propose(database: Database) -> Proposal:
    schema = read_schema(database)
    if not (candidates := find_candidates(schema)[:_MOST_JOBS]):
        raise DataError(_why_none(schema))
    names: list[str] = []
    jobs = [_settings(database, schema, each, names) for each in candidates]
    lines = [
        "# Try:  graphembed check,  graphembed run JOB,  graphembed evaluate JOB --compare",
        "",
        *_lines(names[0], jobs[0], candidates[0], schema),
    ]
    if len(jobs) > 1:
        lines += [
            "",
            "# Other graphs in this database. To use one, remove the marks before its lines.",
        ]
    for name, settings, candidate in list(zip(names, jobs, candidates, strict=True))[1:]:
        lines += ["", *(f"# {line}" for line in _lines(name, settings, candidate, schema))]
    best, projection = candidates[0], Job(name=names[0], **jobs[0]).projection()
    label = best.ends[1]
    nodes = next(each for each in projection.nodes if each.label == label)
    key = example_key(database, nodes, [pattern.types[-1] for pattern in best.patterns])
    return Proposal("\n".join(lines) + "\n", names[0], best.shape, label, key)


def _why_none(schema: Schema) -> str:
    if not schema.links:
        return "The database has no relationships between labelled nodes. Load a graph first."
    keyless = {end for link in schema.links for end in (link.source, link.target)}
    keyless = {name for name in keyless if not schema.labels[name].key}
    return (
        f"No property tells the nodes of {enumerate_some(sorted(keyless))} apart. Give them a key, "
        "for instance with SET n.id = randomUUID()."
    )


def _settings(
    database: Database, schema: Schema, candidate: Candidate, taken: list[str]
) -> dict[str, Any]:
    """Return a job's settings, and add its name to those `taken`."""
    keys = {end: schema.labels[end].key for end in candidate.ends}
    settings: dict[str, Any] = {
        "nodes": {end: key[0] if len(key) == 1 else list(key) for end, key in keys.items()},
        "relationships": [
            each.types[0] if each.directions == (1,) else str(each) for each in candidate.patterns
        ],
    }
    if candidate.shape == "hierarchy":
        settings["direction"] = "directed"
    elif weight := find_weight(database, [t for each in candidate.patterns for t in each.types]):
        settings["weight"] = weight
    settings["method"] = _METHODS[candidate.shape][0]
    stem = re.sub(r"[^a-z0-9]+", "_", candidate.ends[1].casefold()).strip("_") or "graph"
    for number in range(1, 100):
        name = stem if number == 1 else f"{stem}{number}"
        if name not in taken and _is_free(Job(name=name, **settings), database):
            break
    taken.append(name)
    return settings


def _is_free(job: Job, database: Database) -> bool:
    try:
        return not survey_job(job, database)[0].record
    except ConfigurationError:
        return False


def _lines(name: str, settings: dict[str, Any], candidate: Candidate, schema: Schema) -> list[str]:
    labels = [schema.labels[end] for end in settings["nodes"]]
    sizes = " and ".join(f"{each.count:,} {as_toml(each.name)}" for each in labels)
    is_path = any(len(pattern.types) > 1 for pattern in candidate.patterns)
    comments = {
        "nodes": f"Each label with its key: {sizes} nodes.",
        "relationships": f"About {candidate.count:,} edges."
        + " A path becomes one edge between its ends." * is_path,
        "weight": "An edge's strength. Remove it to count all edges alike.",
        "method": _METHODS[candidate.shape][1],
    }
    lines = [f"[jobs.{name}]"]
    for setting, value in settings.items():
        lines += [f"# {comments[setting]}"] if setting in comments else []
        lines.append(f"{setting} = {as_toml(value)}")
    return [
        *lines,
        f"# The vectors go to the property {name}_embedding. For `graphembed serve`:",
        '# schedule = "0 3 * * *"',
    ]
