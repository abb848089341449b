"""The tables inside a job."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from graphembed_service.jobs.schedule import parse_duration
from graphembed_service.methods.features import FeatureSettings
from graphembed_service.methods.graph_level import GraphEmbedding
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.methods.parameters import Parameters

Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Duration = Annotated[
    timedelta,
    BeforeValidator(
        lambda given: given if isinstance(given, timedelta) else parse_duration(str(given)),
        json_schema_input_type=str,
    ),
]


def or_properties(table: Any) -> BeforeValidator:
    """Let the names of its properties stand for a table."""

    def as_table(given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        return {"properties": given} if isinstance(given, list) else given

    return BeforeValidator(as_table, json_schema_input_type=str | list[str] | table)


def or_switch(table: Any) -> BeforeValidator:
    """Let `true` stand for a table's defaults, and `false` for none."""
    return BeforeValidator(
        lambda given: ({} if given else None) if isinstance(given, bool) else given,
        json_schema_input_type=bool | table,
    )


class Features(FeatureSettings):
    properties: list[Name] = Field(min_length=1)
    """Node properties that hold a number or a list of numbers."""


class PointSource(SimilarityGraph):
    properties: list[Name] = Field(min_length=1)
    """Node properties that hold a number or a list of numbers: each node's coordinates."""

    relationship: Name | None = None
    """A type under which to write the similarity graph back."""

    def names_a_similarity(self) -> bool:
        return not self.model_fields_set.isdisjoint(SimilarityGraph.model_fields)


class Groups(GraphEmbedding):
    by: Name
    """The node property that says which group a node is in."""

    label: Name
    """The label of the groups' own nodes, which get the vectors."""

    key: Name
    """Their property that equals a value of `by`."""


class VectorClusters(Parameters):
    count: int | None = Field(default=None, ge=1)
    """How many to find. If unset, the eigengap decides."""

    property: Name | None = None
    """Where the ids go; by default the job's name and `_cluster`."""


class Gate(Parameters):
    shrinkage: float = Field(default=0.3, gt=0, le=1)
    """The largest share of the nodes, or of the edges, that one run may lose."""

    quality_fall: float = Field(default=0.33, gt=0, le=1)
    """The largest share of the quality score that one run may lose."""


class Placement(Parameters):
    poll: Duration = Field(default="2s", validate_default=True)
    """How often the service looks for new nodes."""

    timestamp: Name | None = None
    """An indexed property that is highest on the newest nodes. It spares the poll a scan."""

    full_run_at: Annotated[float, Field(gt=0)] | Literal[False] = 0.1
    """Start a full run once this share of the graph has been placed or has changed."""
