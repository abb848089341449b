"""A job: what to read, what to compute from it, where to write, and when."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, field_validator, model_validator

from graphembed_service.core.errors import suggest
from graphembed_service.jobs.job_parts import (
    Duration,
    Features,
    Gate,
    Groups,
    Name,
    Placement,
    PointSource,
    VectorClusters,
    or_properties,
    or_switch,
)
from graphembed_service.jobs.schedule import Schedule
from graphembed_service.jobs.settings import make_method
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.features import check_joinable
from graphembed_service.store.ledger import Target
from graphembed_service.store.projection import NodeSet, Pattern, Projection


def _default_property(values: dict[str, Any]) -> str:
    clusters = isinstance(values.get("method"), ClusteringMethod)
    return f"{values.get('name')}_{'cluster' if clusters else 'embedding'}"


class Job(BaseModel):
    """One `[jobs.NAME]` table of the job file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: Name

    nodes: dict[Name, Annotated[list[Name], Field(min_length=1)]] = Field(min_length=1)
    """Each label, with the property or list of properties that is unique among its nodes."""

    where: dict[Name, Name] = {}
    """For a label, a Cypher condition on `n` that its nodes must meet."""

    relationships: dict[Name, Annotated[float, Field(gt=0)]] = {}
    """A list of types or paths; or a table of them, each with a factor for its weights."""

    query: Name | None = None
    """In place of `relationships`: Cypher that returns `source`, `target` and maybe `weight`."""

    points: Annotated[PointSource | None, or_properties(PointSource)] = None
    """In place of `relationships`: a list of numeric properties, or a table with their settings."""

    parameters: dict[str, Any] = {}
    """Values for the `$names` in `query` and `where`."""

    weight: Name | None = None
    """The relationship property that holds an edge's strength."""

    direction: Literal["undirected", "directed"] = "undirected"
    """Whether an edge runs one way. Undirected, opposite edges are summed."""

    max_degree: int | None = Field(default=None, ge=1)
    """Leave out nodes with more neighbours than this."""

    method: EmbeddingMethod | ClusteringMethod = Field(default_factory=lambda: make_method({}))
    """A method's name, or a table of `name` and its parameters. By default `netmf`."""

    features: Annotated[Features | None, or_properties(Features)] = None
    """A list of node properties to join to the vectors, or a table with their settings."""

    groups: Groups | None = None
    """Embed one subgraph for each group, and write to the group's node in place of its members."""

    clusters: VectorClusters | None = None
    """Also cluster the vectors: a count, `true` to have one found, or a table."""

    property: Name = Field(default_factory=_default_property)
    """Where the vectors go, or a clustering method's ids: `JOB_embedding` or `JOB_cluster`."""

    write_tolerance: float = Field(default=0.1, ge=0, le=1)
    """A refresh leaves a vector that has moved less than this share of the vectors' spread."""

    gate: Annotated[Gate | None, or_switch(Gate)] = Field(default_factory=Gate)
    """When a result is held back; `false` publishes every one."""

    placement: Annotated[Placement | None, or_switch(Placement)] = Field(default_factory=Placement)
    """How the service gives new nodes values between runs; `false` if it should not."""

    schedule: str | None = None
    """For the service: a cron line such as `0 3 * * *`, or an interval such as `every 15m`."""

    timezone: str = "UTC"
    """The schedule's, such as `Europe/Berlin`."""

    time_limit: Duration = Field(default="12h", validate_default=True)
    """The service ends a run that takes longer."""

    memory_limit: Annotated[ByteSize, Field(ge=100_000_000)] | None = None
    """Such as `4GB`; by default nine tenths of the machine's or container's. A fit that would need
    more is refused, and the service ends a run that takes more."""

    dask: Name | None = None
    """Where the work is done: a Dask scheduler's address, or `local` for a cluster of its own."""

    keep_runs: int = Field(default=100, ge=1, le=10_000)
    """How many records of runs to keep, and how many of skipped slots."""

    keep_results: int = Field(default=3, ge=1, le=100)
    """How many published results the state folder keeps for `rollback`."""

    @field_validator("nodes", mode="before", json_schema_input_type=dict[str, str | list[str]])
    @classmethod
    def _keys_as_lists(cls, nodes: Any) -> Any:
        if not isinstance(nodes, Mapping):
            raise ValueError('give each label its key property, as in { Product = "sku" }')
        return {label: [key] if isinstance(key, str) else key for label, key in nodes.items()}

    @field_validator(
        "relationships", mode="before", json_schema_input_type=str | list[str] | dict[str, float]
    )
    @classmethod
    def _relationships_as_table(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        if isinstance(given, list | tuple) and all(isinstance(entry, str) for entry in given):
            return dict.fromkeys(given, 1.0)
        return given

    @field_validator("method", mode="plain")
    @classmethod
    def _method_by_name(cls, method: Any) -> Any:
        if isinstance(method, EmbeddingMethod | ClusteringMethod):
            return method
        return make_method(method if isinstance(method, Mapping) else str(method))

    @field_validator("clusters", mode="before", json_schema_input_type=bool | int | VectorClusters)
    @classmethod
    def _clusters_as_table(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return {} if given else None
        return {"count": given} if isinstance(given, int) else given

    @model_validator(mode="after")
    def _source_is_clear(self) -> Self:
        if sum(map(bool, (self.relationships, self.query, self.points))) != 1:
            raise ValueError("give one of `relationships`, `query` and `points`")
        if self.query and self.weight:
            raise ValueError("with a `query`, return a column named weight and remove `weight`")
        if self.points and (self.weight or self.max_degree or self.direction == "directed"):
            raise ValueError("`points` have no `weight`, `max_degree` or `direction`; remove it")
        for label in self.where.keys() - self.nodes.keys():
            hint = suggest(label, self.nodes)
            raise ValueError(f"`where` names {label!r}, which `nodes` lacks. {hint}")
        if any(name.startswith("_") for name in self.parameters):
            raise ValueError("names of parameters that start with _ are reserved")
        self.projection()
        Schedule.parse(self.schedule or "@daily", self.timezone)
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if isinstance(self.method, ClusteringMethod):
            if self.clusters:
                raise ValueError(
                    f"give {self.method.name} its count inside `method`, as `clusters`"
                )
            if self.features or self.groups:
                raise ValueError("`features` and `groups` need an embedding method")
        elif self.features:
            check_joinable(self.method.geometry)
        if self.groups:
            if self.features or self.points:
                raise ValueError("`groups` embeds edges alone, so remove `features` and `points`")
            if "method" in self.model_fields_set and self.groups.signature != "concatenated":
                raise ValueError(
                    f"the {self.groups.signature} signature uses no `method`; remove it"
                )
        return self

    @model_validator(mode="after")
    def _writes_over_no_input(self) -> Self:
        inputs = {self.weight, *(name for key in self.nodes.values() for name in key)}
        for part in (self.features, self.points):
            inputs |= set(part.properties if part else ())
        if self.groups:
            inputs |= {self.groups.by, self.groups.key}
        written = [target.property for target in self.targets()]
        for name in inputs.intersection(written):
            raise ValueError(
                f"the job reads {name!r} as a key, weight or feature, and writing there would "
                "destroy it. Choose another `property`"
            )
        if len(set(written)) < len(written):
            raise ValueError("the vectors and their clusters each need a `property` of their own")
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

    def placing(self) -> Placement | None:
        """Return how new nodes are placed, if they are. A group's vector needs a full run."""
        return None if self.groups else self.placement

    def slots(self) -> Schedule | None:
        return Schedule.parse(self.schedule, self.timezone) if self.schedule else None

    def vector_target(self) -> Target | None:
        return None if isinstance(self.method, ClusteringMethod) else self._target(self.property)

    def cluster_target(self) -> Target | None:
        if self.clusters:
            return self._target(self.clusters.property or f"{self.name}_cluster")
        return None if self.vector_target() else self._target(self.property)

    def targets(self) -> list[Target]:
        """Return the one or two properties that the job writes, `property` first."""
        return [target for target in (self.vector_target(), self.cluster_target()) if target]

    def can_be_partitioned(self) -> bool:
        is_plain = not (self.points or self.groups or self.features or self.clusters)
        return is_plain and isinstance(self.method, EmbeddingMethod) and self.method.works_by_rows()

    def describe_method(self) -> dict[str, Any]:
        return {"name": self.method.name, **self.method.model_dump(mode="json")}

    def method_name(self) -> str:
        return f"{self.groups.signature} signature" if self.groups else self.method.name

    def space(self) -> str:
        """Name what the values mean. Only those of one space can be compared or aligned."""
        meaning = self.model_dump(
            mode="json", include={"direction", "features", "groups", "points"}
        )
        return json.dumps(meaning | {"method": self.describe_method()}, sort_keys=True)

    def _target(self, name: str) -> Target:
        if self.groups:
            return Target(self.name, name, (NodeSet(self.groups.label, (self.groups.key,)),))
        return Target(self.name, name, self.projection().nodes)
