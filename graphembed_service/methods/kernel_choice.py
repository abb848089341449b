"""The parameters that the kernel methods share, for points and graphs alike."""

from typing import Literal, Self

from pydantic import Field, model_validator

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.graph_kernels import GRAPH_KERNELS, GraphKernel, KernelName
from graphembed_service.methods.kernels import KernelSettings
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.methods.point_kernels import Coordinates


class KernelChoice(KernelSettings):
    kernel: KernelName = "auto"
    """`auto` is `rbf` for points and `diffusion`, exp(-t L), for a graph.
    `regularized-laplacian` is (I + t L)⁻¹. A graph kernel on points uses their neighbour graph."""

    laplacian: Literal["symmetric", "unnormalized"] = "symmetric"
    """The L of a graph kernel: I - D^-½ A D^-½, or D - A."""

    landmarks: int | None = Field(default=None, ge=2)
    """Approximate a kernel on points from this many of them. If unset, up to 2,000 points are
    exact, and more use 1,024 landmarks or four for each column."""

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        has_none = self.kernel in ("polynomial", "cosine", "linear", "adjacency")
        if has_none and self.width is not None:
            raise ValueError(f"The kernel {self.kernel!r} has no width. Leave it out.")
        return self

    @property
    def _point_kind(self) -> str:
        return "rbf" if self.kernel == "auto" else self.kernel

    def _graph_kernel(self, width: float | None, seed: int) -> GraphKernel:
        if self.kernel not in ("auto", *GRAPH_KERNELS):
            raise ConfigurationError(
                f"The kernel {self.kernel!r} compares points, and this is a graph. Give points, or "
                f"choose from {', '.join(GRAPH_KERNELS)}."
            )
        kind = "diffusion" if self.kernel == "auto" else self.kernel
        return GraphKernel(kind, self.laplacian, width, seed)

    def _neighbour_graph(self, points: Points, context: Context) -> Graph:
        return SimilarityGraph(scale=self.scale).build(points, context)


def describe(found: Coordinates, context: Context) -> str:
    """Say how the coordinates were found, and note what was clipped."""
    if found.negative_share:
        clipped = f"{found.negative_share:.0%} of the spectrum"
        context.note(
            f"The kernel is indefinite: its negative eigenvalues, {clipped}, were clipped."
        )
        return f"{found.stopped}, with {clipped} negative and clipped"
    return found.stopped + (f", at width {found.width:.4g}" if found.width else "")
