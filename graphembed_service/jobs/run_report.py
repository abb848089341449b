"""What a run tells its caller and its record."""

from dataclasses import asdict, dataclass
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.jobs.inputs import Inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Summary
from graphembed_service.store.publish import WriteCounts


@dataclass(frozen=True)
class RunReport:
    job: str
    property: str
    method: str
    dimensions: int | None
    nodes: int
    edges: int | None
    """None for points."""
    embedded: int
    """Nodes that get a vector or a cluster id."""
    without_edges: int
    bad_keys: int
    hubs: int
    loss: float | None
    stopped: str
    clusters: int | None
    gap: str | None
    width: float | None
    indexes: dict[str, str]
    """The name of the index on `property`, for each label."""
    timings: dict[str, float]
    """Seconds for each phase."""
    notes: list[str]
    quality: float | None = None
    """The gate's label-free score, from 0 to 1."""
    drift: float | None = None
    """The median move from the published vectors: 1 - cosine, or a distance."""
    run: str | None = None
    """The id of the run's record. A dry run has none, nor anything below."""
    resumed: bool = False
    """The result was one that an interrupted run had saved."""
    unchanged: bool = False
    """The graph and the job were as in the published run, so nothing was fitted."""
    vectors: WriteCounts | None = None
    cluster_ids: WriteCounts | None = None
    relationships: int = 0
    index_recall: float | None = None
    """Recall@10 of the live indexes, on a sample; None if nothing was written."""

    def details(self) -> dict[str, Any]:
        """Return the properties for the run's record."""
        names = (
            "method",
            "nodes",
            "edges",
            "clusters",
            "loss",
            "quality",
            "drift",
            "notes",
            "resumed",
        )
        return {
            **{name: getattr(self, name) for name in names},
            **asdict(self.vectors or self.cluster_ids or WriteCounts()),
            "indexRecall": self.index_recall,
        }


def report_on(
    job: Job, inputs: Inputs, summary: Summary, indexes: dict[str, str], context: Context
) -> RunReport:
    data = inputs.data
    return RunReport(
        job=job.name,
        property=job.property,
        method=job.method_name(),
        dimensions=summary.dimensions,
        nodes=data.n_nodes,
        edges=data.n_edges if isinstance(data, Graph) else None,
        embedded=summary.health.nodes,
        without_edges=int((~data.has_edge()).sum()) if isinstance(data, Graph) else 0,
        bad_keys=inputs.bad_keys,
        hubs=inputs.hubs,
        loss=summary.loss,
        stopped=summary.stopped,
        clusters=summary.clusters,
        gap=summary.gap,
        width=summary.width,
        indexes=indexes,
        timings=context.timings,
        notes=context.notes,
        quality=summary.health.separation if summary.health.main_edges else None,
        drift=summary.drift,
    )
