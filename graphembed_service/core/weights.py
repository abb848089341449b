"""The rules for edge weights, wherever they come from."""

from dataclasses import replace
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Keys, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import DataError
from graphembed_service.core.keys import describe_node

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-30, 1e30
"""Past these, coordinates that scale with the weights leave the range of float32."""


def read_weights(edges: EdgeList, values: Keys, context: Context) -> EdgeList:
    """Attach weights of any type: None counts as 1, and what is not a number is an error."""
    if pd.api.types.infer_dtype(values, skipna=False) not in {"integer", "floating"}:
        missing = np.array([value is None for value in values], bool)
        numeric = np.array([isinstance(v, Real | Decimal | np.bool_) for v in values], bool)
        _refuse(edges, values, ~(missing | numeric))
        if missing.any():
            context.note(f"Edges with no weight count as 1; there are {missing.sum():,}.")
            values = np.where(missing, 1, values)
    return replace(edges, weights=values.astype(np.float64))


def check_weights(edges: EdgeList) -> None:
    if (weights := edges.weights) is not None:
        in_range = (weights >= LEAST_WEIGHT) & (weights <= GREATEST_WEIGHT)
        _refuse(edges, weights, ~in_range & (weights != 0))


def _refuse(edges: EdgeList, values: Keys, bad: Mask) -> None:
    if not bad.any():
        return
    first = int(np.argmax(bad))
    source, target = (
        describe_node(edges.keys[node], None if edges.labels is None else edges.labels[node])
        for node in (edges.sources[first], edges.targets[first])
    )
    (weight,) = values[first : first + 1].tolist()
    others = f" ({bad.sum():,} edges have bad weights)" if bad.sum() > 1 else ""
    raise DataError(
        f"The edge from {source} to {target} has the weight {weight!r}{others}. "
        f"A weight is a number, 0 or from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}: "
        "correct it, or leave the weights out."
    )
