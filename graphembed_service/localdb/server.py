"""Start, find and stop the local Neo4j that belongs to a folder."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.localdb import configuration, folder, process
from graphembed_service.localdb.fetch import fetch_jars
from graphembed_service.localdb.folder import Record
from graphembed_service.localdb.locks import exclusive
from graphembed_service.localdb.releases import DEFAULT_VERSION, Release, find_release


@dataclass(frozen=True)
class LocalServer:
    """How to reach a running local database."""

    uri: str
    username: str
    password: str = field(repr=False)
    database: str
    directory: Path
    version: str
    was_running: bool
    """False if the call that returned this started the server."""


def start_local_database(
    directory: Path | None = None,
    *,
    port: int | None = None,
    version: str | None = None,
    heap: str = "1g",
    extra_jars: Sequence[Path] = (),
    settings: Mapping[str, str] | None = None,
    context: Context | None = None,
) -> LocalServer:
    """Start the folder's server and wait until it is up, or return it as it is if it runs.

    With no `directory`, it lives in the user's data folder. With no `port`, it takes the first
    free one of its last port, 7687 and any other; 0 means any. With no `version`, an existing
    folder keeps its own. The call opens phases of `context`, so make it outside any phase.
    """
    context = context or Context()
    directory = folder.locate(directory)
    requested = None if version is None else find_release(version)
    configuration.check_options(port, heap, extra_jars)
    with _explain_file_errors(directory):
        folder.claim(directory)
        with exclusive(directory / folder.LOCK, context):
            record = folder.read_record(directory)
            release = _choose_release(directory, record, requested)
            if record and record.pid and process.find_server(directory, record.pid):
                if port and port != record.port:
                    context.note(
                        f"The database already runs on port {record.port}. "
                        f"Stop it first to move it to port {port}."
                    )
                if not record.ready:
                    # The command that launched it was killed while it waited.
                    with context.phase("start neo4j"):
                        _finish_start(directory, record, record.pid, context)
                return _describe(directory, record, was_running=True)

            jars = fetch_jars(release.listing, context)
            port = configuration.choose_port(port, record.port if record else None)
            settings_text = configuration.render_settings(release, port, settings or {})
            # Hex needs no quoting in a shell, and cannot be mistaken for an option.
            password = record.password if record else secrets.token_hex(16)
            record = Record(release.version, password, port)
            with context.phase("start neo4j"):
                # The record goes first, since it marks the other files as ours.
                folder.write_record(directory, record)
                folder.write_initial_password(directory, password)
                configuration.install(directory, settings_text, extra_jars)
                pid = process.launch(directory, release, jars, heap)
                _finish_start(directory, record, pid, context)
            return _describe(directory, record, was_running=False)


def stop_local_database(directory: Path | None = None) -> bool:
    """Stop the folder's server and keep its data. Return whether it was running."""
    directory = folder.locate(directory)
    with _explain_file_errors(directory):
        # Checked before locking, so that a folder that is not ours gains no lock file.
        if folder.read_record(directory) is None:
            return False
        with exclusive(directory / folder.LOCK, Context()):
            record = folder.read_record(directory)
            return record is not None and process.end_server(directory, record.pid)


def running_local_database(directory: Path | None = None) -> LocalServer | None:
    """Return the folder's server if it is up."""
    directory = folder.locate(directory)
    with _explain_file_errors(directory):
        record = folder.read_record(directory)
    if record and record.ready and process.find_server(directory, record.pid):
        return _describe(directory, record, was_running=True)
    return None


def _choose_release(directory: Path, record: Record | None, requested: Release | None) -> Release:
    if record is None:
        return requested or find_release(DEFAULT_VERSION)
    # A newer Neo4j would upgrade the store for good, and an older one cannot read it.
    if requested and requested.version != record.version:
        raise ConfigurationError(
            f"{directory} was made by Neo4j {record.version}, not {requested.version}. "
            "Leave the version out, or choose another folder."
        )
    return find_release(record.version)


def _finish_start(directory: Path, record: Record, pid: int, context: Context) -> None:
    try:
        folder.write_record(directory, replace(record, pid=pid))
        process.await_start(directory, pid, context)
        folder.write_record(directory, replace(record, pid=pid, ready=True))
    except BaseException:
        # A start that fails or is cancelled leaves no process behind.
        process.end_server(directory, pid, patience=10)
        raise


def _describe(directory: Path, record: Record, *, was_running: bool) -> LocalServer:
    return LocalServer(
        uri=f"bolt://{configuration.LOOPBACK}:{record.port}",
        username=folder.USERNAME,
        password=record.password,
        database="neo4j",
        directory=directory,
        version=record.version,
        was_running=was_running,
    )


@contextmanager
def _explain_file_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError) as error:
        raise ConfigurationError(
            f"{error.filename} is not a folder. Choose a new or empty folder."
        ) from error
    except OSError as error:
        raise DatabaseError(
            f"Cannot use {error.filename or directory}: {error.strerror}. "
            "Choose a writable folder with free space."
        ) from error
