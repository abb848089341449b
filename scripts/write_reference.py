"""Writes docs/reference.md from the code: `python -m scripts.write_reference`."""

from pathlib import Path

from pydantic import BaseModel

from graphembed_service.jobs import job_parts
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_text import as_toml
from graphembed_service.methods.registry import CLUSTERINGS, METHODS

TABLES = {
    "points": job_parts.PointSource,
    "features": job_parts.Features,
    "groups": job_parts.Groups,
    "clusters": job_parts.VectorClusters,
    "gate": job_parts.Gate,
    "placement": job_parts.Placement,
}


def table(model: type[BaseModel]) -> str:
    lines = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in model.model_fields.items():
        if name != "name":
            is_plain = not field.default_factory and field.default not in (None, {})
            default = (
                "required" if field.is_required() else is_plain and f"`{as_toml(field.default)}`"
            )
            meaning = " ".join(field.description.split()).replace("|", "\\|")
            lines.append(f"| `{name}` | {default or ''} | {meaning} |")
    return "\n".join(lines)


def reference() -> str:
    parts = [
        "# Reference",
        "Every setting of [a job](jobs.md). `python -m scripts.write_reference` writes this page.",
        "## A job",
        table(Job),
    ]
    for name, model in TABLES.items():
        parts += [f"### {name}", table(model)]
    parts.append("## Methods")
    for name, method in (METHODS | CLUSTERINGS).items():
        parts += [f"### {name}", method.__doc__.splitlines()[0], table(method)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).parents[1].joinpath("docs/reference.md").write_text(reference(), "utf-8")
