"""Worker processes that share the rows of one problem, whatever carries their messages."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any
from weakref import finalize

import numpy as np

from graphembed_service.core.arrays import Integers

type Work = Callable[[], Any]
type Send = Callable[[Mapping[int, Work]], list[Any]]
"""Runs each piece of work on the worker of that rank, all at once, and returns their results."""

LOCAL_ROWS = 10_000
"""A block of up to this many rows stays in one process."""

_current: ContextVar[Team | None] = ContextVar("team", default=None)


class Team:
    """The leader has one, and so has each worker. Sent to a worker, it becomes that worker's."""

    def __init__(self, size: int, send: Send, rank: int | None = None) -> None:
        self.size, self.rank, self._send = size, rank, send
        self.partitions = False
        """Whether new tall blocks are shared out."""
        self.held: dict[int, Any] = {}
        """A worker's parts of the leader's objects."""
        self._names = count()
        self._dropped: list[deque[int]] = [deque() for _ in range(size)]

    def __reduce__(self) -> tuple[Any, ...]:
        return current_team, ()

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def name_for(self, owner: object) -> int:
        """Return a key into `held` whose entries go once the leader lets go of `owner`."""
        name = next(self._names)
        for names in self._dropped:
            finalize(owner, names.append, name)
        return name

    def bounds(self, n_rows: int) -> Integers:
        """They depend on the length alone, so blocks of one length have their rows together."""
        return np.arange(self.size + 1) * n_rows // self.size

    def share(self, n_rows: int, rank: int) -> slice:
        return slice(*self.bounds(n_rows)[rank : rank + 2].tolist())

    def ask[Result](self, works: Mapping[int, Callable[[], Result]]) -> list[Result]:
        sent = {
            rank: partial(_drop_then, self, _drain(self._dropped[rank]), work)
            for rank, work in works.items()
        }
        return self._send(sent) if sent else []

    def each[Result](
        self, n_rows: int, work_for: Callable[[slice], Callable[[], Result]]
    ) -> list[Result]:
        """Give each worker the work for its share of the rows, and return the results in order."""
        shares = ((rank, self.share(n_rows, rank)) for rank in range(self.size))
        return self.ask({rank: work_for(rows) for rank, rows in shares if rows.stop > rows.start})


def current_team() -> Team | None:
    return _current.get()


def team_for(n_rows: int) -> Team | None:
    """Return the team that holds blocks of this many rows, if they are not this process's."""
    team = current_team()
    return team if team and team.partitions and n_rows > LOCAL_ROWS else None


def _drain(names: deque[int]) -> list[int]:
    taken = []
    try:
        while True:
            taken.append(names.popleft())
    except IndexError:
        return taken


def _drop_then[Result](team: Team, names: list[int], work: Callable[[], Result]) -> Result:
    for name in names:
        team.held.pop(name, None)
    return work()
