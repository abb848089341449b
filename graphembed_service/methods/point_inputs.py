"""Tells points from graphs among the objects that Python programs hold."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import end_names
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.core.points import Points
from graphembed_service.methods.inputs import as_graph


def as_points(data: Any) -> Points:
    """Accept an array, a list of rows, or a pandas table whose index holds the keys."""
    if isinstance(data, Points):
        return data
    if isinstance(data, pd.DataFrame | pd.Series):
        columns = pd.DataFrame(data).items()
        properties = {
            f"column {number} ({name})": column.to_numpy()
            for number, (name, column) in enumerate(columns, start=1)
        }
        return Points.from_properties(properties, as_keys(data.index.tolist()))
    return Points.from_array(data.toarray() if sparse.issparse(data) else data)


def holds_points(data: Any, points: bool | None, context: Context) -> bool:
    """Unless `points` says otherwise, anything dense is points, but for a table whose
    columns name an edge's two ends."""
    if points is not None:
        return points
    if isinstance(data, pd.DataFrame):
        return end_names([str(name) for name in data.columns]) is None
    is_square = isinstance(data, np.ndarray) and data.shape == (len(data), len(data))
    if is_square and len(data) > 2 and np.array_equal(data, data.T):
        context.note("A dense array is read as points. If it holds similarities, set points=False.")
    return isinstance(data, Points | np.ndarray | pd.Series | list | tuple)


def as_points_or_graph(data: Any, points: bool | None, context: Context) -> Points | Graph:
    if holds_points(data, points, context):
        return as_points(data)
    return as_graph(np.array(data) if isinstance(data, list) else data, None, context)
