"""Nodes that have coordinates in place of edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, Keys
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys, describe_row, hash_keys, key_order
from graphembed_service.core.weights import NUMBER_TYPES

GREATEST_VALUE = 1e30
"""Past this, coordinates that scale with the values leave the range of float32."""

type Column = Sequence[Any] | Keys
_LIST = (list, tuple, np.ndarray)


@dataclass(frozen=True)
class Points:
    """A row of finite numbers for each node, sorted by label and key."""

    values: Floats
    keys: Keys
    hashes: Hashes
    origins: Integers
    """Each node's position in the input."""
    labels: Keys | None = None

    @classmethod
    def from_properties(
        cls, properties: Mapping[str, Column], keys: Keys | None = None, labels: Keys | None = None
    ) -> Self:
        """Join properties, each a number for every node or a list of numbers for every node.

        Keys default to row numbers. Any other value raises DataError, which names the node.

        >>> Points.from_properties({"age": [40, 7], "at": [[1, 2], [3, 4]]}, as_keys("ba")).values
        array([[ 7.,  3.,  4.],
               [40.,  1.,  2.]])
        """
        if not properties or not (size := len(next(iter(properties.values())))):
            raise DataError("There are no points. Give at least one row and one column of numbers.")
        keys = np.arange(size) if keys is None else keys
        columns = [_Property(*item, keys, labels).read() for item in properties.items()]
        order = key_order(keys, labels)
        keys, labels = keys[order], None if labels is None else labels[order]
        repeats = keys[1:] == keys[:-1]
        if labels is not None:
            repeats &= labels[1:] == labels[:-1]
        if repeats.any():
            node = describe_row(keys, labels, int(repeats.argmax()))
            raise DataError(f"Node {node} has more than one row. Give each row a key of its own.")
        return cls(np.hstack(columns)[order], keys, hash_keys(keys, labels), order, labels)

    @classmethod
    def from_array(cls, rows: Any, keys: Keys | None = None, labels: Keys | None = None) -> Self:
        """Take an array or a list with a row for each node."""
        return cls.from_properties({"the row": rows}, keys, labels)

    @property
    def n_nodes(self) -> int:
        return len(self.keys)

    def as_graph(self, adjacency: csr_array | None = None) -> Graph:
        """Return these nodes as a graph, with a symmetric matrix's edges or with none."""
        if adjacency is None:
            adjacency = csr_array((self.n_nodes, self.n_nodes))
        return Graph(adjacency, False, self.keys, self.hashes, self.origins, self.labels)


@dataclass(frozen=True)
class _Property:
    name: str
    values: Column
    keys: Keys
    labels: Keys | None

    def read(self) -> Floats:
        table = self._as_numbers()
        if table is None:
            self._check_each()
            table = np.array(list(self.values), np.float64)
        table = table.reshape(len(self.keys), -1)
        if not table.shape[1]:
            self._refuse(0, "an empty list")
        if (bad := ~(np.abs(table) <= GREATEST_VALUE)).any():
            row, column = divmod(int(bad.argmax()), table.shape[1])
            self._refuse_number(row, float(table[row, column]))
        return table

    def _as_numbers(self) -> Floats | None:
        """The quick way, for values that numpy sees as numbers: it would also parse text."""
        is_typed = isinstance(self.values, np.ndarray) and self.values.dtype != object
        try:
            table = np.asarray(self.values if is_typed else list(self.values))
        except ValueError:
            return None
        fits = table.dtype.kind in "biuf" and table.ndim <= 2
        return table.astype(np.float64, copy=False) if fits else None

    def _check_each(self) -> None:
        rows = self.values.tolist() if isinstance(self.values, np.ndarray) else self.values
        shapes = as_keys(
            f"a list of {len(value)}" if isinstance(value, _LIST) else "one number"
            for value in rows
        )
        usual = pd.Series(shapes).mode()[0]
        for row, value in enumerate(rows):
            for number in value if isinstance(value, _LIST) else [value]:
                if not isinstance(number, NUMBER_TYPES):
                    self._refuse_number(row, number)
            if shapes[row] != usual:
                self._refuse(row, f"{shapes[row]}, not {usual} as for most nodes")

    def _refuse_number(self, row: int, value: object) -> NoReturn:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            self._refuse(row, "a missing value")
        limit = f" within ±{GREATEST_VALUE:g}" if isinstance(value, float) else ""
        self._refuse(row, f"{value!r:.40}, which is not a number{limit}")

    def _refuse(self, row: int, fault: str) -> NoReturn:
        node = describe_row(self.keys, self.labels, row)
        raise DataError(
            f"For node {node}, {self.name} holds {fault}. Correct it, or leave the node out."
        )
