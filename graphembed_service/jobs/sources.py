"""What `evaluate` and `report` look at: a job's graph or a file's, with the nodes' classes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.files.labels import read_labels
from graphembed_service.jobs.evaluation import Subject, label_table
from graphembed_service.jobs.inputs import Inputs, pull_inputs
from graphembed_service.jobs.job import Job
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.store.database import Database
from graphembed_service.store.values import pull_values


@dataclass(frozen=True)
class Stored:
    job: Job
    database: Database
    inputs: Inputs


@dataclass(frozen=True)
class Source:
    name: str
    data: Graph | Points
    method: EmbeddingMethod
    classes: dict[int, Any] = field(default_factory=dict)
    """A class or a list of them, by a node's origin."""
    stored: Stored | None = None

    def graph(self, context: Context) -> Graph:
        if isinstance(self.data, Graph):
            return self.data
        linking = self.stored and self.stored.job.points
        return (linking or SimilarityGraph()).build(self.data, context)

    def subject(self, graph: Graph) -> Subject:
        labels = label_table(self.classes, graph.n_nodes) if self.classes else None
        if not self.stored:
            return Subject(graph, labels)
        job = self.stored.job
        if job.groups:
            raise ConfigurationError(f"The groups of {job.name!r} have no edges to evaluate on.")
        return Subject(graph, labels, job.features, self.stored.inputs.features, list(job.nodes))


def source_of_job(job: Job, database: Database, label: str | None, context: Context) -> Source:
    if not isinstance(job.method, EmbeddingMethod):
        raise ConfigurationError(f"The job {job.name!r} has no vectors. Use `graphembed spectrum`.")
    with context.phase("pull"):
        inputs = pull_inputs(job, database, context)
        classes = dict(pull_values(database, inputs.receivers, label)) if label else {}
    return Source(job.name, inputs.data, job.method, classes, Stored(job, database, inputs))


def source_of_file(
    name: str, data: Graph | Points, method: EmbeddingMethod, labels: str | None, context: Context
) -> Source:
    if not labels:
        return Source(name, data, method)
    by_key = read_labels(Path(labels), context)
    keys = zip(data.origins.tolist(), map(str, data.keys.tolist()), strict=True)
    if not (classes := {origin: by_key[key] for origin, key in keys if key in by_key}):
        raise ConfigurationError(
            f"No key in {labels} is a node of {name}. Put the key first, and then the label."
        )
    return Source(name, data, method, classes)
