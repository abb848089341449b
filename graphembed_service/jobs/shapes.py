"""Tells from a database's schema which graphs in it are worth embedding, and their shapes."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphembed_service.numerics.closure import share_on_cycles
from graphembed_service.store.projection import Pattern
from graphembed_service.store.schema import Link, Schema

Shape = Literal["bipartite", "hierarchy", "general"]

_EVENT = re.compile(
    "order|purchase|transaction|payment|transfer|review|rating|session|visit|basket|cart|booking|"
    "invoice|line|event",
    re.IGNORECASE,
)
_MOST_PARENTS, _LEAST_CHILDREN = 1.3, 1.5


@dataclass(frozen=True)
class Candidate:
    """Edges between the two ends of some patterns, which all have the same ends."""

    patterns: tuple[Pattern, ...]
    count: int
    shape: Shape
    fan_out: float
    fan_in: float
    """The mean number of edges at each source, and at each target, that has any."""

    @property
    def ends(self) -> tuple[str, str]:
        labels = self.patterns[0].labels
        return labels[0] or "", labels[-1] or ""


def find_candidates(schema: Schema) -> list[Candidate]:
    """Return them with the most promising first."""
    found = list(map(_of_link, schema.links))
    while joined := next(filter(None, (_through(each, found, schema) for each in found)), None):
        parts, path = joined
        found = [each for each in found if each not in parts] + [path]
    alike = defaultdict(list)
    for each in sorted(found, key=lambda each: -each.count):
        if all(schema.labels[end].key for end in each.ends):
            # Two hierarchies on the same nodes would not be one.
            alike[each.ends, each.shape, each.shape == "hierarchy" and each.patterns].append(each)
    merged = [
        replace(
            group[0],
            patterns=tuple(pattern for each in group for pattern in each.patterns),
            count=sum(each.count for each in group),
        )
        for group in alike.values()
    ]
    # With one edge at each node of a side, as from product to brand, a graph is only stars.
    return sorted(merged, key=lambda each: (_is_only_stars(each), -each.count))


def _is_only_stars(found: Candidate) -> bool:
    return found.shape == "bipartite" and min(found.fan_out, found.fan_in) < 1.05


def _of_link(link: Link) -> Candidate:
    size, sources, targets = len(link.sources), set(link.sources), set(link.targets)
    pattern = Pattern((link.source, link.target), (link.type,), (1,))
    found = Candidate((pattern,), link.count, "general", size / len(sources), size / len(targets))
    if link.source != link.target or sources.isdisjoint(targets):
        return replace(found, shape="bipartite")
    parents, children = sorted([found.fan_out, found.fan_in])
    if parents <= _MOST_PARENTS and children >= _LEAST_CHILDREN:
        codes, ids = pd.factorize(np.array(link.sources + link.targets, object))
        edges = csr_array((np.ones(size), tuple(codes.reshape(2, -1))), shape=(len(ids), len(ids)))
        if share_on_cycles(edges) < 0.01:
            upwards = replace(pattern, directions=(1 if found.fan_out == parents else -1,))
            return replace(found, patterns=(upwards,), shape="hierarchy")
    return found


def _through(
    onward: Candidate, found: list[Candidate], schema: Schema
) -> tuple[list[Candidate], Candidate] | None:
    """Join two candidates that meet at an event, such as an order, which one node owns."""
    middle, end = onward.ends
    if middle == end:
        return None
    is_named_so = bool(_EVENT.search(middle))
    for owning in sorted(found, key=lambda each: each.ends[1] != middle):
        first, fans = owning.patterns[0], (owning.fan_out, owning.fan_in)
        if owning is onward or owning.ends.count(middle) != 1:
            continue
        if owning.ends[0] == middle:
            # Only its name tells an order that points to its customer from a customer who points
            # to a city.
            if not is_named_so or onward.count < owning.count:
                continue
            first, fans = first.reversed(), fans[::-1]
        if fans[1] == 1 and (is_named_so or (fans[0] > 1 and onward.fan_in > onward.fan_out > 1)):
            second = onward.patterns[0]
            path = Pattern(
                first.labels + second.labels[1:],
                first.types + second.types,
                first.directions + second.directions,
            )
            shape: Shape = "general" if path.labels[0] == end else "bipartite"
            joined = Candidate(
                (path,), onward.count, shape, fans[0] * onward.fan_out, onward.fan_in
            )
            return [owning, onward], joined
    return None
