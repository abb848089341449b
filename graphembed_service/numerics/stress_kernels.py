"""Compiled passes over pairs of points. Each returns Σ (|z_i - z_j| - d_ij)² over its pairs, and
adds half that sum's gradient, Σ_j (1 - d_ij / |z_i - z_j|) (z_i - z_j), to the arrays given.

A `table` holds d_ij for each point i and each pivot j. The pivots are the first points, so the
pairs with j < i name every pair once. All points are float32.
"""

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats, Integers

# Sums may be reordered, which vector instructions need. NaN keeps its meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_ONE, _ZERO = np.float32(1), np.float32(0)
# Keeps the force between two points in one place finite; their zero difference then cancels it.
_TINY = np.float32(1e-24)
# |x|² + |y|² - 2 x·y is only known to this share of its first two terms.
_ROUNDING = np.float32(2e-7)
_TILE_ROWS, _TILE_COLUMNS = 192, 512


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")  # type: ignore[untyped-decorator]
def plane_pass(
    table: Floats, points: Floats, start: int, stop: int, gradient: Floats
) -> tuple[float, Floats]:
    """Take rows `start:stop` in two dimensions. The pivots' share of the gradient is returned."""
    reach = min(stop, table.shape[1])
    xs, ys = points[:reach, 0].copy(), points[:reach, 1].copy()
    back_x, back_y = np.zeros_like(xs), np.zeros_like(ys)
    stress = 0.0
    for i in range(start, stop):
        x, y, targets = points[i, 0], points[i, 1], table[i]
        pull_x = pull_y = squares = _ZERO
        for j in range(min(i, reach)):
            dx, dy = x - xs[j], y - ys[j]
            distance = np.sqrt(dx * dx + dy * dy + _TINY)
            error = distance - np.float32(targets[j])
            squares += error * error
            share = error / distance
            pull_x += share * dx
            pull_y += share * dy
            back_x[j] -= share * dx
            back_y[j] -= share * dy
        gradient[i, 0], gradient[i, 1] = pull_x, pull_y
        stress += float(squares)
    back = np.empty((reach, 2), np.float32)
    for j in range(reach):
        back[j, 0], back[j, 1] = back_x[j], back_y[j]
    return stress, back


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")  # type: ignore[untyped-decorator]
def tiled_pass(
    table: Floats, points: Floats, start: int, stop: int, gradient: Floats
) -> tuple[float, Floats]:
    """Do what `plane_pass` does in any dimension, by matrix products on tiles that stay cached."""
    reach = min(stop, table.shape[1])
    back = np.zeros((reach, points.shape[1]), np.float32)
    pivot_norms = _squared_norms(points[:reach])
    stress = 0.0
    for top in range(start, stop, _TILE_ROWS):
        bottom = min(top + _TILE_ROWS, stop)
        rows = points[top:bottom]
        norms = _squared_norms(rows)
        gradient[top:bottom] = 0
        for left in range(0, min(bottom, reach), _TILE_COLUMNS):
            right = min(left + _TILE_COLUMNS, bottom, reach)
            columns, others = points[left:right], pivot_norms[left:right]
            shares = rows @ columns.T
            row_sums, column_sums = np.empty_like(norms), np.zeros_like(others)
            for i in range(len(rows)):
                line, targets, norm = shares[i], table[top + i, left:right], norms[i]
                count = max(0, min(top + i, right) - left)
                total = squares = _ZERO
                for j in range(count):
                    both = norm + others[j]
                    square, floor = both - line[j] - line[j], _ROUNDING * both + _TINY
                    distance = np.sqrt(square if square > floor else floor)
                    error = distance - np.float32(targets[j])
                    squares += error * error
                    share = line[j] = error / distance
                    total += share
                    column_sums[j] += share
                line[count:] = 0
                row_sums[i] = total
                stress += float(squares)
            _add_pulls(gradient[top:bottom], row_sums, rows, shares @ columns)
            if top < reach:  # Later rows do not move the pivots.
                _add_pulls(back[left:right], column_sums, columns, shares.T @ rows)
    return stress, back


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")  # type: ignore[untyped-decorator]
def edge_pass(
    indptr: Integers,
    indices: Integers,
    targets: Floats,
    weights: Floats,
    only_pull: bool,
    points: Floats,
    start: int,
    stop: int,
    gradient: Floats,
) -> float:
    """Take rows `start:stop` of a symmetric sparse matrix of targets.

    A pair counts as the lesser of its ends' `weights`, and with `only_pull` not if it is too near.
    """
    stress = 0.0
    for i in range(start, stop):
        here, out = points[i], gradient[i]
        for edge in range(indptr[i], indptr[i + 1]):
            there, square = points[indices[edge]], _TINY
            for axis in range(len(here)):
                square += (here[axis] - there[axis]) * (here[axis] - there[axis])
            distance = np.sqrt(square)
            error = distance - targets[edge]
            if error > 0 or not only_pull:
                force = min(weights[i], weights[indices[edge]]) * error
                stress += force * error
                share = force / distance
                for axis in range(len(here)):
                    out[axis] += share * (here[axis] - there[axis])
    return stress / 2


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def advance(
    ahead: Floats, points: Floats, gradient: Floats, rates: Floats, momentum: float
) -> None:
    """Set `points` to a step down from `ahead`, and `ahead` to beyond them by the momentum."""
    for i in range(len(points)):
        for axis in range(points.shape[1]):
            stepped = ahead[i, axis] - rates[i] * gradient[i, axis]
            ahead[i, axis] = stepped + np.float32(momentum) * (stepped - points[i, axis])
            points[i, axis] = stepped


@njit(cache=True, nogil=True, fastmath=_REORDER)  # type: ignore[untyped-decorator]
def _squared_norms(points: Floats) -> Floats:
    norms = np.empty(len(points), np.float32)
    for i in range(len(points)):
        total = _ZERO
        for axis in range(points.shape[1]):
            total += points[i, axis] * points[i, axis]
        norms[i] = total
    return norms


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_pulls(gradient: Floats, sums: Floats, points: Floats, products: Floats) -> None:
    for i in range(len(points)):
        for axis in range(points.shape[1]):
            gradient[i, axis] += sums[i] * points[i, axis] - products[i, axis]
