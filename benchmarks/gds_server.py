"""A local Neo4j with OpenGDS: the peer in the benchmarks. Both are GPL-3.0, and never bundled."""

from pathlib import Path

from graphembed_service.core.context import Context
from graphembed_service.jobs.local_database import LocalServer, start_local_database
from graphembed_service.localdb.fetch import fetch_jars

GDS_VERSION = "2.13.9"
NEO4J_VERSION = "5.26"


def start_gds_server(directory: Path, heap: str = "4g") -> LocalServer:
    """Start the server on any free port. `stop_local_database(directory)` stops it."""
    jars = fetch_jars(Path(__file__).with_name(f"opengds-{GDS_VERSION}.txt"), Context())
    return start_local_database(
        directory,
        port=0,
        version=NEO4J_VERSION,
        heap=heap,
        extra_jars=sorted(jars.glob("*.jar")),
        settings={"dbms.security.procedures.unrestricted": "gds.*"},
    )
