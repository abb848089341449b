"""The releases of Neo4j Community whose jars are pinned."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from graphembed_service.core.errors import ConfigurationError


@dataclass(frozen=True)
class Release:
    version: str
    main_class: str
    settings: Mapping[str, str] = field(default_factory=dict)
    """Settings that only this release knows: an unknown key stops the others."""

    @property
    def listing(self) -> Path:
        return Path(__file__).parent / "jars" / f"neo4j-{self.version}.txt"


# Without this, a stop idles for 10 s after its connections have closed.
_QUIET_PERIOD = "internal.dbms.bolt.netty_server_shutdown_quiet_period"

RELEASES = (
    Release("5.26.30", "org.neo4j.server.CommunityEntryPoint", {_QUIET_PERIOD: "0"}),
    Release(
        "2026.08.1",
        "org.neo4j.server.Neo4jCommunity",
        {
            "dbms.fleet_manager.enabled": "false",
            "server.fleet_discovery.enabled": "false",
            f"{_QUIET_PERIOD}_duration": "0s",
        },
    ),
)
DEFAULT_VERSION = RELEASES[0].version


def find_release(version: str) -> Release:
    """Return the release with this version, of which the leading parts are enough.

    >>> find_release("5.26").version
    '5.26.30'
    """
    for release in RELEASES:
        if f"{release.version}.".startswith(f"{version}."):
            return release
    choices = " or ".join(release.version for release in RELEASES)
    raise ConfigurationError(f"Neo4j {version!r} is not available locally. Choose {choices}.")
