"""The folder in which this machine keeps results, for a crash or a rollback."""

import hashlib
import os
import socket
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_state_path


def state_folder() -> Path:
    return Path(os.environ.get("GRAPHEMBED_STATE_DIR") or user_state_path("graphembed"))


def result_path(database: str, job: str, run: str | None = None) -> Path:
    """Return the file of a run's kept result, or with no run that of the one not yet written."""
    name = _file_name(run) if run else "pending"
    return state_folder() / "results" / _file_name(database, job) / f"{name}.npz"


def prune_results(database: str, job: str, kept: Collection[str]) -> None:
    paths = {result_path(database, job, run) for run in kept}
    for path in set(result_path(database, job).parent.glob("*.npz")) - paths:
        _remove(path)


@contextmanager
def sign_of_life(run: str) -> Iterator[None]:
    """Hold a file lock, which the system frees the moment that this process dies."""
    with ExitStack() as stack:
        with suppress(OSError):  # Without it, a successor only has to wait for the lease to lapse.
            path = _lock_path(run)
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path, timeout=0))
            stack.callback(_remove, path)  # While it is held, or it would pass for a death.
        yield


def died_here(run: str) -> bool:
    """Say whether the run's process was on this machine and is gone."""
    path = _lock_path(run)
    with suppress(OSError):  # That includes the timeout for a lock that is held.
        if path.exists():
            with FileLock(path, timeout=0):
                pass
            _remove(path)
            return True
    return False


def _lock_path(run: str) -> Path:
    # With the host, because a folder that machines share may not share its locks.
    return state_folder() / "running" / f"{_file_name(socket.gethostname(), run)}.lock"


def _file_name(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
