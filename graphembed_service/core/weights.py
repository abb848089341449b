"""The rules for edge weights, wherever they come from."""

from dataclasses import replace
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Floats, Keys, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import DataError
from graphembed_service.core.keys import describe_row

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-30, 1e30
"""Past these, coordinates that scale with the weights leave the range of float32."""

NUMBER_TYPES = (float, int, np.bool_, Real, Decimal)
_ALL_NUMBERS = {"integer", "floating", "mixed-integer-float"}


def read_weights(edges: EdgeList, values: Keys, context: Context) -> EdgeList:
    """Attach weights of any type, with None for a missing one."""
    weights, missing = parse_weights(edges, values, None)
    note_unweighted(int(missing.sum()), context)
    return replace(edges, weights=weights)


def parse_weights(edges: EdgeList, values: Keys, absent: object) -> tuple[Floats, Mask]:
    """Return the weights, with 1 where the value is `absent`, and where that was."""
    missing = np.zeros(len(values), bool)
    if pd.api.types.infer_dtype(values, skipna=False) not in _ALL_NUMBERS:
        missing[:] = [type(value) is type(absent) and value == absent for value in values]
        numeric = np.array([isinstance(value, NUMBER_TYPES) for value in values], bool)
        _refuse(edges, values, ~(missing | numeric))
        values = np.where(missing, 1, values)
    weights = values.astype(np.float64)
    check_weights(replace(edges, weights=weights))
    return weights, missing


def note_unweighted(count: int, context: Context) -> None:
    if count:
        context.note(f"Edges with no weight count as 1; there are {count:,}.")


def check_weights(edges: EdgeList) -> None:
    if (weights := edges.weights) is not None:
        in_range = (weights >= LEAST_WEIGHT) & (weights <= GREATEST_WEIGHT)
        _refuse(edges, weights, ~in_range & (weights != 0))


def _refuse(edges: EdgeList, values: Keys, bad: Mask) -> None:
    if not bad.any():
        return
    first = int(np.argmax(bad))
    source, target = (
        describe_row(edges.keys, edges.labels, node)
        for node in (edges.sources[first], edges.targets[first])
    )
    (weight,) = values[first : first + 1].tolist()
    others = f" ({bad.sum():,} edges have bad weights)" if bad.sum() > 1 else ""
    raise DataError(
        f"The edge from {source} to {target} has the weight {weight!r}{others}. "
        f"A weight is a number, 0 or from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}: "
        "correct it, or leave the weights out."
    )
