"""Reads a count of clusters from a Laplacian's smallest eigenvalues."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphembed_service.core.arrays import Floats
from graphembed_service.core.clustering import Clarity, Gap

FOLLOWING = 8
"""A gap's prominence is its width over the mean of this many that follow it."""

# Among the gaps of grids, random graphs and random points, chance reaches a prominence of 4
# often and of 10 hardly ever.
_SURE, _PROMINENT, _VISIBLE = 10, 3.5, 2.5
# A uniform line cut in two, which has no clusters, has a blur of 0.07; a random graph, 0.4.
_SHARP, _FAIRLY_SHARP, _BLURRED = 0.065, 0.1, 0.25
_BLUR_FLOOR = 0.02
# Even noise looks sharp in fewer eigenvectors than this.
_FEWEST_GUESSED = 4
_CLEAR_RATIO, _SLIGHT_RATIO = 10, 1.5
_MOST_CANDIDATES = 50


@dataclass(frozen=True)
class Eigengaps:
    """Round clusters show as a prominent gap. Long, thin ones have slow modes of their own that
    fill the gap, but their first eigenvectors are still sharp steps."""

    values: Floats
    components: int
    blur: Callable[[int], float]
    """For a count, how far that many eigenvectors are from being constant on each cluster."""

    def leading(self, count: int) -> Floats:
        """Return the eigenvalues by which counts up to this one are judged."""
        return self.values[: count + 1 + FOLLOWING]

    def suggest(self, most: int, *, guess: bool) -> int:
        """Return the count with the widest gap, among those that stand out and the sharpest.

        If there is none, `guess` accepts a blurred one before falling back on the components.
        """
        last = min(max(most, self.components), len(self._widths))
        counts = [count for count in range(max(self.components, 2), last + 1) if self._width(count)]
        counts = sorted(counts, key=self._width)[-_MOST_CANDIDATES:]
        visible = [count for count in counts if self._prominence(count) >= _VISIBLE]
        candidates = [k for k in visible if self._stands_out(k) or self.blur(k) <= _SHARP]
        if sharp := [count for count in counts if self.blur(count) <= _SHARP]:
            sharpest = max(sharp, key=self._sharpness)
            if self._ratio(sharpest) > _CLEAR_RATIO:
                # Groups that are all but components are not cut further for a slight gap.
                candidates = [k for k in candidates if self._ratio(k) >= _SLIGHT_RATIO]
            candidates.append(sharpest)
        if guess and not candidates:
            candidates = [k for k in counts if k >= _FEWEST_GUESSED and self.blur(k) <= _BLURRED]
        return max(candidates, key=self._width, default=self.components)

    def at(self, count: int) -> Gap | None:
        if count >= len(self.values):
            return None
        before, after = self.values[count - 1 : count + 1].tolist()
        if not self._width(count):
            return Gap(before, after, Clarity.NONE)
        is_sharp = count > 1 and self.blur(count) <= _SHARP
        if self._stands_out(count) or (is_sharp and self._ratio(count) > _CLEAR_RATIO):
            return Gap(before, after, Clarity.CLEAR)
        is_weak = is_sharp or self._prominence(count) >= _VISIBLE
        return Gap(before, after, Clarity.WEAK if is_weak else Clarity.NONE)

    @cached_property
    def _widths(self) -> Floats:
        # Roots are frequencies: along a featureless line, they rise in equal steps.
        differ = np.diff(self.values) > 1e-3 * self.values[1:] + 1e-14
        return np.diff(np.sqrt(self.values)) * differ

    def _width(self, count: int) -> float:
        return float(self._widths[count - 1])

    def _ratio(self, count: int) -> float:
        return float(self.values[count] / max(self.values[count - 1], 1e-30))

    def _sharpness(self, count: int) -> float:
        relative_width = 1 - self._ratio(count) ** -0.5
        return self._width(count) * relative_width / (self.blur(count) + _BLUR_FLOOR)

    def _prominence(self, count: int) -> float:
        following = self._widths[count : count + FOLLOWING]
        return self._width(count) / max(float(following.mean()), 1e-12) if len(following) else 0.0

    def _stands_out(self, count: int) -> bool:
        prominence = self._prominence(count)
        return prominence >= _SURE or (
            prominence >= _PROMINENT and self.blur(count) <= _FAIRLY_SHARP
        )
