"""Moves a new fit onto the published vectors, changing no distance within any of its pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.embedding import CLEARANCE, OFFSET_AXES, Embedding, Geometry
from graphembed_service.numerics.blocks import (
    column_squares,
    gram,
    map_rows,
    piece_balls,
    row_norms,
    sum_over_rows,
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


def procrustes(moving: Floats, fixed: Floats) -> Floats:
    """Return the orthogonal W that brings `moving` W nearest to `fixed` (Schönemann, 1966).

    >>> procrustes(np.array([[1.0, 0], [0, 2]]), np.array([[0, 1.0], [-2, 0]])).round(4) + 0
    array([[ 0.,  1.],
           [-1.,  0.]])
    """
    return _nearest_turn(gram(moving, fixed))


def _nearest_turn(cross: Floats, points: Floats | None = None) -> Floats:
    """Along directions that `cross` leaves open, the turn stays near the identity.

    A few `points` span few axes, and if they are all that will turn, only those need a place.
    """
    cross = cross + (1e-7 * np.abs(cross).max() or 1) * np.eye(len(cross))
    axes = np.eye(len(cross)) if points is None else np.linalg.qr(points.T.astype(np.float64))[0]
    left, _, right = np.linalg.svd(axes.T @ cross, full_matrices=False)
    return axes @ left @ right


@dataclass
class _Mover:
    vectors: Floats
    published: Floats
    anchors: Mask
    geometry: Geometry
    halves: bool

    def best_turn(self) -> Floats:
        return _nearest_turn(self._cross(self.vectors, self.published, self.anchors))

    def move_pieces(self, pieces: Integers, blocks: tuple[slice, ...]) -> None:
        # From the published vectors, so that no piece is turned aside the same way twice.
        luck = np.frombuffer(self.published[self.anchors.argmax()].tobytes(), np.uint32)
        random = np.random.default_rng(luck)
        for piece, rows in self._unsettled(pieces):
            vectors, anchors = self.vectors[rows], self.anchors[rows]
            if anchors.any():
                old = self.published[rows]
                self.vectors[rows] = self._onto(vectors, old, anchors, () if piece else blocks)
            elif self.geometry is not Geometry.EUCLIDEAN:
                used = self._used(vectors)
                turn, columns = np.eye(len(used)), np.flatnonzero(used)[-OFFSET_AXES:]
                aside = np.linalg.qr(random.normal(size=[len(columns)] * 2))[0]
                turn[np.ix_(columns, columns)] = aside
                self.vectors[rows] = _turned(vectors, turn, self.halves)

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
        if self.geometry is Geometry.EUCLIDEAN:
            origin = old[anchors].mean(axis=0, dtype=np.float64).astype(old.dtype)
            new = new - new[anchors].mean(axis=0, dtype=np.float64).astype(new.dtype)
            old = old - origin
        cross = self._cross(new, old, anchors)
        turn, axes = np.eye(len(cross)), np.arange(len(cross))
        groups = [axes[block] for block in blocks] or [axes]
        if self.geometry is Geometry.INNER_PRODUCT and not (used := self._used(new)).all():
            groups = [axes[used]]
        for group in groups:
            is_few = len(new) * (1 + self.halves) < len(group)
            few = _as_points(new, self.halves)[:, group] if is_few else None
            turn[np.ix_(group, group)] = _nearest_turn(cross[np.ix_(group, group)], few)
        turned = _turned(new, turn, self.halves)
        return turned + origin if self.geometry is Geometry.EUCLIDEAN else turned

    def _cross(self, new: Floats, old: Floats, anchors: Mask) -> Floats:
        """Return newᵀ old over the anchors, with no copy of either."""
        by_angle, halves = self.geometry is Geometry.COSINE, self.halves

        def term(rows: slice) -> Floats:
            ends = (each[rows][anchors[rows]] for each in (new, old))
            moving, fixed = (_as_points(unit_rows(e) if by_angle else e, halves) for e in ends)
            return moving.T @ fixed

        return sum_over_rows(term, len(new))

    def _used(self, vectors: Floats) -> Mask:
        return _as_points(column_squares(vectors)[None], self.halves).sum(axis=0) > 0


def _as_points(vectors: Floats, halves: bool) -> Floats:
    """As two points of one space, a node's halves turn together and keep their products."""
    half = vectors.shape[1] // 2
    return vectors[:, : 2 * half].reshape(-1, half) if halves else vectors


def _turned(vectors: Floats, turn: Floats, halves: bool) -> Floats:
    if halves:
        turn = block_diag(turn, turn, np.eye(vectors.shape[1] % 2))
    return times(vectors, turn)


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
