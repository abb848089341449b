"""A job: what to read, how to embed it, and where to write."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from graphembed_service.core.errors import suggest
from graphembed_service.jobs.settings import make_method
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.features import FeatureSettings, check_joinable
from graphembed_service.methods.graph_level import GraphEmbedding
from graphembed_service.store.ledger import Target
from graphembed_service.store.projection import NodeSet, Pattern, Projection

Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Key = Annotated[list[Name], Field(min_length=1)]


class Features(FeatureSettings):
    properties: list[Name] = Field(min_length=1)
    """Node properties that hold a number or a list of numbers."""


class Groups(GraphEmbedding):
    by: Name
    """The node property that says which group a node is in."""

    label: Name
    """The label of the groups' own nodes, which get the vectors."""

    key: Name
    """Their property that equals a value of `by`."""


class Job(BaseModel):
    """One `[jobs.NAME]` table of the job file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: Name

    nodes: dict[Name, Key] = Field(min_length=1)
    """Each label, with the property or list of properties that is unique among its nodes."""

    where: dict[Name, Name] = {}
    """For a label, a Cypher condition on `n` that its nodes must meet."""

    relationships: dict[Name, Annotated[float, Field(gt=0)]] = {}
    """A list of types or paths; or a table of them, each with a factor for its weights."""

    query: Name | None = None
    """In place of `relationships`: Cypher that returns `source`, `target` and maybe `weight`."""

    parameters: dict[str, Any] = {}
    """Values for the `$names` in `query` and `where`."""

    weight: Name | None = None
    """The relationship property that holds an edge's strength."""

    direction: Literal["undirected", "directed"] = "undirected"

    max_degree: int | None = Field(default=None, ge=1)
    """Leave out nodes with more neighbours than this."""

    method: EmbeddingMethod = Field(default_factory=lambda: make_method({}))

    features: Features | None = None
    """A list of node properties to join to the vectors, or a table with their settings."""

    groups: Groups | None = None
    """Embed one subgraph for each group, and write to the group's node in place of its members."""

    property: Name = Field(default_factory=lambda values: f"{values.get('name')}_embedding")
    """Where the vectors go."""

    @field_validator("nodes", mode="before")
    @classmethod
    def _keys_as_lists(cls, nodes: Any) -> Any:
        if not isinstance(nodes, Mapping):
            raise ValueError('give each label its key property, as in { Product = "sku" }')
        return {label: [key] if isinstance(key, str) else key for label, key in nodes.items()}

    @field_validator("relationships", mode="before")
    @classmethod
    def _relationships_as_table(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        if isinstance(given, list | tuple) and all(isinstance(entry, str) for entry in given):
            return dict.fromkeys(given, 1.0)
        return given

    @field_validator("method", mode="before")
    @classmethod
    def _method_by_name(cls, method: Any) -> Any:
        return make_method(method) if isinstance(method, str | Mapping) else method

    @field_validator("features", mode="before")
    @classmethod
    def _features_as_table(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        return {"properties": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if bool(self.relationships) == bool(self.query):
            raise ValueError("give either `relationships` or `query`")
        if self.query and self.weight:
            raise ValueError("with a `query`, return a column named weight and remove `weight`")
        for label in self.where.keys() - self.nodes.keys():
            raise ValueError(
                f"`where` names {label!r}, which `nodes` lacks. {suggest(label, self.nodes)}"
            )
        if any(name.startswith("_") for name in self.parameters):
            raise ValueError("names of parameters that start with _ are reserved")
        inputs = {self.weight, *(name for key in self.nodes.values() for name in key)}
        if self.features:
            check_joinable(self.method.geometry)
            inputs |= set(self.features.properties)
        if self.groups:
            inputs |= {self.groups.by, self.groups.key}
            if self.features:
                raise ValueError("`groups` embeds structure alone, so remove `features`")
            if "method" in self.model_fields_set and self.groups.signature != "concatenated":
                raise ValueError(
                    f"the {self.groups.signature} signature uses no `method`, so remove it"
                )
        if self.property in inputs:
            raise ValueError(
                f"the job reads {self.property!r} as a key, weight or feature, and vectors would "
                "destroy it. Choose another `property`"
            )
        self.projection()
        return self

    def projection(self) -> Projection:
        return Projection(
            tuple(
                NodeSet(label, tuple(key), self.where.get(label))
                for label, key in self.nodes.items()
            ),
            tuple(Pattern.parse(text, factor) for text, factor in self.relationships.items()),
            self.query,
            self.parameters,
            self.weight,
            self.direction == "directed",
            self.max_degree,
        )

    def target(self) -> Target:
        if self.groups:
            return Target(
                self.name, self.property, (NodeSet(self.groups.label, (self.groups.key,)),)
            )
        return Target(self.name, self.property, self.projection().nodes)
