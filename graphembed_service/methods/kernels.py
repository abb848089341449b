"""Kernels between points, and the rule for columns on different scales."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError
from graphembed_service.core.points import Points
from graphembed_service.core.weights import GREATEST_WEIGHT
from graphembed_service.methods.parameters import Parameters
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.distinct import DistinctRows

# A column this many times wider than the typical one would decide every distance alone.
_DOMINANT_SPREAD = 10


@dataclass(frozen=True)
class Kernel:
    """exp(-|x - y|² / 2 width²) if it has a width, and otherwise (x·y + offset)^degree."""

    width: float | None = None
    degree: int = 1
    offset: float = 0

    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel of each left row with each right row."""
        if self.width is None:
            return self._of_products(left @ right.T)
        centre = right.mean(axis=0)  # Far from the origin, products lose a distance's digits.
        left, right = (left - centre) / self.width, (right - centre) / self.width
        exponents = left @ right.T
        exponents -= np.vecdot(left, left)[:, None] / 2
        exponents -= np.vecdot(right, right) / 2
        return np.exp(np.clip(exponents, -200, 0, out=exponents), out=exponents)

    def pairs(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel of each left row with the same right row."""
        if self.width is None:
            return self._of_products(np.vecdot(left, right))
        steps = (left - right) / self.width
        return np.exp(-np.vecdot(steps, steps) / 2)

    def _of_products(self, products: Floats) -> Floats:
        products += self.offset
        if np.abs(products).max(initial=0) > GREATEST_WEIGHT ** (1 / self.degree):
            raise DataError(
                f"The kernel has values above {GREATEST_WEIGHT:g}. Lower its degree, or set "
                "scale to 'standard'."
            )
        return products**self.degree


class KernelSettings(Parameters):
    """The parameters that every use of a kernel on points shares."""

    width: float | None = Field(default=None, ge=1e-30)
    """The w of `rbf`, exp(-|x - y|² / 2w²), or the t of a graph kernel. Chosen if unset."""

    degree: int = Field(default=2, ge=1, le=20)
    """The power in `polynomial`, (x·y + offset)^degree."""

    offset: float = Field(default=1.0, ge=0)
    """0 makes `polynomial` homogeneous."""

    scale: Literal["auto", "standard", "none"] = "auto"
    """`standard` gives each column mean 0 and variance 1. `auto` does so if one is 10 times
    wider than the median one, unless the kernel depends on the origin or on a given length."""

    def _kernel(self, kind: str, width: float | None) -> Kernel:
        if kind == "polynomial":
            return Kernel(degree=self.degree, offset=self.offset)
        return Kernel(width if kind == "rbf" else None)

    def _prepare(self, points: Points, kind: str, context: Context) -> DistinctRows:
        """Return the distinct points, scaled, and of length 1 for the cosine."""
        rows = DistinctRows.of(points.values)
        scale = self.column_scale(rows, kind, context)
        return replace(rows, values=rescale(rows.values, scale, kind == "cosine"))

    def column_scale(self, rows: DistinctRows, kind: str, context: Context) -> Floats:
        """Return what to take from each column and then to divide it by; or no rows."""
        is_unitless = kind == "neighbours" or (kind == "rbf" and self.width is None)
        if self.scale == "standard" or (self.scale == "auto" and is_unitless):
            spreads = rows.spreads()
            if self.scale == "standard" or _has_dominant_column(spreads, context):
                return np.array([rows.mean(), np.where(spreads > 0, spreads, np.inf)])
        return np.empty((0, rows.values.shape[1]))


def rescale(values: Floats, scale: Floats, by_angle: bool) -> Floats:
    values = (values - scale[0]) / scale[1] if len(scale) else values
    return unit_rows(values) if by_angle else values


def _has_dominant_column(spreads: Floats, context: Context) -> bool:
    varying = np.sort(spreads[spreads > 0])
    ratio = varying[-1] / varying[(len(varying) - 1) // 2] if len(varying) else 1.0
    if ratio > _DOMINANT_SPREAD:
        context.note(
            f"One column is {ratio:,.0f} times wider than the median one, so all were "
            "standardised. Set scale to 'none' if they share a unit."
        )
    return bool(ratio > _DOMINANT_SPREAD)
