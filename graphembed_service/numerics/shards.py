"""A tall block whose rows lie on a team's workers, and which stands in for a numpy array.

It does what the methods ask of their blocks, and no more: arithmetic row by row, views of
columns, and reading and writing rows. Few rows come back as an array, and many as another such
block. Anything else raises TypeError, so no step can collect the whole in one process unnoticed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.numerics.team import LOCAL_ROWS, Team, current_team, team_for
from graphembed_service.numerics.threads import parallel_map

_ALL = slice(None)


def new_block(n_rows: int, width: int, dtype: DTypeLike = np.float32) -> Floats:
    """Return zeros: on the workers if the problem is partitioned and the block is tall."""
    team = team_for(n_rows)
    return _zeros(team, n_rows, width, dtype) if team else np.zeros((n_rows, width), dtype)


def stowed(block: Floats) -> Floats:
    """Leave even a short block with the workers of a partitioned problem, since many add up."""
    if isinstance(block, Shards) or not (team := current_team()) or not team.partitions:
        return block
    kept = _zeros(team, len(block), block.shape[1], block.dtype)
    kept[: len(block)] = block
    return kept


def gathered(block: Floats) -> Floats:
    """Return an array, which is the block itself if that is one. It is for a few columns only."""
    return block.read(np.arange(len(block))) if isinstance(block, Shards) else block


class _Memory:
    """What all views of one block share. A worker makes its part when it is first used."""

    def __init__(self, team: Team, n_rows: int, width: int, dtype: DTypeLike) -> None:
        self.team, self.n_rows, self.width, self.dtype = team, n_rows, width, np.dtype(dtype)
        self._name = team.name_for(self)

    def own(self) -> tuple[slice, Floats]:
        assert self.team.rank is not None
        rows, held = self.team.share(self.n_rows, self.team.rank), self.team.held
        if self._name not in held:
            held.setdefault(self._name, np.zeros((rows.stop - rows.start, self.width), self.dtype))
        return rows, held[self._name]


class Shards(NDArrayOperatorsMixin):
    ndim = 2

    def __init__(self, memory: _Memory, columns: range) -> None:
        self._memory, self._columns = memory, columns
        self.team, self.dtype = memory.team, memory.dtype
        self.shape = memory.n_rows, len(columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) else (index, _ALL)
        if isinstance(columns, int):
            return gathered(self[:, columns : columns + 1 or None][rows])[:, 0]
        if not isinstance(columns, slice):
            return _by_rows(lambda part: part[:, columns], [self])[rows]
        view = Shards(self._memory, self._columns[columns])
        if isinstance(rows, int | np.integer):
            return view.read(np.array([rows]))[0]
        if self.team.rank is not None:
            own = view._own(rows)
            return view.read(self._positions(rows)) if own is None else own
        if isinstance(rows, slice) and rows == _ALL:
            return view
        if len(positions := self._positions(rows)) <= LOCAL_ROWS:
            return view.read(positions)
        taken = _zeros(self.team, len(positions), view.shape[1], self.dtype)
        taken[: len(positions)] = _Rows(view, positions)
        return taken

    def __setitem__(self, index: Any, value: Any) -> None:
        rows, columns = index if isinstance(index, tuple) else (index, _ALL)
        if self.team.rank is not None:
            cast(Floats, self._own(rows))[:, columns] = value
        elif isinstance(rows, slice) and rows == _ALL:
            _by_rows(_same, [value], self[:, columns])
        else:
            self._write(self._positions(rows), columns, value)

    def __array__(self, *_: Any, **__: Any) -> Floats:
        raise TypeError("A partitioned block cannot become one array.")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = (None,), **options: Any
    ) -> Any:
        if method != "__call__" or ufunc.signature:
            return NotImplemented
        return _by_rows(partial(ufunc, **options), operands, out[0])

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function is np.zeros_like and not options:
            return _zeros(self.team, *self.shape, self.dtype)
        if function is np.hstack:
            return _by_rows(lambda *parts: np.hstack(parts, **options), given[0])
        return NotImplemented

    def astype(self, dtype: DTypeLike) -> Floats:
        return _by_rows(lambda part: part.astype(dtype), [self])

    def copy(self) -> Floats:
        return _by_rows(_same, [self])

    def all(self) -> bool:
        return all(self._reduce(np.all))

    def mean(self, axis: int, dtype: DTypeLike) -> Floats:
        assert axis == 0
        return np.sum(self._reduce(partial(np.sum, axis=0, dtype=dtype)), axis=0) / len(self)

    def read(self, positions: Integers) -> Floats:
        """Return these rows as an array, wherever they lie."""
        owners = np.searchsorted(self.team.bounds(len(self)), positions, side="right") - 1
        wanted = {rank: np.flatnonzero(owners == rank) for rank in range(self.team.size)}
        works = {
            rank: partial(self._read_own, positions[at]) for rank, at in wanted.items() if len(at)
        }
        rows = np.empty((len(positions), self.shape[1]), self.dtype)
        if (here := self.team.rank) is not None and here in works:
            rows[wanted[here]] = works.pop(here)()
        for rank, part in zip(works, self.team.ask(works), strict=True):
            rows[wanted[rank]] = part
        return rows

    def _reduce(self, function: Callable[[Floats], Any]) -> list[Any]:
        return self.team.each(len(self), lambda rows: lambda: function(self[rows]))

    def _positions(self, rows: Any) -> Integers:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        return np.flatnonzero(rows) if rows.dtype == bool else rows

    def _local(self) -> tuple[slice, Floats]:
        share, memory = self._memory.own()
        return share, memory[:, self._columns.start : self._columns.stop : self._columns.step]

    def _own(self, rows: Any) -> Floats | None:
        """Return a view of the rows if they are a run within this worker's share."""
        share, local = self._local()
        if isinstance(rows, slice) and share.start <= rows.start and rows.stop <= share.stop:
            return local[rows.start - share.start : rows.stop - share.start]
        return None

    def _read_own(self, positions: Integers) -> Floats:
        share, local = self._local()
        return local[positions - share.start]

    def _write(self, positions: Integers, columns: Any, value: Any) -> None:
        """With an array of `columns`, each position names a single entry."""
        is_entry = isinstance(columns, np.ndarray)
        if isinstance(value, Shards):
            value = _Rows(value, np.arange(len(value)))
        is_by_row = getattr(value, "ndim", 0) == 2 - is_entry

        def work_for(share: slice) -> Callable[[], None]:
            at = np.flatnonzero((positions >= share.start) & (positions < share.stop))
            where = positions[at] - share.start, columns[at] if is_entry else columns
            return partial(self._write_own, *where, value[at] if is_by_row else value)

        self.team.each(len(self), work_for)

    def _write_own(self, rows: Integers, columns: Any, value: Any) -> None:
        if isinstance(value, _Rows):
            for run in slices(len(rows), LOCAL_ROWS):
                self._local()[1][rows[run], columns] = value.block.read(value.positions[run])
        else:
            self._local()[1][rows, columns] = value


class _Rows:
    """Rows of a block that travel from worker to worker, and not through the leader."""

    ndim = 2

    def __init__(self, block: Shards, positions: Integers) -> None:
        self.block, self.positions = block, positions

    def __getitem__(self, at: Integers) -> _Rows:
        return _Rows(self.block, self.positions[at])


def _zeros(team: Team, n_rows: int, width: int, dtype: DTypeLike) -> Any:
    return Shards(_Memory(team, n_rows, width, dtype), range(width))


def _same(part: Any) -> Any:
    return part


def _by_rows(function: Callable[..., Any], operands: Sequence[Any], out: Any = None) -> Any:
    """Apply a function whose every row depends only on that row of its tall operands."""
    first = next(each for each in (out, *operands) if isinstance(each, Shards))
    is_tall = [getattr(each, "ndim", 0) == 2 and len(each) == len(first) for each in operands]

    def apply(part_of: Callable[[Any], Any]) -> Any:
        pairs = zip(operands, is_tall, strict=True)
        return function(*(part_of(each) if tall else each for each, tall in pairs))

    if out is None:
        sample = apply(lambda each: np.empty((0, each.shape[1]), each.dtype))
        out = _zeros(first.team, len(first), sample.shape[1], sample.dtype)

    def fill(rows: slice) -> None:
        out[rows] = apply(lambda each: each[rows])

    first.team.each(len(first), lambda rows: partial(parallel_map, fill, runs_of(rows)))
    return out


def runs_of(rows: slice) -> list[slice]:
    """Cut rows into runs that fit in a processor's cache."""
    return [slice(at, min(at + 1024, rows.stop)) for at in range(rows.start, rows.stop, 1024)]
