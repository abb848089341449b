"""The local Neo4j, as the commands, the tests and the benchmarks use it."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path

from graphembed_service.localdb.folder import locate
from graphembed_service.localdb.server import (
    LocalServer,
    running_local_database,
    start_local_database,
    stop_local_database,
)
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import Database, connect

__all__ = [
    "LocalServer",
    "connect_to",
    "last_started",
    "remember",
    "running_local_database",
    "start_local_database",
    "stop_local_database",
]


def connect_to(server: LocalServer) -> AbstractContextManager[Database]:
    return connect(Credentials(server.uri, server.username, server.password, server.database))


def remember(server: LocalServer) -> None:
    """Make this the server that later commands mean when they name no folder."""
    with suppress(OSError):  # With a read-only home, they have to name it.
        _pointer().parent.mkdir(parents=True, exist_ok=True)
        _pointer().write_text(str(server.directory), encoding="utf-8")


def last_started() -> Path | None:
    """Return the remembered server's folder if that server still runs."""
    with suppress(OSError):
        directory = Path(_pointer().read_text(encoding="utf-8"))
        return directory if running_local_database(directory) else None
    return None


def _pointer() -> Path:
    return locate(None).with_name("last-started")
