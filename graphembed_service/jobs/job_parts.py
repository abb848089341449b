"""The tables inside a job."""

from typing import Annotated

from pydantic import Field

from graphembed_service.methods.features import FeatureSettings
from graphembed_service.methods.graph_level import GraphEmbedding
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.methods.parameters import Parameters

Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]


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
