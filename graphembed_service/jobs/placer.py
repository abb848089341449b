"""Gives new nodes values among the published ones, reading only what lies around them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Mask, slices
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError, GraphEmbedError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import describe_node
from graphembed_service.core.points import Points
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.published import vector_type
from graphembed_service.jobs.result import Summary
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.landmarks import Landmarks
from graphembed_service.methods.newcomers import Surroundings, place_newcomers, spread_votes
from graphembed_service.numerics.twins import CROWD, spread_twins
from graphembed_service.store.database import Database, TooLargeError
from graphembed_service.store.ledger import NO_VALUE, read_pieces, read_record
from graphembed_service.store.nodes import NodeTable
from graphembed_service.store.placed import (
    Batch,
    OvertakenError,
    PlacedNodes,
    Poll,
    poll,
    read_model,
)
from graphembed_service.store.surroundings import Edges, Neighbourhoods, Seen, as_table
from graphembed_service.store.values import pull_numbers, pull_vectors

BATCH = 2000
BUSY_REST = 2
"""While the graph changes, a scan for new nodes rests this many times as long as it took."""
_MOST_HOPS = 8
_STRANDED = "No path leads from it to a node that has a value."


@dataclass(frozen=True)
class Unplaced:
    node: str
    reason: str
    edges: int | None = None
    """The print of its edges, if a change in those may help."""

    def __str__(self) -> str:
        return f"{self.node}: {self.reason}"


@dataclass(frozen=True)
class PlacingReport:
    placed: int
    unplaced: list[Unplaced]


def neighbourhoods(job: Job, database: Database) -> Neighbourhoods:
    coordinates = job.points.properties if job.points else ()
    return Neighbourhoods(database, job.projection(), job.targets(), coordinates)


def obstacle(job: Job, state: Poll | None) -> str | None:
    """Say why no node can be placed now, if so."""
    if job.groups:
        return "A group's vector comes only from a full run."
    if not state or not state.record["completeRun"]:
        return f"The job {job.name!r} has no values yet. Run it first."
    if state.job["holder"] or state.record["run"] != state.record["completeRun"]:
        return f"A run of {job.name!r} is going or was cut off. Try again after a complete one."
    return None


def place_nodes(job: Job, database: Database, context: Context | None = None) -> PlacingReport:
    """Place every node that waits, and again each placed one whose edges have changed."""
    context = context or Context()
    with context.phase("place"):
        state = poll(database, job.targets()[0], job.projection())
        if (reason := obstacle(job, state)) or not state:
            raise GraphEmbedError(reason)
        placer, placed = Placer(job, database, state), 0
        waiting = [*placer.changed(placer.watched()), *placer.unseen(placer.around.waiting())]
        while waiting:
            for batch in slices(len(waiting), BATCH):
                placed += placer.place(waiting[batch])
                context.progress(batch.start, len(waiting))
            tried, waiting = set(waiting), placer.unseen(placer.around.waiting())
            waiting = [node for node in waiting if node not in tried]
    return PlacingReport(placed, list(placer.unplaced.values()))


class Placer:
    """Holds what placing needs of one complete run."""

    def __init__(self, job: Job, database: Database, state: Poll) -> None:
        self.job, self._database, self._targets = job, database, job.targets()
        record = read_record(database, self._targets[0])
        self._learnt = read_model(database, self._targets[0], state.record["run"])
        if not self._learnt or Summary.parse(record["summary"]).space != job.space():
            raise ConfigurationError(f"The job {job.name!r} has changed. Run it first.")
        self._length = record.get("dimensions", 0)
        self._left_out = set(self._learnt["left_out"].astype(str).tolist())
        self._pieces = read_pieces(database, self._targets[0], placed=False)
        self._landmarks = Landmarks(self._learnt)
        self.around = neighbourhoods(job, database)
        self.unplaced: dict[str, Unplaced] = {}
        self.placed = self._follow(state.record)

    def catch_up(self, record: dict[str, Any]) -> None:
        if self.placed.version != (record["placements"] or ""):
            self.placed = self._follow(record)

    def unseen(self, ids: Collection[str]) -> list[str]:
        return [node for node in ids if node not in self.unplaced and node not in self._left_out]

    def watched(self) -> dict[str, int]:
        """Return the print of each node whose edges may yet change its place, oldest first."""
        if self.job.points:
            return {}
        prints = {
            node: each.edges for node, each in self.unplaced.items() if each.edges is not None
        }
        entries = self.placed.entries[0].items()
        return prints | {node: each.edges for node, each in entries if node not in self.unplaced}

    def changed(self, prints: dict[str, int]) -> list[str]:
        found: list[str] = []

        def compare(ids: list[str]) -> int:
            now = self.around.edges(ids).prints(ids)
            found.extend(node for node in ids if now[node] != prints[node])
            return 0

        nodes = list(prints)
        for batch in slices(len(nodes), BATCH):
            self._apart(compare, nodes[batch])
        return found

    def place(self, ids: list[str]) -> int:
        """Place those that have no value or a placed one, and return how many got one."""
        return self._apart(self._place_points if self.job.points else self._place_linked, ids)

    def _follow(self, record: dict[str, Any]) -> PlacedNodes:
        if record["placements"] and "frontier" in self._learnt:
            self._learnt["pieces"] = np.array(record["nextPiece"])
            self._learnt["frontier"] = np.array(record["frontier"])
        return PlacedNodes(self._database, self._targets, record)

    def _apart(self, work: Callable[[list[str]], int], ids: list[str]) -> int:
        """Keep one node's bad data from holding up the others."""
        try:
            return work(ids)
        except (DataError, TooLargeError) as error:
            if len(ids) > 1:
                half = len(ids) // 2
                return self._apart(work, ids[:half]) + self._apart(work, ids[half:])
            for node, seen in self.around.nodes(ids).items():
                self.unplaced[node] = Unplaced(describe_node(seen.key, seen.label), str(error))
            return 0

    def _open(self, ids: Collection[str]) -> dict[str, Seen]:
        """Describe those that are ours to place."""
        return {
            node: seen
            for node, seen in self.around.nodes(ids).items()
            if seen.marks[0] == NO_VALUE or self.placed.owns(0, node, seen.marks[0])
            if node not in self._left_out
        }

    def _place_points(self, ids: list[str]) -> int:
        if not (seen := self._open(ids)):
            return 0
        assert self.job.points
        nodes, names = as_table(seen), self.job.points.properties
        columns = {repr(name): pull_numbers(self._database, nodes, name) for name in names}
        points = Points.from_properties(columns, nodes.keys, nodes.labels)
        values: list[Floats | Integers] = []
        if isinstance(method := self.job.method, EmbeddingMethod):
            vectors = self._landmarks.vectors(points.values)
            values.append(spread_twins(vectors, points.hashes, method.geometry))
        if self.job.cluster_target():
            values.append(self._landmarks.clusters(points.values))
        everyone, pieces = np.ones(len(seen), bool), np.zeros(len(seen), np.int64)
        found = [(each, everyone) for each in values]
        return self._write(nodes.take(points.origins), seen, found, pieces, dict.fromkeys(seen, 0))

    def _place_linked(self, ids: list[str]) -> int:
        for node in ids:
            self.unplaced.pop(node, None)
        if not (seen := self._open(ids)):
            return 0
        new = set(seen)
        whole, edges = self._gather(new, seen)
        prints = edges.prints(new)
        seen = {
            node: each for node, each in seen.items() if node in new or each.marks[0] != NO_VALUE
        }
        if self.job.vector_target():
            seen = {n: each for n, each in seen.items() if n in new or self._piece(n, each) >= 0}
        graph = edges.among(nodes := as_table(seen), self.job.direction == "directed")
        nodes = nodes.take(graph.origins)
        is_new = np.array([node in new for node in nodes.ids])
        found, pieces = self._solve(graph, nodes, seen, is_new, whole)
        for row in np.flatnonzero(is_new & ~found[0][1]).tolist():
            node = nodes.ids[row]
            self.unplaced[node] = Unplaced(graph.describe(row), _STRANDED, prints[node])
        return self._write(nodes, seen, found, pieces, prints)

    def _gather(self, new: set[str], seen: dict[str, Seen]) -> tuple[set[str], Edges]:
        """Widen `new` to the nodes without a value that it leads to, and `seen` to their
        neighbours. Return the nodes whose edges were read, and those edges."""
        whole, most = new | set(self.around.twins(new)), self.job.max_degree
        for hop in range(_MOST_HOPS):
            edges = self.around.edges(whole)
            seen |= self.around.nodes(edges.ends() - seen.keys() - self._left_out)
            more = {node for node, each in seen.items() if each.marks[0] == NO_VALUE} - new
            if not more or len(new) + len(more) > 2 * BATCH or hop == _MOST_HOPS - 1:
                break
            new |= more
            whole |= more
        if most:
            graph = edges.among(nodes := as_table(seen), directed=False)
            for row in np.flatnonzero(graph.neighbour_counts() > most).tolist():
                if (node := nodes.ids[graph.origins[row]]) in new:
                    self.unplaced[node] = Unplaced(graph.describe(row), "It is above max_degree.")
                    self._left_out.add(node)
                    new.remove(node)
        return whole, edges

    def _piece(self, node: str, seen: Seen) -> int:
        """Return the piece of a vector that the job wrote, or -1."""
        if self.placed.owns(0, node, mark := seen.marks[0]):
            return self.placed.entries[0][node].piece
        return int(self._pieces.get(mark, -1)) if isinstance(mark, float) else -1

    def _solve(
        self, graph: Graph, nodes: NodeTable, seen: dict[str, Seen], is_new: Mask, whole: set[str]
    ) -> tuple[list[tuple[Floats | Integers, Mask]], Integers]:
        """Return for each target the values and which of them are new, and the nodes' pieces."""
        job, described = self.job, [seen[node] for node in nodes.ids]
        found: list[tuple[Floats | Integers, Mask]] = []
        pieces = np.zeros(graph.n_nodes, np.int64)
        if isinstance(method := job.method, EmbeddingMethod):
            dtype = vector_type(method.geometry)
            vectors = pull_vectors(self._database, nodes.ids, job.property, self._length, dtype)
            if np.isnan(vectors[~is_new]).any():
                raise OvertakenError("A neighbour's vector has just been removed. Try again.")
            vectors[is_new] = 0
            pieces[:] = list(map(self._piece, nodes.ids, described, strict=True))
            is_whole = np.array([node in whole for node in nodes.ids])
            near = Surroundings(graph, ~is_new, is_whole, vectors, pieces)
            features = [
                pull_numbers(self._database, nodes, name, self._learnt[f"feature{at}"].shape[1])
                for at, name in enumerate(job.features.properties if job.features else ())
            ]
            placed = place_newcomers(method, near, self._learnt, features, job.features)
            if placed.any():
                # Only among busy neighbours can a node have a crowd of twins.
                is_quiet = np.array([each.relationships <= CROWD for each in described])
                suspects = (graph.undirected().adjacency @ is_quiet == 0)[placed]
                hashes = graph.hashes[placed]
                vectors[placed] = spread_twins(vectors[placed], hashes, method.geometry, suspects)
            found.append((vectors, placed))
        if job.cluster_target():
            marks = [each.marks[-1] for each in described]
            ids = np.array([round(mark) if isinstance(mark, float) else -1 for mark in marks])
            found.append((ids, spread_votes(graph, ids, ~is_new & (ids >= 0)) & is_new))
        return found, pieces

    def _write(
        self,
        nodes: NodeTable,
        seen: dict[str, Seen],
        found: list[tuple[Floats | Integers, Mask]],
        pieces: Integers,
        prints: dict[str, int],
    ) -> int:
        batches = []
        for at, (values, chosen) in enumerate(found):
            part = nodes.take(np.flatnonzero(chosen))
            held = {node: seen[node].marks[at] for node in part.ids}
            batches.append(Batch(part, values[chosen], pieces[chosen], held, prints))
        if count := len(batches[0].values):
            grown = {"nextPiece": "pieces", "frontier": "frontier"}
            record = {
                name: self._learnt.get(key, np.array(0)).item() for name, key in grown.items()
            }
            self.placed.write(batches, **record)
            for node in batches[0].nodes.ids:
                self.unplaced.pop(node, None)
        return count
