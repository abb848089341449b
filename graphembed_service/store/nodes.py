"""Pulls a job's nodes: one row for each, under a key that no other node of its label has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Hashes, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError, enumerate_some, suggest
from graphembed_service.core.keys import as_keys
from graphembed_service.store.database import Database, StatementError
from graphembed_service.store.projection import NodeSet
from graphembed_service.store.scan import scan_label
from graphembed_service.store.statements import quote, statement

# Up to the larger of these, bad keys are stray data; more means that the key is the wrong one.
_FEW_NODES, _FEW_SHARE = 10, 0.01


@dataclass(frozen=True)
class NodeTable:
    ids: Keys
    labels: Keys
    keys: Keys
    skipped: tuple[str, ...] = ()
    """The ids of nodes left out for a missing or repeated key."""

    def take(self, rows: Integers | slice) -> NodeTable:
        return NodeTable(self.ids[rows], self.labels[rows], self.keys[rows])

    def names(self) -> Hashes:
        """Hash each label and key, so that a node is found again whatever its id."""
        texts = map(repr, zip(self.labels.tolist(), self.keys.tolist(), strict=True))
        return pd.util.hash_array(as_keys(texts), categorize=False)

    def rows_of(self, ids: Sequence[str]) -> Integers:
        """Return each element id's row, or -1."""
        return np.fromiter(map(self._rows.get, ids, repeat(-1)), np.int32, len(ids))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))


def pull_nodes(
    database: Database,
    node_sets: Sequence[NodeSet],
    parameters: Mapping[str, Any],
    context: Context,
) -> NodeTable:
    """A node with several of the labels goes under the first for which it has a good key."""
    taken: dict[str, Any] = {}
    labels: list[str] = []
    faults = []
    for nodes in node_sets:
        try:
            found = scan_label(
                database, nodes.label, nodes.condition, nodes.key_of("n"), parameters
            )
        except StatementError as error:
            raise ConfigurationError(f"The `where` of {nodes.label} fails: {error}") from error
        total = len(found)
        missing, repeated = _remove_bad_keys(found, composite=len(nodes.key) > 1)
        faults.append((nodes, total, missing, repeated))
        if taken:
            found = {node: key for node, key in found.items() if node not in taken}
        taken |= found
        labels += [nodes.label] * len(found)
    skipped = set()
    for nodes, total, missing, repeated in faults:
        missing = [node for node in missing if node not in taken]
        repeated = {node: key for node, key in repeated.items() if node not in taken}
        if missing or repeated:
            _report_bad_keys(database, nodes, total, missing, list(repeated.values()), context)
            skipped |= {*missing, *repeated}
    return NodeTable(as_keys(taken), as_keys(labels), as_keys(taken.values()), tuple(skipped))


def known_properties(database: Database, label: str) -> list[str]:
    return database.read(statement("schema/node_properties", label=quote(label)))[0][0]


def _remove_bad_keys(keys: dict[str, Any], composite: bool) -> tuple[list[str], dict[str, Any]]:
    """Take out, and return, the nodes with no key and those that share one."""
    missing = []
    if pd.api.types.infer_dtype(list(keys.values()), skipna=False) not in {"string", "integer"}:
        for node, value in keys.items():
            keys[node] = key = hashable(value)
            # A NaN equals nothing, itself included, so it could never find its node again.
            if any(
                part is None or part == () or part != part for part in (key if composite else [key])
            ):
                missing.append(node)
        for node in missing:
            del keys[node]
    repeated = {}
    if len(set(keys.values())) < len(keys):
        counts = Counter(keys.values())
        repeated = {node: keys.pop(node) for node in list(keys) if counts[keys[node]] > 1}
    return missing, repeated


def hashable(value: Any) -> Any:
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def _report_bad_keys(
    database: Database,
    nodes: NodeSet,
    total: int,
    missing: list[str],
    repeated: list[Any],
    context: Context,
) -> None:
    key = " and ".join(nodes.key)
    if len(missing) == total:
        known = known_properties(database, nodes.label)
        absent = next((name for name in nodes.key if name not in known), nodes.key[0])
        raise ConfigurationError(
            f"No {nodes.label} node has the key {key}. {suggest(absent, known)}"
        )
    causes = []
    if missing:
        causes.append(f"{len(missing):,} with no {key} (element id {enumerate_some(missing, 3)})")
    if repeated:
        shared = enumerate_some(list(map(repr, dict.fromkeys(repeated))))
        causes.append(f"{len(repeated):,} with a repeated {key} ({shared})")
    bad = len(missing) + len(repeated)
    if bad == total or bad > max(_FEW_NODES, _FEW_SHARE * total):
        raise DataError(
            f"Of {total:,} {nodes.label} nodes there are {' and '.join(causes)}. Choose a key that "
            "is unique (it may be a list of properties), or leave these out with `where`."
        )
    context.note(f"Skipped {nodes.label} nodes: {' and '.join(causes)}.")
