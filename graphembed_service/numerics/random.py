"""Random numbers that belong to a node's key, so that row order cannot change them."""

from functools import partial

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.numerics.shards import new_block

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def keyed_noise(hashes: Hashes, width: int, seed: int, purpose: str) -> Floats:
    """Return a float32 row for each hash, uniform on (-1, 1) and never exactly zero.

    Draws for different purposes are independent. A wider row starts with the narrower one.
    """
    salt = np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, np.uint64)
    return map_rows(partial(_draw_rows, hashes ^ salt, width), new_block(len(hashes), width))


def _draw_rows(states: Hashes, width: int, rows: slice) -> Floats:
    # A worker gets this by name. A lambda would bring along a copy of `_draw` to compile.
    return _draw(states[rows], width)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _draw(states: Hashes, width: int) -> Floats:
    """Run a SplitMix64 generator (Steele, Lea and Flood, 2014) from each state."""
    out = np.empty((len(states), width), np.float32)
    for row in range(len(states)):
        state = scramble(states[row])
        for column in range(width):
            bits = scramble(state + np.uint64(column + 1) * _GOLDEN) >> np.uint64(41)
            out[row, column] = (np.int32(bits) + 0.5) * 2.0**-22 - 1
    return out


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def scramble(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def draw(hashes: Hashes, count: int, seed: int) -> Integers:
    """Return up to `count` nodes by their keys' luck, so that a changed graph keeps most."""
    if count >= len(hashes):
        return np.arange(len(hashes))
    return np.sort(np.argsort(keyed_noise(hashes, 1, seed, "pivots")[:, 0], kind="stable")[:count])
