"""The one pool of threads that all numerical work runs on.

Work is cut into pieces whose bounds depend on the data alone, and BLAS runs on one thread
within each piece. So the number of threads cannot change a result, and idle BLAS threads do
not spin against ours. `NUMBA_NUM_THREADS` sets that number; the default is one for each core.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

THREADS: int = numba.config.NUMBA_NUM_THREADS

_this_thread = threading.local()


def parallel_map[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> list[Result]:
    """Return `work(piece)` for each piece, in order. `work` should release the GIL."""
    helpers = min(THREADS, len(pieces)) - 1
    if helpers < 1 or getattr(_this_thread, "is_working", False):
        return [work(piece) for piece in pieces]
    results: list[Any] = [None] * len(pieces)
    waiting = list(reversed(range(len(pieces))))

    def drain() -> None:
        _this_thread.is_working = True
        try:
            while True:
                try:
                    position = waiting.pop()
                except IndexError:
                    return
                results[position] = work(pieces[position])
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.
            _this_thread.is_working = False

    futures = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        wait(futures)
    for future in futures:
        future.result()
    return results


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One for each process, because a forked child inherits a pool but not its threads.
    return ThreadPoolExecutor(THREADS, thread_name_prefix="graphembed")


class _BlasLimit:
    """The limit is process-wide, so it is lifted only when the last of several fits ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._controller = ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.restore_original_limits()


single_threaded_blas = _BlasLimit()
