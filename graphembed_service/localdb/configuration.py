"""What a server is given before it starts: a port, `neo4j.conf` and plugins."""

import os
import re
import shutil
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.localdb.releases import Release

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 7687
DEFAULTS = {
    "server.memory.pagecache.size": "512m",
    # Otherwise an empty database takes 512 MB of disk.
    "db.tx_log.preallocate": "false",
}
PLUGIN_PREFIX = "graphembed-"


def check_options(port: int | None, heap: str, extra_jars: Sequence[Path]) -> None:
    """Refuse bad options before anything is fetched or written."""
    if port is not None and not 0 <= port <= 65535:
        raise ConfigurationError(
            f"There is no port {port}. Choose one up to 65535, or 0 for any free port."
        )
    if not re.fullmatch(r"[1-9][0-9]*[mMgG]", heap):
        raise ConfigurationError(f"The heap size {heap!r} is not valid. Write it as 512m or 2g.")
    for jar in extra_jars:
        if not jar.is_file():
            raise ConfigurationError(f"There is no jar at {jar}. Check the path.")


def choose_port(requested: int | None, last: int | None) -> int:
    """Return the port asked for, or else the first free one of the last, the usual and any."""
    if requested:
        if not _is_free(requested):
            raise DatabaseError(
                f"Port {requested} is in use or reserved. Choose another, or 0 for any free port."
            )
        return requested
    if requested is None:
        for port in (last, DEFAULT_PORT):
            if port and _is_free(port):
                return port
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def _is_free(port: int) -> bool:
    # macOS and Windows let a loopback socket take over the traffic of a server that listens on
    # every address, so try that address too. The probe never listens.
    for host in (LOOPBACK, ""):
        with socket.socket() as probe:
            if os.name == "posix":
                # Connections of a server that has just stopped linger, but do not block Neo4j.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
            except OSError:
                return False
    return True


def render_settings(release: Release, port: int, settings: Mapping[str, str]) -> str:
    """Return the text of `neo4j.conf`. The caller's settings cannot undo those for privacy."""
    fixed = {
        "server.default_listen_address": LOOPBACK,
        "server.bolt.enabled": "true",
        "server.bolt.listen_address": f"{LOOPBACK}:{port}",
        "server.bolt.advertised_address": f"{LOOPBACK}:{port}",
        "server.http.enabled": "false",
        "server.https.enabled": "false",
        "dbms.security.auth_enabled": "true",
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        **release.settings,
    }
    for key, value in settings.items():
        if key in fixed:
            raise ConfigurationError(f"The local database fixes {key}. Leave that setting out.")
        if not re.fullmatch(r"[\w.-]+", key) or re.search(r"[\r\n]", value):
            raise ConfigurationError(
                f"The setting {key!r} is not valid. Give a dotted name and a value on one line."
            )
    lines = [f"{key}={value}" for key, value in {**DEFAULTS, **settings, **fixed}.items()]
    # Java's properties format reads a backslash, as in a Windows path, as an escape.
    return "\n".join(["# graphembed rewrites this file at each start.", *lines, ""]).replace(
        "\\", "\\\\"
    )


def install(directory: Path, settings_text: str, extra_jars: Sequence[Path]) -> None:
    """Write the settings, and replace the plugins that the last start put in."""
    (directory / "conf").mkdir(exist_ok=True)
    (directory / "conf" / "neo4j.conf").write_text(settings_text, encoding="utf-8")
    plugins = directory / "plugins"
    plugins.mkdir(exist_ok=True)
    for old in plugins.glob(f"{PLUGIN_PREFIX}*.jar"):
        old.unlink()
    for number, jar in enumerate(extra_jars):
        plugin = plugins / f"{PLUGIN_PREFIX}{number}-{jar.stem}.jar"
        try:
            plugin.hardlink_to(jar.resolve())
        except OSError:
            shutil.copyfile(jar, plugin)
