"""Moves a new fit onto the published vectors, changing no distance within any of its pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.embedding import CLEARANCE, OFFSET_AXES, Embedding, Geometry
from graphembed_service.numerics.blocks import (
    gram,
    map_rows,
    piece_balls,
    row_norms,
    times,
    unit_rows,
)
from graphembed_service.numerics.hyperbolic import hyperbolic_distances
from graphembed_service.numerics.threads import single_threaded_blas

# A piece that lies within this share of its radius of its old place needs no solving.
_STILL = 0.02
_TREE_AXES = 8


def align(embedding: Embedding, published: Floats, anchors: Mask, pieces: Integers) -> Floats:
    """Return the vectors, each piece moved rigidly so that its anchors are near their old places.

    `published` has a row for each node, which counts only for `anchors`. `pieces` numbers them
    from the largest. One with no anchor is moved to where it meets no other.
    """
    vectors, geometry = embedding.vectors.copy(), embedding.geometry
    published = published[:, : vectors.shape[1]]
    with single_threaded_blas():
        if geometry is Geometry.HYPERBOLIC:
            return _turn_ball(vectors, published, anchors)
        mover = _Mover(vectors, published, anchors, geometry, embedding.halves)
        if geometry is Geometry.INNER_PRODUCT and pieces.any():
            # Pieces with a product of 0 keep that only if all turn together.
            turn = mover.best_turn()
            mover.published = _turned(published, turn.T, embedding.halves)
            mover.move_pieces(pieces, ())
            return _turned(vectors, turn, embedding.halves)
        mover.move_pieces(pieces, embedding.blocks)
    if geometry is Geometry.EUCLIDEAN and pieces.any():
        _clear_overlaps(vectors, pieces, np.bincount(pieces, anchors) == 0)
    return vectors


def procrustes(moving: Floats, fixed: Floats, idle: Floats | None = None) -> Floats:
    """Return the orthonormal rows W that bring `moving` W nearest to `fixed` (Schönemann, 1966).

    Along directions that the rows leave open, W stays near `idle`, by default the identity.

    >>> procrustes(np.array([[1.0, 0], [0, 2]]), np.array([[0, 1.0], [-2, 0]])).round(4) + 0
    array([[ 0.,  1.],
           [-1.,  0.]])
    """
    cross = gram(moving, fixed)
    cross += (1e-7 * np.abs(cross).max() or 1) * (np.eye(len(cross)) if idle is None else idle)
    left, _, right = np.linalg.svd(cross, full_matrices=False)
    return left @ right


@dataclass
class _Mover:
    vectors: Floats
    published: Floats
    anchors: Mask
    geometry: Geometry
    halves: bool

    def best_turn(self) -> Floats:
        ends = (self.vectors[self.anchors], self.published[self.anchors])
        return procrustes(*(_as_points(rows, self.halves) for rows in ends))

    def move_pieces(self, pieces: Integers, blocks: tuple[slice, ...]) -> None:
        # From the published vectors, so that no piece is turned aside the same way twice.
        luck = np.frombuffer(self.published[self.anchors.argmax()].tobytes(), np.uint32)
        random = np.random.default_rng(luck)
        for piece, rows in self._unsettled(pieces):
            vectors, anchors = self.vectors[rows], self.anchors[rows]
            if anchors.any():
                old = self.published[rows][anchors]
                self.vectors[rows] = self._onto(vectors, old, anchors, () if piece else blocks)
            elif self.geometry is not Geometry.EUCLIDEAN:
                points = _as_points(vectors, self.halves)
                columns = np.flatnonzero(points.any(axis=0))[-OFFSET_AXES:]
                points[:, columns] @= np.linalg.qr(random.normal(size=[len(columns)] * 2))[0]
                self.vectors[rows] = _as_vectors(points, vectors)

    def _unsettled(self, pieces: Integers) -> Iterator[tuple[int, Integers | slice]]:
        if not pieces.any():
            yield 0, slice(None)
            return
        shifts = map_rows(
            lambda rows: row_norms(self.vectors[rows] - self.published[rows]), np.empty(len(pieces))
        )
        far = self.anchors & (shifts > _STILL * piece_balls(self.vectors, pieces)[1][pieces])
        unsettled = (np.bincount(pieces, far) > 0) | (np.bincount(pieces, self.anchors) == 0)
        order = np.argsort(pieces, kind="stable")
        for piece, (start, stop) in enumerate(pairwise([0, *np.cumsum(np.bincount(pieces))])):
            if unsettled[piece]:
                yield piece, order[start:stop]

    def _onto(self, new: Floats, old: Floats, anchors: Mask, blocks: tuple[slice, ...]) -> Floats:
        origin: Floats | float = 0
        if self.geometry is Geometry.EUCLIDEAN:
            origin = old.mean(axis=0, dtype=np.float64).astype(old.dtype)
            new = new - new[anchors].mean(axis=0, dtype=np.float64).astype(new.dtype)
            old = old - origin
        moving = new[anchors]
        if self.geometry is Geometry.COSINE:
            moving, old = unit_rows(moving), unit_rows(old)
        points, moving, old = (_as_points(rows, self.halves) for rows in (new, moving, old))
        if self.geometry is Geometry.INNER_PRODUCT and not (used := points.any(axis=0)).all():
            points[:, used] = _turn_onto(points[:, used], moving[:, used], old[:, used])
        else:
            for block in blocks or [slice(None)]:
                points[:, block] = _turn_onto(points[:, block], moving[:, block], old[:, block])
        return _as_vectors(points, new) + origin


def _turn_onto(points: Floats, moving: Floats, fixed: Floats) -> Floats:
    if len(points) >= points.shape[1]:
        return times(points, procrustes(moving, fixed))
    # A few points span few axes, and only those need a place.
    axes = np.linalg.qr(points.T.astype(np.float64))[0]
    return points @ axes @ procrustes(moving @ axes, fixed, axes.T)


def _as_points(vectors: Floats, halves: bool) -> Floats:
    """As two points of one space, a node's halves turn together and keep their products."""
    half = vectors.shape[1] // 2
    return vectors[:, : 2 * half].reshape(-1, half) if halves else vectors


def _as_vectors(points: Floats, like: Floats) -> Floats:
    joined = points.reshape(len(like), -1)
    return joined if joined.shape == like.shape else np.hstack([joined, like[:, -1:]])


def _turned(vectors: Floats, turn: Floats, halves: bool) -> Floats:
    return _as_vectors(times(_as_points(vectors, halves), turn), vectors)


def _turn_ball(points: Floats, published: Floats, anchors: Mask) -> Floats:
    """Only turns about the origin are used, since a point's distance from it is its depth."""
    old = published[anchors]
    turned = times(points, procrustes(unit_rows(points[anchors]), unit_rows(old)))
    # Near the rim the slightest turn is a long way, so a fit that began in place may stay.
    return min(points, turned, key=lambda new: np.median(hyperbolic_distances(new[anchors], old)))


def _clear_overlaps(vectors: Floats, pieces: Integers, is_new: Mask) -> None:
    """Line up new pieces, and those that a larger one has grown too near, beyond all the rest."""
    centres, radii = piece_balls(vectors, pieces)
    kept, leaves = np.flatnonzero(~is_new), is_new.copy()
    # Distances in a few axes are no longer than in all, so the tree misses no pair.
    shadows = centres[kept, :_TREE_AXES]
    near = KDTree(shadows).query_ball_point(shadows, (CLEARANCE + 1) * radii[kept])
    for piece, found in zip(kept.tolist(), near, strict=True):
        if len(found) > 1:
            others = kept[found]
            gaps = row_norms(centres[others] - centres[piece]) - radii[others]
            smaller = (radii[others] <= radii[piece]) & (others != piece) & ~leaves[piece]
            leaves[others[smaller & (gaps < CLEARANCE * radii[piece])]] = True
    if leaves.any():
        rooms = CLEARANCE * np.where(radii > 0, radii, radii.max() or 1)
        places = np.zeros_like(centres)
        places[leaves] = _shelf(rooms[leaves], centres.shape[1])
        places[leaves, 0] += (centres[:, 0] + rooms)[~leaves].max()
        rows = leaves[pieces]
        vectors[rows] += (places - centres)[pieces[rows]].astype(vectors.dtype)


def _shelf(rooms: Floats, dimensions: int) -> Floats:
    """Return centres for balls of these radii that touch neither each other nor x < 0."""
    axes = min(dimensions, _TREE_AXES)
    side = int(np.ceil(len(rooms) ** (1 / axes))) + 1
    centres = np.zeros((len(rooms), dimensions))
    cells = np.column_stack(np.unravel_index(np.arange(len(rooms)), [side] * axes))
    centres[:, :axes] = cells * 2 * rooms.max()
    centres[:, 0] += rooms.max()
    return centres
