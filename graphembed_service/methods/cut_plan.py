"""Decides how many clusters a graph has, and how many of them lie in each component."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from graphembed_service.core.arrays import Integers
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.eigengaps import FOLLOWING, Eigengaps
from graphembed_service.methods.laplacians import Modes, group_nodes, lowest_modes
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.kmeans import Partition, split_directions
from graphembed_service.numerics.random import draw

_BLUR_SAMPLE = 2000
# Above this coefficient of variation in its counts of neighbours, a graph has hubs and twigs.
_UNEVEN = 0.5


@dataclass(frozen=True)
class Part:
    """A component that gets at least one cluster."""

    nodes: Integers
    graph: Graph
    modes: Modes


@dataclass(frozen=True)
class CutPlan:
    """The low spectrum of a graph, as the union of its components' spectra."""

    parts: list[Part]
    raised: float
    """What was added to every degree."""
    seed: int

    @cached_property
    def gaps(self) -> Eigengaps:
        values = np.sort(np.concatenate([part.modes.values for part in self.parts]))
        return Eigengaps(values, len(self.parts), cache(self._blur))

    def shares(self, count: int) -> list[int]:
        """Give each part one cluster, and each further one to the next smallest eigenvalue."""
        later = [part.modes.values[1:] for part in self.parts]
        owners = np.repeat(np.arange(len(later)), [len(values) for values in later])
        winners = owners[np.argsort(np.concatenate(later), kind="stable")[: count - len(later)]]
        return (1 + np.bincount(winners, minlength=len(later))).tolist()

    def suggest_count(self, most: int, *, guess: bool) -> int:
        n_nodes = sum(len(part.nodes) for part in self.parts)
        return self.gaps.suggest(min(most, n_nodes // 2), guess=guess)

    def cut(
        self, count: int, split: Callable[[Part, int], Partition], n_nodes: int, context: Context
    ) -> tuple[Integers, list[Partition]]:
        """Split each part into its share of clusters. A node of no part gets -1."""
        ids, found, used = np.full(n_nodes, -1), [], 0
        for part, share in zip(self.parts, self.shares(count), strict=True):
            found.append(split(part, share))
            ids[part.nodes] = used + found[-1].ids
            used += share
            context.progress(used, count)
        return ids, found

    def _blur(self, count: int) -> float:
        """Return the mean squared distance of the eigenvectors' unit rows from their centres."""
        total = 0.0
        for part, share in zip(self.parts, self.shares(count), strict=True):
            if share > 1:
                sample = draw(part.graph.hashes, max(_BLUR_SAMPLE, 10 * share), self.seed)
                rows = unit_rows(part.modes.vectors[sample, :share])
                weights = np.full(len(rows), len(part.nodes) / len(rows))
                total += split_directions(rows, weights).loss
        return total / sum(len(part.nodes) for part in self.parts)


def plan_cuts(
    graph: Graph,
    member: Integers,
    n_parts: int,
    *,
    clusters: int | None,
    most: int,
    laplacian: str,
    regularization: float | None,
    seed: int,
    context: Context,
) -> CutPlan:
    """Solve the `n_parts` largest components, for `clusters` or else for up to `most`.

    Degrees are raised by `regularization` times their mean. If that is None they are raised by
    their mean where twigs would take the clusters (Qin and Rohe, 2013), and not elsewhere: on a
    mesh, it would pin the eigenvectors to the densest spots.
    """
    groups = group_nodes(member, n_parts)
    graphs = [graph] if len(groups[0]) == graph.n_nodes else graph.subgraphs(groups)
    count = max((clusters or most) - n_parts, 0) + 2 + FOLLOWING
    mean_degree = float(np.concatenate([part.degrees for part in graphs]).mean())

    def solve(raised: float) -> CutPlan:
        parts = [
            Part(nodes, part, lowest_modes(part, laplacian, count, seed, context, raised))
            for nodes, part in zip(groups, graphs, strict=True)
        ]
        return CutPlan(parts, raised, seed)

    if laplacian == "unnormalized" or regularization is not None:
        return solve((regularization or 0) * mean_degree)
    if not any(map(_is_uneven, graphs)):
        plan = solve(0)
        shares = plan.shares(clusters or n_parts + 1)
        if not any(map(_has_twig, plan.parts, shares, strict=True)):
            return plan
    return solve(mean_degree)


def _is_uneven(graph: Graph) -> bool:
    neighbours = graph.neighbour_counts()
    return bool(neighbours.std() > _UNEVEN * neighbours.mean())


def _has_twig(part: Part, share: int) -> bool:
    """Say whether an eigenvector in use lives on fewer nodes than √n, and than half a cluster."""
    supports = 1 / np.sum(part.modes.vectors[:, 1:share] ** 4, axis=0)
    return bool((supports < min(len(part.nodes) ** 0.5, len(part.nodes) / (2 * share))).any())
