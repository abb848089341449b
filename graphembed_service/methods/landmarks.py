"""Places new points by a sample of the fitted ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Learnt
from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError
from graphembed_service.methods.extensions import shares
from graphembed_service.methods.graph_kernels import GRAPH_KERNELS
from graphembed_service.methods.kernels import Kernel, KernelSettings, rescale
from graphembed_service.methods.neighbour_graph import by_row
from graphembed_service.methods.newcomers import vote
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.neighbours import nearest
from graphembed_service.numerics.random import draw
from graphembed_service.numerics.threads import single_threaded_blas

_MOST_LANDMARKS, _MOST_NUMBERS, _NEIGHBOURS = 2048, 1_000_000, 5


def learn_landmarks(
    settings: KernelSettings, points: Floats, kernel: Callable[[DistinctRows], Kernel] | None = None
) -> Learnt:
    """Choose the landmarks. The caller adds `vectors` or `clusters` for their `rows`."""
    kind = getattr(settings, "kernel", "auto")
    if kind in GRAPH_KERNELS:
        settings, kernel = KernelSettings(scale=settings.scale), None
    kind = "rbf" if kind in ("auto", *GRAPH_KERNELS) else kind
    distinct = DistinctRows.of(points)
    scale = settings.column_scale(distinct, kind, Context())
    distinct = replace(distinct, values=rescale(distinct.values, scale, kind == "cosine"))
    count = min(_MOST_LANDMARKS, max(_NEIGHBOURS, _MOST_NUMBERS // points.shape[1]))
    chosen = draw(distinct.hashes, count, 0)
    learnt = {
        "scale": scale,
        "by_angle": np.array(kind == "cosine"),
        "landmarks": distinct.values[chosen],
        "rows": np.unique(distinct.positions, return_index=True)[1][chosen],
    }
    if kernel:
        found = kernel(distinct)
        learnt["kernel"] = np.array([found.width or 0, found.degree, found.offset])
    return learnt


@dataclass(frozen=True)
class Landmarks:
    learnt: Learnt

    def vectors(self, values: Floats) -> Floats:
        """With a kernel this is Nyström's formula, and otherwise a mean of the nearest."""
        known = self.learnt["vectors"]
        if "kernel" not in self.learnt:
            return (shares(self._ties(values)) @ known).astype(known.dtype)
        points, landmarks = self._scaled(values), self.learnt["landmarks"]
        kernel, weights, origin = self._interpolation
        with single_threaded_blas():
            return map_rows(
                lambda rows: kernel.matrix(points[rows], landmarks) @ weights + origin,
                np.empty((len(points), known.shape[1]), known.dtype),
            )

    def clusters(self, values: Floats) -> Integers:
        return vote(self._ties(values), self.learnt["clusters"])

    def _ties(self, values: Floats) -> csr_array:
        landmarks = self.learnt["landmarks"]
        count = min(_NEIGHBOURS, len(landmarks))
        distances, rows = nearest(landmarks, self._scaled(values), count, Context())
        weights = (np.maximum(distances[:, :1], 1e-150) / np.maximum(distances, 1e-150)) ** 2
        if (pieces := self.learnt.get("piece_of")) is not None:
            weights *= pieces[rows] == pieces[rows[:, :1]]
        return by_row(weights, rows, len(landmarks))

    def _scaled(self, values: Floats) -> Floats:
        if values.shape[1] != (width := self.learnt["landmarks"].shape[1]):
            raise DataError(
                f"The fitted points have {width} coordinates, and these {values.shape[1]}. "
                "Give the same ones."
            )
        return rescale(values, self.learnt["scale"], bool(self.learnt["by_angle"]))

    @cached_property
    def _interpolation(self) -> tuple[Kernel, Floats, Floats]:
        width, degree, offset = self.learnt["kernel"]
        kernel = Kernel(width or None, int(degree), offset)
        landmarks, known = self.learnt["landmarks"], self.learnt["vectors"].astype(np.float64)
        matrix = kernel.matrix(landmarks, landmarks)
        means = matrix.mean(axis=0)
        centred = matrix - means - means[:, None] + means.mean()
        weights = np.linalg.pinv(centred, rtol=1e-9, hermitian=True) @ (known - known.mean(axis=0))
        weights -= weights.mean(axis=0)
        return kernel, weights, known.mean(axis=0) - means @ weights
