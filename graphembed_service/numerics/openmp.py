"""Runs scikit-learn on our own threads, so that their number cannot change its results."""

from collections.abc import Callable, Sequence
from functools import cache

from threadpoolctl import ThreadpoolController

from graphembed_service.numerics.threads import parallel_map, single_threaded_blas


def map_without_openmp[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> list[Result]:
    """Like `parallel_map`, with OpenMP held to one thread. Import scikit-learn first."""
    openmp = _openmp()

    def run(piece: Piece) -> Result:
        with openmp.limit(limits=1):  # Each thread has a limit of its own.
            return work(piece)

    with single_threaded_blas():
        return parallel_map(run, pieces)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
