"""The local Neo4j, as the commands, the tests and the benchmarks use it."""

from graphembed_service.localdb.server import (
    LocalServer,
    running_local_database,
    start_local_database,
    stop_local_database,
)

__all__ = ["LocalServer", "running_local_database", "start_local_database", "stop_local_database"]
