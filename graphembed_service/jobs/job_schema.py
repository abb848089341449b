"""The job file's JSON Schema."""

from typing import Any

from pydantic import TypeAdapter

from graphembed_service.jobs.job import Job
from graphembed_service.methods.registry import CLUSTERINGS, DEFAULT_METHOD, METHODS


def job_file_schema() -> dict[str, Any]:
    job = TypeAdapter(Job).json_schema()
    definitions, settings = job.pop("$defs"), job["properties"]
    del settings["name"]
    job["required"] = ["nodes"]
    job["oneOf"] = [{"required": [source]} for source in ("relationships", "query", "points")]
    methods = {**METHODS, **CLUSTERINGS}
    choices: list[dict[str, Any]] = [{"enum": list(methods)}]
    for name, method in methods.items():
        table = TypeAdapter(method).json_schema()
        table["description"] = table["description"].splitlines()[0]
        table["properties"]["name"] = {"const": name}
        choices.append(table | {"required": ["name"] * (name != DEFAULT_METHOD)})
    settings["method"] = {"description": settings["method"]["description"], "anyOf": choices}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "graphembed.toml",
        "type": "object",
        "properties": {"jobs": {"type": "object", "additionalProperties": job}},
        "additionalProperties": False,
        "$defs": definitions,
    }
