"""Points in a form that depends on their values alone, whatever their keys or order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Floats, Hashes, Integers


@dataclass(frozen=True)
class DistinctRows:
    """Each different row once. Work done on these gives equal rows equal results."""

    values: Floats
    hashes: Hashes
    copies: Integers
    positions: Integers
    """Where each of the original rows is among these."""

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """
        >>> DistinctRows.of(np.array([[3.0], [1.0], [3.0]])).positions.tolist()
        [1, 0, 1]
        """
        hashes = np.zeros(len(rows), np.uint64)
        for column in rows.T:
            # Adding zero turns -0.0 into 0.0.
            bits = (column.astype(np.float64) + 0.0).view(np.uint64)
            hashes = pd.util.hash_array(hashes * np.uint64(3) + bits + np.uint64(1))
        # Sorting by a coordinate first keeps near points near in memory.
        order = np.lexsort((hashes, rows[:, 0]))
        ordered = rows[order]
        is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
        positions = np.empty(len(rows), np.int64)
        positions[order] = np.cumsum(is_new) - 1
        values = ordered if is_new.all() else ordered[is_new]
        return cls(values, hashes[order[is_new]], np.bincount(positions), positions)

    def __len__(self) -> int:
        return len(self.values)

    def mean(self) -> Floats:
        return np.average(self.values, axis=0, weights=self.copies)

    def spreads(self) -> Floats:
        """Return each column's standard deviation, which is exactly 0 for a constant one."""
        variances = np.average((self.values - self.mean()) ** 2, axis=0, weights=self.copies)
        return np.sqrt(variances) * (np.ptp(self.values, axis=0) > 0)
