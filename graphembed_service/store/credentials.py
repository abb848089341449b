"""Where the database is, and how to log in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from graphembed_service.core.errors import ConfigurationError


@dataclass(frozen=True)
class Credentials:
    uri: str
    username: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None
    """None is the user's home database."""


def read_credentials(file: Path | None = None) -> Credentials:
    """Read the NEO4J_* variables from a file as Aura hands them out, or else the environment.

    The two are never mixed, so that one database's password is not sent to another.
    """
    values: Mapping[str, str | None] = os.environ
    if file:
        try:
            with file.open(encoding="utf-8-sig") as stream:
                values = dotenv_values(stream=stream, interpolate=False)
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise ConfigurationError(f"Cannot read the credentials in {file}: {reason}.") from None
    if not (uri := (values.get("NEO4J_URI") or "").strip()):
        raise ConfigurationError(
            f"NEO4J_URI is not set{f' in {file}' if file else ''}. Set it, with NEO4J_USERNAME "
            "and NEO4J_PASSWORD; `graphembed db start` prints all three for a local database."
        )
    if "@" in uri:
        raise ConfigurationError(
            "NEO4J_URI must not hold a login. Put that in NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    return Credentials(
        uri,
        values.get("NEO4J_USERNAME") or "neo4j",
        values.get("NEO4J_PASSWORD") or None,
        values.get("NEO4J_DATABASE") or None,
    )
