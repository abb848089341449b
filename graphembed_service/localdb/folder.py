"""A local database's folder, and the record in it that marks it as ours."""

import hashlib
import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from graphembed_service.core.errors import ConfigurationError, enumerate_some

USERNAME = "neo4j"
RECORD = "graphembed-db.json"
LOCK = "graphembed-db.lock"
# What a first start that was cut short, a file manager or a fresh volume leaves in a folder.
HARMLESS = {LOCK, f"{RECORD}.new", ".DS_Store", "Thumbs.db", "lost+found"}


@dataclass(frozen=True)
class Record:
    version: str
    password: str = field(repr=False)
    port: int
    pid: int | None = None
    """The last process started here. It may have ended since, and its number been reused."""
    ready: bool = False
    """Whether that process was seen to finish starting."""


def locate(directory: Path | None) -> Path:
    chosen = directory or user_data_path("graphembed", appauthor=False) / "database"
    return Path(chosen).expanduser().resolve()


def claim(directory: Path) -> None:
    """Make sure that the folder exists, and is either empty or ours."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {path.name for path in directory.iterdir()} - HARMLESS
    if names and RECORD not in names:
        raise ConfigurationError(
            f"{directory} holds files that graphembed did not make "
            f"({enumerate_some(sorted(names), 3)}). Choose a new or empty folder."
        )


def read_record(directory: Path) -> Record | None:
    path = directory / RECORD
    try:
        record = Record(**json.loads(path.read_text(encoding="utf-8")))
        if not (
            isinstance(record.version, str)
            and isinstance(record.password, str)
            and isinstance(record.port, int)
            and isinstance(record.pid, int | None)
        ):
            raise TypeError
    except FileNotFoundError, NotADirectoryError:
        return None
    except TypeError, ValueError:
        raise ConfigurationError(
            f"{path} is damaged, and it held the database's password. "
            "Restore it, or choose another folder."
        ) from None
    return record


def write_record(directory: Path, record: Record) -> None:
    _write_private(directory / RECORD, json.dumps(asdict(record), indent=2) + "\n")


def write_initial_password(directory: Path, password: str) -> None:
    """Set the password before the first start, so that neo4j/neo4j never works.

    This is the file that `neo4j-admin dbms set-initial-password` writes. That command would
    cost a second Java start and show the password in the process list. Neo4j reads the file
    only while it has no users.
    """
    salt = secrets.token_bytes(32)
    iterations = 1024
    digest = salt + password.encode()
    for _ in range(iterations):
        digest = hashlib.sha256(digest).digest()
    credential = f"SHA-256,{digest.hex().upper()},{salt.hex().upper()},{iterations}"
    path = directory / "data" / "dbms" / "auth.ini"
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_private(path, f"{USERNAME}:{credential}:\n")


def _write_private(path: Path, text: str) -> None:
    """Replace a file in one step with one that only its owner could ever read."""
    new = path.with_name(f"{path.name}.new")
    new.unlink(missing_ok=True)
    descriptor = os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(descriptor)
    new.replace(path)
